#include "runnel/simd/quantized/byte_depthwise.h"

#include "gtest/gtest.h"
#include "runnel/simd/cpu/aligned_array.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/quantized/byte_reference.h"

namespace runnel::internal::simd {
namespace {

ConvolutionAxis RandomAxis(size_t most, std::mt19937& random) {
  return {.input = 1 + random() % most,
          .output = 1 + random() % most,
          .filter = 1 + random() % 6,
          .stride = 1 + random() % 4 / 3 * (1 + random() % 2),
          .dilation = 1 + random() % 4 / 3,
          .padding = random() % 4};
}

void Check(const ConvolutionShape& shape, std::mt19937& random) {
  const ConvolutionAxis &down = shape.height, &across = shape.width;
  const size_t channels = shape.output_channels;
  const auto image =
      RandomCodes(shape.batch * down.input * across.input * shape.input_channels, random);
  const auto filter = RandomCodes(shape.taps() * channels, random);
  const auto scales = RandomFloats(channels, 0.001, 0.004, random);
  const auto biases = RandomFloats(channels, -30, 30, random);
  std::vector<int32_t> zeros(channels);
  const bool has_zeros = random() % 2;
  for (int32_t& zero : zeros) zero = has_zeros ? static_cast<int>(random() % 256) - 128 : 0;
  if (has_zeros) zeros[0] = -128;
  const Requantization q{.a = RandomCoding(random),
                         .scales = scales.data(),
                         .biases = biases.data(),
                         .column_zeros = has_zeros ? zeros.data() : nullptr};
  std::vector<uint8_t> want(shape.output_pixels() * channels);
  for (size_t i = 0; i < want.size(); ++i) {
    const size_t c = i % channels, line = i / channels / across.output;
    int32_t sum = 0;
    for (size_t tap = 0; tap < shape.taps(); ++tap) {
      const size_t y = down.Position(line % down.output, tap / across.filter);
      const size_t x = across.Position(i / channels % across.output, tap % across.filter);
      if (y >= down.input || x >= across.input) continue;
      const size_t pixel = (line / down.output * down.input + y) * across.input + x;
      sum += Decoded(image[pixel * shape.input_channels + c / shape.group_outputs()], q.a) *
             Decoded(filter[tap * channels + c], {true, zeros[c]});
    }
    want[i] =
        ByteOf(RoundedWithin(std::fma(static_cast<float>(sum), scales[c], biases[c]), -90, 127));
  }
  ASSERT_TRUE(ByteDepthwise::Suits(shape));
  ForEachForm([&] {
    const ByteDepthwise layer(shape, reinterpret_cast<const int8_t*>(filter.data()), q,
                              Activation::Clamp(-90, 127));
    AlignedArray scratch(layer.scratch_bytes(), 1);
    std::vector<uint8_t> got(want.size());
    for (const size_t part : {1, 0}) {
      layer.Run(image.data(), got.data(), IndexRange{0, layer.units()}.Part(part, 2),
                scratch.data());
    }
    EXPECT_EQ(got, want);
  });
}

TEST(ByteDepthwiseTest, MatchesTheDefinition) {
  std::mt19937 random(1);
  for (const size_t inputs : {1, 2, 3, 8, 16, 21, 40, 300}) {
    for (int i = 0; i < (inputs < 100 ? 8 : 2); ++i) {
      SCOPED_TRACE(::testing::Message() << inputs << " channels, case " << i);
      Check({.batch = 1 + random() % 2,
             .height = RandomAxis(4, random),
             .width = RandomAxis(40, random),
             .input_channels = inputs,
             .output_channels = inputs * (i % 4 == 1 ? 3 : 1),
             .groups = inputs},
            random);
    }
  }
}

TEST(ByteDepthwiseTest, TakesASequenceAlongTheHeight) {
  std::mt19937 random(2);
  for (int i = 0; i < 8; ++i) {
    Check({.batch = 2,
           .height = RandomAxis(30, random),
           .input_channels = 20,
           .output_channels = 20,
           .groups = 20},
          random);
  }
}

TEST(ByteDepthwiseTest, LeavesHugeWindowsToProducts) {
  EXPECT_FALSE(ByteDepthwise::Suits({.width = {.filter = 2, .dilation = 1 << 30}}));
}

}  // namespace
}  // namespace runnel::internal::simd
