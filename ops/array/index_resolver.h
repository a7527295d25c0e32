// Checking indices, and turning them into the positions that a RunMover takes.
#pragma once

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/movement/positions.h"

namespace runnel::internal {

inline constexpr char kBadIndicesPolicySpec[] = "bad_indices_policy: string = ''";

// An error unless the attr bad_indices_policy is "", DEFAULT, ERROR or IGNORE.
absl::Status CheckBadIndicesPolicy(const AttrMap& attrs);

class IndexResolver {
 public:
  // Each element of the input is an index below `limit`.
  static IndexResolver ForScalars(KernelSetup& s, int input, int64_t limit);
  // Each vector along the input's last dimension indexes the first dimensions of `indexed`.
  static IndexResolver ForTuples(KernelSetup& s, int input, const TensorShape& indexed);

  int64_t count() const { return count_; }
  // Whether the attr bad_indices_policy makes an index out of range the position -1.
  bool ignores_bad_indices() const { return ignores_; }

  // A rough time for one position.
  double nanoseconds() const { return 0.3 * static_cast<double>(limits_.size()); }

  // Writes the positions [first, first + count). If that fails, Error tells why.
  [[nodiscard]] bool Resolve(const KernelContext& c, int64_t first, int64_t count,
                             int64_t* positions) const;
  // Calls visit(positions, at, size) for the same, in pieces that stay in the first-level cache.
  // Stops at a piece that fails.
  template <typename Visit>
  [[nodiscard]] bool ForEachPiece(const KernelContext& c, int64_t first, int64_t count,
                                  Visit visit) const {
    constexpr int64_t kPiece = 512;
    int64_t positions[kPiece];
    for (const int64_t end = first + count; first < end; first += kPiece) {
      const int64_t size = std::min(kPiece, end - first);
      if (!Resolve(c, first, size, positions)) return false;
      visit(positions, first, size);
    }
    return true;
  }
  // About the first index that is out of range.
  absl::Status Error(const KernelContext& c) const;

 private:
  IndexResolver(KernelSetup& s, int input, TensorShape positions, Dims limits);

  bool (*loop_)(const void*, int64_t, absl::Span<const int64_t>, int64_t*);
  // Faster loops for one index and for two, which cannot tell which of them is out of range.
  simd::WideningLoop widen_;
  simd::PairLoop flatten_;
  int64_t (*read_)(const void*, int64_t);
  int input_;
  int64_t bytes_each_;
  int64_t count_;
  Dims limits_;
  TensorShape shape_;  // Of the positions.
  bool tuples_;
  bool ignores_;
};

}  // namespace runnel::internal
