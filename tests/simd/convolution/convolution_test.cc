#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/convolution/depthwise.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/convolution/winograd.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

// An axis with random padding on both sides.
ConvolutionAxis RandomAxis(Dice& dice, size_t output, size_t filter, size_t stride,
                           size_t dilation) {
  const size_t span = (output - 1) * stride + (filter - 1) * dilation + 1;
  const size_t before = dice.Between(0, std::min<size_t>(span - 1, 3));
  const size_t after = dice.Between(0, std::min<size_t>(span - 1 - before, 3));
  return {span - before - after, output, filter, stride, dilation, before};
}

ConvolutionAxis RandomAxis(Dice& dice, size_t longest) {
  const size_t output = dice.Between(1, longest);
  const size_t filter = dice.OneOf({1, 2, 3, 3, 5});
  const size_t stride = dice.OneOf({1, 1, 2, 2, 3});
  return RandomAxis(dice, output, filter, stride, dice.OneOf({1, 1, 1, 2}));
}

struct RandomConvolution {
  RandomConvolution(Dice& dice, const ConvolutionShape& s)
      : shape(s),
        image(dice.Floats(s.batch * s.planes.input * s.height.input * s.width.input *
                          s.input_channels)),
        filter(dice.Floats(s.taps() * s.group_inputs() * s.output_channels)),
        layer(dice, s.output_pixels(), s.output_channels, s.output_channels) {}

  double Sum(size_t pixel, size_t channel) const {
    const size_t inputs = shape.group_inputs();
    double total = 0;
    for (size_t tap = 0; tap < shape.taps(); ++tap) {
      size_t rest_of_pixel = pixel, rest_of_tap = tap, offset = 0, stride = shape.input_channels;
      bool inside = true;
      for (const ConvolutionAxis* axis : {&shape.width, &shape.height, &shape.planes}) {
        const int64_t at = rest_of_pixel % axis->output * axis->stride +
                           rest_of_tap % axis->filter * axis->dilation - axis->padding;
        inside = inside && at >= 0 && at < static_cast<int64_t>(axis->input);
        offset += at * stride;
        stride *= axis->input;
        rest_of_pixel /= axis->output;
        rest_of_tap /= axis->filter;
      }
      if (!inside) continue;
      const float* x =
          &image[rest_of_pixel * stride + offset + channel / shape.group_outputs() * inputs];
      const float* w = &filter[tap * inputs * shape.output_channels + channel];
      for (size_t i = 0; i < inputs; ++i) total += double{x[i]} * w[i * shape.output_channels];
    }
    return total;
  }

  testing::AssertionResult IsRight(double slack = 1) const {
    const auto sum = [this](size_t pixel, size_t channel) { return Sum(pixel, channel); };
    return layer.Matches(shape.taps() * shape.group_inputs(), sum, slack);
  }

  ConvolutionShape shape;
  std::vector<float> image, filter;
  RandomLayer layer;
};

TEST(WindowRowsTest, ConvolvesWithAnyStrideDilationPaddingAndGroups) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 70; ++repeat) {
      const size_t groups = dice.OneOf({1, 1, 1, 2});
      const bool deep = repeat % 10 == 0;
      const ConvolutionShape shape{
          .batch = dice.Between(1, 2),
          .planes = repeat % 10 == 1 ? RandomAxis(dice, 2) : ConvolutionAxis(),
          .height = RandomAxis(dice, 3),
          .width = RandomAxis(dice, deep               ? 2
                                    : repeat % 10 == 2 ? 70
                                                       : 7),
          .input_channels = groups * (deep ? dice.OneOf({200, 520}) : dice.OneOf({1, 3, 17})),
          .output_channels = groups * dice.OneOf({2, 9, 17}),
          .groups = groups};
      RandomConvolution c(dice, shape);
      const size_t columns = shape.group_outputs();
      PackedMatrices packed(groups, WindowRows::Depth(shape), columns);
      for (size_t g = 0; g < groups; ++g) {
        packed.Pack(g, {&c.filter[g * columns], shape.output_channels},
                    c.layer.scale() == nullptr ? nullptr : c.layer.scale() + g * columns);
        Multiply(WindowRows(shape, c.image.data(), g), packed, g,
                 {{0, shape.output_pixels()}, {0, packed.panels().count()}},
                 c.layer.output().From(0, g * columns));
      }
      EXPECT_TRUE(c.IsRight()) << "case " << repeat;
    }
  });
}

TEST(DepthwiseTest, EveryKernelAndRemainderIsRight) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 120; ++repeat) {
      const size_t channels = dice.OneOf({1, 3, 5, 8, 11, 16, 19, 35});
      const ConvolutionShape shape{.batch = dice.Between(1, 2),
                                   .height = RandomAxis(dice, 2),
                                   .width = RandomAxis(dice, repeat % 12 == 0 ? 130 : 18),
                                   .input_channels = channels,
                                   .output_channels = channels,
                                   .groups = channels};
      RandomConvolution c(dice, shape);
      std::vector<float> scaled = c.filter;
      if (const float* scale = c.layer.scale()) {
        for (size_t i = 0; i < scaled.size(); ++i) scaled[i] *= scale[i % channels];
      }
      ConvolveDepthwise(shape, c.image.data(), scaled.data(),
                        {0, shape.batch * shape.height.output}, c.layer.output());
      EXPECT_TRUE(c.IsRight()) << "case " << repeat;
    }
  });
}

