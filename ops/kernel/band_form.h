// A layer as an object that computes some lines of its output from the lines that it names. The
// planner runs a chain of such layers a band at a time, so that what passes between them stays in
// the cache (executor/planning/band_chains.h).
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/simd/convolution/convolution_shape.h"

namespace runnel::internal {

// For a kernel with one output, of rank 4. A *line* of such a tensor is all that lies at one index
// of its first two axes, as does a row of pixels in a batch of images.
struct BandForm {
  // The lines of input 0 that `lines` of the output read, within one image.
  simd::IndexRange LinesRead(simd::IndexRange lines) const {
    const size_t reach = (window.filter - 1) * window.dilation + 1;
    const auto inside = [&](size_t padded) {
      return std::min(window.input, padded - std::min(padded, window.padding));
    };
    return {inside(lines.begin / repeats * window.stride),
            inside((lines.end - 1) / repeats * window.stride + reach)};
  }

  // Computes lines of one image on the calling thread, with the bits that the kernel gives them.
  // They are counted from the first image. It has no KernelContext::scratch.
  std::function<void(const KernelContext&, simd::IndexRange lines)> compute;
  // Output line y reads input 0 under this window at position y / repeats.
  simd::ConvolutionAxis window;
  size_t repeats = 1;
  // Bit i is set if input i is read only at the lines of the output, or for input 0 under the
  // window. Its other lines then need not exist.
  uint32_t banded_inputs = 1;
  // A band begins and ends at a multiple of so many lines, or at the end of its image.
  size_t granule = 1;
  size_t weight_bytes = 0;  // What every band reads besides.
};

}  // namespace runnel::internal
