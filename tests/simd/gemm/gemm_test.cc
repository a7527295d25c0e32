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

template <typename T>
struct RandomMatrix {
  RandomMatrix(Dice& dice, size_t rows, size_t columns)
      : transposed(dice.Flip()),
        stride((transposed ? rows : columns) + dice.OneOf({0, 3})),
        values(dice.Reals<T>((transposed ? columns : rows) * stride)) {}

  MatrixView view() const { return {values.data(), stride, transposed}; }
  double at(size_t i, size_t j) const {
    return values.data()[transposed ? j * stride + i : i * stride + j];
  }

  bool transposed;
  size_t stride;
  std::vector<T> values;
};

// Reads each operand in a random one of the ways that it allows.
template <typename T>
void CheckProduct(Dice& dice, size_t m, size_t k, size_t n) {
  const TileFamily& tiles = RealTiles(kElementOf<T>);
  const RandomMatrix<T> a(dice, m, k), b(dice, k, n);
  RandomLayer<T> layer(dice, m, n, n + dice.OneOf({0, 5}));
  const DepthBlocks depth(tiles, 1, k, dice.OneOf({64, DepthBlocks::MaxSize(tiles)}));
  const Panels panels(tiles, n);
  const MatrixRows rows(tiles, a.view(), /*in_place=*/dice.Flip());
  const ProductPart whole{{0, m}, {0, panels.count()}};
  if (!b.transposed && !panels.narrow() && layer.scale() == nullptr) {
    MultiplyInPlace(rows, b.view(), depth, panels, whole, layer.output());
  } else if (dice.Flip()) {
    PackedMatrices packed(1, depth, panels);
    packed.Pack(0, b.view(), layer.scale());
    Multiply(rows, packed, 0, whole, layer.output());
  } else {
    Multiply(rows, b.view(), layer.scale(), depth, panels, whole, layer.output());
  }
  const auto sum = [&](size_t i, size_t j) {
    double total = 0;
    for (size_t p = 0; p < k; ++p) total += a.at(i, p) * b.at(p, j);
    return total;
  };
  EXPECT_TRUE(layer.Matches(k, sum)) << m << " x " << k << " x " << n;
}

TEST(GemmTest, EveryTileShapeAndRemainderIsRight) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (size_t m = 1; m <= 14; ++m) {
      for (size_t n = 1; n <= 100; n += n < 34 ? 1 : 5) {
        CheckProduct<T>(dice, m, dice.Between(0, 11), n);
      }
    }
  });
}

TEST(GemmTest, BlocksOfRowsDepthAndColumnsJoinUp) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (int repeat = 0; repeat < 5; ++repeat) {
      CheckProduct<T>(dice, 251, 9, 21);
      CheckProduct<T>(dice, 123, 530, 3);
      CheckProduct<T>(dice, 7, 1100, 19);
      CheckProduct<T>(dice, 2, 512, 263);
    }
  });
}

TEST(GemmTest, ClampingKeepsNaN) {
  ForEachRealAndTarget([]<typename T>() {
    const TileFamily& tiles = RealTiles(kElementOf<T>);
    const T a = NAN;
    const std::vector<T> b(20, 1);
    std::vector<T> c(20);
    const Panels panels(tiles, 20);
    Multiply(MatrixRows(tiles, {&a, 1}), {b.data(), 20}, nullptr, DepthBlocks(tiles, 1, 1), panels,
             {{0, 1}, {0, panels.count()}},
             {kElementOf<T>, c.data(), 20, nullptr, nullptr, Activation::Relu6()});
    for (const T value : c) EXPECT_TRUE(std::isnan(value));
  });
}

