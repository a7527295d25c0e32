// Colour changes, warps and glimpses, where TensorFlow has no answer to record.

#include <array>
#include <cmath>
#include <set>
#include <vector>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

TEST(AdjustHueTest, WholeTurnsChangeNothingHoweverMany) {
  const Tensor images = RandomTensor(DT_FLOAT, {5, 7, 3}, 1, 0, 1);
  for (const float turns : {1.f, -3.f, 1e30f}) {
    ExpectClose(*RunOp("AdjustHue", {images, Tensor(turns)}), images, 1e-6);
  }
}

TEST(ProjectiveTransformTest, APositionThatIsNotANumberGivesTheFillValue) {
  const Tensor images = RandomTensor(DT_FLOAT, {1, 3, 3, 1}, 1);
  const Tensor transform = AsTensor<float>({1, 0, NAN, 0, 1, 0, 0, 0}, {1, 8});
  for (const char* interpolation : {"NEAREST", "BILINEAR"}) {
    for (const char* mode : {"CONSTANT", "REFLECT", "WRAP", "NEAREST"}) {
      ExpectEqual(RunOp("ImageProjectiveTransformV3",
                        {images, transform, AsTensor<int32_t>({1, 2}), Tensor(7.f)},
                        {{"interpolation", interpolation}, {"fill_mode", mode}}),
                  AsTensor<float>({7, 7}, {1, 1, 2, 1}));
    }
  }
}

TEST(ProjectiveTransformTest, RefusesAnUnknownInterpolation) {
  RUNNEL_EXPECT_ERROR(InferShapes("ImageProjectiveTransformV2", {DT_FLOAT, DT_FLOAT, DT_INT32},
                                  {{"interpolation", "CUBIC"}}),
                      "NEAREST or BILINEAR", "CUBIC");
}

// The mean and the standard deviation of each channel of a glimpse far outside an image whose
// channels are uniform in [0, 1] and in [10, 12].
std::array<double, 4> NoiseMoments(const char* noise) {
  Tensor image = RandomTensor(DT_FLOAT, {1, 60, 60, 2}, 1, 0, 1);
  for (int i = 1; i < image.NumElements(); i += 2)
    image.flat<float>()(i) = 10 + 2 * image.flat<float>()(i);
  const Tensor glimpse = *RunOp(
      "ExtractGlimpseV2", {image, AsTensor<int32_t>({100, 100}), AsTensor<float>({9, 9}, {1, 2})},
      {{"uniform_noise", false}, {"noise", noise}});
  std::array<double, 4> moments = {};
  for (int i = 0; i < glimpse.NumElements(); ++i) {
    moments[i % 2] += glimpse.flat<float>()(i) / 1e4;
    moments[2 + i % 2] += std::pow(glimpse.flat<float>()(i), 2) / 1e4;
  }
  for (const int i : {0, 1}) moments[2 + i] = std::sqrt(moments[2 + i] - moments[i] * moments[i]);
  return moments;
}

TEST(GlimpseTest, NoiseDiffersFromCallToCallAndFromImageToImage) {
  std::set<std::vector<float>> seen;
  for (int call = 0; call < 3; ++call) {
    const Tensor glimpses = *RunOp(
        "ExtractGlimpseV2", {AsTensor<float>({0, 1, 0, 1}, {2, 1, 2, 1}), AsTensor<int32_t>({5, 5}),
                             AsTensor<float>({9, 9, 9, 9}, {2, 2})});
    const float* const noise = glimpses.flat<float>().data();
    seen.emplace(noise, noise + 25);
    seen.emplace(noise + 25, noise + 50);
  }
  EXPECT_EQ(seen.size(), 6);
}

TEST(GlimpseTest, UniformNoiseSpansTheWholeImage) {
  const auto moments = NoiseMoments("uniform");
  for (const int i : {0, 1}) {
    EXPECT_NEAR(moments[i], 6, 0.15);
    EXPECT_NEAR(moments[2 + i], 12 / std::sqrt(12), 0.1);
  }
}

TEST(GlimpseTest, GaussianNoiseFollowsEachChannel) {
  // Clamping at 1.73 standard deviations leaves 0.927 of one.
  const auto moments = NoiseMoments("gaussian");
  for (const int i : {0, 1}) {
    EXPECT_NEAR(moments[i], i == 0 ? 0.5 : 11, 0.04);
    EXPECT_NEAR(moments[2 + i], 0.927 * (1 + i) / std::sqrt(12), 0.02);
  }
}

}  // namespace
}  // namespace runnel::test
