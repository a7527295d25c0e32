#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/sliding.h"
#include "runnel/simd/convolution/thin.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/cpu/aligned_array.h"
#include "runnel/simd/gemm/dot_products.h"

namespace runnel::internal {
namespace {

using simd::IndexRange;
constexpr simd::Element kFloat = simd::Element::kFloat;

// That of one vector.
double MultiplyAddNanoseconds() {
  const simd::TileFamily& tiles = simd::RealTiles(kFloat);
  return tiles.lanes / tiles.multiply_adds_per_nanosecond();
}

// What the other methods take for a pixel, in multiply-adds of a vector, as measured on Zen 5.
// Narrow tiles wait for their loads, and shallow ones for their stores.
double OtherCost(const simd::ConvolutionShape& shape) {
  const simd::TileFamily& tiles = simd::RealTiles(kFloat);
  const size_t outputs = shape.output_channels, vectors = simd::CeilDiv(outputs, tiles.lanes);
  const auto depth = static_cast<double>(shape.taps() * shape.input_channels);
  if (simd::IsThin(kFloat, shape) && outputs * shape.input_channels <= 9) return 0;
  if (simd::PrefersDots(tiles, simd::WindowRows::Depth(tiles, shape), outputs))
    return 2 * outputs * (depth / tiles.lanes + 8);
  const double slowness = vectors == 1 ? 1.7 : vectors == 2 ? 1.2 : 1.05;
  const double by_winograd =
      WinogradNanoseconds(kFloat, shape) / shape.output_pixels() / MultiplyAddNanoseconds();
  return std::min(slowness * vectors * (depth + 14), (vectors == 1 ? 1.4 : 1.15) * by_winograd);
}

}  // namespace

std::optional<double> SlidingNanoseconds(const simd::ConvolutionShape& shape) {
  const auto plan = simd::SlidingConvolution::For(shape);
  if (!plan || shape.is_pointwise() || plan->cost() >= OtherCost(shape)) return std::nullopt;
  return plan->cost() * shape.output_pixels() * MultiplyAddNanoseconds();
}

std::optional<Convolver> SlidingConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Epilogue epilogue(s.attrs());
  const std::optional<double> nanoseconds =
      s.input_type(0) == DT_FLOAT ? SlidingNanoseconds(shape) : std::nullopt;
  if (!nanoseconds) return std::nullopt;
  const simd::SlidingConvolution plan = *simd::SlidingConvolution::For(shape);
  epilogue.AllowInPlace(s);
  const auto pack = [plan](const void* filter, const void* scale, void* packed) {
    plan.Pack(static_cast<const float*>(filter), static_cast<const float*>(scale),
              static_cast<float*>(packed));
  };
  std::shared_ptr<const simd::AlignedArray> constant;
  if (epilogue.HasConstantWeights(s)) {
    const Tensor* scale = epilogue.ConstantScale(s);
    const std::string key = Text("sliding filter, ", shape.width.filter, ", ", shape.width.stride,
                                 ", ", shape.width.dilation);
    constant =
        SharedWeights(s, key, {s.constant(1), scale}, plan.packed_floats(), sizeof(float), [&] {
          simd::AlignedArray packed(plan.packed_floats(), sizeof(float));
          pack(s.constant(1)->data(), DataOrNull(scale), packed.data());
          return packed;
        });
    s.DropInput(1);
  }
  const auto convolve = [=](const KernelContext& c, const void* image, const void* filter,
                            IndexRange lines, IndexRange strips, void* result) {
    plan.Convolve(static_cast<const float*>(image), static_cast<const float*>(filter), lines,
                  strips, epilogue.Output(c, kFloat, result, shape.output_channels),
                  ThreadScratch(plan.scratch_bytes()));
  };
  // Going down a strip, each line is copied once. A long line, as of a sound, is shared by strips.
  constexpr size_t kMostStripsInUnit = 16;
  const size_t lines = shape.batch * shape.height.output;
  const size_t parts = simd::CeilDiv(plan.strips(), kMostStripsInUnit);
  Convolver convolver;
  convolver.run = [=, each = *nanoseconds / (lines * parts)](
                      const KernelContext& c, const void* image, void* result, void* scratch) {
    if (!constant) pack(c.input(1), epilogue.Scale(c), scratch);
    c.ParallelFor(parts * lines, each, [&](size_t unit, size_t end) {
      while (unit < end) {
        const IndexRange own = {unit % lines, std::min(lines, unit % lines + end - unit)};
        convolve(c, image, constant ? constant->data() : scratch, own,
                 IndexRange{0, plan.strips()}.Part(unit / lines, parts), result);
        unit += own.size();
      }
    });
  };
  if (!constant) {
    convolver.scratch_bytes = plan.packed_floats() * sizeof(float);
    return convolver;
  }
  convolver.bands.compute = [=](const KernelContext& c, IndexRange band) {
    convolve(c, c.input(0), constant->data(), band, {0, plan.strips()}, c.output());
  };
  return convolver;
}

}  // namespace runnel::internal