TEST(GemmTest, EverySplitGivesTheSameBits) {
  ForEachRealAndTarget([]<typename T>() {
    const TileFamily& tiles = RealTiles(kElementOf<T>);
    Dice dice;
    for (const auto [m, k, n] :
         {std::array<size_t, 3>{1, 700, 300}, {49, 600, 75}, {397, 300, 5}}) {
      const RandomMatrix<T> a(dice, m, k), b(dice, k, n);
      PackedMatrices packed(1, DepthBlocks(tiles, 1, k), Panels(tiles, n));
      packed.Pack(0, b.view());
      std::vector<T> unsplit;
      for (const size_t threads : {1, 2, 3, 64}) {
        const ProductSplit split(threads, 1, m, k, packed.panels(), true);
        EXPECT_EQ(split.count() > 1, threads > 1);
        std::vector<T> c(m * n, NAN);
        for (size_t i = 0; i < split.count(); ++i) {
          Multiply(MatrixRows(tiles, a.view()), packed, 0, split[i], {kElementOf<T>, c.data(), n});
        }
        if (threads == 1) unsplit = c;
        EXPECT_TRUE(c == unsplit) << m << " rows on " << threads << " threads";
      }
    }
  });
}

TEST(DotProductsTest, MatchExactSumsHoweverRowsAreCut) {
  ForEachRealAndTarget([]<typename T>() {
    const TileFamily& tiles = RealTiles(kElementOf<T>);
    Dice dice;
    AlignedArray scratch(kDotScratchBytes, 1);
    for (size_t repeat = 0; repeat < 2 * kMaxDotColumns; ++repeat) {
      const size_t m = dice.Between(1, 140), k = dice.Between(1, 700), n = repeat / 2 + 1;
      const RandomMatrix<T> a(dice, m, k);
      const std::vector<T> b = dice.Reals<T>(n * k);
      RandomLayer<T> layer(dice, m, n, n + dice.OneOf({0, 5}));
      std::vector<T> scaled = b;
      for (size_t i = 0; layer.scale() && i < n * k; ++i) scaled[i] *= layer.scale()[i / k];
      const auto multiply = [&](IndexRange rows) {
        MultiplyByDots(MatrixRows(tiles, a.view()), scaled.data(), DepthBlocks(tiles, 1, k), n,
                       rows, layer.output(), scratch.data());
      };
      multiply({0, m});
      EXPECT_TRUE(layer.Matches(k, [&](size_t i, size_t j) {
        double total = 0;
        for (size_t p = 0; p < k; ++p) total += a.at(i, p) * b[j * k + p];
        return total;
      }));
      const std::vector<T> whole = layer.values();
      multiply({m / 3, m});
      EXPECT_TRUE(layer.values() == whole);
    }
  });
}

TEST(GemvTest, MatchesExactSumsHoweverColumnsAreCut) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (int repeat = 0; repeat < 60; ++repeat) {
      const size_t k = dice.Between(1, 150), n = dice.Between(2, 40);
      const RandomMatrix<T> b(dice, k, n);
      const std::vector<T> x = dice.Reals<T>(k);
      std::vector<T> y(n, 777);
      MultiplyVector(kElementOf<T>, x.data(), b.view(), k, {1, n}, y.data());
      EXPECT_EQ(y[0], 777);
      for (size_t j = 1; j < n; ++j) {
        double want = 0;
        for (size_t i = 0; i < k; ++i) want += x[i] * b.at(i, j);
        ASSERT_NEAR(y[j], want, std::numeric_limits<T>::epsilon() * k) << k << " x " << n;
      }
      const std::vector<T> whole = y;
      for (const size_t first : {size_t{1}, n / 2}) {
        MultiplyVector(kElementOf<T>, x.data(), b.view(), k, {first, n}, y.data());
        EXPECT_TRUE(y == whole);
      }
    }
  });
}

TEST(LayerOutputTest, FinishesSumsThatLieInMemory) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (size_t columns = 1; columns < 40; ++columns) {
      const std::vector<T> sums = dice.Reals<T>(3 * columns);
      RandomLayer<T> layer(dice, 3, columns, columns + 2);
      layer.output().Finish(sums.data(), columns, layer.scale(), 3, columns);
      EXPECT_TRUE(layer.Matches(1, [&](size_t i, size_t j) { return sums[i * columns + j]; }));
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
