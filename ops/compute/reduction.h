// Reducing a tensor over any set of its dimensions.
#pragma once

#include <vector>

#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// Neighbouring dimensions are merged, and each pass then folds one group of them. A long group is
// cut into chunks, whose totals the next pass folds. The cuts follow from the shape alone, so the
// bits do not depend on the threads.
class Reduction {
 public:
  // `axes` are distinct dimensions of `shape`; negative ones count from the end.
  Reduction(ReductionKind kind, DataType type, const TensorShape& shape,
            absl::Span<const int64_t> axes);

  size_t scratch_bytes() const { return scratch_bytes_; }
  // `scratch` is aligned to 16 bytes.
  void Run(const KernelContext& c, const void* input, void* output, void* scratch) const {
    RunPasses(c, {.data = input}, output, scratch);
  }
  // The same bits, from elements that are not stored. Each is asked for once.
  void Run(const KernelContext& c, const ElementSource& source, void* output, void* scratch) const;

  // A kernel that reduces input 0 into output 0.
  Kernel ToKernel(KernelSetup& s) &&;

 private:
  // Turns [outer, length, inner] into [outer, chunks, inner].
  struct Pass {
    int64_t outer;
    int64_t length;
    int64_t inner;
    int64_t chunk_length;
    int64_t chunks;
    int64_t tiles;          // Of up to Reducer::kTile columns.
    size_t scratch_offset;  // Of its totals, unless it is the last pass.
  };

  void AddPasses(int64_t outer, int64_t length, int64_t inner);
  void RunPasses(const KernelContext& c, Reducer::Input input, void* output, void* scratch) const;
  // These two do the units [begin, end) of a pass, many in a call or one by one.
  void FoldSlabs(const Pass& pass, const Reducer::Input& input, std::byte* output, int64_t begin,
                 int64_t end) const;
  void FoldBlocks(const Pass& pass, const Reducer::Input& input, std::byte* output, int64_t begin,
                  int64_t end) const;
  // Calls fold(totals), which makes `count` of them, for the pass's output from position `at` on.
  template <typename Folder>
  void Produce(const Pass& pass, std::byte* output, int64_t at, int64_t count, Folder fold) const;

  // Complex numbers are added as pairs of floats, which is one more dimension that is kept.
  bool adds_pairs_;
  Reducer reducer_;
  int64_t terms_ = 1;  // The elements that make one result.
  std::vector<Pass> passes_;
  size_t scratch_bytes_ = 0;
};

}  // namespace runnel::internal
