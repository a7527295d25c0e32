// Running sums and products.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/axis_tiles.h"
#include "runnel/ops/reduction/log_scan.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/movement/transpose.h"
#include "runnel/simd/reduction/scan.h"

namespace runnel::internal {
namespace {

absl::Status ScanShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "axis"));
  const std::optional<int64_t> axis = c.input_int(1);
  if (axis && !c.input(0).unknown_rank()) {
    RUNNEL_RETURN_IF_ERROR(NormalizeAxis(*axis, c.input(0).rank()).status());
  }
  return UnchangedShape(c);
}

template <Fold kFold, typename Z>
void ScanComplex(const simd::ScanRows& s, void* running) {
  using F = ComplexFolding<kFold, Z>;
  auto* totals = static_cast<typename F::Total*>(running);
  for (int64_t r = 0; r < s.rows; ++r) {
    for (int64_t c = 0; c < s.width; ++c) {
      const int64_t at = r * s.step + c;
      const auto next = F::Combine(totals[c], static_cast<const Z*>(s.input)[at]);
      static_cast<Z*>(s.output)[at] = static_cast<Z>(s.exclusive ? totals[c] : next);
      totals[c] = next;
    }
  }
}

struct ScanKernel {
  // Runs along the last axis are transposed into a block of this size, which stays in L1, so that a
  // lane holds a run.
  static constexpr int64_t kBlockBytes = 8192;
  static constexpr int64_t kLeastRuns = 8;

  void operator()(KernelContext& c) const {
    const double each = 3 * static_cast<double>(bytes) / simd::Core().bytes_per_nanosecond;
    if (tiles.stride() > 1 || tiles.count() < kLeastRuns) {
      // A single column waits for each addition.
      const double nanoseconds =
          10 + each * tiles.elements_each() + static_cast<double>(tiles.length());
      return c.ParallelFor(tiles.count(), nanoseconds, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) ScanTile(c, tiles[i]);
      });
    }
    const int64_t runs = RunsInBlock();
    c.ParallelFor((tiles.count() + runs - 1) / runs,
                  20 + each * static_cast<double>(runs * tiles.length()),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t first = begin * runs; first < end * runs; first += runs) {
                      ScanRuns(c, first, std::min(runs, tiles.count() - first));
                    }
                  });
  }

  // Enough to fill a cache line, and more if they are short.
  int64_t RunsInBlock() const {
    const int64_t least = std::max<int64_t>(64 / bytes, 16);
    return std::clamp(kBlockBytes / bytes / tiles.length() / least * least, least,
                      AxisTiles::kWidth);
  }

  // Scans `rows` dense or strided rows in the op's direction, going on from `totals`.
  void Advance(const char* input, char* output, int64_t rows, int64_t width, int64_t stride,
               TotalsTile& totals) const {
    const int64_t start = reverse ? (rows - 1) * stride * bytes : 0;
    loop({input + start, output + start, rows, width, reverse ? -stride : stride, exclusive},
         totals.bytes);
    NoteWork(static_cast<double>(rows * width));
  }

  // Calls visit(first, count) for pieces of the axis, in the op's direction.
  template <typename Visit>
  void ForEachPiece(int64_t most, Visit visit) const {
    for (int64_t done = 0; done < tiles.length(); done += most) {
      const int64_t count = std::min(most, tiles.length() - done);
      visit(reverse ? tiles.length() - done - count : done, count);
    }
  }

  void ScanTile(const KernelContext& c, AxisTiles::Tile tile) const {
    constexpr int64_t kRows = 1024;
    TotalsTile totals;
    folds.columns(nullptr, totals.bytes, 0, tile.width, 0);
    ForEachPiece(kRows, [&](int64_t row, int64_t rows) {
      const int64_t at = (tile.first + row * tiles.stride()) * bytes;
      Advance(c.input<char>(0) + at, c.output<char>() + at, rows, tile.width, tiles.stride(),
              totals);
    });
  }

  void ScanRuns(const KernelContext& c, int64_t first, int64_t runs) const {
    alignas(64) char block[kBlockBytes];
    TotalsTile totals;
    folds.columns(nullptr, totals.bytes, 0, runs, 0);
    ForEachPiece(kBlockBytes / bytes / runs, [&](int64_t column, int64_t columns) {
      const int64_t at = (first * tiles.length() + column) * bytes;
      simd::TransposeMatrix(bytes, runs, columns, c.input<char>(0) + at, tiles.length(), block,
                            runs);
      Advance(block, block, columns, runs, runs, totals);
      simd::TransposeMatrix(bytes, columns, runs, block, runs, c.output<char>() + at,
                            tiles.length());
    });
  }

  simd::ScanLoop loop;
  simd::FoldLoops folds;  // For the totals of no rows.
  AxisTiles tiles;
  int64_t bytes;
  bool reverse;
  bool exclusive;
};

template <Fold kFold>
absl::StatusOr<Kernel> Scan(KernelSetup& s) {
  const DataType type = s.input_type(0);
  s.AllowInPlace(0);
  return ScanKernel{
      .loop = type == DT_COMPLEX64    ? &ScanComplex<kFold, complex64>
              : type == DT_COMPLEX128 ? &ScanComplex<kFold, complex128>
                                      : simd::ScanLoopFor(kFold, RealLaneOf(type)),
      .folds =
          Reducer::For(kFold == Fold::kSum ? ReductionKind::kSum : ReductionKind::kProduct, type)
              .elements,
      .tiles = AxisTiles(s.input(0), s.ints(1)[0]),
      .bytes = DataTypeSize(type),
      .reverse = s.attr("reverse").Bool(),
      .exclusive = s.attr("exclusive").Bool()};
}

void Define(OpRegistry& registry, absl::string_view name,
            absl::StatusOr<Kernel> (*factory)(KernelSetup&), absl::string_view doc,
            absl::string_view types = "T: {numbertype}") {
  registry.Define(name)
      .Doc(doc)
      .Input("x: T")
      .Parameter("axis: Tidx")
      .Output("out: T")
      .Attr("exclusive: bool = false")
      .Attr("reverse: bool = false")
      .Attr(types)
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(ScanShape)
      .Kernel(factory);
}

}  // namespace

void RegisterScanOps(OpRegistry& registry) {
  Define(registry, "Cumsum", Scan<Fold::kSum>, "Gives the running sums along an axis.");
  Define(registry, "Cumprod", Scan<Fold::kProduct>, "Gives the running products along an axis.");
  Define(registry, "CumulativeLogsumexp", LogSumExpScan,
         "Gives the logarithms of the running sums of exponentials along an axis.",
         "T: {floattype}");
}

}  // namespace runnel::internal
