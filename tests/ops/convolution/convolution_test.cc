#include <numeric>

#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

using Ints = std::vector<int64_t>;

AttrMap Sliding(const char* padding, Ints strides = {1, 1, 1, 1}) {
  return {{"padding", padding}, {"strides", std::move(strides)}};
}

AttrMap With(AttrMap attrs, absl::string_view name, Attribute value) {
  attrs.Set(name, std::move(value));
  return attrs;
}

template <typename From>
Tensor Converted(const Tensor& x, DataType type) {
  const auto values = x.flat<From>();
  return TensorOf(type, x.shape(), std::vector<double>(values.begin(), values.end()));
}

// The float algorithms share no code with the plain loop that serves doubles.
void ExpectFloatsMatchDoubles(const char* op, const TensorShape& image, const TensorShape& filter,
                              const AttrMap& attrs) {
  SCOPED_TRACE(image.DebugString() + filter.DebugString());
  const Tensor x = RandomTensor(DT_FLOAT, image, 1), w = RandomTensor(DT_FLOAT, filter, 2);
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Tensor want,
      RunOp(op, {Converted<float>(x, DT_DOUBLE), Converted<float>(w, DT_DOUBLE)}, attrs));
  for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
    ExpectClose(RunOp(op, {x, w}, attrs, given), Converted<double>(want, DT_FLOAT), 1e-4);
  }
}

TEST(ConvolutionTest, SamePaddingGoesAfterTheImageFirst) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_HALF, DT_INT32}) {
    ExpectEqual(RunOp("Conv2D", {IotaTensor(type, {1, 2, 3, 1}), IotaTensor(type, {2, 2, 1, 1}, 1)},
                      Sliding("SAME")),
                TensorOf(type, {1, 2, 3, 1}, {27, 37, 17, 11, 14, 5}));
  }
}

TEST(ConvolutionTest, EveryAlgorithmMatchesDoubles) {
  const AttrMap same = Sliding("SAME");
  ExpectFloatsMatchDoubles("Conv2D", {2, 5, 7, 12}, {1, 1, 6, 20}, same);
  ExpectFloatsMatchDoubles("Conv2D", {1, 9, 8, 3}, {3, 5, 3, 9}, Sliding("SAME", {1, 2, 3, 1}));
  ExpectFloatsMatchDoubles("Conv2D", {1, 9, 8, 4}, {3, 2, 4, 3},
                           With(Sliding("VALID"), "dilations", Ints{1, 2, 3, 1}));
  ExpectFloatsMatchDoubles(
      "Conv2D", {1, 2, 2, 9}, {1, 1, 9, 9},
      With(Sliding("EXPLICIT"), "explicit_paddings", Ints{0, 0, 3, 0, 1, 2, 0, 0}));
  ExpectFloatsMatchDoubles("Conv2D", {2, 30, 29, 32}, {3, 3, 32, 40},
                           same);  // Large Winograd tiles.
  ExpectFloatsMatchDoubles("Conv2D", {1, 6, 6, 128}, {3, 3, 128, 128}, same);  // Small ones.
  ExpectFloatsMatchDoubles("Conv2D", {2, 7, 11, 7}, {5, 5, 7, 1}, same);       // Dot products.
  ExpectFloatsMatchDoubles("Conv2D", {1, 9, 9, 37}, {7, 3, 37, 3}, Sliding("SAME", {1, 2, 1, 1}));
  ExpectFloatsMatchDoubles("Conv2D", {1, 1, 40, 1}, {1, 130, 1, 2}, same);
  ExpectFloatsMatchDoubles("DepthwiseConv2dNative", {2, 9, 9, 11}, {3, 3, 11, 1}, same);
  ExpectFloatsMatchDoubles("DepthwiseConv2dNative", {1, 9, 9, 5}, {2, 3, 5, 3}, same);
  ExpectFloatsMatchDoubles("Conv3D", {2, 4, 5, 6, 3}, {3, 2, 3, 3, 10},
                           Sliding("SAME", {1, 2, 1, 2, 1}));
}

