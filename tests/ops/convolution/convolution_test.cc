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

// A filter that is fed rules out Winograd's algorithm and the dot products. The tests of simd/ hold
// each algorithm against plain loops.
void ExpectFloatsMatchDoubles(const char* op, const TensorShape& image, const TensorShape& filter,
                              const AttrMap& attrs) {
  SCOPED_TRACE(image.DebugString() + filter.DebugString());
  const Tensor x = RandomTensor(DT_FLOAT, image, 1), w = RandomTensor(DT_FLOAT, filter, 2);
  const std::vector<Tensor> doubles = {Converted<float>(x, DT_DOUBLE),
                                       Converted<float>(w, DT_DOUBLE)};
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor want, RunOp(op, doubles, attrs, Inputs::kFed));
  ExpectClose(RunOp(op, doubles, attrs, Inputs::kConstant), want, 1e-12);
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
  ExpectFloatsMatchDoubles("Conv2D", {2, 1, 203, 32}, {1, 5, 32, 32}, same);  // Winograd in a line.
  ExpectFloatsMatchDoubles("Conv2D", {1, 21, 23, 16}, {5, 5, 16, 24}, same);
  ExpectFloatsMatchDoubles("Conv2D", {1, 25, 23, 32}, {3, 3, 32, 32},
                           With(same, "dilations", Ints{1, 3, 2, 1}));
  ExpectFloatsMatchDoubles("Conv3D", {1, 3, 12, 15, 16}, {3, 3, 3, 16, 16},
                           Sliding("SAME", {1, 1, 1, 1, 1}));
  ExpectFloatsMatchDoubles("Conv2D", {1, 1, 40, 1}, {1, 130, 1, 2}, same);
  ExpectFloatsMatchDoubles("DepthwiseConv2dNative", {2, 9, 9, 11}, {3, 3, 11, 1}, same);
  ExpectFloatsMatchDoubles("DepthwiseConv2dNative", {1, 9, 9, 5}, {2, 3, 5, 3}, same);
  ExpectFloatsMatchDoubles("Conv3D", {2, 4, 5, 6, 3}, {3, 2, 3, 3, 10},
                           Sliding("SAME", {1, 2, 1, 2, 1}));
}

TEST(ConvolutionTest, AColumnGivesWhatTheSameRowGives) {
  const Tensor x = RandomTensor(DT_FLOAT, {2, 1, 50, 3}, 1),
               w = RandomTensor(DT_FLOAT, {1, 7, 3, 5}, 2);
  const std::vector<Tensor> columns = {*x.Reshaped({2, 50, 1, 3}), *w.Reshaped({7, 1, 3, 5})};
  for (const char* op : {"Conv2D", "DepthwiseConv2dNative"}) {
    const AttrMap attrs = Sliding("SAME", {1, 3, 3, 1});
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor row, RunOp(op, {x, w}, attrs));
    ExpectEqual(RunOp(op, columns, attrs), row.Reshaped({2, 17, 1, row.dim_size(3)}));
  }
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
  const auto x = a.flat<double>();
  return std::inner_product(x.begin(), x.end(), b.flat<double>().begin(), 0.0);
}

// The transposes are defined by <convolve(x, w), y> = <x, for_input(w, y)> = <w, for_filter(x, y)>.
void ExpectTransposeOfConvolution(const TensorShape& image, const TensorShape& filter,
                                  const AttrMap& attrs) {
  SCOPED_TRACE(image.DebugString() + filter.DebugString());
  const bool volume = image.rank() == 5;
  const Tensor x = RandomTensor(DT_DOUBLE, image, 1), w = RandomTensor(DT_DOUBLE, filter, 2);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor forward,
                              RunOp(volume ? "Conv3D" : "Conv2D", {x, w}, attrs));
  const Tensor y = RandomTensor(DT_DOUBLE, forward.shape(), 3);
  const auto expect_transpose = [&](const char* op, std::vector<Tensor> inputs, const Tensor& other,
                                    Inputs given) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor backward, RunOp(op, inputs, attrs, given));
    EXPECT_NEAR(Dot(forward, y), Dot(other, backward), 1e-10) << op;
    for (Tensor& input : inputs) {
      if (input.dtype() == DT_DOUBLE) input = Converted<double>(input, DT_FLOAT);
    }
    ExpectClose(RunOp(op, inputs, attrs, given), Converted<double>(backward, DT_FLOAT), 1e-4);
  };
  const auto sizes = [](const TensorShape& shape) {
    return internal::MakeInts(DT_INT32, {shape.rank()}, shape.dim_sizes());
  };
  for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
    expect_transpose(volume ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput", {sizes(image), w, y},
                     x, given);
  }
  expect_transpose(volume ? "Conv3DBackpropFilterV2" : "Conv2DBackpropFilter",
                   {x, sizes(filter), y}, w, Inputs::kFed);
}

TEST(BackpropInputTest, EveryPhaseOfAStrideIsRight) {
  ExpectTransposeOfConvolution({2, 9, 8, 17}, {3, 3, 17, 5}, Sliding("SAME"));
  ExpectTransposeOfConvolution({2, 19, 20, 16}, {3, 3, 16, 20},
                               With(Sliding("SAME"), "dilations", Ints{1, 2, 3, 1}));
  ExpectTransposeOfConvolution({3, 41, 40, 19}, {3, 4, 19, 3}, Sliding("SAME", {1, 2, 2, 1}));
  ExpectTransposeOfConvolution({1, 25, 33, 16}, {2, 5, 16, 18}, Sliding("VALID", {1, 2, 3, 1}));
  ExpectTransposeOfConvolution({1, 4, 4, 150}, {4, 4, 150, 140}, Sliding("SAME", {1, 2, 2, 1}));
  ExpectTransposeOfConvolution(
      {1, 7, 9, 16}, {3, 2, 16, 4},
      With(Sliding("EXPLICIT", {1, 2, 1, 1}), "explicit_paddings", Ints{0, 0, 5, 0, 3, 4, 0, 0}));
  ExpectTransposeOfConvolution({2, 5, 6, 7, 16}, {3, 2, 3, 16, 2},
                               Sliding("SAME", {1, 2, 1, 3, 1}));
}

TEST(BackpropInputTest, IsTheTransposeOfConv2D) {
  ExpectTransposeOfConvolution({2, 40, 1, 17}, {5, 1, 17, 6}, Sliding("SAME", {1, 2, 3, 1}));
  ExpectTransposeOfConvolution({2, 9, 8, 11}, {3, 3, 1, 11}, Sliding("SAME", {1, 2, 1, 1}));
  ExpectTransposeOfConvolution({2, 9, 8, 11}, {3, 2, 11, 5}, Sliding("SAME", {1, 2, 3, 1}));
  ExpectTransposeOfConvolution({1, 9, 8, 6}, {3, 3, 2, 9},
                               With(Sliding("VALID"), "dilations", Ints{1, 2, 3, 1}));
  ExpectTransposeOfConvolution({2, 3, 7, 6}, {2, 2, 3, 4},
                               With(Sliding("SAME", {1, 1, 2, 2}), "data_format", "NCHW"));
  ExpectTransposeOfConvolution({3, 41, 60, 3}, {9, 9, 3, 2}, Sliding("SAME"));  // Two bands.
  // Bands that cut a line, and one of them an image too.
  ExpectTransposeOfConvolution({2, 2, 3001, 3}, {2, 201, 3, 2}, Sliding("SAME", {1, 1, 2, 1}));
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
