#include <algorithm>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/depthwise.h"

namespace runnel::internal {
namespace {

// Each multiply-add needs a load of its own about half the time, so it is slower than a product's.
constexpr double kMultiplyAddNanoseconds = 0.04;

// Each thread keeps a table of about 500 bytes a tap.
constexpr size_t kMaxTaps = 128 * 128;
// A run can be interrupted only between lines.
constexpr double kLongestLineNanoseconds = 2e8;

double LineNanoseconds(const simd::ConvolutionShape& shape) {
  return kMultiplyAddNanoseconds * shape.taps() * shape.output_channels * shape.width.output;
}

void ScaleFilter(const simd::ConvolutionShape& shape, const float* filter, const float* scale,
                 float* scaled) {
  for (size_t tap = 0; tap < shape.taps(); ++tap) {
    for (size_t i = 0; i < shape.output_channels; ++i) *scaled++ = *filter++ * scale[i];
  }
}

// Gives each output channel an input channel of its own.
void RepeatChannels(const KernelContext& c, const float* image, size_t count, size_t times,
                    float* repeated) {
  c.ParallelFor(count, times, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) std::fill_n(repeated + i * times, times, image[i]);
  });
}

}  // namespace

bool SuitsDepthwise(const simd::ConvolutionShape& shape) {
  return shape.groups > 1 && shape.group_inputs() == 1 && shape.taps() <= kMaxTaps &&
         LineNanoseconds(shape) <= kLongestLineNanoseconds;
}

Convolver DepthwiseConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Epilogue epilogue(s.attrs());
  const size_t weights = shape.taps() * shape.output_channels;
  std::shared_ptr<const simd::AlignedArray> scaled;
  if (epilogue.has_scale && epilogue.HasConstantWeights(s)) {
    const Tensor* scale = epilogue.ConstantScale(s);
    scaled = SharedWeights(s, "scaled filter", {s.constant(1), scale}, weights, sizeof(float), [&] {
      simd::AlignedArray filter(weights, sizeof(float));
      ScaleFilter(shape, s.constant(1)->flat<float>().data(), scale->flat<float>().data(),
                  filter.data<float>());
      return filter;
    });
    s.DropInput(1);
  }
  const bool scales_each_run = epilogue.has_scale && scaled == nullptr;
  const size_t inputs = s.input(0).num_elements();
  const size_t multiplier = shape.group_outputs();
  const size_t repeated = multiplier == 1 ? 0 : MultiplyDims(inputs, multiplier);

  const auto run = [=](const KernelContext& c, const void* input, void* result, void* scratch) {
    const float* image = static_cast<const float*>(input);
    const float* filter = scaled != nullptr ? scaled->data<float>() : c.input<float>(1);
    float* const spare = static_cast<float*>(scratch);
    if (repeated != 0) {
      RepeatChannels(c, image, inputs, multiplier, spare);
      image = spare;
    }
    if (scales_each_run) {
      ScaleFilter(shape, filter, static_cast<const float*>(epilogue.Scale(c)), spare + repeated);
      filter = spare + repeated;
    }
    const simd::LayerOutput output =
        epilogue.Output(c, simd::Element::kFloat, result, shape.output_channels);
    c.ParallelFor(shape.batch * shape.height.output, LineNanoseconds(shape),
                  [&](size_t begin, size_t end) {
                    simd::ConvolveDepthwise(shape, image, filter, {begin, end}, output);
                  });
  };
  return {run, (repeated + (scales_each_run ? weights : 0)) * sizeof(float)};
}

}  // namespace runnel::internal
