#pragma once

#include <cstdint>

#include "runnel/base/fair_shared_mutex.h"
#include "runnel/ops/tables/key_buckets.h"
#include "runnel/ops/tables/lookup_table.h"

namespace runnel::internal {

// A mutable table whose keys may be vectors. It exports and imports its buckets as they are: a
// matrix of keys and one of values, with markers in the buckets that are free. TensorFlow reads
// them without hashing again, so the layout must be its own.
class DenseTable final : public LookupTable {
 public:
  // `buckets` is a power of two. They double when more than `max_load` of them would be taken.
  DenseTable(Spec spec, KeyBuckets layout, int64_t buckets, float max_load);

  bool Clear() override;
  int64_t Size() const override;
  absl::Status Find(const KernelContext& c, const Array& keys,
                    const Array& defaults) const override;
  absl::Status Import(const Tensor& keys, const Tensor& values) override;
  absl::Status Export(Tensor& keys, Tensor& values) const override;
  absl::Status Insert(const Tensor& keys, const Tensor& values) override;
  absl::Status Remove(const Tensor& keys) override;

 private:
  struct Buckets {
    Tensor keys;  // Not initialised before the first change.
    Tensor values;
    int64_t size = 0;
    int64_t deleted = 0;
    size_t text_bytes = 0;  // An upper bound on the strings' text.
  };
  class Claims;

  absl::Status CheckNoMarkers(const void* keys, int64_t count) const;
  // New buckets, so many, with the pairs of the present ones.
  absl::StatusOr<Buckets> Rebuilt(int64_t count) const;
  absl::Status MakeRoom(int64_t more);
  absl::Status CountMoreText(const Tensor& keys, const Tensor& values);

  const KeyBuckets layout_;
  const int64_t first_buckets_;
  const float max_load_;
  const int64_t value_width_;
  mutable FairSharedMutex mutex_;
  Buckets buckets_;
};

}  // namespace runnel::internal
