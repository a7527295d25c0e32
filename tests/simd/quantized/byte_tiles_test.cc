#include "runnel/simd/quantized/byte_tiles.h"

#include <bit>
#include <set>

#include "gtest/gtest.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/quantized/byte_reference.h"

namespace runnel::internal::simd {
namespace {

struct Options {
  bool to_floats = false;
  bool residual = false;
  bool column_zeros = false;
  bool by_rows = false;
};

// A random product, and the results that it should have.
class Product {
 public:
  Product(size_t m, size_t k, size_t n, const Options& options, std::mt19937& random)
      : m_(m),
        k_(k),
        n_(n),
        options_(options),
        transposed_(random() % 2),
        a_(RandomCodes(m * k, random)),
        b_(RandomCodes(k * n, random)),
        codes_(RandomCodes(m * n, random)),
        floats_(RandomFloats(m * n, -9, 9, random)),
        scales_(RandomFloats(n, 0.002f / std::sqrt(k), 0.01f / std::sqrt(k), random)),
        biases_(RandomFloats(n, -30, 30, random)),
        row_scales_(RandomFloats(m, 0.5, 2, random)),
        clamp_(random() % 2 ? Activation::Clamp(-100, 127) : Activation::Clamp(3, 255)) {
    for (size_t j = 0; j < n; ++j) column_zeros_.push_back(static_cast<int8_t>(random()));
    for (size_t i = 0; i < m; ++i) row_zeros_.push_back(static_cast<int8_t>(random()));
    q_ = {.a = RandomCoding(random),
          .scales = scales_.data(),
          .biases = random() % 4 == 0 ? nullptr : biases_.data(),
          .addition = {RandomCoding(random), 0.7f, 0.4f, -3.5f, -128, 127},
          .column_zeros = options.column_zeros ? column_zeros_.data() : nullptr,
          .row_scales = options.by_rows ? row_scales_.data() : nullptr,
          .row_zeros = options.by_rows ? row_zeros_.data() : nullptr};
    for (size_t at = 0; at < m * n; ++at) {
      const float y = Scaled(at / n, at % n), code = RoundedWithin(y, clamp_.min, clamp_.max);
      want_floats_.push_back(
          std::clamp(options.residual ? y + floats_[at] : y, clamp_.min, clamp_.max));
      want_codes_.push_back(options.residual ? Added(code, codes_[at], q_.addition) : ByteOf(code));
    }
  }

  // In four parts, and in the place of the residual.
  void Check() const {
    SCOPED_TRACE(::testing::Message() << m_ << " x " << k_ << " x " << n_);
    const TileFamily& tiles = ByteTiles();
    PackedMatrices packed(1, DepthBlocks(tiles, 1, k_), Panels(tiles, n_));
    packed.Pack(0, {b_.data(), transposed_ ? k_ : n_, transposed_});
    std::vector<int32_t> column_sums(n_);
    SumColumns(packed, 0, column_sums.data());
    Requantization q = q_;
    q.column_sums = column_sums.data();
    std::vector<uint8_t> codes = codes_;
    std::vector<float> floats = floats_;
    void* const data = options_.to_floats ? static_cast<void*>(floats.data()) : codes.data();
    const LayerOutput output{options_.to_floats ? Element::kFloat : Element::kInt8,
                             data,
                             n_,
                             nullptr,
                             options_.residual ? data : nullptr,
                             clamp_};
    for (size_t i = 0; i < 4; ++i) {
      const ProductPart part{IndexRange{0, m_}.Part(i / 2, 2),
                             IndexRange{0, packed.panels().count()}.Part(i % 2, 2)};
      Multiply(MatrixRows(tiles, {a_.data(), k_}), packed, 0, part, output, q);
    }
    if (options_.to_floats) {
      EXPECT_EQ(floats, want_floats_);
    } else {
      EXPECT_EQ(codes, want_codes_);
    }
  }

 private:
  float Scaled(size_t i, size_t j) const {
    const ByteCoding a{q_.a.is_signed, q_.a.zero + (options_.by_rows ? row_zeros_[i] : 0)};
    const ByteCoding b{true, options_.column_zeros ? column_zeros_[j] : 0};
    int32_t sum = 0;
    for (size_t k = 0; k < k_; ++k) {
      sum += Decoded(a_[i * k_ + k], a) * Decoded(b_[transposed_ ? j * k_ + k : k * n_ + j], b);
    }
    return std::fma(static_cast<float>(sum) * (options_.by_rows ? row_scales_[i] : 1), scales_[j],
                    q_.biases == nullptr ? 0 : biases_[j]);
  }

  size_t m_, k_, n_;
  Options options_;
  bool transposed_;
  std::vector<uint8_t> a_, b_, codes_, want_codes_;
  std::vector<float> floats_, scales_, biases_, row_scales_, want_floats_;
  std::vector<int32_t> column_zeros_, row_zeros_;
  Activation clamp_;
  Requantization q_;
};

void CheckShapes(const Options& options) {
  std::mt19937 random(1);
  const auto check = [&](size_t m, size_t k, size_t n) {
    const Product product(m, k, n, options, random);
    ForEachForm([&] { product.Check(); });
  };
  for (const size_t n : {1, 3, 8, 15, 16, 17, 32, 40, 64, 70, 80, 150}) {
    for (const size_t m : {1, 5, 23, 31}) check(m, 1 + random() % 40, n);
  }
  check(250, 6, 33);     // Several bands.
  check(13, 4133, 21);   // Several blocks of the depth.
  check(1, 2050, 1100);  // Several groups of panels.
}

TEST(ByteTilesTest, GivesCodes) { CheckShapes({}); }
TEST(ByteTilesTest, AddsAResidualOfCodes) { CheckShapes({.residual = true}); }
TEST(ByteTilesTest, GivesFloats) { CheckShapes({.to_floats = true}); }

TEST(ByteTilesTest, TakesWeightsWithZeroPoints) {
  CheckShapes({.residual = true, .column_zeros = true});
}

TEST(ByteTilesTest, TakesAScaleAndAZeroPointForEachRow) {
  CheckShapes({.to_floats = true, .residual = true, .by_rows = true});
}

TEST(ByteTilesTest, TheDeepestSumOfTheLargestTermsIsExact) {
  const std::vector<uint8_t> a(kMaxByteDepth, 255), b(kMaxByteDepth, 128);
  ForEachForm([&] {
    const TileFamily& tiles = ByteTiles();
    PackedMatrices packed(1, DepthBlocks(tiles, 1, kMaxByteDepth), Panels(tiles, 1));
    packed.Pack(0, {b.data(), 1});
    int32_t sum = 0, zero = 127;
    SumColumns(packed, 0, &sum);
    float scale = 1, result = 0;
    Multiply(MatrixRows(tiles, {a.data(), kMaxByteDepth}), packed, 0, {{0, 1}, {0, 1}},
             {Element::kFloat, &result, 1},
             {.a = {false, 0}, .column_sums = &sum, .scales = &scale, .column_zeros = &zero});
    EXPECT_EQ(result, -255.0 * 255 * kMaxByteDepth);
  });
}

TEST(ByteTilesTest, EachExtensionHasAFamilyOfItsOwn) {
  std::set<const TileFamily*> seen;
  ForEachForm([&] { seen.insert(&ByteTiles()); });
  EXPECT_EQ(std::ssize(seen),
            std::popcount<uint64_t>(AvailableTargets()) +
                std::popcount(AvailableExtensions() & (kAvx512Vnni | kAvxVnni | kNeonDot)));
}

}  // namespace
}  // namespace runnel::internal::simd
