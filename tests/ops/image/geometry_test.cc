// Resizing, cropping and suppression, against naive references.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

Tensor Size(int height, int width) { return AsTensor<int32_t>({height, width}); }

double Dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.flat<float>().begin(), a.flat<float>().end(), b.flat<float>().begin(),
                            0.0);
}

// With half-pixel centres.
Tensor NaiveBilinear(const Tensor& images, int height, int width) {
  const auto x = images.tensor<float, 4>();
  const auto tent = [](int pixel, int from, int resized_pixel, int to) {
    const double position = std::clamp((resized_pixel + 0.5) * from / to - 0.5, 0.0, from - 1.0);
    return std::max(0.0, 1 - std::abs(position - pixel));
  };
  const int channels = images.dim_size(3);
  Tensor result(DT_FLOAT, {images.dim_size(0), height, width, channels});
  FillFn<float>(&result, [&](int i) {
    const int pixel = i / channels;
    double sum = 0;
    for (int row = 0; row < images.dim_size(1); ++row) {
      for (int column = 0; column < images.dim_size(2); ++column) {
        sum += tent(row, images.dim_size(1), pixel / width % height, height) *
               tent(column, images.dim_size(2), pixel % width, width) *
               x(pixel / width / height, row, column, i % channels);
      }
    }
    return sum;
  });
  return result;
}

TEST(Resizing, BilinearMatchesATentFilter) {
  std::mt19937 random(1);
  const auto side = [&] { return static_cast<int>(1 + random() % 9); };
  for (int trial = 0; trial < 60; ++trial) {
    const DataType type = trial % 2 ? DT_FLOAT : DT_UINT8;
    const Tensor images = RandomTensor(type, {2, side(), side(), side()}, trial, 0, 256);
    const int height = side(), width = side();
    ExpectClose(
        RunOp("ResizeBilinear", {images, Size(height, width)}, {{"half_pixel_centers", true}}),
        NaiveBilinear(*RunOp("Cast", {images}, {{"DstT", DT_FLOAT}}), height, width), 1e-3);
  }
}

// Thin rows are shuffled, wide pixels are not, and other types are widened first.
TEST(Resizing, AChannelHasTheSameBitsWhateverLiesBesideItAndWhateverItsType) {
  std::mt19937 random(3);
  const auto side = [&](int most) { return static_cast<int>(1 + random() % most); };
  for (int trial = 0; trial < 45; ++trial) {
    const char* op = std::array{"ResizeBilinear", "ResizeBicubic", "ResizeArea"}[trial % 3];
    const DataType type = std::array{DT_FLOAT, DT_UINT8, DT_INT16, DT_DOUBLE}[trial % 4];
    const int width = trial % 5 == 0 ? 1500 : side(90);
    const Tensor thin = RandomTensor(type, {1, side(7), width, side(4)}, trial, 0, 256);
    const Tensor size = Size(side(4), side(trial % 5 == 0 ? 5 : 70));
    const Tensor times = AsTensor<int32_t>({1, 1, 1, 9});
    const Tensor wide = *RunOp("Tile", {*RunOp("Cast", {thin}, {{"DstT", DT_FLOAT}}), times});
    ExpectEqual(RunOp("Tile", {*RunOp(op, {thin, size}), times}), *RunOp(op, {wide, size}),
                Tolerance::kNone);
  }
}

// Anything less would turn white into 254 when it is cast back to bytes.
TEST(Resizing, BilinearKeepsAFlatImageExactly) {
  const std::vector<float> white(7 * 11 * 3, 255);
  ExpectEqual(
      RunOp("ResizeBilinear", {AsTensor<float>({white.data(), 45}, {1, 3, 5, 3}), Size(7, 11)}),
      AsTensor<float>(white, {1, 7, 11, 3}), Tolerance::kNone);
}

TEST(Resizing, AreaByAWholeFactorIsAveragePooling) {
  const Tensor images = RandomTensor(DT_FLOAT, {2, 6, 12, 5}, 1);
  const Dims window = {1, 2, 3, 1};
  ExpectClose(
      RunOp("ResizeArea", {images, Size(3, 4)}),
      RunOp("AvgPool", {images}, {{"ksize", window}, {"strides", window}, {"padding", "VALID"}}),
      1e-6);
}

