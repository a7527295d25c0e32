// ArgMax and ArgMin.

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/axis_tiles.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

absl::Status ArgExtremeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "dimension"));
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "input"));
  if (shape.unknown_rank()) return absl::OkStatus();
  const Tensor* dimension = c.input_value(1);
  if (dimension == nullptr) {
    c.set_output(0, PartialShape::OfRank(shape.rank() - 1));
    return absl::OkStatus();
  }
  const int64_t given = IntegerView(dimension->data(), dimension->dtype())[0];
  RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, shape.rank(), "dimension"));
  if (shape.dim(axis) == 0) return InvalidArgument("dimension ", axis, " of ", shape, " is empty");
  if (shape.dim(axis) - 1 > LargestIndex(c.output_type(0))) {
    return InvalidArgument("the positions in dimension ", axis, " of ", shape, " do not fit in ",
                           c.output_type(0));
  }
  shape.RemoveDim(axis);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

template <Fold kFold>
int64_t FindInFloats(const float* row, int64_t length) {
  constexpr int64_t kBlock = 1 << 16;
  const auto find = kFold == Fold::kMax ? simd::ArgMax : simd::ArgMin;
  if (length <= kBlock) return find(row, length);
  float best = Folding<kFold, float>::Identity();
  int64_t position = 0;
  for (int64_t at = 0; at < length; at += kBlock) {
    const int64_t i = at + find(row + at, std::min(kBlock, length - at));
    if (kFold == Fold::kMax ? row[i] > best : row[i] < best) {
      best = row[i];
      position = i;
    }
    NoteWork(kBlock);
  }
  return position;
}

// Writes the position of the first extreme in each column of a tile.
template <Fold kFold, typename T>
void FindExtremes(const void* input, const AxisTiles& tiles, AxisTiles::Tile tile,
                  int64_t* positions) {
  const T* row = static_cast<const T*>(input) + tile.first;
  const int64_t length = tiles.length();
  const int64_t stride = tiles.stride();
  // Below this length, setting up vectors costs more than it saves.
  constexpr int64_t kVectorLength = 8;
  if constexpr (std::is_same_v<T, float>) {
    if (stride == 1 && length >= kVectorLength) {
      *positions = FindInFloats<kFold>(row, length);
      return;
    }
  }
  T best[AxisTiles::kWidth];
  for (int64_t c = 0; c < tile.width; ++c) {
    best[c] = Folding<kFold, T>::Identity();
    positions[c] = 0;
  }
  ForEachRow(length, tile.width, [&](int64_t i) {
    for (int64_t c = 0; c < tile.width; ++c) {
      const T x = row[i * stride + c];
      if (kFold == Fold::kMax ? x > best[c] : x < best[c]) {
        best[c] = x;
        positions[c] = i;
      }
    }
  });
}

template <Fold kFold>
absl::StatusOr<Kernel> ArgExtreme(KernelSetup& s) {
  const auto find = ForType(RealTypes::With<bool>(), s.input_type(0),
                            []<typename T>() { return &FindExtremes<kFold, T>; });
  const AxisTiles tiles(s.input(0), IntegerView(s.constant(1)->data(), s.input_type(1))[0]);
  return [find, tiles, type = s.output_type(0)](KernelContext& c) {
    c.ParallelFor(tiles.count(), 5 + 0.4 * tiles.elements_each(), [&](int64_t begin, int64_t end) {
      int64_t positions[AxisTiles::kWidth];
      for (int64_t i = begin; i < end; ++i) {
        const AxisTiles::Tile tile = tiles[i];
        find(c.input(0), tiles, tile, positions);
        for (int64_t j = 0; j < tile.width; ++j) {
          StoreIndex(positions[j], type, c.output(), tile.first_reduced + j);
        }
      }
    });
  };
}

OpBuilder Define(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("input: T")
      .Parameter("dimension: Tidx")
      .Output("output: output_type")
      .Attr("T: {realnumbertype, bool}")
      .ComputesInFloat()
      .Shape(ArgExtremeShape);
  return op;
}

}  // namespace

void RegisterArgExtremeOps(OpRegistry& registry) {
  Define(registry, "ArgMax")
      .Doc("Gives the position of the first largest element along an axis, passing over NaN.")
      .Attr("Tidx: {int16, int32, int64} = DT_INT32")
      .Attr("output_type: {int16, uint16, int32, int64} = DT_INT64")
      .Kernel(ArgExtreme<Fold::kMax>);
  Define(registry, "ArgMin")
      .Doc("Gives the position of the first smallest element along an axis, passing over NaN.")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .Attr("output_type: {int32, int64} = DT_INT64")
      .Kernel(ArgExtreme<Fold::kMin>);
}

}  // namespace runnel::internal
