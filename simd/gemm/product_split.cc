#include "runnel/simd/gemm/product_split.h"

#include <algorithm>

namespace runnel::internal::simd {
namespace {

// Handing work to another thread costs about a microsecond.
constexpr double kShortestPart = 1500;
// Spare parts even out threads that start late or run slowly, but each starts on cold caches.
constexpr double kShortSparePart = 15e3;
constexpr double kLongSparePart = 1e6;

// A run can be interrupted only between parts, so even one thread cuts a product into parts of
// about 20 ms, or of 1 ms if a deadline watches the run.
constexpr double kLongestPart = 2e7;
constexpr double kLongestWatchedPart = 1e6;
// Fewer rows than this do not hide the fetching of the weights from memory.
constexpr size_t kComfortableRows = 48;
// Half as many do for narrow weights that are small enough to come from the L3 cache. A thread that
// keeps to its rows finds them in its own cache, and few panels seldom divide evenly.
constexpr size_t kSmallWeightsBytes = 640 << 10;
// With fewer, a part could end in a tile of two rows, which sums in another order.
constexpr size_t kFewestRows = 12;
// Weights this large seldom stay in the L2 cache beside a model's others, and a single row then
// waits for them. Threads that share them out also share out that cache.
constexpr size_t kFarWeightsBytes = 128 << 10;
constexpr double kFarSlowness = 1.7;

double WantedParts(double threads, double nanoseconds) {
  if (threads == 1 || nanoseconds < 2 * kShortestPart) return 1;
  return std::max({std::min(threads, nanoseconds / kShortestPart),
                   std::min(4 * threads, nanoseconds / (2 * kShortSparePart)),
                   std::min(16 * threads, nanoseconds / (2 * kLongSparePart))});
}

}  // namespace

double ProductNanoseconds(const TileFamily& tiles, size_t rows, size_t depth, size_t columns) {
  // With few rows, reading a weight takes longer than multiplying by it, and one stream of reads
  // does not quite reach the cache's rate.
  const double each = std::max(static_cast<double>(rows) / tiles.multiply_adds_per_nanosecond(),
                               1.3 * SizeOf(tiles.packed) / Core().bytes_per_nanosecond);
  // Starting and finishing a tile costs as much as a few steps along the depth.
  return each * (depth + 4.0) * columns;
}

size_t VectorParts(size_t threads, size_t batch, double nanoseconds) {
  const double total = nanoseconds * batch;
  const double wanted =
      std::max(std::min<double>(threads, total / kShortestPart), total / kLongestWatchedPart);
  return std::max<size_t>(1, CeilDiv(static_cast<size_t>(wanted), batch));
}

ProductSplit::ProductSplit(size_t threads, size_t batch, size_t rows, size_t depth,
                           const Panels& panels, bool packed, bool is_watched)
    : rows_(rows),
      panels_(panels.count()),
      nanoseconds_(ProductNanoseconds(panels.tiles(), rows, depth, panels.packed_width())) {
  if (packed && rows <= 2 &&
      depth * panels.packed_width() * SizeOf(panels.tiles().packed) >= kFarWeightsBytes) {
    nanoseconds_ *= kFarSlowness;
  }
  const double total = nanoseconds_ * batch;
  const double wanted = std::max(WantedParts(threads, total),
                                 total / (is_watched ? kLongestWatchedPart : kLongestPart));
  const size_t bytes = SizeOf(panels.tiles().packed);
  const bool is_small =
      bytes < sizeof(float) && depth * panels.packed_width() * bytes <= kSmallWeightsBytes;
  while (static_cast<double>(batch) * count() < wanted) {
    const size_t half_rows = rows / row_parts_ / 2;
    const size_t half_panels = panels_ / panel_parts_ / 2;
    // Each part packs the columns of an unpacked B for itself, so it should have many rows.
    const size_t enough_rows =
        packed ? kComfortableRows / (is_small ? 2 : 1)
               : std::max(kComfortableRows, 2 * half_panels * panels.usual_width());
    if (half_rows < enough_rows && half_panels > 0) {
      panel_parts_ *= 2;
    } else if (half_rows >= kFewestRows) {
      row_parts_ *= 2;
    } else {
      break;
    }
  }
}

}  // namespace runnel::internal::simd
