#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/convolution/depthwise.h"
#include "runnel/simd/convolution/sliding.h"
#include "runnel/simd/convolution/small_groups.h"
#include "runnel/simd/convolution/thin.h"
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

template <typename T>
struct RandomConvolution {
  RandomConvolution(Dice& dice, const ConvolutionShape& s)
      : shape(s),
        image(dice.Reals<T>(s.batch * s.planes.input * s.height.input * s.width.input *
                            s.input_channels)),
        filter(dice.Reals<T>(s.taps() * s.group_inputs() * s.output_channels)),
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
      const T* x =
          &image[rest_of_pixel * stride + offset + channel / shape.group_outputs() * inputs];
      const T* w = &filter[tap * inputs * shape.output_channels + channel];
      for (size_t i = 0; i < inputs; ++i) total += double{x[i]} * w[i * shape.output_channels];
    }
    return total;
  }

  testing::AssertionResult IsRight(double slack = 1) const {
    const auto sum = [this](size_t pixel, size_t channel) { return Sum(pixel, channel); };
    return layer.Matches(shape.taps() * shape.group_inputs(), sum, slack);
  }

  ConvolutionShape shape;
  std::vector<T> image, filter;
  RandomLayer<T> layer;
};

TEST(SlidingTest, ConvolvesWithTheSameBitsHoweverTheWorkIsCut) {
  int taken = 0;
  ForEachTarget([&] {
    Dice dice;
    for (int repeat = 0; repeat < 80; ++repeat) {
      const ConvolutionShape shape{.batch = dice.Between(1, 2),
                                   .height = RandomAxis(dice, 4),
                                   .width = RandomAxis(dice, repeat % 8 == 0 ? 700 : 90),
                                   .input_channels = dice.OneOf({1, 2, 3, 4, 8, 13, 24}),
                                   .output_channels = dice.OneOf({1, 2, 3, 4, 8, 9, 16, 33})};
      const auto plan = SlidingConvolution::For(shape);
      if (!plan) continue;
      ++taken;
      RandomConvolution<float> c(dice, shape);
      RandomLayer<float> in_pieces = c.layer;
      AlignedArray packed(plan->packed_floats(), sizeof(float)), scratch(plan->scratch_bytes(), 1);
      auto* const weights = static_cast<float*>(packed.data());
      plan->Pack(c.filter.data(), c.layer.scale(), weights);
      const size_t lines = shape.batch * shape.height.output;
      plan->Convolve(c.image.data(), weights, {0, lines}, {0, plan->strips()}, c.layer.output(),
                     scratch.data());
      ASSERT_TRUE(c.IsRight()) << repeat;
      for (size_t unit = 0; unit < lines * plan->strips(); ++unit) {
        const size_t line = unit % lines, strip = unit / lines;
        plan->Convolve(c.image.data(), weights, {line, line + 1}, {strip, strip + 1},
                       in_pieces.output(), scratch.data());
      }
      ASSERT_EQ(in_pieces.values(), c.layer.values()) << repeat;
    }
  });
  EXPECT_GT(taken, 10);
}

TEST(WindowRowsTest, ConvolvesWithAnyStrideDilationPaddingAndGroups) {
  ForEachRealAndTarget([]<typename T>() {
    const TileFamily& tiles = RealTiles(kElementOf<T>);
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
      RandomConvolution<T> c(dice, shape);
      const size_t columns = shape.group_outputs();
      PackedMatrices packed(groups, WindowRows::Depth(tiles, shape), Panels(tiles, columns));
      for (size_t g = 0; g < groups; ++g) {
        packed.Pack(g, {&c.filter[g * columns], shape.output_channels},
                    c.layer.scale() == nullptr ? nullptr : c.layer.scale() + g * columns);
        Multiply(WindowRows(tiles, shape, c.image.data(), g), packed, g,
                 {{0, shape.output_pixels()}, {0, packed.panels().count()}},
                 c.layer.output().From(0, g * columns));
      }
      EXPECT_TRUE(c.IsRight()) << "case " << repeat;
    }
  });
}