TEST(ConvolutionTest, ChannelsMayComeFirst) {
  ExpectEqual(
      RunOp("Conv2D", {IotaTensor(DT_FLOAT, {1, 2, 1, 3}), IotaTensor(DT_FLOAT, {1, 1, 2, 2})},
            With(Sliding("VALID", {1, 1, 1, 2}), "data_format", "NCHW")),
      AsTensor<float>({6, 10, 9, 17}, {1, 2, 1, 2}));
}

TEST(ConvolutionTest, AnEmptyImageWithPaddingGivesZeros) {
  ExpectEqual(RunOp("Conv2D", {Tensor(DT_FLOAT, {1, 0, 2, 1}), IotaTensor(DT_FLOAT, {1, 1, 1, 3})},
                    With(Sliding("EXPLICIT"), "explicit_paddings", Ints{0, 0, 1, 1, 0, 0, 0, 0})),
              Tensor(DT_FLOAT, {1, 2, 2, 3}));
}

TEST(ConvolutionTest, ErrorsGiveBothShapes) {
  const Tensor image(DT_FLOAT, {1, 4, 4, 6});
  RUNNEL_EXPECT_ERROR(RunOp("Conv2D", {image, Tensor(DT_FLOAT, {1, 1, 4, 2})}, Sliding("SAME")),
                      "multiple", "[1,4,4,6]", "[1,1,4,2]");
  RUNNEL_EXPECT_ERROR(RunOp("Conv2D", {image, Tensor(DT_FLOAT, {1, 1, 2, 4})}, Sliding("SAME")),
                      "3 groups");
  RUNNEL_EXPECT_ERROR(
      RunOp("DepthwiseConv2dNative", {image, Tensor(DT_FLOAT, {1, 1, 2, 1})}, Sliding("SAME")),
      "channels differ", "[1,4,4,6]", "[1,1,2,1]");
}

double Dot(const Tensor& a, const Tensor& b) {
  const auto x = a.flat<float>();
  return std::inner_product(x.begin(), x.end(), b.flat<float>().begin(), 0.0);
}

// A transpose is defined by <convolve(x), y> = <x, transposed(y)>.
void ExpectTransposeOfConvolution(const TensorShape& image, const TensorShape& filter,
                                  const AttrMap& attrs) {
  const Tensor x = RandomTensor(DT_FLOAT, image, 1), w = RandomTensor(DT_FLOAT, filter, 2);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor forward, RunOp("Conv2D", {x, w}, attrs));
  const Tensor y = RandomTensor(DT_FLOAT, forward.shape(), 3);
  const Tensor sizes = internal::MakeInts(DT_INT32, {4}, image.dim_sizes());
  for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor backward,
                                RunOp("Conv2DBackpropInput", {sizes, w, y}, attrs, given));
    EXPECT_NEAR(Dot(forward, y), Dot(x, backward), 2e-3) << image;
  }
}

TEST(BackpropInputTest, IsTheTransposeOfConv2D) {
  ExpectTransposeOfConvolution({2, 9, 8, 11}, {3, 2, 11, 5}, Sliding("SAME", {1, 2, 3, 1}));
  ExpectTransposeOfConvolution({1, 9, 8, 6}, {3, 3, 2, 9},
                               With(Sliding("VALID"), "dilations", Ints{1, 2, 3, 1}));
  ExpectTransposeOfConvolution({2, 3, 7, 6}, {2, 2, 3, 4},
                               With(Sliding("SAME", {1, 1, 2, 2}), "data_format", "NCHW"));
  ExpectTransposeOfConvolution({3, 41, 60, 3}, {9, 9, 3, 2}, Sliding("SAME"));  // Two bands.
}

TEST(BackpropInputTest, ChecksTheGradientsShape) {
  const Tensor filter(DT_FLOAT, {2, 2, 3, 4});
  ExpectShapes(
      InferShapes("Conv2DBackpropInput",
                  {AsTensor<int32_t>({5, 6}), filter, {DT_FLOAT, {7, 4, 5, 4}}}, Sliding("VALID")),
      "[7,5,6,3]");
  RUNNEL_EXPECT_ERROR(
      RunOp("Conv2DBackpropInput",
            {AsTensor<int32_t>({1, 5, 6, 3}), filter, Tensor(DT_FLOAT, {1, 5, 6, 4})},
            Sliding("VALID")),
      "out_backprop is [1,5,6,4]", "[1,4,5,4]");
}

}  // namespace
}  // namespace runnel::test
