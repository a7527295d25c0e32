// The families of tiles beyond float and double, and the batches of tiny products. All operands are
// whole numbers, whose sums are exact in any order.

#include <complex>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/gemm/gemm.h"
#include "runnel/simd/gemm/gemv.h"
#include "runnel/simd/gemm/runs.h"
#include "runnel/simd/gemm/tiny_products.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

template <typename T>
constexpr bool kIsComplex = !std::is_arithmetic_v<T>;

template <typename T>
const TileFamily& TilesOf() {
  if constexpr (kIsComplex<T>) return ComplexTiles(kElementOf<typename T::value_type>);
  return RealTiles(kElementOf<T>);
}

// Integers use all their bits, so that their products wrap.
template <typename T>
std::vector<T> WholeNumbers(Dice& dice, size_t count) {
  std::vector<T> values(count);
  for (T& value : values) {
    if constexpr (kIsComplex<T>) {
      value = T(dice.Between(0, 18) - 9.0, dice.Between(0, 18) - 9.0);
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(dice.Between(0, 1 << 30) * 0x9e3779b97f4a7c15);
    } else {
      value = dice.Between(0, 18) - 9.0;
    }
  }
  return values;
}

template <typename T>
T Times(T x, T y, Conjugation conjugation) {
  if constexpr (kIsComplex<T>) {
    return (conjugation.a ? std::conj(x) : x) * (conjugation.b ? std::conj(y) : y);
  } else {
    return static_cast<T>(1u * x * y);
  }
}

// A batch of products, with each operand transposed and conjugated or not.
template <typename T>
struct Batch {
  Batch(Dice& dice, size_t count, size_t m, size_t k, size_t n) {
    const auto strides = [&](size_t rows, size_t columns) {
      const size_t matrix = dice.OneOf({0, rows * columns, rows * columns, rows * columns + 1});
      return dice.Flip() ? TinyShape::Strides{matrix, columns, 1}
                         : TinyShape::Strides{matrix, 1, rows};
    };
    shape = {m,
             k,
             n,
             strides(m, k),
             strides(k, n),
             {m * n + dice.OneOf({0, 0, 2}), n, 1},
             {dice.Flip(), dice.Flip()}};
    a = WholeNumbers<T>(dice, (count - 1) * shape.a.matrix + m * k);
    b = WholeNumbers<T>(dice, (count - 1) * shape.b.matrix + k * n);
    want = c = WholeNumbers<T>(dice, (count - 1) * shape.c.matrix + m * n);
    for (size_t at = 0; at < count * m * n; ++at) {
      const size_t matrix = at / (m * n), i = at / n % m, j = at % n;
      const T* const x = &a[matrix * shape.a.matrix + i * shape.a.row];
      const T* const y = &b[matrix * shape.b.matrix + j * shape.b.column];
      T sum = 0;
      for (size_t p = 0; p < k; ++p) {
        sum += Times(x[p * shape.a.column], y[p * shape.b.row], shape.conjugation);
      }
      want[matrix * shape.c.matrix + i * n + j] = sum;
    }
  }

  MatrixView View(const std::vector<T>& values, const TinyShape::Strides& strides) const {
    const bool transposed = strides.column != 1;
    return {values.data(), (transposed ? strides.column : strides.row) * (kIsComplex<T> ? 2 : 1),
            transposed, shape.conjugation};
  }

  TinyShape shape;
  std::vector<T> a, b, c, want;
};

template <typename T>
class TileFamilyTest : public testing::Test {};
using Types = testing::Types<uint8_t, uint16_t, uint32_t, uint64_t, float, double,
                             std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(TileFamilyTest, Types, );

TYPED_TEST(TileFamilyTest, TheDriverGivesExactProducts) {
  ForEachTarget([] {
    const TileFamily& tiles = TilesOf<TypeParam>();
    Dice dice;
    for (int repeat = 0; repeat < 60; ++repeat) {
      const size_t m = repeat == 0 ? 125 : dice.Between(1, 11), n = dice.Between(1, 70);
      const size_t k = repeat % 15 == 1 ? 530 : dice.Between(1, 20);
      Batch<TypeParam> x(dice, 1, m, k, n);
      const Panels panels(tiles, n * tiles.parts);
      Multiply(MatrixRows(tiles, x.View(x.a, x.shape.a)), x.View(x.b, x.shape.b), nullptr,
               DepthBlocks(tiles, 1, k * tiles.parts), panels, {{0, m}, {0, panels.count()}},
               {tiles.output, x.c.data(), panels.columns()});
      EXPECT_TRUE(x.c == x.want) << m << " x " << k << " x " << n;
    }
  });
}

