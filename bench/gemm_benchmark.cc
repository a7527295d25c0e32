// Matrix products on one core. Compare their rates with FmaPeak's.

#include "bench/flop_rate.h"
#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {
namespace {

struct Operands {
  Operands(const benchmark::State& state, Element element)
      : element(element), m(state.range(0)), k(state.range(1)), n(state.range(2)) {}

  Element element;
  size_t m, k, n;
  const TileFamily& tiles = RealTiles(element);
  AlignedArray a = RandomArray(element, m* k);
  AlignedArray b = RandomArray(element, k* n);
  AlignedArray bias = RandomArray(element, n);
  AlignedArray c{m * n, SizeOf(element)};
  PackedMatrices packed{1, DepthBlocks(tiles, 1, k), Panels(tiles, n)};
  MatrixRows rows{tiles, {a.data(), k}};
  ProductPart whole{{0, m}, {0, packed.panels().count()}};
};

// A layer with constant weights, a bias and a ReLU.
void DenseLayer(benchmark::State& state) {
  Operands x(state, Element::kFloat);
  x.packed.Pack(0, {x.b.data(), x.n});
  const LayerOutput output{x.element, x.c.data(), x.n, x.bias.data(), nullptr, Activation::Relu()};
  for (auto _ : state) Multiply(x.rows, x.packed, 0, x.whole, output);
  ReportFlopRate(state, x.m * x.k * x.n);
}
BENCHMARK(DenseLayer)
    ->ArgNames({"m", "k", "n"})
    ->Args({1, 784, 256})
    ->Args({32, 64, 64})
    ->Args({128, 256, 1024})
    ->Args({128, 1024, 256})
    ->Args({12544, 16, 96})
    ->Args({3136, 144, 24})
    ->Args({196, 1024, 256})
    ->Args({49, 512, 2048})
    ->Args({101, 103, 107});

// Both operands vary, so the time includes packing.
template <typename T>
void Product(benchmark::State& state) {
  Operands x(state, kElementOf<T>);
  const bool transposed = state.range(3) != 0;
  const MatrixView b{x.b.data(), transposed ? x.k : x.n, transposed};
  for (auto _ : state) {
    Multiply(x.rows, b, nullptr, x.packed.depth(), x.packed.panels(), x.whole,
             {x.element, x.c.data(), x.n});
  }
  ReportFlopRate(state, x.m * x.k * x.n);
}
BENCHMARK(Product<float>)
    ->ArgNames({"m", "k", "n", "transpose_b"})
    ->Args({128, 64, 128, 1})
    ->Args({128, 128, 64, 0})
    ->Args({1024, 1024, 1024, 0})
    ->Args({1024, 1024, 1024, 1});
BENCHMARK(Product<double>)->Args({512, 512, 512, 0});
BENCHMARK(Product<int32_t>)->Args({512, 512, 512, 0});
BENCHMARK(Product<int64_t>)->Args({512, 512, 512, 0});

}  // namespace
}  // namespace runnel::internal::simd

BENCHMARK_MAIN();