// Checks the layer, and its gradient for the filter by <convolve(w), g> = <w, gradient(g)>.
template <typename T>
void ExpectDirectIsRight(Dice& dice, const ConvolutionShape& shape, const DirectConvolution& plan) {
  RandomConvolution<T> c(dice, shape);
  const std::vector<T> gradient = dice.Reals<T>(shape.output_pixels() * shape.output_channels);
  std::vector<T> packed(plan.packed_size()), sums = packed, for_filter(c.filter.size());
  AlignedArray scratch(plan.scratch_bytes(), 1);
  plan.Pack(c.filter.data(), c.layer.scale(), packed.data());
  for (const size_t half : {1, 0}) {
    const IndexRange units = IndexRange{0, plan.units()}.Part(half, 2);
    plan.Convolve(c.image.data(), packed.data(), units, c.layer.output(), scratch.data());
    plan.AddGradient(c.image.data(), gradient.data(), units, sums.data(), scratch.data());
  }
  plan.Unpack(sums.data(), for_filter.data());
  const size_t terms = shape.taps() * shape.group_inputs();
  double difference = 0;
  EXPECT_TRUE(c.layer.Matches(terms, [&](size_t pixel, size_t channel) {
    const double sum = c.Sum(pixel, channel);
    difference += sum * gradient[pixel * shape.output_channels + channel];
    return sum;
  }));
  for (size_t i = 0; i < for_filter.size(); ++i) difference -= double{c.filter[i]} * for_filter[i];
  EXPECT_NEAR(difference, 0, std::numeric_limits<T>::epsilon() * (terms + 8) * gradient.size());
}

// With the sizes and strides that have kernels of their own, and some that do not.
ConvolutionAxis KernelAxis(Dice& dice, size_t longest) {
  const size_t output = dice.Between(1, longest), filter = dice.OneOf({2, 3, 5, 6, 7});
  const size_t stride = dice.OneOf({1, 1, 1, 2, 2, 3});
  return RandomAxis(dice, output, filter, stride, dice.OneOf({1, 1, 1, 1, 2}));
}

TEST(DepthwiseTest, EveryKernelAndRemainderIsRight) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (int repeat = 0; repeat < 80; ++repeat) {
      SCOPED_TRACE(repeat);
      const size_t channels = dice.OneOf({1, 3, 5, 8, 16, 19, 19});
      const ConvolutionShape shape{.batch = dice.Between(1, 2),
                                   .height = RandomAxis(dice, repeat % 16 == 1 ? 20 : 3),
                                   .width = KernelAxis(dice, repeat % 16 == 0 ? 130 : 18),
                                   .input_channels = channels,
                                   .output_channels = channels,
                                   .groups = channels};
      ExpectDirectIsRight<T>(dice, shape, *MakeDepthwise(kElementOf<T>, shape));
    }
  });
}

TEST(ThinTest, AnyChannelsStridesBandsAndStripsAreRight) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (int repeat = 0; repeat < 50; ++repeat) {
      SCOPED_TRACE(repeat);
      const size_t groups = dice.OneOf({1, 1, 2, 3});
      ConvolutionShape shape{.batch = dice.OneOf({1, 1, 1, 2}),
                             .planes = repeat % 10 == 0 ? RandomAxis(dice, 2) : ConvolutionAxis(),
                             .height = KernelAxis(dice, repeat % 10 == 0 ? 3 : 10),
                             .width = RandomAxis(dice, 12),
                             .input_channels = groups * dice.OneOf({1, 1, 2}),
                             .output_channels = groups * dice.OneOf({1, 1, 2, 3}),
                             .groups = groups};
      if (repeat % 10 == 1) shape.height = KernelAxis(dice, 50);
      if (repeat % 10 == 2 || repeat % 10 == 3) {
        shape.height = {};
        shape.width = KernelAxis(dice, 300);
        if (repeat % 10 == 3) std::swap(shape.height, shape.width);
      }
      if (repeat == 4) {  // Two strips of two bands.
        shape = {1, {}, RandomAxis(dice, 29, 3, 1, 1), RandomAxis(dice, 140, 2, 1, 1), 3, 3, 3};
      }
      if (repeat == 5) shape = {1, {}, {}, RandomAxis(dice, 2000, 2, 2, 1), 2, 3};
      ExpectDirectIsRight<T>(dice, shape, *MakeThin(kElementOf<T>, shape));
    }
  });
}

// Returns how many tiles were uneven. It takes the tiles in two parts.
template <typename T>
size_t RunWinograd(RandomConvolution<T>& c, size_t form) {
  const Winograd plan(kElementOf<T>, c.shape, form);
  const PackedMatrices filter = plan.TransformFilter(c.filter.data(), c.layer.scale());
  const size_t outputs = c.shape.output_channels;
  const size_t stride = plan.tiles() * std::max(plan.depth(), outputs);
  std::vector<T> inputs(plan.points() * stride), products(inputs.size());
  const auto uneven = std::make_unique<bool[]>(plan.tiles());
  size_t count = 0;
  for (size_t part = 0; part < std::min<size_t>(2, plan.tiles()); ++part) {
    const IndexRange tiles = IndexRange{0, plan.tiles()}.Part(part, 2);
    plan.TransformInput(c.image.data(), tiles, inputs.data(), stride, uneven.get());
    for (size_t p = 0; p < plan.points(); ++p) {
      Multiply(MatrixRows(filter.panels().tiles(), {&inputs[p * stride], plan.depth()}), filter, p,
               {{0, tiles.size()}, {0, filter.panels().count()}},
               {kElementOf<T>, &products[p * stride], outputs});
    }
    plan.TransformOutput(products.data(), stride, tiles, c.layer.output());
    plan.RedoUneven(c.image.data(), c.filter.data(), c.layer.scale(), tiles, uneven.get(),
                    inputs.data(), c.layer.output());
    count += std::count(uneven.get(), uneven.get() + tiles.size(), true);
  }
  return count;
}

