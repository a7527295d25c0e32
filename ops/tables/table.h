#pragma once

#include <memory>

#include "runnel/base/fair_shared_mutex.h"
#include "runnel/ops/tables/lookup_table.h"

namespace runnel::internal {

// A table with scalar keys, which exports a list of its pairs.
class Table final : public LookupTable {
 public:
  explicit Table(Spec spec);
  ~Table() override;

  bool Clear() override;
  int64_t Size() const override;
  absl::Status Find(const KernelContext& c, const Array& keys,
                    const Array& defaults) const override;
  absl::Status Import(const Tensor& keys, const Tensor& values) override;
  absl::Status Export(Tensor& keys, Tensor& values) const override;
  absl::Status Insert(const Tensor& keys, const Tensor& values) override;
  absl::Status Remove(const Tensor& keys) override;

 private:
  class Pairs;

  absl::Status CheckMutable() const;
  absl::Status CheckFilled() const;
  std::unique_ptr<Pairs> InitialPairs() const;

  mutable FairSharedMutex mutex_;
  std::unique_ptr<Pairs> pairs_;  // Null while the table is uninitialised.
};

}  // namespace runnel::internal
