// ArgMax and ArgMin.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/axis_tiles.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/movement/positions.h"
#include "runnel/simd/reduction/ranking.h"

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

// Whether element `a` beats element `b`, or the fold's identity if `b` is negative.
template <Fold kFold, typename T>
bool Beats(const void* input, int64_t a, int64_t b) {
  const T* x = static_cast<const T*>(input);
  const T other = b < 0 ? simd::FoldIdentity<T>(kFold) : x[b];
  return kFold == Fold::kMax ? x[a] > other : x[a] < other;
}

struct ArgExtremeKernel {
  // A longer axis is searched in blocks, between which the run can stop.
  static constexpr int64_t kBlock = 1 << 14;

  void operator()(KernelContext& c) const {
    const double bytes = tiles.elements_each() * static_cast<double>(element_bytes);
    c.ParallelFor(tiles.count(), 1 + bytes / simd::Core().bytes_per_nanosecond,
                  [&](int64_t begin, int64_t end) {
                    if (tiles.stride() == 1 && tiles.length() <= kBlock)
                      return FindInRuns(c, begin, end);
                    for (int64_t i = begin; i < end; ++i) FindInTile(c, tiles[i]);
                  });
  }

  void FindInRuns(const KernelContext& c, int64_t begin, int64_t end) const {
    constexpr int64_t kRuns = 512;
    int32_t positions[kRuns];
    for (; begin < end; begin += kRuns) {
      const int64_t count = std::min(kRuns, end - begin);
      loops.runs(c.input<char>(0) + begin * tiles.length() * element_bytes, count, tiles.length(),
                 positions);
      Give(c, positions, count, begin);
    }
  }

  void FindInBlock(const KernelContext& c, int64_t first, int64_t length, int64_t width,
                   int32_t* positions) const {
    const char* block = c.input<char>(0) + first * element_bytes;
    if (tiles.stride() == 1) return loops.runs(block, 1, length, positions);
    loops.columns(block, length, width, tiles.stride(), positions);
  }

  void FindInTile(const KernelContext& c, AxisTiles::Tile tile) const {
    const int64_t stride = tiles.stride();
    int32_t positions[AxisTiles::kWidth];
    if (tiles.length() <= kBlock) {
      FindInBlock(c, tile.first, tiles.length(), tile.width, positions);
      return Give(c, positions, tile.width, tile.first_reduced);
    }
    int64_t best[AxisTiles::kWidth];  // The offset of each column's extreme so far.
    std::fill_n(best, tile.width, -1);
    for (int64_t row = 0; row < tiles.length(); row += kBlock) {
      FindInBlock(c, tile.first + row * stride, std::min(kBlock, tiles.length() - row), tile.width,
                  positions);
      for (int64_t i = 0; i < tile.width; ++i) {
        const int64_t offset = tile.first + (row + positions[i]) * stride + i;
        if (beats(c.input(0), offset, best[i])) best[i] = offset;
      }
      NoteWork(static_cast<double>(kBlock * tile.width));
    }
    for (int64_t i = 0; i < tile.width; ++i) {
      StoreIndex(best[i] < 0 ? 0 : (best[i] - tile.first) / stride, index_type, c.output(),
                 tile.first_reduced + i);
    }
  }

  void Give(const KernelContext& c, const int32_t* positions, int64_t count, int64_t at) const {
    if (index_type == DT_INT64) {
      widen(positions, count, kBlock, c.output<int64_t>() + at);
    } else if (index_type == DT_INT32) {
      std::copy_n(positions, count, c.output<int32_t>() + at);
    } else {
      std::copy_n(positions, count, c.output<uint16_t>() + at);
    }
  }

  simd::ArgExtremeLoops loops;
  bool (*beats)(const void*, int64_t, int64_t);
  AxisTiles tiles;
  int64_t element_bytes;
  DataType index_type;
  simd::WideningLoop widen = simd::WideningLoopFor(simd::kLaneOf<int32_t>);
};

template <Fold kFold>
absl::StatusOr<Kernel> ArgExtreme(KernelSetup& s) {
  const DataType type = s.input_type(0) == DT_BOOL ? DT_UINT8 : s.input_type(0);
  return ArgExtremeKernel{
      .loops = simd::ArgExtremeLoopsFor(kFold, RealLaneOf(type)),
      .beats = ForType(RealTypes(), type, []<typename T>() { return &Beats<kFold, T>; }),
      .tiles = AxisTiles(s.input(0), IntegerView(s.constant(1)->data(), s.input_type(1))[0]),
      .element_bytes = DataTypeSize(type),
      .index_type = s.output_type(0)};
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
