// A column's total is held as peak + log1p(rest), where `peak` is its largest element so far. The
// peaks need only comparisons, so no exponential or logarithm waits for another, and vector code
// computes those for a whole block, whatever the axis.

#include "runnel/ops/reduction/log_scan.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/elementwise/pipeline.h"
#include "runnel/ops/reduction/axis_tiles.h"

namespace runnel::internal {
namespace {

Pipeline VectorFunction(simd::Opcode opcode, DataType type) {
  return {CodeFormula({{{opcode}, 0}}, type), {type}, 0};
}

struct LogScan {
  // The arrays of a block stay in L1.
  static constexpr int64_t kBlock = 2 * AxisTiles::kWidth;

  template <typename T>
  void ScanTile(const KernelContext& c, AxisTiles::Tile tile) const {
    const int64_t width = tile.width;
    const int64_t step = reverse ? -tiles.stride() : tiles.stride();
    // The first row of each is the last of the block before.
    T peaks[AxisTiles::kWidth + kBlock];
    double rests[AxisTiles::kWidth];
    T terms[AxisTiles::kWidth + kBlock];
    std::fill_n(peaks, width, -std::numeric_limits<T>::infinity());
    std::fill_n(rests, width, 0);
    std::fill_n(terms, width, T{0});
    T* const fresh = terms + width;
    const void* const operands[] = {fresh};
    int64_t at = tile.first + (reverse ? (tiles.length() - 1) * tiles.stride() : 0);
    for (int64_t left = tiles.length(); left > 0;) {
      const int64_t rows = std::min(left, kBlock / width), count = rows * width;
      for (int64_t r = 0, i = 0; r < rows; ++r) {
        for (int64_t column = 0; column < width; ++column, ++i) {
          const T x = c.input<T>(0)[at + r * step + column], peak = peaks[i];
          fresh[i] = x == peak ? 0 : -std::abs(x - peak);
          peaks[i + width] = std::max(peak, x);
        }
      }
      exp(operands, fresh, count);
      for (int64_t column = 0; column < width; ++column) {
        double rest = rests[column];
        for (int64_t i = column; i < count; i += width) {
          rest = peaks[i + width] > peaks[i] ? (rest + 1) * fresh[i] : rest + fresh[i];
          fresh[i] = static_cast<T>(rest);
        }
        rests[column] = rest;
      }
      log1p(operands, fresh, count);
      for (int64_t r = 0, i = exclusive ? 0 : width; r < rows; ++r, at += step) {
        for (int64_t column = 0; column < width; ++column, ++i) {
          c.output<T>()[at + column] = peaks[i] + terms[i];
        }
      }
      std::copy_n(peaks + count, width, peaks);
      std::copy_n(terms + count, width, terms);
      left -= rows;
      NoteWork(kStepNanoseconds * static_cast<double>(count));
    }
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(tiles.count(), 40 + 3 * tiles.elements_each(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        is_float ? ScanTile<float>(c, tiles[i]) : ScanTile<double>(c, tiles[i]);
      }
    });
  }

  AxisTiles tiles;
  Pipeline exp;
  Pipeline log1p;
  bool is_float;
  bool reverse;
  bool exclusive;
};

}  // namespace

absl::StatusOr<Kernel> LogSumExpScan(KernelSetup& s) {
  const DataType type = s.input_type(0);
  s.AllowInPlace(0);
  return LogScan{.tiles = AxisTiles(s.input(0), s.ints(1)[0]),
                 .exp = VectorFunction(simd::Opcode::kExp, type),
                 .log1p = VectorFunction(simd::Opcode::kLog1p, type),
                 .is_float = type == DT_FLOAT,
                 .reverse = s.attr("reverse").Bool(),
                 .exclusive = s.attr("exclusive").Bool()};
}

}  // namespace runnel::internal
