#include "runnel/ops/array/piecewise_copy.h"

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/run_mover.h"

namespace runnel::internal {

struct PiecewiseCopy::Dimension {
  int64_t count;
  std::function<CopyPiece(int64_t)> piece;
};

struct PiecewiseCopy::Box {
  CopyAxes axes;
  int64_t source_offset = 0;
  int64_t destination_offset = 0;
};

PiecewiseCopy::PiecewiseCopy() = default;
PiecewiseCopy::~PiecewiseCopy() = default;

void PiecewiseCopy::AddDimension(int64_t count, std::function<CopyPiece(int64_t)> piece) {
  dimensions_.push_back({count, std::move(piece)});
}

void PiecewiseCopy::AddDimension(absl::Span<const CopyPiece> pieces) {
  AddDimension(std::ssize(pieces), [kept = std::vector<CopyPiece>(pieces.begin(), pieces.end())](
                                       int64_t i) { return kept[i]; });
}

PiecewiseCopy::Box PiecewiseCopy::Combination(int64_t index) const {
  Box box;
  for (const Dimension& dimension : dimensions_) {
    const CopyPiece piece = dimension.piece(index % dimension.count);
    index /= dimension.count;
    box.axes.push_back(piece.outer);
    box.axes.push_back(piece.inner);
    box.source_offset += piece.source_offset;
    box.destination_offset += piece.destination_offset;
  }
  if (inverted_) {
    std::swap(box.source_offset, box.destination_offset);
    for (CopyAxis& axis : box.axes) std::swap(axis.source_stride, axis.destination_stride);
  }
  return box;
}

Kernel PiecewiseCopy::MakeKernel(KernelSetup& s) const {
  // More copies than this are planned as they run, so a kernel's size and set-up time are bounded.
  constexpr int64_t kMaxPlanned = 128;
  int64_t combinations = 1;
  for (const Dimension& dimension : dimensions_) combinations *= dimension.count;
  const CopyAxis zeros = {zeroes_ ? s.output(0).num_elements() : 0, 0, 1};
  if (combinations > kMaxPlanned) {
    return [pieces = *this, combinations, zeros, type = s.output_type(0)](KernelContext& c) {
      StridedCopy(type, {zeros})(c, ZeroElement(type), c.output(0));
      for (int64_t i = 0; i < combinations; ++i) {
        const Box box = pieces.Combination(i);
        const StridedCopy copy(type, box.axes, box.source_offset, box.destination_offset);
        copy(c, c.input(0), c.output(0));
        NoteWork(200 + copy.nanoseconds());
      }
    };
  }
  CopyPlan plan(s);
  plan.Add(CopySource::Zero(), {zeros});
  plan.NextStage();
  for (int64_t i = 0; i < combinations; ++i) {
    const Box box = Combination(i);
    plan.Add(CopySource::Input(0, box.source_offset), box.axes, box.destination_offset);
  }
  return plan.Finish();
}

}  // namespace runnel::internal
