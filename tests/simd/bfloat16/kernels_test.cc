// Operands are multiples of 1/8, so that every sum is exact and results can be compared bit for
// bit.

#include <cmath>

#include "runnel/simd/bfloat16/kernels.h"
#include "runnel/simd/convolution/depthwise.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/elementwise/convert.h"
#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

using Floats = std::vector<float>;
using Halves = std::vector<uint16_t>;

template <typename Body>
void ForBothForms(const Body& body) {
  if (Uses(kAvx512Bf16)) body(Bfloat16Kernels::Best());
  SCOPED_TRACE("portable");
  RestrictExtensions(0);
  body(Bfloat16Kernels::Best());
  RestrictExtensions(AvailableExtensions());
}

Floats Eighths(Dice& dice, size_t count) {
  Floats values(count);
  for (float& value : values) value = dice.Between(0, 32) / 8.0f - 2;
  return values;
}

Halves Rounded(const Floats& values) {
  Halves halves(values.size());
  FloatToBfloat16(values.data(), halves.data(), values.size());
  return halves;
}

Floats Widened(const Halves& halves) {
  Floats values(halves.size());
  Bfloat16ToFloat(halves.data(), values.data(), halves.size());
  return values;
}

// An output of either type, with a random bias, activation and residual.
class Results {
 public:
  Results(Dice& dice, size_t rows, size_t columns, bool is_product)
      : columns_(columns),
        floats_(rows * columns),
        halves_(rows * columns),
        bias_(Eighths(dice, dice.Flip() ? columns : 0)),
        residual_(Eighths(dice, is_product && dice.Flip() ? rows * columns : 0)),
        narrow_residual_(Rounded(residual_)),
        rounds_(dice.Flip()),
        has_narrow_residual_(dice.Flip()) {
    const Activation choices[] = {{}, Activation::Clamp(-0.5, 30), Activation::LeakyRelu(0.25)};
    activation_ = choices[dice.Between(0, is_product ? 2 : 1)];
  }

  LayerOutput output() {
    const void* residual = residual_.data();
    if (has_narrow_residual_) residual = narrow_residual_.data();
    return {rounds_ ? Element::kBfloat16 : Element::kFloat,
            rounds_ ? static_cast<void*>(halves_.data()) : floats_.data(),
            columns_,
            bias_.empty() ? nullptr : bias_.data(),
            residual_.empty() ? nullptr : residual,
            activation_,
            has_narrow_residual_};
  }

  void ExpectFrom(Floats sums) const {
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i] += (bias_.empty() ? 0 : bias_[i % columns_]) + (residual_.empty() ? 0 : residual_[i]);
    }
    Activate(activation_, sums.data(), sums.size());
    EXPECT_EQ(rounds_ ? Widened(halves_) : floats_, rounds_ ? Widened(Rounded(sums)) : sums);
  }

 private:
  size_t columns_;
  Floats floats_;
  Halves halves_;
  Floats bias_, residual_;
  Halves narrow_residual_;
  bool rounds_, has_narrow_residual_;
  Activation activation_;
};

ConvolutionShape RandomShape(Dice& dice, size_t inputs, size_t outputs, size_t groups) {
  ConvolutionShape shape{.batch = dice.Between(1, 2),
                         .input_channels = inputs,
                         .output_channels = outputs,
                         .groups = groups};
  for (ConvolutionAxis* axis : {&shape.height, &shape.width}) {
    *axis = {.input = dice.Between(1, axis == &shape.width ? 20 : 4),
             .filter = dice.OneOf({1, 2, 3, 3, 5}),
             .stride = dice.Between(1, 2),
             .dilation = dice.OneOf({1, 1, 2})};
    axis->output = CeilDiv(axis->input, axis->stride);
    axis->padding = (axis->filter - 1) * axis->dilation / 2;
  }
  return shape;
}

Floats NaiveConvolution(const ConvolutionShape& shape, const Floats& image, const Floats& filter) {
  const ConvolutionAxis &height = shape.height, &width = shape.width;
  const size_t outputs = shape.output_channels, inputs = shape.group_inputs();
  Floats sums(shape.output_pixels() * outputs);
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t channel = i % outputs, pixel = i / outputs, line = pixel / width.output;
    for (size_t tap = 0; tap < shape.taps(); ++tap) {
      const size_t y = height.Position(line % height.output, tap / width.filter);
      const size_t x = width.Position(pixel % width.output, tap % width.filter);
      if (y >= height.input || x >= width.input) continue;
      const size_t first =
          ((line / height.output * height.input + y) * width.input + x) * shape.input_channels +
          channel / shape.group_outputs() * inputs;
      for (size_t k = 0; k < inputs; ++k)
        sums[i] += image[first + k] * filter[(tap * inputs + k) * outputs + channel];
    }
  }
  return sums;
}

