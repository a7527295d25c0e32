#include "runnel/simd/gemm/gemm.h"

#include <cmath>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/gemm/dot_products.h"
#include "runnel/simd/gemm/gemv.h"
#include "runnel/simd/gemm/product_split.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

struct RandomMatrix {
  RandomMatrix(Dice& dice, size_t rows, size_t columns)
      : transposed(dice.Flip()),
        stride((transposed ? rows : columns) + dice.OneOf({0, 3})),
        values(dice.Floats((transposed ? columns : rows) * stride)) {}

  MatrixView view() const { return {values.data(), stride, transposed}; }
  double at(size_t i, size_t j) const {
    return values.data()[transposed ? j * stride + i : i * stride + j];
  }

  bool transposed;
  size_t stride;
  std::vector<float> values;
};

void CheckProduct(Dice& dice, size_t m, size_t k, size_t n) {
  const RandomMatrix a(dice, m, k), b(dice, k, n);
  RandomLayer layer(dice, m, n, n + dice.OneOf({0, 5}));
  PackedMatrices packed(1, DepthBlocks(1, k), n);
  const ProductPart whole{{0, m}, {0, packed.panels().count()}};
  if (dice.Flip()) {
    packed.Pack(0, b.view(), layer.scale());
    Multiply(MatrixRows(a.view()), packed, 0, whole, layer.output());
  } else {
    Multiply(MatrixRows(a.view()), b.view(), layer.scale(), packed.depth(), packed.panels(), whole,
             layer.output());
  }
  const auto sum = [&](size_t i, size_t j) {
    double total = 0;
    for (size_t p = 0; p < k; ++p) total += a.at(i, p) * b.at(p, j);
    return total;
  };
  EXPECT_TRUE(layer.Matches(k, sum)) << m << " x " << k << " x " << n;
}

TEST(GemmTest, EveryTileShapeAndRemainderIsRight) {
  ForEachTarget([] {
    Dice dice;
    for (size_t m = 1; m <= 14; ++m) {
      for (size_t n = 1; n <= 100; n += n < 34 ? 1 : 5)
        CheckProduct(dice, m, dice.Between(0, 11), n);
    }
  });
}

TEST(GemmTest, BlocksOfRowsDepthAndColumnsJoinUp) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 3; ++repeat) {
      CheckProduct(dice, 251, 9, 21);
      CheckProduct(dice, 123, 530, 3);
      CheckProduct(dice, 7, 1100, 19);
      CheckProduct(dice, 2, 512, 263);
    }
  });
}

TEST(GemmTest, ClampingKeepsNaN) {
  ForEachTarget([] {
    const float a = NAN;
    const std::vector<float> b(20, 1);
    std::vector<float> c(20);
    const Panels panels(20);
    Multiply(MatrixRows({&a, 1}), {b.data(), 20}, nullptr, DepthBlocks(1, 1), panels,
             {{0, 1}, {0, panels.count()}},
             {.data = c.data(), .stride = 20, .activation = Activation::Relu6()});
    for (const float value : c) EXPECT_TRUE(std::isnan(value));
  });
}

TEST(GemmTest, EverySplitGivesTheSameBits) {
  ForEachTarget([] {
    Dice dice;
    for (const auto [m, k, n] :
         {std::array<size_t, 3>{1, 700, 300}, {49, 600, 75}, {397, 300, 5}}) {
      const RandomMatrix a(dice, m, k), b(dice, k, n);
      PackedMatrices packed(1, DepthBlocks(1, k), n);
      packed.Pack(0, b.view());
      std::vector<float> unsplit;
      for (const size_t threads : {1, 2, 3, 64}) {
        const ProductSplit split(threads, 1, m, k, packed.panels(), true);
        EXPECT_EQ(split.count() > 1, threads > 1);
        std::vector<float> c(m * n, NAN);
        for (size_t i = 0; i < split.count(); ++i) {
          Multiply(MatrixRows(a.view()), packed, 0, split[i], {c.data(), n});
        }
        if (threads == 1) unsplit = c;
        EXPECT_TRUE(c == unsplit) << m << " rows on " << threads << " threads";
      }
    }
  });
}

TEST(DotProductsTest, MatchExactSumsHoweverRowsAreCut) {
  ForEachTarget([] {
    Dice dice;
    std::vector<float> scratch(kDotScratchFloats);
    for (int repeat = 0; repeat < 20; ++repeat) {
      const size_t m = dice.Between(1, 140), k = dice.Between(1, 700), n = dice.Between(1, 3);
      const RandomMatrix a(dice, m, k);
      const std::vector<float> b = dice.Floats(n * k);
      RandomLayer layer(dice, m, n, n + dice.OneOf({0, 5}));
      std::vector<float> scaled = b;
      for (size_t i = 0; layer.scale() && i < n * k; ++i) scaled[i] *= layer.scale()[i / k];
      const auto multiply = [&](IndexRange rows) {
        MultiplyByDots(MatrixRows(a.view()), scaled.data(), DepthBlocks(1, k), n, rows,
                       layer.output(), scratch.data());
      };
      multiply({0, m});
      EXPECT_TRUE(layer.Matches(k, [&](size_t i, size_t j) {
        double total = 0;
        for (size_t p = 0; p < k; ++p) total += a.at(i, p) * b[j * k + p];
        return total;
      }));
      const std::vector<float> whole = layer.values();
      multiply({m / 3, m});
      EXPECT_TRUE(layer.values() == whole);
    }
  });
}

TEST(GemvTest, MatchesExactSums) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 60; ++repeat) {
      const size_t k = dice.Between(0, 150), n = dice.Between(2, 40);
      const RandomMatrix b(dice, k, n);
      const std::vector<float> x = dice.Floats(k);
      std::vector<float> y(n, 777);
      MultiplyVector(x.data(), b.view(), k, {1, n}, y.data());
      EXPECT_EQ(y[0], 777);
      for (size_t j = 1; j < n; ++j) {
        double want = 0;
        for (size_t i = 0; i < k; ++i) want += x[i] * b.at(i, j);
        ASSERT_NEAR(y[j], want, 0x1p-23 * k) << k << " x " << n;
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
