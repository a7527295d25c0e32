#pragma once

#include <memory>
#include <string>

#include "runnel/base/fair_shared_mutex.h"
#include "runnel/ops/kernel/resource.h"

namespace runnel::internal {

// A map from integers or strings to tensors of one type and shape. Thread-safe: lookups run side by
// side, and each call sees or makes a change whole. A call that is refused changes nothing.
class Table final : public Resource {
 public:
  static constexpr const char* kKind = "a lookup table";

  struct Spec {
    std::string name;
    DataType key_type;  // int32, int64 or string.
    DataType value_type;
    TensorShape value_shape;
    // A table that is not mutable is filled once, and cannot be read before.
    bool is_mutable;
  };

  explicit Table(Spec spec);
  ~Table() override;

  std::string Describe() const override;
  bool Clear() override;
  const Spec& spec() const { return spec_; }

  int64_t Size() const;

  // Elements that need not lie in a Tensor.
  struct Array {
    DataType type;
    const TensorShape& shape;
    const void* data;
  };
  // Writes the value of each key to output 0, which the caller has shaped. An absent key gets
  // `defaults`, which are one value or, in a mutable table, one for each key.
  absl::Status Find(const KernelContext& c, const Array& keys, const Array& defaults) const;

  // Replaces all that a mutable table holds. Another may be filled again only with the same pairs,
  // and may not have a key with two values.
  absl::Status Import(const Tensor& keys, const Tensor& values);
  // The pairs in an order that depends only on the calls so far.
  absl::Status Export(Tensor& keys, Tensor& values) const;

  // These need a mutable table. The last value for a key wins, and an absent key needs no removing.
  absl::Status Insert(const Tensor& keys, const Tensor& values);
  absl::Status Remove(const Tensor& keys);

 private:
  class Pairs;

  absl::Status CheckKeys(DataType type) const;
  absl::Status CheckPairs(const Tensor& keys, const Tensor& values) const;
  absl::Status CheckMutable() const;
  absl::Status CheckFilled() const;
  std::unique_ptr<Pairs> InitialPairs() const;

  const Spec spec_;
  mutable FairSharedMutex mutex_;
  std::unique_ptr<Pairs> pairs_;  // Null while the table is uninitialised.
};

}  // namespace runnel::internal
