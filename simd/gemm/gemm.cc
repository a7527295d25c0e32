#include "runnel/simd/gemm/gemm.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runnel/simd/cpu/thread_memory.h"

namespace runnel::internal::simd {
namespace {

// A band of A this high is multiplied by each panel in turn. It divides into whole tiles of 4, 5,
// 6 or 8 rows, and spreads the fetching of the next panel over enough work to hide memory.
constexpr size_t kBandRows = 120;
// The block of B that the bands share takes half of the smallest L2 cache in common use.
constexpr size_t kBlockFloats = (256 << 10) / sizeof(float);
// Weights that are packed already can be prefetched from the L3 cache, so their blocks are larger,
// and A is read fewer times.
constexpr size_t kPackedBlockFloats = (2 << 20) / sizeof(float);
constexpr size_t kMaxLanes = 16;
// Rows that lie a multiple of 4 KB apart compete for one set of the L1 cache. A copy with another
// stride pays for itself over this many columns.
constexpr size_t kCacheWayBytes = 4096;
constexpr size_t kFewestColumnsToSpread = 512;
constexpr size_t kSpreadStride = DepthBlocks::kMaxSize + 16;

// Nothing here waits for another thread, so each thread needs only one of these.
struct Workspace {
  alignas(64) float packed_block[kBlockFloats + DepthBlocks::kMaxSize * kMaxLanes];
  alignas(64) float copied_rows[kBandRows * DepthBlocks::kMaxSize];
  alignas(64) float spread_rows[kBandRows * kSpreadStride];
  alignas(64) float narrow_c[kBandRows * kMaxLanes];
  const float* runs[kBandRows * DepthBlocks::kMaxTaps];
  const float* read_forwards = nullptr;  // The block of the last product, if it went that way.
};

void CopyRows(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
              size_t to_stride) {
  for (size_t j = 0; j < columns; ++j) {
    for (size_t i = 0; i < rows; ++i) to[i * to_stride + j] = from[i * from_stride + j];
  }
}

// Moves the located rows, each one run of `length` floats, if they would share a cache set.
void SpreadRows(size_t rows, size_t length, Workspace& workspace) {
  const auto address = [&](size_t i) { return reinterpret_cast<uintptr_t>(workspace.runs[i]); };
  if (rows < 2 || (address(1) - address(0)) % kCacheWayBytes != 0) return;
  for (size_t i = 0; i < rows; ++i) {
    float* const copy = workspace.spread_rows + i * kSpreadStride;
    std::copy_n(workspace.runs[i], length, copy);
    workspace.runs[i] = copy;
  }
}

// Tiles load and store whole vectors, so fewer columns than that go by way of `staging`.
void MultiplyNarrow(Strip strip, const Panels& layout, float* staging) {
  const size_t lanes = layout.tiles().lanes;
  const size_t columns = layout.columns();
  float bias[kMaxLanes] = {};
  if (strip.bias != nullptr) std::copy_n(strip.bias, columns, bias);
  strip.bias = bias;
  if (strip.addend != nullptr) {
    std::fill_n(staging, strip.rows * lanes, 0.f);
    CopyRows(strip.addend, strip.addend_stride, strip.rows, columns, staging, lanes);
    strip.addend = staging;
    strip.addend_stride = lanes;
  }
  float* const c = std::exchange(strip.c, staging);
  const size_t c_stride = std::exchange(strip.c_stride, lanes);
  layout.tiles().multiply[0](strip);
  CopyRows(staging, lanes, strip.rows, columns, c, c_stride);
}

// Some panels of one block of B's depth, packed one after another.
struct PackedBlock {
  const float* data;
  const float* next = nullptr;  // The block that will be read after this one, if it is far away.
  bool cached = false;
};

// Adds a block's share to one band of rows. The first block starts from the bias and the residual,
// and the last one applies the activation.
void MultiplyBand(const RowSource& a, IndexRange rows, const DepthBlock& block, bool last,
                  const PackedBlock& b, const Panels& layout, IndexRange panels,
                  const LayerOutput& output, Workspace& workspace) {
  a.Locate(rows, block, workspace.runs, workspace.copied_rows);
  if (block.taps.size() == 1 && layout.packed_width(panels) >= kFewestColumnsToSpread) {
    SpreadRows(rows.size(), block.size(), workspace);
  }
  const bool first = block.first == 0;
  Strip strip{.runs = workspace.runs,
              .rows = rows.size(),
              .taps = block.taps.size(),
              .run = block.piece.size(),
              .addend_stride = output.stride,
              .c_stride = output.stride,
              .min = last ? output.activation.min : -Activation::kInfinity,
              .max = last ? output.activation.max : Activation::kInfinity};
  // A recurrent layer multiplies one row by the same weights again and again. Going back and forth
  // begins with those that the caches hold for sure.
  const bool backwards = rows.size() == 1 && !b.cached && workspace.read_forwards == b.data;
  workspace.read_forwards = backwards ? nullptr : b.data;
  for (size_t i = 0; i < panels.size(); ++i) {
    const size_t panel = backwards ? panels.end - 1 - i : panels.begin + i;
    strip.panel = b.data + layout.packed_width({panels.begin, panel}) * block.size();
    const LayerOutput corner = output.From(rows.begin, layout.first_column(panel));
    const size_t size = layout.packed_width({panel, panel + 1}) * block.size();
    strip.last_vector = layout.last_vector(panel);
    strip.bias = first ? corner.bias : nullptr;
    strip.addend = first ? corner.residual : corner.data;
    strip.c = corner.data;
    strip.goes_on = i + 1 < panels.size() && !backwards;
    strip.upcoming = panel + 1 == panels.end ? b.next : b.cached ? nullptr : strip.panel + size;
    strip.upcoming_size = strip.upcoming == nullptr ? 0 : size;
    if (layout.narrow()) {
      MultiplyNarrow(strip, layout, workspace.narrow_c);
    } else {
      layout.tiles().multiply[layout.vectors(panel) - 1](strip);
    }
  }
  if (!last) return;
  const size_t column = layout.first_column(panels.begin);
  output.From(rows.begin, column)
      .ActivateUnlessClamp(rows.size(), layout.first_column(panels.end) - column);
}

// `fetch(block_index, panels, workspace)` gives the PackedBlock.
template <typename Fetch>
void MultiplyBlocks(const RowSource& a, const DepthBlocks& depth, const Panels& layout,
                    const ProductPart& part, const LayerOutput& output, size_t block_floats,
                    const Fetch& fetch) {
  if (part.rows.size() == 0 || part.panels.size() == 0) return;
  Workspace& workspace = ThreadObject<Workspace>();
  const size_t bands = CeilDiv(part.rows.size(), kBandRows);
  const size_t panel_floats = std::max<size_t>(1, depth[0].size()) * layout.usual_width();
  const size_t groups = part.panels.size() * panel_floats <= block_floats
                            ? 1
                            : CeilDiv(part.panels.size(), block_floats / panel_floats);
  for (size_t group = 0; group < groups; ++group) {
    const IndexRange panels = part.panels.Part(group, groups);
    for (size_t i = 0; i < depth.count(); ++i) {
      const DepthBlock block = depth[i];
      const PackedBlock b = fetch(i, panels, workspace);
      const bool stays_cached = panels.size() * panel_floats <= kBlockFloats;
      for (size_t band = 0; band < bands; ++band) {
        MultiplyBand(
            a, part.rows.Part(band, bands, layout.tiles().tile_rows), block, i + 1 == depth.count(),
            {b.data, band + 1 == bands ? b.next : nullptr, b.cached || (band > 0 && stays_cached)},
            layout, panels, output, workspace);
      }
    }
  }
}

}  // namespace

void LayerOutput::ActivateUnlessClamp(size_t rows, size_t columns) const {
  using enum Activation::Kind;
  if (activation.kind == kNone || activation.kind == kClamp) return;
  if (columns == stride) return Activate(activation, data, rows * columns);
  Activate(activation, data, columns, rows, stride);
}

void MatrixRows::Locate(IndexRange rows, const DepthBlock& block, const float** runs,
                        float* scratch) const {
  const float* first = scratch;
  size_t stride = block.size();
  if (a_.transposed) {
    TransposeFloats(a_.data + block.first * a_.stride + rows.begin, a_.stride, block.size(),
                    rows.size(), scratch, stride);
  } else {
    first = a_.data + rows.begin * a_.stride + block.first;
    stride = a_.stride;
  }
  for (size_t i = 0; i < rows.size(); ++i) runs[i] = first + i * stride;
}

void Multiply(const RowSource& a, const PackedMatrices& b, size_t index, const ProductPart& part,
              const LayerOutput& output) {
  const DepthBlocks& depth = b.depth();
  MultiplyBlocks(a, depth, b.panels(), part, output, kPackedBlockFloats,
                 [&](size_t i, IndexRange panels, Workspace&) {
                   // After the last block a thread most likely goes on to the next panels, or the
                   // next matrix.
                   const float* next =
                       i + 1 < depth.count() ? b.panel(index, depth[i + 1], panels.begin)
                       : panels.end < b.panels().count() ? b.panel(index, depth[0], panels.end)
                                                         : b.panel(index + 1, depth[0], 0);
                   return PackedBlock{b.panel(index, depth[i], panels.begin), next};
                 });
}

void Multiply(const RowSource& a, const MatrixView& b, const float* scale, const DepthBlocks& depth,
              const Panels& panels, const ProductPart& part, const LayerOutput& output) {
  MultiplyBlocks(a, depth, panels, part, output, kBlockFloats,
                 [&](size_t i, IndexRange group, Workspace& workspace) {
                   const DepthBlock block = depth[i];
                   PackPanels(b, scale, {block.first, block.first + block.size()}, panels, group,
                              workspace.packed_block);
                   return PackedBlock{.data = workspace.packed_block, .cached = true};
                 });
}

}  // namespace runnel::internal::simd