TEST(Bfloat16Test, ProductsOfEveryLayoutAreExact) {
  ForBothForms([](const Bfloat16Kernels& kernels) {
    Dice dice;
    for (int trial = 0; trial < 200; ++trial) {
      const bool is_deep = trial % 8 == 0, is_high = trial % 8 == 1, is_wide = trial % 20 == 2;
      const size_t m = is_high ? dice.Between(100, 260) : dice.Between(1, is_deep ? 7 : 27);
      const size_t k = is_deep ? dice.Between(1020, 2100) : dice.Between(1, 24);
      const size_t n = is_wide ? 600 : dice.Between(1, dice.OneOf({9, 40, 150}));
      SCOPED_TRACE(testing::Message() << m << " x " << k << " x " << n);
      const Floats a = Eighths(dice, m * k), b = Eighths(dice, k * n);
      Floats scale(dice.Flip() ? n : 0);
      for (float& factor : scale) factor = 0.5f * dice.OneOf({1, 2, 4});
      const Halves narrow_a = Rounded(a), narrow_b = Rounded(b);
      const bool transposed = dice.Flip(), is_float = dice.Flip();
      const MatrixView view{is_float ? static_cast<const void*>(b.data()) : narrow_b.data(),
                            transposed ? k : n,
                            transposed,
                            {},
                            is_float};
      const TileFamily& tiles = kernels.TilesFor(n);
      const DepthBlocks depth(tiles, 1, k);
      const Panels panels(tiles, n);
      const MatrixRows rows(tiles, {narrow_a.data(), k});
      const ProductPart all{{0, m}, {0, panels.count()}};
      const float* const factors = scale.empty() ? nullptr : scale.data();
      Results results(dice, m, n, true);
      if (dice.Flip()) {
        Multiply(rows, view, factors, depth, panels, all, results.output());
      } else {
        PackedMatrices packed(1, depth, panels);
        packed.Pack(0, view, factors);
        Multiply(rows, packed, 0, all, results.output());
      }
      Floats sums(m * n);
      for (size_t i = 0; i < m * n; ++i) {
        for (size_t at = 0; at < k; ++at)
          sums[i] += a[i / n * k + at] * b[transposed ? i % n * k + at : at * n + i % n];
        if (factors != nullptr) sums[i] *= factors[i % n];
      }
      results.ExpectFrom(sums);
    }
  });
}

TEST(Bfloat16Test, ANanStaysInItsRowWhereTheDepthIsPadded) {
  ForBothForms([](const Bfloat16Kernels& kernels) {
    for (const size_t n : {2, 8, 20}) {
      const Halves a = Rounded({1, 1, 1, NAN, 1, 1, 1, 1, 1}), b = Rounded(Floats(3 * n, 1));
      const TileFamily& tiles = kernels.TilesFor(n);
      Halves c(3 * n);
      Multiply(MatrixRows(tiles, {a.data(), 3}), {b.data(), n}, nullptr, {tiles, 1, 3}, {tiles, n},
               {{0, 3}, {0, 1}},
               {.element = Element::kBfloat16,
                .data = c.data(),
                .stride = n,
                .activation = Activation::Relu6()});
      const Floats got = Widened(c);
      for (size_t i = 0; i < got.size(); ++i)
        EXPECT_TRUE(i / n == 1 ? std::isnan(got[i]) : got[i] == 3) << i;
    }
  });
}

TEST(Bfloat16Test, ConvolutionsAreExact) {
  ForBothForms([](const Bfloat16Kernels& kernels) {
    Dice dice;
    for (int trial = 0; trial < 60; ++trial) {
      const size_t inputs = dice.OneOf({1, 3, 8, 33, 71}), outputs = dice.OneOf({2, 8, 13, 24});
      const ConvolutionShape shape = RandomShape(dice, inputs, outputs, 1);
      const Floats image =
          Eighths(dice, shape.batch * shape.height.input * shape.width.input * inputs);
      const Floats filter = Eighths(dice, shape.taps() * inputs * outputs);
      const Halves narrow = Rounded(image);
      const TileFamily& tiles = kernels.TilesFor(outputs);
      Results results(dice, shape.output_pixels(), outputs, true);
      Multiply(WindowRows(tiles, shape, narrow.data(), 0),
               {.data = filter.data(), .stride = outputs, .is_float = true}, nullptr,
               WindowRows::Depth(tiles, shape), {tiles, outputs},
               {{0, shape.output_pixels()}, {0, 1}}, results.output());
      results.ExpectFrom(NaiveConvolution(shape, image, filter));
    }
  });
}

TEST(Bfloat16Test, DepthwiseConvolutionsAreExact) {
  ForBothForms([](const Bfloat16Kernels&) {
    Dice dice;
    for (int trial = 0; trial < 100; ++trial) {
      const size_t channels = dice.OneOf({5, 16, 23, 48});
      const ConvolutionShape shape = RandomShape(dice, channels, channels, channels);
      const Floats image =
          Eighths(dice, shape.batch * shape.height.input * shape.width.input * channels);
      const Floats filter = Eighths(dice, shape.taps() * channels);
      const auto plan = MakeDepthwise(Element::kBfloat16, shape);
      AlignedArray scratch(plan->scratch_bytes(), 1);
      Results results(dice, shape.output_pixels(), channels, false);
      plan->Convolve(Rounded(image).data(), filter.data(), {0, plan->units()}, results.output(),
                     scratch.data());
      results.ExpectFrom(NaiveConvolution(shape, image, filter));
    }
  });
}

TEST(Bfloat16Test, MaxPoolingGivesWhatFloatsGiveAndPassesOverNan) {
  ForBothForms([](const Bfloat16Kernels& kernels) {
    Dice dice;
    for (const size_t length : {3, 16, 37}) {
      const PoolRun run{{1, 2, 3}, {0, 40 * length, length}, length, 19, 2 * length};
      Floats image = Eighths(dice, 79 * length), want(run.pixels * length);
      image[length + 1] = NAN;
      MaxPool(run, image.data(), want.data());
      Halves got(want.size());
      kernels.max_pool(run, Rounded(image).data(), got.data());
      EXPECT_EQ(Widened(got), want);
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
