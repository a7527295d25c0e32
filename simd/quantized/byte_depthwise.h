// Depthwise convolution in 8 bits. Four lines under the filter are interleaved, so that a lane
// holds four taps of one channel, and one dot product does the work of four multiplications.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/elementwise/activation.h"
#include "runnel/simd/quantized/requantization.h"

namespace runnel::internal::simd {

// What the loops need. Each array has `width` entries, and `weights` that many for each term.
struct DepthwiseTables {
  ByteCoding input;
  Activation clamp;
  size_t width;
  std::vector<size_t> offsets;  // Of each term's words in the interleaved lines.
  std::vector<int32_t> weights;
  std::vector<int32_t> start;  // Takes off the input's zero point.
  std::vector<float> scales;
  std::vector<float> biases;
};

struct DepthwiseLoops;

// A layer from codes to codes. A unit of its work is a span of one line of the output.
class ByteDepthwise {
 public:
  // Whether the shape is planar, with one input channel in each group and no huge window.
  static bool Suits(const ConvolutionShape& shape);
  // A bound on the memory that the layer holds.
  static size_t Bytes(const ConvolutionShape& shape);

  // Of `requantization`, it reads `a` and the scales, biases and zero points of the columns.
  ByteDepthwise(const ConvolutionShape& shape, const int8_t* filter,
                const Requantization& requantization, const Activation& clamp);

  size_t units() const { return shape_.batch * shape_.height.output * spans_; }
  double nanoseconds_each() const;
  size_t scratch_bytes() const;

  // `scratch` is aligned.
  void Run(const void* image, void* output, IndexRange units, void* scratch) const;

 private:
  // The padding at the ends of `words` need be written only once for each span.
  void Interleave(const uint8_t* image, size_t y, IndexRange span, bool pads_ends,
                  int32_t* words) const;

  const DepthwiseLoops* loops_;
  ConvolutionShape shape_;
  size_t together_;  // The pixels in a vector.
  size_t span_;
  size_t spans_;
  size_t plane_;  // The words that four interleaved lines take.
  DepthwiseTables tables_;
};

}  // namespace runnel::internal::simd
