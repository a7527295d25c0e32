#include "runnel/base/interruption.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/dot_products.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {
namespace {

// Whether each window is just the pixel at its own place, so that the image is the matrix.
bool IsPointwise(const simd::ConvolutionShape& shape) {
  for (const simd::ConvolutionAxis& axis : {shape.planes, shape.height, shape.width}) {
    if (axis.filter != 1 || axis.stride != 1 || axis.output != axis.input) return false;
  }
  return true;
}

class WindowProduct {
 public:
  WindowProduct(KernelSetup& s, const simd::ConvolutionShape& shape)
      : shape_(shape),
        epilogue_(s.attrs()),
        pointwise_(IsPointwise(shape)),
        depth_(simd::WindowRows::Depth(shape)),
        panels_(shape.group_outputs()) {
    if (epilogue_.has_residual) s.AllowInPlace(epilogue_.residual_input());
    if (!epilogue_.HasConstantWeights(s)) return;
    const Tensor* filter = s.constant(1);
    const Tensor* scale = epilogue_.ConstantScale(s);
    const std::string key = Text("filter of ", shape.groups, " groups, run ", depth_.run());
    const size_t floats =
        shape.groups * simd::PackedMatrices(depth_, panels_, nullptr).matrix_size();
    packed_ = SharedWeights(s, key, {filter, scale}, floats, [&] {
      simd::PackedMatrices packed(shape.groups, depth_, panels_.columns());
      for (size_t group = 0; group < shape.groups; ++group) {
        packed.Pack(group, GroupFilter(FloatsOrNull(filter), group),
                    GroupScale(FloatsOrNull(scale), group));
      }
      return packed;
    });
    s.DropInput(1);
  }

  void operator()(const KernelContext& c, const void* image, void* result, void*) const {
    simd::LayerOutput output = epilogue_.Output(c, shape_.output_channels);
    output.data = static_cast<float*>(result);
    const simd::ProductSplit split(c.num_threads(), shape_.groups, shape_.output_pixels(),
                                   depth_.depth(), panels_, packed_ != nullptr,
                                   InterruptScope::IsWatching());
    const size_t groups = shape_.groups;
    c.ParallelFor(
        groups * split.count(), split.nanoseconds_each(), [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            RunPart(c, static_cast<const float*>(image), i % groups, split[i / groups], output);
          }
        });
  }

 private:
  simd::MatrixView GroupFilter(const float* filter, size_t group) const {
    return {filter + group * panels_.columns(), shape_.output_channels};
  }
  const float* GroupScale(const float* scale, size_t group) const {
    return scale == nullptr ? nullptr : scale + group * panels_.columns();
  }

  void RunPart(const KernelContext& c, const float* image, size_t group,
               const simd::ProductPart& part, const simd::LayerOutput& whole) const {
    const simd::MatrixRows pixels({image + group * shape_.group_inputs(), shape_.input_channels});
    const simd::WindowRows windows(shape_, image, group);
    const simd::RowSource& rows =
        pointwise_ ? static_cast<const simd::RowSource&>(pixels) : windows;
    const simd::LayerOutput output = whole.From(0, group * panels_.columns());
    if (packed_ != nullptr) return simd::Multiply(rows, *packed_, group, part, output);
    simd::Multiply(rows, GroupFilter(c.input<float>(1), group),
                   GroupScale(epilogue_.Scale(c), group), depth_, panels_, part, output);
  }

  simd::ConvolutionShape shape_;
  Epilogue epilogue_;
  bool pointwise_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  std::shared_ptr<const simd::PackedMatrices> packed_;
};

// For one group and a constant filter.
Convolver DotConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Epilogue epilogue(s.attrs());
  if (epilogue.has_residual) s.AllowInPlace(epilogue.residual_input());
  const simd::DepthBlocks depth = simd::WindowRows::Depth(shape);
  const size_t channels = shape.output_channels;
  const Tensor* scale = epilogue.ConstantScale(s);
  const auto columns =
      SharedWeights(s, "filter by columns", {s.constant(1), scale}, depth.depth() * channels, [&] {
        const float* filter = FloatsOrNull(s.constant(1));
        simd::AlignedFloats result(depth.depth() * channels);
        for (size_t j = 0; j < channels; ++j) {
          const float factor = scale == nullptr ? 1 : FloatsOrNull(scale)[j];
          for (size_t k = 0; k < depth.depth(); ++k) {
            result.data()[j * depth.depth() + k] = filter[k * channels + j] * factor;
          }
        }
        return result;
      });
  s.DropInput(1);
  return {[=](const KernelContext& c, const void* image, void* result, void*) {
    simd::LayerOutput output = epilogue.Output(c, channels);
    output.data = static_cast<float*>(result);
    const simd::WindowRows windows(shape, static_cast<const float*>(image), 0);
    const double nanoseconds = channels * (2 + 0.04 * depth.depth());
    c.ParallelFor(shape.output_pixels(), nanoseconds, [&](size_t begin, size_t end) {
      auto* scratch = static_cast<float*>(ThreadScratch(simd::kDotScratchFloats * sizeof(float)));
      simd::MultiplyByDots(windows, columns->data(), depth, channels, {begin, end}, output,
                           scratch);
    });
  }};
}

}  // namespace

Convolver ProductConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  if (shape.groups == 1 && Epilogue(s.attrs()).HasConstantWeights(s) &&
      simd::PrefersDots(simd::WindowRows::Depth(shape), shape.output_channels)) {
    return DotConvolver(s, shape);
  }
  return {WindowProduct(s, shape)};
}

}  // namespace runnel::internal
