// Checking indices, and turning them into the positions that a RunMover takes.
#pragma once

#include "runnel/base/errors.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

inline constexpr char kBadIndicesPolicySpec[] = "bad_indices_policy: string = ''";

// An error unless the attr bad_indices_policy is "", DEFAULT, ERROR or IGNORE.
absl::Status CheckBadIndicesPolicy(const AttrMap& attrs);

// Reserves the kernel's scratch memory, and keeps the positions there.
class IndexResolver {
 public:
  // Each element of the input is an index below `limit`.
  static IndexResolver ForScalars(KernelSetup& s, int input, int64_t limit);
  // Each vector along the input's last dimension indexes the first dimensions of `indexed`.
  static IndexResolver ForTuples(KernelSetup& s, int input, const TensorShape& indexed);

  int64_t count() const { return count_; }
  // Whether the attr bad_indices_policy makes an index out of range the position -1.
  bool ignores_bad_indices() const { return ignores_; }

  // Writes count() positions to the scratch memory. If that fails, Error tells why.
  [[nodiscard]] bool Resolve(const KernelContext& c) const {
    return loop_(c.input(input_), count_, limits_, c.scratch<int64_t>()) || ignores_;
  }
  absl::Status Error(const KernelContext& c) const;

 private:
  IndexResolver(KernelSetup& s, int input, TensorShape positions, Dims limits);

  bool (*loop_)(const void*, int64_t, absl::Span<const int64_t>, int64_t*);
  int64_t (*read_)(const void*, int64_t);
  int input_;
  int64_t count_;
  Dims limits_;
  TensorShape shape_;  // Of the positions.
  bool tuples_;
  bool ignores_;
};

}  // namespace runnel::internal