TEST(Resizing, EachGradientIsTheTransposeOfItsResize) {
  std::mt19937 random(2);
  const auto side = [&] { return static_cast<int>(1 + random() % 12); };
  for (const std::string op : {"ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor"}) {
    for (int trial = 0; trial < 30; ++trial) {
      const AttrMap attrs = {{"align_corners", trial % 3 == 1},
                             {"half_pixel_centers", trial % 3 == 2}};
      const int height = side(), width = side();
      const Tensor x = RandomTensor(DT_FLOAT, {2, height, width, side()}, trial);
      RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor y, RunOp(op, {x, Size(side(), side())}, attrs));
      const Tensor dy = RandomTensor(DT_FLOAT, y.shape(), trial + 100);
      const Tensor original = op == "ResizeNearestNeighbor" ? Size(height, width) : x;
      RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor dx, RunOp(op + "Grad", {dy, original}, attrs));
      EXPECT_NEAR(Dot(y, dy), Dot(x, dx), 1e-4) << op << " " << x.shape() << y.shape();
    }
  }
}

TEST(Resizing, BadSizesAreRefused) {
  const Tensor images(DT_FLOAT, {1, 2, 2, 1});
  RUNNEL_EXPECT_ERROR(RunOp("ResizeBicubic", {images, Size(1, INT32_MAX)}), "at most 16777216",
                      "[1,1,2147483647,1]");
  RUNNEL_EXPECT_ERROR(RunOp("ResizeArea", {images, AsTensor<int32_t>({1, 2, 3})}), "size", "[3]");
  RUNNEL_EXPECT_ERROR(RunOp("ResizeBilinear", {images, Size(1, 1)},
                            {{"align_corners", true}, {"half_pixel_centers", true}}),
                      "cannot both be true");
  RUNNEL_EXPECT_ERROR(RunOp("ResizeBilinearGrad", {Tensor(DT_FLOAT, {1, 2, 2, 3}), images}),
                      "[1,2,2,3] and [1,2,2,1]");
  ExpectEqual(RunOp("ResizeBilinear", {Tensor(DT_FLOAT, {0, 1 << 30, 2, 1}), Size(3, 3)}),
              Tensor(DT_FLOAT, {0, 3, 3, 1}));
}

TEST(CropAndResize, FlipsExtrapolatesAndRefusesBadBoxes) {
  const auto crop = [](float left, float right) {
    return RunOp("CropAndResize",
                 {IotaTensor(DT_FLOAT, {1, 1, 3, 1}), AsTensor<float>({0, left, 1, right}, {1, 4}),
                  AsTensor<int32_t>({0}), Size(1, 5)},
                 {{"extrapolation_value", -1.f}});
  };
  ExpectEqual(crop(1, 0), AsTensor<float>({2, 1.5, 1, 0.5, 0}, {1, 1, 5, 1}));
  ExpectEqual(crop(-0.5, 1.5), AsTensor<float>({-1, 0, 1, 2, -1}, {1, 1, 5, 1}));
  ExpectEqual(crop(-3e38f, 3e38f), AsTensor<float>({-1, -1, -1, -1, -1}, {1, 1, 5, 1}));
  RUNNEL_EXPECT_ERROR(crop(0, NAN), "box 0 must be finite");
}

TEST(NonMaxSuppression, MatchesComparingEveryPair) {
  constexpr int kCount = 300;
  const Tensor boxes = RandomTensor(DT_FLOAT, {kCount, 4}, 1);
  const Tensor scores = RandomTensor(DT_FLOAT, {kCount}, 2);
  const auto b = boxes.matrix<float>();
  const auto common = [&](int i, int j) {
    double area = 1;
    for (int axis = 0; axis < 2; ++axis) {
      const auto [i_low, i_high] = std::minmax(b(i, axis), b(i, axis + 2));
      const auto [j_low, j_high] = std::minmax(b(j, axis), b(j, axis + 2));
      area *= std::max(0.f, std::min(i_high, j_high) - std::max(i_low, j_low));
    }
    return area;
  };
  std::vector<int32_t> order(kCount), expected;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return -scores.flat<float>()(i); });
  for (const int i : order) {
    const auto overlaps = [&](int j) {
      return common(i, j) > 0.3 * (common(i, i) + common(j, j) - common(i, j));
    };
    if (std::ranges::none_of(expected, overlaps)) expected.push_back(i);
  }
  ExpectEqual(RunOp("NonMaxSuppressionV2", {boxes, scores, Tensor(INT32_MAX), Tensor(0.3f)}),
              AsTensor<int32_t>(expected));
  RUNNEL_EXPECT_ERROR(RunOp("NonMaxSuppressionV2", {boxes, scores, Tensor(-1), Tensor(0.3f)}),
                      "max_output_size", "got -1");
}

TEST(ColorSpaces, HsvGoesBackToRgb) {
  const Tensor rgb = RandomTensor(DT_FLOAT, {50, 3}, 1, 0, 1);
  ExpectClose(RunOp("HSVToRGB", {*RunOp("RGBToHSV", {rgb})}), rgb, 1e-5);
}

}  // namespace
}  // namespace runnel::test
