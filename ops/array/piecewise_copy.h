// Kernels that copy input 0 to output 0 where each dimension falls into a few strided pieces, so
// that each combination of pieces is one strided copy.
#pragma once

#include <functional>
#include <vector>

#include "runnel/ops/array/copy_plan.h"

namespace runnel::internal {

// A part of one dimension, which may take two axes to describe.
struct CopyPiece {
  CopyAxis inner;
  int64_t source_offset = 0;
  int64_t destination_offset = 0;
  CopyAxis outer = {1, 0, 0};
};

class PiecewiseCopy {
 public:
  PiecewiseCopy();
  ~PiecewiseCopy();

  // Adds a dimension. The product of all the counts must not pass the size of the input or of the
  // output, and no two combinations may write one element.
  void AddDimension(int64_t count, std::function<CopyPiece(int64_t)> piece);
  void AddDimension(absl::Span<const CopyPiece> pieces);
  void AddWholeDimension(CopyAxis axis) { AddDimension({CopyPiece{axis}}); }

  // The pieces do not cover the output, and the rest of it is zeros.
  void ZeroTheRest() { zeroes_ = true; }
  // Sources and destinations change places.
  void Invert() { inverted_ = true; }

  Kernel MakeKernel(KernelSetup& s) const;

 private:
  struct Dimension;
  struct Box;

  Box Combination(int64_t index) const;

  std::vector<Dimension> dimensions_;
  bool zeroes_ = false;
  bool inverted_ = false;
};

}  // namespace runnel::internal