constexpr size_t kForms = std::size(Winograd::kForms);

// A square image with "SAME" padding, and the filter of a form.
ConvolutionShape ShapeOfForm(size_t form, size_t size, size_t inputs, size_t outputs) {
  const auto axis = [&](size_t filter) {
    return ConvolutionAxis{size, size, filter, 1, 1, filter / 2};
  };
  const auto [rows, columns, patch_rows, patch_columns] = Winograd::kForms[form];
  return {1, {}, axis(patch_rows - rows + 1), axis(patch_columns - columns + 1), inputs, outputs};
}

TEST(WinogradTest, EveryFormIsRightWithRaggedTilesDilationsAndSlices) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (size_t repeat = 0; repeat < 4 * kForms; ++repeat) {
      const size_t form = repeat % kForms;
      ConvolutionShape shape = ShapeOfForm(form, 1, dice.OneOf({16, 21}), dice.OneOf({16, 19}));
      shape.batch = dice.Between(1, 2);
      if (repeat / kForms == 1) shape.planes = RandomAxis(dice, 2, 2, 2, 1);
      shape.height =
          shape.height.filter == 1
              ? RandomAxis(dice, dice.Between(1, 3), dice.OneOf({1, 2, 4}), 2, 2)
              : RandomAxis(dice, dice.Between(1, 6), shape.height.filter, 1, dice.Between(1, 2));
      shape.width =
          RandomAxis(dice, dice.Between(1, 14), shape.width.filter, 1, dice.Between(1, 3));
      ASSERT_EQ(std::ranges::count(Winograd::FormsFor(kElementOf<T>, shape), form), 1);
      RandomConvolution<T> c(dice, shape);
      RunWinograd(c, form);
      EXPECT_TRUE(c.IsRight(/*slack=*/form == 0 ? 1 : 2)) << "case " << repeat;
    }
  });
}

TEST(WinogradTest, AnOrdinaryImageHasNoUnevenTile) {
  ForEachRealAndTarget([]<typename T>() {
    Dice dice;
    for (size_t form = 0; form < kForms; ++form) {
      RandomConvolution<T> c(dice, ShapeOfForm(form, 13, 16, 16));
      EXPECT_EQ(RunWinograd(c, form), 0);
    }
  });
}

// The bound of docs/numerics.md, on images whose pixels span many magnitudes.
TEST(WinogradTest, APixelsErrorIsBoundedByItsOwnWindow) {
  ForEachTarget([] {
    Dice dice;
    for (size_t repeat = 0; repeat < 10 * kForms; ++repeat) {
      const size_t form = repeat % kForms, round = repeat / kForms;
      const size_t inputs = dice.OneOf({16, 21, 40}), outputs = 17, size = form < 2 ? 19 : 13;
      const ConvolutionShape shape = ShapeOfForm(form, size, inputs, outputs);
      RandomConvolution<float> c(dice, shape);
      c.layer.MakePlain();
      const float marks[] = {0, 10, 25, 60, 90, 1e3, -1e9, 1e30};
      for (int i = 0; i < 6; ++i) {
        float* pixel = &c.image[(dice.Between(0, size * size / 6 - 1) * 6 + i) * inputs];
        for (size_t j = 0; j < inputs; ++j) pixel[j] *= marks[round % 8];
      }
      if (round >= 8) std::fill_n(c.image.begin(), 6 * size * inputs, 0.f);
      RunWinograd(c, form);

      // The squares of each window are the squared image convolved with ones.
      RandomConvolution<double> squares(dice, ShapeOfForm(form, size, inputs, 1));
      std::ranges::transform(c.image, squares.image.begin(), [](double x) { return x * x; });
      std::ranges::fill(squares.filter, 1);
      std::vector<double> weights(outputs);
      for (size_t i = 0; i < c.filter.size(); ++i) weights[i % outputs] += std::pow(c.filter[i], 2);
      for (size_t pixel = 0; pixel < size * size; ++pixel) {
        const double window = squares.Sum(pixel, 0);
        for (size_t channel = 0; channel < outputs; ++channel) {
          ASSERT_NEAR(c.layer.values()[pixel * outputs + channel], c.Sum(pixel, channel),
                      2e-5 * std::sqrt(window * weights[channel]))
              << "case " << repeat << ", pixel " << pixel;
        }
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
