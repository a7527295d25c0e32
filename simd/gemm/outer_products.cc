#include "runnel/simd/gemm/outer_products.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/outer_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/cpu/thread_memory.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;

// Tiles are one or two vectors wide. 6 x 2 sums leave 4 of AVX2's 16 registers for operands.
constexpr size_t kTileRows = 6;

// Adds to a tile of `sums` the outer products of `count` pieces of runs with rows of `b`.
struct Tile {
  const float* const* runs;
  size_t offset;  // Of the piece in each run.
  const float* b;
  size_t b_stride;
  size_t count;
  float* sums;
  size_t sums_stride;
  bool is_first;  // Whether `sums` holds nothing yet.
};

template <size_t kRows, size_t kVectors>
HWY_NOINLINE void AddToTile(const Tile& tile) {
  // Two pipes with a latency of four need eight independent sums.
  constexpr size_t kSets = kRows * kVectors <= 6 ? 2 : 1;
  Floats sums[kSets][kRows][kVectors];
  RUNNEL_UNROLLED for (auto& set : sums) {
    RUNNEL_UNROLLED for (auto& row : set) {
      RUNNEL_UNROLLED for (Floats& sum : row) sum = Splat(0);
    }
  }
  const float* const* run = tile.runs;
  const float* b = tile.b;
  const size_t offset = tile.offset, b_stride = tile.b_stride;
  const auto step = [&](Floats(&set)[kRows][kVectors]) HWY_ATTR {
    const float* a = *run++ + offset;
    Floats row[kVectors];
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) row[v] = LoadFloats(b + v * kLanes);
    b += b_stride;
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      const Floats x = Splat(a[r]);
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) Accumulate(x, row[v], set[r][v]);
    }
  };
  for (auto pairs = tile.count / 2; pairs > 0; --pairs) {
    step(sums[0]);
    step(sums[kSets - 1]);
  }
  if (tile.count % 2 != 0) step(sums[0]);
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      float* to = tile.sums + r * tile.sums_stride + v * kLanes;
      const Floats sum = kSets == 1 ? sums[0][r][v] : sums[0][r][v] + sums[kSets - 1][r][v];
      StoreFloats(tile.is_first ? sum : sum + LoadFloats(to), to);
    }
  }
}

template <size_t kVectors, size_t... kLess>
constexpr auto TilesByHeight(std::index_sequence<kLess...>) {
  return std::array{&AddToTile<kLess + 1, kVectors>...};
}

// Adds one band of rows to the sums of a panel that is `width` wide, a whole number of vectors.
void AddBand(const float* const* runs, size_t rows, const DepthBlock& block,
             const MatrixView& panel, size_t width, bool is_first, float* sums,
             size_t sums_stride) {
  static constexpr std::array kTiles = {TilesByHeight<1>(std::make_index_sequence<kTileRows>()),
                                        TilesByHeight<2>(std::make_index_sequence<kTileRows>())};
  const size_t length = block.piece.size();
  const size_t tiles = CeilDiv(length, kTileRows);
  for (size_t column = 0; column < width; column += 2 * kLanes) {
    const auto& by_height = kTiles[width - column > kLanes];
    for (size_t tap = 0; tap < block.taps.size(); ++tap) {
      for (size_t i = 0; i < tiles; ++i) {
        const IndexRange piece = IndexRange{0, length}.Part(i, tiles);
        float* corner = sums + (tap * length + piece.begin) * sums_stride + column;
        by_height[piece.size() - 1]({runs + tap * rows, piece.begin, panel.data + column,
                                     panel.stride, rows, corner, sums_stride, is_first});
      }
    }
  }
}

void AddRunProducts(Runs<const float> a, Runs<const float> b, Runs<float> sums, size_t count,
                    size_t length) {
  const size_t whole = length / kLanes * kLanes, rest = length - whole;
  for (size_t i = 0; i < count; ++i) {
    const float* x = a.data + i * a.step;
    const float* y = b.data + i * b.step;
    float* to = sums.data + i * sums.step;
    for (size_t j = 0; j < whole; j += kLanes) {
      StoreFloats(hn::MulAdd(LoadFloats(x + j), LoadFloats(y + j), LoadFloats(to + j)), to + j);
    }
    for (size_t j = whole; j < whole + rest; ++j) to[j] += x[j] * y[j];
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {
namespace {

// A band of a panel of b, and the cache lines of a that one tile reads, take half of a 32 KB L1
// cache.
constexpr size_t kBandRows = 128;
// Rows that lie further apart would crowd into too few sets of that cache.
constexpr size_t kWidestUnpacked = 32;

// Nothing here waits for another thread, so each thread needs only one of these.
struct Workspace {
  alignas(64) float packed[kBandRows * kMaxOuterProductWidth];
  alignas(64) float copied_rows[kBandRows * DepthBlocks::kMaxSize];
  const float* runs[kBandRows * DepthBlocks::kMaxTaps];
};

}  // namespace

HWY_EXPORT(AddBand);
HWY_EXPORT(AddRunProducts);

void SumOuterProducts(const RowSource& a, const DepthBlock& block, const MatrixView& b,
                      const Panels& layout, const ProductPart& part, float* sums) {
  Workspace* const workspace = &ThreadObject<Workspace>();
  const size_t stride = layout.packed_column(layout.count());
  const bool packs = b.transposed || stride != layout.columns() || b.stride > kWidestUnpacked;
  const size_t bands = CeilDiv(part.rows.size(), kBandRows);
  for (size_t band = 0; band < bands; ++band) {
    const IndexRange rows = part.rows.Part(band, bands);
    a.Locate(rows, block, workspace->runs, workspace->copied_rows);
    if (packs) PackPanels(b, nullptr, rows, layout, part.panels, workspace->packed);
    const float* packed = workspace->packed;
    for (size_t panel = part.panels.begin; panel < part.panels.end; ++panel) {
      const size_t width = layout.packed_width({panel, panel + 1});
      const size_t column = layout.packed_column(panel);
      const MatrixView view = packs ? MatrixView{packed, width}
                                    : MatrixView{b.data + rows.begin * b.stride + column, b.stride};
      float* corner = sums + block.first * stride + column;
      HWY_DYNAMIC_DISPATCH(AddBand)
      (workspace->runs, rows.size(), block, view, width, band == 0, corner, stride);
      packed += rows.size() * width;
    }
  }
}

void UnpackRow(const Panels& layout, const float* packed, float* row) {
  const size_t columns = layout.columns(), lanes = layout.tiles().lanes;
  std::copy_n(packed, columns, row);
  if (layout.narrow() || columns % lanes == 0) return;
  std::copy_n(packed + columns / lanes * lanes, lanes, row + columns - lanes);
}

void AddProducts(Runs<const float> a, Runs<const float> b, Runs<float> sums, size_t count,
                 size_t length) {
  HWY_DYNAMIC_DISPATCH(AddRunProducts)(a, b, sums, count, length);
}

}  // namespace runnel::internal::simd
#endif
