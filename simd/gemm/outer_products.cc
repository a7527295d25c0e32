#include "runnel/simd/gemm/outer_products.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/outer_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/thread_memory.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Tiles are one or two vectors wide. 6 x 2 sums leave 4 of AVX2's 16 registers for operands.
constexpr size_t kTileRows = 6;

// Adds to a tile of `sums` the outer products of `count` pieces of runs with rows of `b`.
template <typename T>
struct Tile {
  const void* const* runs;
  size_t offset;  // Of the piece in each run.
  const T* b;
  size_t b_stride;
  size_t count;
  T* sums;
  size_t sums_stride;
  bool is_first;  // Whether `sums` holds nothing yet.
};

template <typename T, size_t kRows, size_t kVectors>
HWY_NOINLINE void AddToTile(const Tile<T>& tile) {
  const hn::ScalableTag<T> d;
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  constexpr size_t kLanes = hn::MaxLanes(d);
  // Two pipes with a latency of four need eight independent sums.
  constexpr size_t kSets = kRows * kVectors <= 6 ? 2 : 1;
  Vector sums[kSets][kRows][kVectors];
  RUNNEL_UNROLLED for (auto& set : sums) {
    RUNNEL_UNROLLED for (auto& row : set) {
      RUNNEL_UNROLLED for (Vector& sum : row) sum = hn::Zero(d);
    }
  }
  const void* const* run = tile.runs;
  const T* b = tile.b;
  const size_t offset = tile.offset, b_stride = tile.b_stride;
  const auto step = [&](Vector(&set)[kRows][kVectors]) HWY_ATTR {
    const T* a = static_cast<const T*>(*run++) + offset;
    Vector row[kVectors];
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) row[v] = hn::LoadU(d, b + v * kLanes);
    b += b_stride;
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      const Vector x = hn::Set(d, a[r]);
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
      T* to = tile.sums + r * tile.sums_stride + v * kLanes;
      const Vector sum = kSets == 1 ? sums[0][r][v] : sums[0][r][v] + sums[kSets - 1][r][v];
      hn::StoreU(tile.is_first ? sum : sum + hn::LoadU(d, to), d, to);
    }
  }
}

template <typename T, size_t kVectors, size_t... kLess>
constexpr auto TilesByHeight(std::index_sequence<kLess...>) {
  return std::array{&AddToTile<T, kLess + 1, kVectors>...};
}

// Adds one band of rows to the sums of a panel that is `width` wide, a whole number of vectors.
template <typename T>
void AddBand(const void* const* runs, size_t rows, const DepthBlock& block, const MatrixView& panel,
             size_t width, bool is_first, void* sums, size_t sums_stride) {
  constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  static constexpr std::array kTiles = {TilesByHeight<T, 1>(std::make_index_sequence<kTileRows>()),
                                        TilesByHeight<T, 2>(std::make_index_sequence<kTileRows>())};
  const size_t length = block.piece.size();
  const size_t tiles = CeilDiv(length, kTileRows);
  for (size_t column = 0; column < width; column += 2 * kLanes) {
    const auto& by_height = kTiles[width - column > kLanes];
    for (size_t tap = 0; tap < block.taps.size(); ++tap) {
      for (size_t i = 0; i < tiles; ++i) {
        const IndexRange piece = IndexRange{0, length}.Part(i, tiles);
        T* corner = static_cast<T*>(sums) + (tap * length + piece.begin) * sums_stride + column;
        by_height[piece.size() - 1]({runs + tap * rows, piece.begin,
                                     static_cast<const T*>(panel.data) + column, panel.stride, rows,
                                     corner, sums_stride, is_first});
      }
    }
  }
}

auto BandLoop(Element element) {
  return ForFloating(element, []<typename T>() { return &AddBand<T>; });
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
constexpr size_t kWidestUnpackedBytes = 128;

// Nothing here waits for another thread, so each thread needs only one of these.
struct Workspace {
  alignas(64) char packed[kBandRows * kMaxOuterProductWidth * sizeof(double)];
  alignas(64) char copied_rows[kBandRows * DepthBlocks::kMaxBytes];
  const void* runs[kBandRows * DepthBlocks::kMaxTaps];
};

}  // namespace

HWY_EXPORT(BandLoop);

void SumOuterProducts(const RowSource& a, const DepthBlock& block, const MatrixView& b,
                      const Panels& layout, const ProductPart& part, void* sums) {
  Workspace* const workspace = &ThreadObject<Workspace>();
  const Element element = layout.tiles().operand;
  const auto add_band = HWY_DYNAMIC_DISPATCH(BandLoop)(element);
  const size_t stride = layout.packed_width();
  const bool packs = b.transposed || stride != layout.columns() ||
                     b.stride * SizeOf(element) > kWidestUnpackedBytes;
  const size_t bands = CeilDiv(part.rows.size(), kBandRows);
  for (size_t band = 0; band < bands; ++band) {
    const IndexRange rows = part.rows.Part(band, bands);
    a.Locate(rows, block, workspace->runs, workspace->copied_rows);
    if (packs) {
      const DepthBlock of_b{{0, 1}, rows, rows.begin, rows.begin, rows.size()};
      PackingJob{b, nullptr, of_b, layout, part.panels, workspace->packed}.Run();
    }
    const void* packed = workspace->packed;
    for (size_t panel = part.panels.begin; panel < part.panels.end; ++panel) {
      const size_t width = layout.packed_width({panel, panel + 1});
      const size_t column = layout.packed_column(panel);
      const MatrixView view =
          packs ? MatrixView{packed, width}
                : MatrixView{Advance(element, b.data, rows.begin * b.stride + column), b.stride};
      add_band(workspace->runs, rows.size(), block, view, width, band == 0,
               Advance(element, sums, block.first * stride + column), stride);
      packed = Advance(element, packed, rows.size() * width);
    }
  }
}

void UnpackRow(const Panels& layout, const void* packed, void* row) {
  const Element element = layout.tiles().sum;
  const size_t columns = layout.columns(), lanes = layout.tiles().lanes;
  std::memcpy(row, packed, columns * SizeOf(element));
  if (layout.narrow() || columns % lanes == 0) return;
  std::memcpy(Advance(element, row, columns - lanes),
              Advance(element, packed, columns / lanes * lanes), lanes * SizeOf(element));
}

}  // namespace runnel::internal::simd
#endif