// Returns how many tiles were uneven.
size_t RunWinograd(RandomConvolution& c, size_t side) {
  const ConvolutionShape& shape = c.shape;
  const Winograd plan(shape, side);
  const PackedMatrices filter = plan.TransformFilter(c.filter.data(), c.layer.scale());
  const IndexRange tiles{0, plan.tiles()};
  const size_t stride = tiles.size() * std::max(shape.input_channels, shape.output_channels);
  std::vector<float> inputs(plan.points() * stride), products(inputs.size());
  const auto uneven = std::make_unique<bool[]>(tiles.size());
  plan.TransformInput(c.image.data(), tiles, inputs.data(), stride, uneven.get());
  for (size_t p = 0; p < plan.points(); ++p) {
    Multiply(MatrixRows({&inputs[p * stride], shape.input_channels}), filter, p,
             {tiles, {0, filter.panels().count()}}, {&products[p * stride], shape.output_channels});
  }
  plan.TransformOutput(products.data(), stride, tiles, c.layer.output());
  plan.RedoUneven(c.image.data(), c.filter.data(), c.layer.scale(), tiles, uneven.get(),
                  inputs.data(), c.layer.output());
  return std::count(uneven.get(), uneven.get() + tiles.size(), true);
}

TEST(WinogradTest, BothTileSizesAreRightWithRaggedTilesAndChannels) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 20; ++repeat) {
      const ConvolutionShape shape{.batch = dice.Between(1, 2),
                                   .height = RandomAxis(dice, dice.Between(1, 6), 3, 1, 1),
                                   .width = RandomAxis(dice, dice.Between(1, 9), 3, 1, 1),
                                   .input_channels = dice.OneOf({16, 21, 40}),
                                   .output_channels = dice.OneOf({16, 27})};
      ASSERT_TRUE(Winograd::Suits(shape));
      RandomConvolution c(dice, shape);
      const size_t side = repeat % 2 == 0 ? 2 : 4;
      RunWinograd(c, side);
      EXPECT_TRUE(c.IsRight(/*slack=*/side == 2 ? 1 : 2)) << "case " << repeat;
    }
  });
}

TEST(WinogradTest, AnOrdinaryImageHasNoUnevenTile) {
  ForEachTarget([] {
    Dice dice;
    const ConvolutionAxis same{13, 13, 3, 1, 1, 1};
    for (const size_t side : {2, 4}) {
      RandomConvolution c(dice, {1, {}, same, same, 16, 16});
      EXPECT_EQ(RunWinograd(c, side), 0);
    }
  });
}

// The bound of docs/numerics.md, on images whose pixels span many magnitudes.
TEST(WinogradTest, APixelsErrorIsBoundedByItsOwnWindow) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 24; ++repeat) {
      const size_t inputs = dice.OneOf({16, 21, 40}), outputs = 17, size = 19;
      const ConvolutionAxis same{size, size, 3, 1, 1, 1};
      const ConvolutionShape shape{1, {}, same, same, inputs, outputs};
      RandomConvolution c(dice, shape);
      c.layer.MakePlain();
      const float marks[] = {0, 10, 25, 60, 90, 1e3, -1e9, 1e30};
      for (int i = 0; i < 6; ++i) {
        float* pixel = &c.image[dice.Between(0, size * size - 1) * inputs];
        for (size_t j = 0; j < inputs; ++j) pixel[j] *= marks[repeat / 2 % 8];
      }
      if (repeat >= 16) std::fill_n(c.image.begin(), 6 * size * inputs, 0.f);
      RunWinograd(c, repeat % 2 == 0 ? 2 : 4);

      for (size_t pixel = 0; pixel < size * size; ++pixel) {
        double window = 0;
        for (size_t tap = 0; tap < 9; ++tap) {
          const size_t y = same.Position(pixel / size, tap / 3);
          const size_t x = same.Position(pixel % size, tap % 3);
          for (size_t j = 0; y < size && x < size && j < inputs; ++j) {
            window += std::pow(double{c.image[(y * size + x) * inputs + j]}, 2);
          }
        }
        for (size_t channel = 0; channel < outputs; ++channel) {
          double weights = 0;
          for (size_t j = 0; j < 9 * inputs; ++j) {
            weights += std::pow(c.filter[j * outputs + channel], 2);
          }
          ASSERT_NEAR(c.layer.output().From(pixel, channel).data[0], c.Sum(pixel, channel),
                      2e-5 * std::sqrt(window * weights))
              << "case " << repeat << ", pixel " << pixel;
        }
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
