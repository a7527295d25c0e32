#include "runnel/simd/gemm/gemm.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "runnel/simd/cpu/thread_memory.h"
#include "runnel/simd/gemm/address_lists.h"

namespace runnel::internal::simd {
namespace {

// A band of A this high is multiplied by each panel in turn. It divides into whole tiles of 4, 5,
// 6 or 8 rows, and spreads the fetching of the next panel over enough work to hide memory.
constexpr size_t kBandRows = 120;
// The block of B that the bands share takes half of the smallest L2 cache in common use.
constexpr size_t kBlockBytes = 256 << 10;
// Weights that are packed already can be prefetched from the L3 cache, so their blocks are larger,
// and A is read fewer times.
constexpr size_t kPackedBlockBytes = 2 << 20;
// Rows that lie a multiple of 4 KB apart compete for one set of the L1 cache. A copy with another
// stride pays for itself over this many columns.
constexpr size_t kCacheWayBytes = 4096;
constexpr size_t kFewestColumnsToSpread = 512;
constexpr size_t kSpreadBytes = DepthBlocks::kMaxBytes + 64;
constexpr size_t kPanelRowBytes = TileFamily::kMaxVectors * TileFamily::kMaxVectorBytes;
// The sums that are carried for a band then take as much of the L2 cache as a block of B.
constexpr size_t kCarriedColumns = 512;

// Nothing here waits for another thread, so each thread needs only one of these.
struct Workspace {
  // The last panel may be a vector wider than the others, and a sum has 4 bytes or more.
  alignas(
      64) char packed_block[kBlockBytes + DepthBlocks::kMaxBytes / 4 * TileFamily::kMaxVectorBytes];
  alignas(64) char copied_rows[kBandRows * DepthBlocks::kMaxBytes];
  alignas(64) char spread_rows[kBandRows * kSpreadBytes];
  alignas(64) char staged_sums[kBandRows * kPanelRowBytes];
  alignas(64) char carried_sums[kBandRows * (kCarriedColumns * 4 + TileFamily::kMaxVectorBytes)];
  const void* runs[kBandRows * DepthBlocks::kMaxTaps];
  const void* read_forwards = nullptr;  // The block of the last product, if it went that way.
};

// Moves the located rows, each one run of `bytes`, if they would share a cache set.
void SpreadRows(size_t rows, size_t bytes, Workspace& workspace) {
  const auto address = [&](size_t i) { return reinterpret_cast<uintptr_t>(workspace.runs[i]); };
  if (rows < 2 || (address(1) - address(0)) % kCacheWayBytes != 0) return;
  for (size_t i = 0; i < rows; ++i) {
    workspace.runs[i] =
        std::memcpy(workspace.spread_rows + i * kSpreadBytes, workspace.runs[i], bytes);
  }
}

// Replaces the located runs by copies in the type that the tiles read.
void WidenRuns(const TileFamily& tiles, size_t count, size_t length, Workspace& workspace) {
  for (size_t i = 0; i < count; ++i) {
    void* const copy = Advance(tiles.packed, workspace.spread_rows, i * length);
    tiles.widen(workspace.runs[i], 1, length, 1, copy, 1);
    workspace.runs[i] = copy;
  }
}

// Tiles load and store whole vectors of sums, so any other output goes by way of `staging`.
void MultiplyStaged(TileFamily::Multiply multiply, Strip strip, const Panels& layout, size_t panel,
                    void* staging) {
  const TileFamily& tiles = layout.tiles();
  const size_t columns = layout.first_column(panel + 1) - layout.first_column(panel);
  const size_t width = layout.vectors(panel) * tiles.lanes;
  alignas(64) char bias[TileFamily::kMaxVectorBytes] = {};
  if (strip.bias != nullptr && layout.narrow()) {
    strip.bias = std::memcpy(bias, strip.bias, columns * SizeOf(tiles.sum));
  }
  if (strip.addend != nullptr) {
    std::memset(staging, 0, strip.rows * width * SizeOf(tiles.sum));
    tiles.resume(strip.addend, strip.addend_stride, strip.rows, columns, staging, width);
    strip.addend = staging;
    strip.addend_stride = width;
  }
  void* const c = std::exchange(strip.c, staging);
  const size_t c_stride = std::exchange(strip.c_stride, width);
  multiply(strip);
  tiles.finish(staging, width, strip.rows, columns, c, c_stride);
}

// Some panels of one block of B's depth.
struct PanelBlock {
  const void* data;
  const void* next = nullptr;  // The block that will be read after this one, if it is far away.
  bool cached = false;         // Or else the next panel is worth prefetching.
  size_t stride = 0;           // That of B if it is read in place, and 0 if the panels are packed.
  const Requantization* requantization = nullptr;
};

// Adds a block's share to one band of rows. The first block starts from the bias and the residual,
// and the last one applies the activation.
void MultiplyBand(const RowSource& a, IndexRange rows, const DepthBlock& block, bool last,
                  const PanelBlock& b, const Panels& layout, IndexRange panels,
                  const LayerOutput& output, Workspace& workspace) {
  const TileFamily& tiles = layout.tiles();
  const size_t bytes = SizeOf(tiles.packed);
  a.Locate(rows, block, workspace.runs, workspace.copied_rows);
  if (tiles.operand != tiles.packed) {
    WidenRuns(tiles, rows.size() * block.taps.size(), block.piece.size(), workspace);
  } else if (block.taps.size() == 1 && layout.packed_width(panels) >= kFewestColumnsToSpread &&
             a.run_step() == 1) {
    SpreadRows(rows.size(), block.size() * bytes, workspace);
  }
  const bool first = block.first == 0, in_place = b.stride != 0;
  const bool staged =
      (layout.narrow() && tiles.packed != Element::kBfloat16) || tiles.output != tiles.sum;
  const size_t column = layout.first_column(panels.begin);
  const size_t columns = layout.first_column(panels.end) - column;
  // Sums that are to be rounded are held as floats until nothing more is to be done to them.
  auto* const held = reinterpret_cast<float*>(workspace.carried_sums);
  const bool rounds = output.element == Element::kBfloat16;
  const bool reads_held = rounds && !first, writes_held = rounds && !(last && output.only_clamps());
  const bool strided = in_place || a.run_step() != 1 || a.needs_one_order();
  const auto& kernels = strided ? tiles.multiply_strided : tiles.multiply;
  Strip strip{.runs = workspace.runs,
              .rows = rows.size(),
              .taps = block.taps.size(),
              .run = block.piece.size(),
              .run_step = a.run_step(),
              .addend_stride = reads_held ? columns : output.stride,
              .c_stride = writes_held ? columns : output.stride,
              .min = last ? output.activation.min : -Activation::kInfinity,
              .max = last ? output.activation.max : Activation::kInfinity,
              .c_is_bfloat16 = rounds && !writes_held,
              .addend_is_bfloat16 = first && output.residual_is_bfloat16};
  // A recurrent layer multiplies one row by the same weights again and again. Going back and forth
  // begins with those that the caches hold for sure.
  const bool backwards = rows.size() == 1 && !b.cached && workspace.read_forwards == b.data;
  workspace.read_forwards = backwards ? nullptr : b.data;
  const size_t panel_bytes = layout.usual_width() * (in_place ? 1 : block.packed_size) * bytes;
  for (size_t i = 0; i < panels.size(); ++i) {
    const size_t panel = backwards ? panels.end - 1 - i : panels.begin + i;
    const size_t vectors = layout.vectors(panel), width = vectors * tiles.lanes;
    const char* const start =
        static_cast<const char*>(b.data) + (panel - panels.begin) * panel_bytes;
    const LayerOutput corner = output.From(rows.begin, layout.first_column(panel));
    strip.last_vector = layout.last_vector(panel);
    strip.panel = start;
    strip.panel_stride = in_place ? b.stride : width;
    strip.panel_last_vector = in_place ? strip.last_vector : width - tiles.lanes;
    strip.bias = first ? corner.bias : nullptr;
    strip.addend = first ? corner.residual : corner.data;
    strip.c = corner.data;
    if (reads_held) strip.addend = held + (layout.first_column(panel) - column);
    if (writes_held) strip.c = held + (layout.first_column(panel) - column);
    strip.columns = layout.first_column(panel + 1) - layout.first_column(panel);
    strip.goes_on = i + 1 < panels.size() && !backwards;
    strip.upcoming = panel + 1 == panels.end ? b.next : b.cached ? nullptr : start + panel_bytes;
    strip.upcoming_bytes = width * block.packed_size * bytes;
    if (b.requantization != nullptr) {
      const size_t column = layout.first_column(panel);
      const size_t carried = first && last ? 0 : (panel - panels.begin) * layout.usual_width();
      const StripPlace place{b.requantization,
                             rows.begin,
                             column,
                             layout.first_column(panel + 1) - column,
                             first,
                             last,
                             output.element == Element::kFloat,
                             workspace.carried_sums + carried * kBandRows * 4};
      strip.place = &place;
      strip.addend = corner.residual;
      kernels[vectors - 1](strip);
    } else if (staged) {
      MultiplyStaged(kernels[vectors - 1], strip, layout, panel, workspace.staged_sums);
    } else {
      kernels[vectors - 1](strip);
    }
  }
  if (!last) return;
  const LayerOutput corner = output.From(rows.begin, column);
  if (!writes_held) return corner.ActivateUnlessClamp(rows.size(), columns);
  Activate(output.activation, held, rows.size() * columns);
  tiles.finish(held, columns, rows.size(), columns, corner.data, corner.stride);
}

// For results that cannot hold a partial sum, being bytes or bfloat16. A band goes through the
// whole depth before the next begins, so few sums are carried.
template <typename Fetch>
void MultiplyCarrying(const RowSource& a, const DepthBlocks& depth, const Panels& layout,
                      const ProductPart& part, const LayerOutput& output, size_t most_panels,
                      const Fetch& fetch) {
  Workspace& workspace = ThreadObject<Workspace>();
  const size_t bands = CeilDiv(part.rows.size(), kBandRows);
  const size_t groups =
      CeilDiv(part.panels.size(), std::min(most_panels, kCarriedColumns / layout.usual_width()));
  for (size_t group = 0; group < groups; ++group) {
    const IndexRange panels = part.panels.Part(group, groups);
    const bool stays_cached =
        layout.packed_width(panels) * depth.packed_depth() * SizeOf(layout.tiles().packed) <=
        kBlockBytes;
    for (size_t band = 0; band < bands; ++band) {
      const void* first_block = nullptr;
      for (size_t i = 0; i < depth.count(); ++i) {
        const bool last = i + 1 == depth.count();
        PanelBlock b = fetch(i, panels, workspace);
        if (i == 0) first_block = b.data;
        if (last && band + 1 < bands) b.next = first_block;
        b.cached |= band > 0 && stays_cached;
        if (b.cached) b.next = nullptr;
        MultiplyBand(a, part.rows.Part(band, bands, layout.tiles().tile_rows), depth[i], last, b,
                     layout, panels, output, workspace);
      }
    }
  }
}

// `fetch(block_index, panels, workspace)` gives the PanelBlock.
template <typename Fetch>
void MultiplyBlocks(const RowSource& a, const DepthBlocks& depth, const Panels& layout,
                    const ProductPart& part, const LayerOutput& output, size_t block_bytes,
                    const Fetch& fetch) {
  if (part.rows.size() == 0 || part.panels.size() == 0) return;
  const size_t panel_bytes = std::max<size_t>(1, depth[0].packed_size) * layout.usual_width() *
                             SizeOf(layout.tiles().packed);
  if (output.element == Element::kBfloat16 && (depth.count() > 1 || !output.only_clamps())) {
    return MultiplyCarrying(a, depth, layout, part, output, block_bytes / panel_bytes, fetch);
  }
  Workspace& workspace = ThreadObject<Workspace>();
  const size_t bands = CeilDiv(part.rows.size(), kBandRows);
  const size_t groups = part.panels.size() * panel_bytes <= block_bytes
                            ? 1
                            : CeilDiv(part.panels.size(), block_bytes / panel_bytes);
  for (size_t group = 0; group < groups; ++group) {
    const IndexRange panels = part.panels.Part(group, groups);
    const bool stays_cached = panels.size() * panel_bytes <= kBlockBytes;
    for (size_t i = 0; i < depth.count(); ++i) {
      const DepthBlock block = depth[i];
      const PanelBlock b = fetch(i, panels, workspace);
      for (size_t band = 0; band < bands; ++band) {
        MultiplyBand(a, part.rows.Part(band, bands, layout.tiles().tile_rows), block,
                     i + 1 == depth.count(),
                     {b.data, band + 1 == bands ? b.next : nullptr,
                      b.cached || (band > 0 && stays_cached), b.stride},
                     layout, panels, output, workspace);
      }
    }
  }
}

// The `fetch` of matrix `index` of `b`.
auto FetchPacked(const PackedMatrices& b, size_t index, const Requantization* requantization) {
  return [&b, index, requantization](size_t i, IndexRange panels, Workspace&) {
    const DepthBlocks& depth = b.depth();
    // After the last block a thread most likely goes on to the next panels, or the next matrix.
    const void* next = i + 1 < depth.count() ? b.panel(index, depth[i + 1], panels.begin)
                       : panels.end < b.panels().count() ? b.panel(index, depth[0], panels.end)
                                                         : b.panel(index + 1, depth[0], 0);
    return PanelBlock{.data = b.panel(index, depth[i], panels.begin),
                      .next = next,
                      .requantization = requantization};
  };
}

}  // namespace

void MatrixRows::Locate(IndexRange rows, const DepthBlock& block, const void** runs,
                        void* scratch) const {
  const Element element = tiles_.operand;
  const void* first = scratch;
  size_t stride = block.size();
  if (a_.is_float) {
    tiles_.finish(Advance(Element::kFloat, a_.data, rows.begin * a_.stride + block.first),
                  a_.stride, rows.size(), block.size(), scratch, stride);
  } else if (copies_) {
    const size_t parts = tiles_.parts;
    TransposeElements(
        parts * SizeOf(element),
        Advance(element, a_.data, block.first / parts * a_.stride + rows.begin * parts),
        a_.stride / parts, block.size() / parts, rows.size(), scratch, stride / parts);
  } else {
    stride = a_.transposed ? 1 : a_.stride;
    first = Advance(element, a_.data, rows.begin * stride + block.first * run_step());
  }
  ListEvenly(static_cast<const char*>(first), stride * SizeOf(element), rows.size(), runs);
}

void Multiply(const RowSource& a, const PackedMatrices& b, size_t index, const ProductPart& part,
              const LayerOutput& output) {
  MultiplyBlocks(a, b.depth(), b.panels(), part, output, kPackedBlockBytes,
                 FetchPacked(b, index, nullptr));
}

void Multiply(const RowSource& a, const PackedMatrices& b, size_t index, const ProductPart& part,
              const LayerOutput& output, const Requantization& requantization) {
  MultiplyCarrying(a, b.depth(), b.panels(), part, output, kCarriedColumns,
                   FetchPacked(b, index, &requantization));
}

void Multiply(const RowSource& a, const MatrixView& b, const void* scale, const DepthBlocks& depth,
              const Panels& panels, const ProductPart& part, const LayerOutput& output) {
  MultiplyBlocks(a, depth, panels, part, output, kBlockBytes,
                 [&](size_t i, IndexRange group, Workspace& workspace) {
                   PackingJob{b, scale, depth[i], panels, group, workspace.packed_block}.Run();
                   return PanelBlock{.data = workspace.packed_block, .cached = true};
                 });
}

void MultiplyInPlace(const RowSource& a, const MatrixView& b, const DepthBlocks& depth,
                     const Panels& panels, const ProductPart& part, const LayerOutput& output) {
  MultiplyBlocks(a, depth, panels, part, output, kPackedBlockBytes,
                 [&](size_t i, IndexRange group, Workspace&) {
                   const size_t corner =
                       depth[i].first * b.stride + panels.first_column(group.begin);
                   return PanelBlock{.data = Advance(panels.tiles().operand, b.data, corner),
                                     .cached = true,
                                     .stride = b.stride};
                 });
}

}  // namespace runnel::internal::simd
