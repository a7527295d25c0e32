// The diagonal of a whole tensor, and the band of a matrix.

#include <algorithm>
#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"

namespace runnel::internal {
namespace {

absl::Status DiagShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "diagonal"));
  c.set_output(0, Concatenate(c.input(0), c.input(0)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Diag(KernelSetup& s) {
  const int64_t size = s.input(0).num_elements();
  CopyPlan plan(s);
  plan.Add(CopySource::Zero(), {{size * size, 0, 1}});
  plan.NextStage();
  plan.Add(CopySource::Input(0), {{size, 1, size + 1}});
  return plan.Finish();
}

absl::Status DiagPartShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  if (input.unknown_rank()) return absl::OkStatus();
  const PartialShape front = input.Subshape(0, input.rank() / 2);
  const PartialShape back = input.Subshape(input.rank() / 2);
  if (input.rank() == 0 || !front.IsCompatibleWith(back)) {
    return InvalidArgument("the input's shape must be some dimensions twice over, got ", input);
  }
  c.set_output(0, MergeShapes(front, back));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> DiagPart(KernelSetup& s) {
  const int64_t size = s.output(0).num_elements();
  return CopyKernel(s, CopySource::Input(0), {{size, size + 1, 1}});
}

absl::Status BandPartShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 2, "input"));
  for (const int input : {1, 2}) {
    const char* name = input == 1 ? "num_lower" : "num_upper";
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(input), 0, name));
    const int64_t size = c.input(0).dim(input == 1 ? -2 : -1);
    const int64_t count = c.input_int(input).value_or(0);
    if (size == kUnknownDim || count <= size) continue;
    return InvalidArgument(name, " must not exceed ", size, " for shape ", c.input(0), ", got ",
                           count);
  }
  return UnchangedShape(c);
}

struct BandPart {
  // Rows count through the whole batch.
  void CopyRows(const KernelContext& c, int64_t begin, int64_t end) const {
    const int64_t bytes = ElementBytes(type);
    if (IsPlain(type)) {
      WatchedFill(c.output<char>() + begin * columns * bytes, (end - begin) * columns * bytes);
    }
    for (int64_t i = begin, row = begin % rows; i < end; ++i, row = row + 1 < rows ? row + 1 : 0) {
      const int64_t first = std::clamp<int64_t>(row - lower, 0, columns);
      const int64_t count = std::min(row + upper + 1, columns) - first;
      const int64_t at = i * columns + first;
      if (IsPlain(type)) {
        WatchedCopy(c.input<char>(0) + at * bytes, count * bytes, c.output<char>() + at * bytes);
      } else {
        WatchedCopy(c.input<std::string>(0) + at, count, c.output<std::string>() + at);
      }
    }
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(all_rows, 5 + 0.2 * static_cast<double>(columns),
                  [&](int64_t begin, int64_t end) { CopyRows(c, begin, end); });
  }

  DataType type;
  int64_t all_rows;
  int64_t rows;
  int64_t columns;
  int64_t lower;
  int64_t upper;
};

absl::StatusOr<Kernel> MatrixBandPart(KernelSetup& s) {
  const TensorShape& shape = s.input(0);
  const int64_t lower = s.ints(1)[0];
  const int64_t upper = s.ints(2)[0];
  return BandPart{.type = s.input_type(0),
                  .all_rows = shape.Count(0, -1),
                  .rows = shape.dim(-2),
                  .columns = shape.dim(-1),
                  .lower = lower < 0 ? shape.dim(-2) : lower,
                  .upper = upper < 0 ? shape.dim(-1) : upper};
}

}  // namespace

void RegisterDiagonalOps(OpRegistry& registry) {
  registry.Define("Diag")
      .Doc("Makes a tensor of twice the rank, with the input on its diagonal and zeros elsewhere.")
      .Input("diagonal: T")
      .Output("output: T")
      .Attr("T: {floattype, int32, int64, complextype}")
      .Shape(DiagShape)
      .Kernel(Diag);
  registry.Define("DiagPart")
      .Doc("Takes the diagonal of a tensor whose shape is some dimensions twice over.")
      .Input("input: T")
      .Output("diagonal: T")
      .Attr("T: {floattype, int32, int64, complextype}")
      .Shape(DiagPartShape)
      .Kernel(DiagPart);
  registry.Define("MatrixBandPart")
      .Doc(
          "Zeroes each matrix outside a band of diagonals; a negative count keeps that whole side.")
      .Input("input: T")
      .Parameter("num_lower: Tindex")
      .Parameter("num_upper: Tindex")
      .Output("band: T")
      .Attr("T: type")
      .Attr("Tindex: {int32, int64} = DT_INT64")
      .Shape(BandPartShape)
      .Kernel(MatrixBandPart);
  registry.Define("BatchMatrixBandPart")
      .Doc("Is MatrixBandPart, under the name that it had before TensorFlow 0.11.")
      .Input("input: T")
      .Parameter("num_lower: int64")
      .Parameter("num_upper: int64")
      .Output("band: T")
      .Attr("T: type")
      .Shape(BandPartShape)
      .Kernel(MatrixBandPart);
}

}  // namespace runnel::internal
