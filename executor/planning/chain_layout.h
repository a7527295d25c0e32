#pragma once

#include <array>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "runnel/ops/kernel/band_form.h"

namespace runnel::internal {

// The layers of a chain (band_chains.h), each after those that it reads.
struct ChainLayout {
  static constexpr size_t kMaxLayers = 6;
  static constexpr int kOutside = -1;
  // By layer. An empty range asks for nothing.
  using Lines = std::array<simd::IndexRange, kMaxLayers>;

  struct Layer {
    // The lines of input `i` that it reads for these.
    simd::IndexRange LinesRead(size_t i, simd::IndexRange lines) const {
      return i == 0 ? form->LinesRead(lines) : lines;
    }

    std::shared_ptr<const BandForm> form;
    absl::InlinedVector<int, 4> sources;  // For each input, the layer that gives it, or kOutside.
    size_t height;
    size_t line_bytes;
    double line_nanoseconds;
    // Whether steps after the chain read its output too, which then lies in their memory. The other
    // layers keep only their latest lines, in memory of the thread's own.
    bool is_output;
  };

  // What each layer must have computed for these lines of the last one.
  Lines Needed(simd::IndexRange last) const;
  // Each image is cut into parts for the threads, which each compute all that they need.
  simd::IndexRange Part(size_t index) const {
    return simd::IndexRange{0, layers.back().height}.Part(index, parts,
                                                          layers.back().form->granule);
  }

  absl::InlinedVector<Layer, kMaxLayers> layers;
  size_t images = 1;
  size_t parts = 1;
  size_t band = 1;  // Lines of the last layer.
};

}  // namespace runnel::internal
