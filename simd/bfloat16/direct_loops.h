// Depthwise convolution and pooling on bfloat16. Each lane widens its own channel, and computes in
// float.
#pragma once

#include "runnel/simd/bfloat16/loop_prelude.h"

namespace runnel::internal::simd::bfloat16 {

// The positions from `first` on, for the channels from `at` on.
template <typename Lanes, size_t kTaps, size_t kStride, size_t kPositions>
HWY_INLINE void ConvolveBlock(const Segment& segment, const float* weights,
                              const LayerOutput& output, size_t first, size_t at,
                              typename Lanes::Mask mask) {
  using Floats = typename Lanes::Floats;
  const Floats bias = output.bias == nullptr
                          ? Lanes::Splat(0)
                          : Lanes::Read(static_cast<const float*>(output.bias) + at, mask);
  Floats sums[kPositions];
  RUNNEL_UNROLLED for (Floats& sum : sums) sum = bias;
  // The results of the next segment most likely follow these. Another core may have their lines.
  if (kPositions > 1 && at % (2 * kLanes) == 0) {
    const size_t step = output.stride * SizeOf(output.element);
    const uintptr_t next = reinterpret_cast<uintptr_t>(output.data) +
                           (first + segment.positions) * step + at * SizeOf(output.element);
    RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i)
        PrefetchToWrite(reinterpret_cast<const void*>(next + i * step));
  }
  const void* const* inputs = segment.table + first * kStride;
  for (size_t row = 0; row < segment.rows; ++row, inputs += segment.row_length) {
    constexpr size_t kInputs = (kPositions - 1) * kStride + kTaps;
    Floats line[kInputs];
    RUNNEL_UNROLLED for (size_t x = 0; x < kInputs; ++x) {
      line[x] = Lanes::Read(static_cast<const uint16_t*>(inputs[x]) + at, mask);
    }
    RUNNEL_UNROLLED for (size_t tap = 0; tap < kTaps; ++tap) {
      const Floats weight = Lanes::Read(weights + (row * kTaps + tap) * segment.pitch + at, mask);
      RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i) {
        Lanes::MulAdd(line[i * kStride + tap], weight, sums[i]);
      }
    }
  }
  const Floats low = Lanes::Splat(output.activation.min);
  const Floats high = Lanes::Splat(output.activation.max);
  RUNNEL_UNROLLED for (Floats& sum : sums) sum = Lanes::AtMost(Lanes::AtLeast(sum, low), high);
  const size_t corner = first * output.stride + at;
  if (output.element == Element::kBfloat16) {
    RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i) {
      Lanes::Write(sums[i], static_cast<uint16_t*>(output.data) + corner + i * output.stride, mask);
    }
  } else {
    RUNNEL_UNROLLED for (size_t i = 0; i < kPositions; ++i) {
      Lanes::Write(sums[i], static_cast<float*>(output.data) + corner + i * output.stride, mask);
    }
  }
}

// It takes no residual, and the weights do not repeat along a run.
template <typename Lanes, size_t kTaps, size_t kStride>
void Convolve(const Segment& given, const void* filter, const LayerOutput& given_output) {
  constexpr size_t kBlock = Segment::kBlockPositions;
  // Copies, which no store can be suspected of changing.
  const Segment segment = given;
  const LayerOutput output = given_output;
  const auto* const weights = static_cast<const float*>(filter);
  size_t first = 0;
  if (segment.positions >= kBlock && segment.length >= kLanes) {
    // A last block, or vector, that overlaps its neighbour is quicker than single positions.
    for (; first + 2 < segment.positions; first += kBlock) {
      for (size_t at = 0; at < segment.length; at += kLanes) {
        ConvolveBlock<Lanes, kTaps, kStride, kBlock>(
            segment, weights, output, std::min(first, segment.positions - kBlock),
            std::min(at, segment.length - kLanes), Lanes::First(kLanes));
      }
    }
  }
  for (; first < segment.positions; ++first) {
    for (size_t at = 0; at < segment.length; at += kLanes) {
      ConvolveBlock<Lanes, kTaps, kStride, 1>(segment, weights, output, first, at,
                                              Lanes::First(std::min(kLanes, segment.length - at)));
    }
  }
}

template <typename Lanes>
SegmentKernel DepthwiseKernel(const ConvolutionAxis& axis) {
  static constexpr SegmentKernel kKernels[] = {{5, 1, &Convolve<Lanes, 5, 1>},
                                               {5, 2, &Convolve<Lanes, 5, 2>},
                                               {3, 1, &Convolve<Lanes, 3, 1>},
                                               {3, 2, &Convolve<Lanes, 3, 2>}};
  for (const SegmentKernel& kernel : kKernels) {
    if (kernel.Suits(axis)) return kernel;
  }
  return {1, 1, &Convolve<Lanes, 1, 1>};
}

// Takes kCount vectors that lie the given steps apart.
template <typename Lanes, size_t kCount>
HWY_INLINE void TakeMaxima(const PoolRun& run, const uint16_t* input, size_t input_step,
                           uint16_t* output, size_t output_step, typename Lanes::Mask mask) {
  typename Lanes::Floats maxima[kCount];
  RUNNEL_UNROLLED for (auto& most : maxima) most = Lanes::Splat(static_cast<float>(run.floor));
  for (size_t a = 0; a < run.taps[0]; ++a) {
    for (size_t b = 0; b < run.taps[1]; ++b) {
      for (size_t c = 0; c < run.taps[2]; ++c) {
        const uint16_t* tap = input + a * run.strides[0] + b * run.strides[1] + c * run.strides[2];
        RUNNEL_UNROLLED for (size_t i = 0; i < kCount; ++i) {
          maxima[i] = Lanes::AtLeast(maxima[i], Lanes::Read(tap + i * input_step, mask));
        }
      }
    }
  }
  RUNNEL_UNROLLED for (size_t i = 0; i < kCount; ++i) {
    Lanes::Write(maxima[i], output + i * output_step, mask);
  }
}

template <typename Lanes>
void MaxPool(const PoolRun& given, const uint16_t* input, uint16_t* output) {
  constexpr size_t kPixels = 8;  // They share the work of the loops over the taps.
  const PoolRun run = given;
  for (size_t p = 0; p < run.pixels;) {
    const bool is_block = p + kPixels <= run.pixels;
    for (size_t i = 0; i < run.length; i += kLanes) {
      const auto mask = Lanes::First(std::min(kLanes, run.length - i));
      const uint16_t* const from = input + p * run.step + i;
      uint16_t* const to = output + p * run.length + i;
      if (is_block) {
        TakeMaxima<Lanes, kPixels>(run, from, run.step, to, run.length, mask);
      } else {
        TakeMaxima<Lanes, 1>(run, from, 0, to, 0, mask);
      }
    }
    p += is_block ? kPixels : 1;
  }
}

}  // namespace runnel::internal::simd::bfloat16
