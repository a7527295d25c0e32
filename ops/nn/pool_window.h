// The window that the pooling ops share with their gradients.
#pragma once

#include <algorithm>

#include "runnel/graph/schema/op_registry.h"
#include "runnel/ops/compute/window.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {

// Where an op gets its window's size and strides, and which paddings it takes.
enum class PoolForm { k2D, k2DWithExplicitPadding, k2DFromInputs, k3D };

constexpr int SpatialRank(PoolForm form) { return form == PoolForm::k3D ? 3 : 2; }

// Declares ksize, strides, the padding and data_format.
void AddPoolWindow(OpBuilder& op, PoolForm form);

// ksize or strides: input `input` if the op has so many, or else the attr `name`.
Dims PoolWindowEntries(const KernelSetup& s, int input, absl::string_view name);

// SlideWindow, where `ksize` has an entry for every dimension. No window lies wholly in the
// padding.
absl::StatusOr<Window> SlidePoolWindow(const AttrMap& attrs, const PartialShape& image,
                                       int spatial_rank, absl::Span<const int64_t> ksize,
                                       absl::Span<const int64_t> strides);

// The input positions under the window of output position `at`.
inline simd::IndexRange Covered(const WindowAxis& axis, int64_t at) {
  const int64_t start = at * axis.stride - axis.pad_before;
  return {static_cast<size_t>(std::clamp<int64_t>(start, 0, axis.input)),
          static_cast<size_t>(std::clamp<int64_t>(start + axis.size, 0, axis.input))};
}

// The most input positions that one window covers.
inline size_t CountTaps(absl::Span<const WindowAxis> axes) {
  size_t taps = 1;
  for (const WindowAxis& axis : axes) taps *= std::min(axis.size, axis.input);
  return taps;
}

// Windows overlap, so a line of them can take time in the square of its length. No more elements
// than this, or than a few windows have, are read between two chances to interrupt the run.
inline constexpr size_t kMaxPooledAtOnce = 1 << 26;

}  // namespace runnel::internal