TYPED_TEST(TileFamilyTest, VectorsAndRunsGiveExactSums) {
  ForEachTarget([] {
    const TileFamily& tiles = TilesOf<TypeParam>();
    Dice dice;
    for (size_t n = 1; n < 40 && tiles.is_uniform(); ++n) {
      const size_t k = dice.Between(1, 70);
      Batch<TypeParam> x(dice, 1, 1, k, n);
      MultiplyVector(tiles.operand, x.a.data(), x.View(x.b, x.shape.b), k, {0, n}, x.c.data());
      EXPECT_TRUE(x.c == x.want) << k << " x " << n;
      AddRuns(tiles.sum, {x.b.data(), n}, {x.c.data(), 0}, k, n);
      for (size_t i = 0; i < k * n; ++i) x.want[i % n] += x.b[i];
      EXPECT_TRUE(x.c == x.want) << k << " runs of " << n;
    }
  });
}

TYPED_TEST(TileFamilyTest, TinyProductsAreExactWithAnyStrides) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 40; ++repeat) {
      const auto size = [&] { return dice.Between(1, repeat % 2 == 0 ? 4 : TinyShape::kMaxSize); };
      const size_t m = size(), k = size(), n = size();
      const size_t count = dice.Between(1, repeat % 4 == 0 ? 300 : 40);
      Batch<TypeParam> x(dice, count, m, k, n);
      TinyProducts(TilesOf<TypeParam>(), x.shape).Run(x.a.data(), x.b.data(), x.c.data(), count);
      EXPECT_TRUE(x.c == x.want) << count << " of " << m << " x " << k << " x " << n;
    }
  });
}

// Bytes that are summed as 32-bit integers, four steps of the depth at a time, in plain loops.
constexpr size_t kByteLanes = 2, kByteSteps = 4;

void PackBytes(const PackingJob& job) {
  auto* to = static_cast<uint8_t*>(job.packed);
  for (size_t panel = job.panels.begin; panel < job.panels.end; ++panel) {
    const size_t width = job.layout.vectors(panel) * kByteLanes;
    for (size_t at = 0; at < job.block.packed_size * width; ++at) {
      const size_t p = at / kByteSteps / width * kByteSteps + at % kByteSteps;
      const size_t column = job.layout.first_column(panel) + at / kByteSteps % width;
      const auto* b = static_cast<const uint8_t*>(job.b.data) + column;
      *to++ = p < job.block.size() ? b[(job.block.first + p) * job.b.stride] : 0;
    }
  }
}

void MultiplyBytes(const Strip& strip) {
  const size_t width = strip.panel_stride;
  const auto* const panel = static_cast<const uint8_t*>(strip.panel);
  const auto* const addend = static_cast<const uint32_t*>(strip.addend);
  for (size_t i = 0; i < strip.rows; ++i) {
    for (size_t j = 0; j < width; ++j) {
      uint32_t sum = addend == nullptr ? 0 : addend[i * strip.addend_stride + j];
      for (size_t p = 0; p < strip.run; ++p) {
        sum += static_cast<const uint8_t*>(strip.runs[i])[p] *
               panel[(p / kByteSteps * width + j) * kByteSteps + p % kByteSteps];
      }
      static_cast<uint32_t*>(strip.c)[i * strip.c_stride + j] = sum;
    }
  }
}

TEST(GemmTest, TheDriverServesAnInterleavedDepthAndWiderSums) {
  const TileFamily tiles{.operand = Element::kInt8,
                         .packed = Element::kInt8,
                         .sum = Element::kInt32,
                         .output = Element::kInt32,
                         .parts = 1,
                         .lanes = kByteLanes,
                         .panel_vectors = 2,
                         .tile_rows = 4,
                         .depth_interleave = kByteSteps,
                         .pack = PackBytes,
                         .multiply = {MultiplyBytes, MultiplyBytes, MultiplyBytes}};
  constexpr size_t kM = 5, kK = 2501, kN = 10;
  Dice dice;
  const auto a = WholeNumbers<uint8_t>(dice, kM * kK), b = WholeNumbers<uint8_t>(dice, kK * kN);
  std::vector<uint32_t> c(kM * kN), want(kM * kN);
  for (size_t at = 0; at < kM * kN; ++at) {
    for (size_t p = 0; p < kK; ++p) want[at] += a[at / kN * kK + p] * b[p * kN + at % kN];
  }
  PackedMatrices packed(2, DepthBlocks(tiles, 1, kK), Panels(tiles, kN));
  packed.Pack(1, {b.data(), kN});
  Multiply(MatrixRows(tiles, {a.data(), kK}), packed, 1, {{0, kM}, {0, packed.panels().count()}},
           {tiles.output, c.data(), kN});
  EXPECT_EQ(c, want);
}

}  // namespace
}  // namespace runnel::internal::simd
