// Convolution layers on one core. The rates count the multiply-adds of the direct algorithm, so
// Winograd's may pass FmaPeak's.

#include <memory>

#include "bench/flop_rate.h"
#include "runnel/simd/convolution/depthwise.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/convolution/winograd.h"

namespace runnel::internal::simd {
namespace {

constexpr Element kFloat = Element::kFloat;

// A square image with "SAME" padding.
struct Layer {
  Layer(size_t side, size_t filter_side, size_t stride, size_t inputs, size_t outputs,
        size_t groups = 1) {
    const ConvolutionAxis axis{
        side, side / stride, filter_side, stride, 1, (filter_side - stride) / 2};
    shape = {1, {}, axis, axis, inputs, outputs, groups};
    image = RandomArray(kFloat, side * side * inputs);
    filter = RandomArray(kFloat, weights());
    bias = RandomArray(kFloat, outputs);
    result = AlignedArray(shape.output_pixels() * outputs, sizeof(float));
    output = {kFloat, result.data(), outputs, bias.data(), nullptr, Activation::Relu6()};
  }

  size_t weights() const { return shape.taps() * shape.group_inputs() * shape.output_channels; }
  size_t multiply_adds() const { return weights() * shape.output_pixels(); }

  ConvolutionShape shape;
  AlignedArray image, filter, bias, result;
  LayerOutput output;
};

void Indirect(benchmark::State& state) {
  const Layer x(state.range(0), state.range(1), state.range(2), state.range(3), state.range(4));
  const TileFamily& tiles = RealTiles(kFloat);
  PackedMatrices packed(1, WindowRows::Depth(tiles, x.shape),
                        Panels(tiles, x.shape.output_channels));
  packed.Pack(0, {x.filter.data(), x.shape.output_channels});
  const ProductPart whole{{0, x.shape.output_pixels()}, {0, packed.panels().count()}};
  for (auto _ : state)
    Multiply(WindowRows(tiles, x.shape, x.image.data(), 0), packed, 0, whole, x.output);
  ReportFlopRate(state, x.multiply_adds());
}
BENCHMARK(Indirect)
    ->ArgNames({"side", "filter", "stride", "in", "out"})
    ->Args({224, 3, 2, 3, 32})
    ->Args({224, 7, 2, 3, 64})
    ->Args({56, 3, 1, 64, 64})
    ->Args({28, 5, 1, 48, 64})
    ->Args({7, 3, 1, 512, 512});

void Depthwise(benchmark::State& state) {
  const size_t channels = state.range(3);
  const Layer x(state.range(0), state.range(1), state.range(2), channels, channels, channels);
  const auto plan = MakeDepthwise(Element::kFloat, x.shape);
  AlignedArray scratch(plan->scratch_bytes(), 1);
  for (auto _ : state) {
    plan->Convolve(x.image.data(), x.filter.data(), {0, plan->units()}, x.output, scratch.data());
  }
  ReportFlopRate(state, x.multiply_adds());
}
BENCHMARK(Depthwise)
    ->ArgNames({"side", "filter", "stride", "channels"})
    ->Args({112, 3, 1, 32})
    ->Args({112, 3, 2, 96})
    ->Args({14, 3, 1, 384})
    ->Args({28, 5, 1, 240})
    ->Args({56, 5, 2, 144})
    ->Args({14, 7, 1, 384});

// All the tiles as one block.
void WinogradTiles(benchmark::State& state) {
  const size_t channels = state.range(1);
  const Layer x(state.range(0), 3, 1, channels, channels);
  const Winograd plan(kFloat, x.shape, state.range(2));
  const PackedMatrices filter = plan.TransformFilter(x.filter.data(), nullptr);
  const ProductPart whole{{0, plan.tiles()}, {0, filter.panels().count()}};
  const size_t stride = plan.tiles() * channels + 16;
  AlignedArray points((plan.points() + 1) * stride, sizeof(float));
  const auto uneven = std::make_unique<bool[]>(plan.tiles());
  for (auto _ : state) {
    plan.TransformInput(x.image.data(), whole.rows, points.data<float>() + stride, stride,
                        uneven.get());
    for (size_t p = 0; p < plan.points(); ++p) {
      float* product = points.data<float>() + p * stride;
      Multiply(MatrixRows(RealTiles(kFloat), {product + stride, channels}), filter, p, whole,
               {kFloat, product, channels});
    }
    plan.TransformOutput(points.data(), stride, whole.rows, x.output);
  }
  ReportFlopRate(state, x.multiply_adds());
}
BENCHMARK(WinogradTiles)
    ->ArgNames({"side", "channels", "form"})
    ->Args({56, 64, 1})
    ->Args({28, 128, 1})
    ->Args({14, 256, 1})
    ->Args({14, 256, 0})
    ->Args({7, 512, 0});

}  // namespace
}  // namespace runnel::internal::simd

BENCHMARK_MAIN();
