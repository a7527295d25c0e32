#include "runnel/cc_api/models/quantizing.h"

#include <cmath>
#include <limits>

#include "gmock/gmock.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel {
namespace {

using test::AsTensor;
using Ints = std::vector<int64_t>;

class Quantizing : public testing::Test {
 protected:
  Output Op(const char* op, const InputList& inputs, const AttrMap& attrs = {}) const {
    return AddOp(root_, op, inputs, attrs).output(0);
  }

  Output X(const TensorShape& shape, DataType type = DT_FLOAT) {
    for (int i = 0; i < 4; ++i) {
      samples_.push_back({{"x", test::RandomTensor(type, shape, ++seed_, -(type == DT_FLOAT), 8)}});
    }
    Dims any_batch = shape.dim_sizes();
    any_batch[0] = kUnknownDim;
    return AddOp(root_.WithOpName("x"), "Placeholder", {},
                 {{"dtype", type}, {"shape", PartialShape(any_batch)}})
        .output(0);
  }

  Tensor Random(const TensorShape& shape, double low = -0.3, double high = 0.3) {
    return test::RandomTensor(DT_FLOAT, shape, ++seed_, low, high);
  }

  // Each channel along `axis` is three times the one before, in rounds of eight.
  Tensor Uneven(const TensorShape& shape, int axis) {
    Tensor weights = Random(shape);
    int64_t run = 1;
    for (int i = axis + 1; i < shape.rank(); ++i) run *= shape.dim(i);
    int64_t at = 0;
    for (float& weight : weights.flat<float>()) weight *= std::pow(3, at++ / run % 8);
    return weights;
  }

  Output Conv(const Output& x, const Tensor& filter, const char* op = "Conv2D") const {
    return Op(op, {x, filter}, {{"strides", Ints{1, 1, 1, 1}}, {"padding", "SAME"}});
  }

  Output Norm(const Output& x, int64_t channels) {
    return Op("FusedBatchNormV3",
              {x, Random({channels}, 0.5, 1.5), Random({channels}), Random({channels}),
               Random({channels}, 0.5, 2)},
              {{"is_training", false}});
  }

  static Model Load(const GraphDef& graph, const LoadOptions& options = {}) {
    return LoadModelFromMemory(graph.SerializeAsString(), options).value();
  }

  absl::StatusOr<QuantizedModel> Quantize(const Output& y, const QuantizeOptions& options) {
    AddOp(root_.WithOpName("y"), "Identity", {y});
    RUNNEL_RETURN_IF_ERROR(root_.ToGraphDef(&original_));
    return QuantizeModel(Load(original_), options);
  }

  Tensor Y(const GraphDef& graph, const LoadOptions& options = {}) const {
    return Load(graph, options).Run(samples_[0]).value().at("y");
  }

  static int Count(const GraphDef& graph, const std::string& op, DataType type = DT_INVALID) {
    return std::ranges::count_if(graph.node(), [&](const NodeDef& node) {
      return node.op() == op &&
             (type == DT_INVALID || node.attr().at(op == "Const" ? "dtype" : "T").type() == type);
    });
  }

  static double Relative(const QuantizedModel& result) {
    return result.errors.at(0).rms_error / result.errors.at(0).rms_value;
  }

  // Each channel of the last axis is within 2% of its own size, however small that is.
  void ExpectChannelsClose(const Output& y) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result, Quantize(y, {}));
    EXPECT_EQ(result.weights, 1);
    const Tensor want = Y(original_), got = Y(result.graph);
    const int64_t channels = want.dim_size(-1);
    std::vector<double> errors(channels), sizes(channels);
    for (int64_t i = 0; i < want.NumElements(); ++i) {
      errors[i % channels] += std::abs(got.flat<float>()(i) - want.flat<float>()(i));
      sizes[i % channels] += std::abs(want.flat<float>()(i));
    }
    for (int64_t i = 0; i < channels; ++i) EXPECT_LT(errors[i], 0.02 * sizes[i]) << i;
  }

  const Scope root_ = Scope::NewRootScope();
  QuantizeOptions::Samples samples_;
  GraphDef original_;
  uint64_t seed_ = 0;
};

TEST_F(Quantizing, LargeWeightsTakeAQuarterOfTheRoomAndSmallOnesStay) {
  const Output y = Op("MatMul", {Op("MatMul", {X({3, 256}), Random({256, 64})}), Random({64, 4})});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result, Quantize(y, {.validation = samples_}));
  EXPECT_EQ(result.weights, 1);
  EXPECT_EQ(result.integer_layers, 0);
  EXPECT_EQ(Count(result.graph, "Const", DT_INT8), 1);
  EXPECT_EQ(result.bytes_after, result.graph.ByteSizeLong());
  EXPECT_LT(result.bytes_after, 0.29 * result.bytes_before);
  EXPECT_LT(Relative(result), 0.01);
}

TEST_F(Quantizing, TheErrorsAreThoseOfTheGraphThatItGives) {
  const Output y = Op("MatMul", {X({3, 64}), Random({64, 32})});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result,
                              Quantize(y, {.calibration = samples_, .validation = {samples_[0]}}));
  const Tensor want = Y(original_), got = Y(result.graph);
  double largest = 0, squares = 0;
  for (int64_t i = 0; i < want.NumElements(); ++i) {
    const double error = double{got.flat<float>()(i)} - want.flat<float>()(i);
    largest = std::max(largest, std::abs(error));
    squares += error * error;
  }
  ASSERT_EQ(result.errors.size(), 1);
  EXPECT_EQ(result.errors[0].key, "y");
  EXPECT_GT(largest, 0);
  EXPECT_DOUBLE_EQ(result.errors[0].max_error, largest);
  EXPECT_DOUBLE_EQ(result.errors[0].rms_error, std::sqrt(squares / want.NumElements()));
}

TEST_F(Quantizing, EachColumnOfAProductHasItsOwnScale) {
  ExpectChannelsClose(Op("MatMul", {X({64, 40}), Uneven({40, 32}, 1)}));
}

TEST_F(Quantizing, SoHasEachRowOfTransposedAndScaledWeights) {
  const Output sums = Op("MatMul", {X({64, 40}), Uneven({32, 40}, 0)}, {{"transpose_b", true}});
  ExpectChannelsClose(Op("Mul", {sums, Random({32}, 0.01, 0.05)}));
}

TEST_F(Quantizing, SoHasEachChannelOfADepthwiseConvolution) {
  Tensor filter = Uneven({5, 5, 48}, 2).Reshaped({5, 5, 24, 2}).value();
  ExpectChannelsClose(Conv(X({2, 8, 8, 24}), filter, "DepthwiseConv2dNative"));
}

TEST_F(Quantizing, SoHasEachChannelOfATransposedConvolution) {
  ExpectChannelsClose(Op("Conv2DBackpropInput",
                         {AsTensor<int>({2, 8, 8, 8}), Uneven({3, 3, 8, 16}, 2), X({2, 4, 4, 16})},
                         {{"strides", Ints{1, 2, 2, 1}}, {"padding", "SAME"}}));
}

TEST_F(Quantizing, SoHasEachOutputOfAnEinsum) {
  const Output heads =
      Op("Einsum", {X({64, 40}), Uneven({40, 8, 4}, 1)}, {{"equation", "ac,cde->ade"}});
  ExpectChannelsClose(Op("Reshape", {heads, AsTensor<int>({64, 32})}));
}

TEST_F(Quantizing, SoHasEachRowOfAnEmbedding) {
  const Output rows = Op("GatherV2", {Uneven({8, 200}, 0), X({16}, DT_INT32), 0});
  ExpectChannelsClose(Op("Transpose", {rows, AsTensor<int>({1, 0})}));
}

TEST_F(Quantizing, TheRoundingErrorsOfAChannelCancel) {
  const Output y = Op("MatMul", {X({1, 4000}), Random({4000, 8}, -1, 1)});
  for (float& x : samples_[0][0].second.flat<float>()) x = 1;
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result,
                              Quantize(y, {.validation = {samples_[0]}}));
  // Rounding each to its nearest would leave about 18 steps.
  EXPECT_LT(result.errors.at(0).max_error, 0.6 / 127);
}

TEST_F(Quantizing, SharedWeightsAreStoredOnce) {
  const Output w = Op("Identity", {Random({40, 40})});
  const Output y = Op("MatMul", {Op("Tanh", {Op("MatMul", {X({2, 40}), w})}), w});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result, Quantize(y, {.calibration = samples_}));
  EXPECT_EQ(result.integer_layers, 2);
  EXPECT_EQ(Count(result.graph, "Const", DT_INT8), 1);
}

TEST_F(Quantizing, WeightsInALoopAreFound) {
  const Output w = Op("Identity", {Random({64, 64})});
  const FlowResults last = While(
      root_, {0, X({2, 64})},
      [](const Scope& scope, const OutputList& v) {
        return AddOp(scope, "Less", {v[0], 3}).output(0);
      },
      [&](const Scope& scope, const OutputList& v) -> OutputList {
        return {AddOp(scope, "AddV2", {v[0], 1}).output(0),
                AddOp(scope, "MatMul", {v[1], w}).output(0)};
      });
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result,
                              Quantize(last[1], {.calibration = samples_}));
  EXPECT_EQ(result.weights, 1);
  EXPECT_LT(result.bytes_after, 0.4 * result.bytes_before);
  EXPECT_LT(Relative(result), 0.02);
}

TEST_F(Quantizing, ANetworkStaysInEightBitsFromItsFirstLayerToItsLast) {
  Output stem = Norm(Conv(X({2, 8, 8, 3}), Random({3, 3, 3, 8})), 8);
  stem = Op("Minimum", {Op("Relu", {stem}), 6.f});
  const Output branch = Norm(Conv(stem, Random({3, 3, 8, 1}), "DepthwiseConv2dNative"), 8);
  Output y = Op("Relu", {Op("AddV2", {stem, branch})});
  y = Op("ConcatV2", {y, branch, 3});
  y = Op("Pad", {y, AsTensor<int>({0, 0, 1, 1, 1, 1, 0, 0}, {4, 2})});
  const AttrMap window = {
      {"ksize", Ints{1, 2, 2, 1}}, {"strides", Ints{1, 2, 2, 1}}, {"padding", "VALID"}};
  y = Op("AvgPool", {Op("MaxPool", {y}, window)}, window);
  y = Op("Reshape", {y, AsTensor<int>({-1, 64})});
  y = Op("BiasAdd", {Op("MatMul", {y, Random({64, 10})}), Random({10})});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result, Quantize(y, {.calibration = samples_}));
  const GraphDef& graph = result.graph;
  EXPECT_EQ(result.integer_layers, 3);
  EXPECT_EQ(Count(graph, "FusedBatchNormV3"), 0);
  EXPECT_EQ(Count(graph, "BiasAdd"), 3);
  for (const char* op : {"ConcatV2", "PadV2", "MaxPool", "Reshape"}) {
    EXPECT_EQ(Count(graph, op, DT_INT8), 1) << op;
  }
  // The input, three layers, the sum and the average.
  EXPECT_EQ(Count(graph, "Round"), 6);
  for (const NodeDef& node : graph.node()) {
    EXPECT_NE(node.op()[0], '_');
    if (node.op() != "Const" || node.attr().at("dtype").type() != DT_FLOAT) continue;
    EXPECT_THAT(node.name(), testing::ContainsRegex("quantize/|^Minimum/"));
  }
  EXPECT_LT(Relative(result), 0.02);
  test::ExpectClose(Y(graph, {.session = {.optimize = false}}), Y(original_), 0.5, 0);
}

TEST_F(Quantizing, ADilatedDepthwiseConvolutionIsWrittenAsTensorFlowTakesIt) {
  Output y = X({1, 19, 16, 4});
  for (const std::string padding : {"SAME", "EXPLICIT", "VALID"}) {
    y = Op("DepthwiseConv2dNative", {y, Random({3, 2, 4, 1})},
           {{"strides", Ints{1, 1, 1, 1}},
            {"dilations", Ints{1, 2, 3, 1}},
            {"padding", padding},
            {"explicit_paddings", padding == "EXPLICIT" ? Ints{0, 0, 1, 0, 2, 5, 0, 0} : Ints()}});
  }
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result, Quantize(y, {.calibration = samples_}));
  EXPECT_LT(Relative(result), 0.05);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const GraphDef frozen, Load(original_).Freeze());
  for (const GraphDef& graph : {frozen, result.graph}) EXPECT_EQ(Count(graph, "SpaceToBatchND"), 3);
  test::ExpectClose(Y(frozen, {.session = {.optimize = false}}), Y(original_), 1e-5);
}

TEST_F(Quantizing, FloatNodesKeepReadingAnInputUnrounded) {
  const Output x = X({2, 40});
  const Output y = Op("AddV2", {x, Op("MatMul", {x, Tensor(DT_FLOAT, {40, 40})})});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result, Quantize(y, {.calibration = samples_}));
  EXPECT_EQ(result.integer_layers, 1);
  EXPECT_EQ(result.errors.at(0).max_error, 0);
}

TEST_F(Quantizing, ABiasSurvivesWeightsThatAreAlmostZero) {
  const Output sums = Op("MatMul", {X({2, 40}), Random({40, 8}, -1e-12, 1e-12)});
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const QuantizedModel result,
      Quantize(Op("BiasAdd", {sums, Random({8}, -50, 50)}), {.calibration = samples_}));
  EXPECT_EQ(Count(result.graph, "Const", DT_INT32), 1);
  EXPECT_LT(Relative(result), 0.01);
}

TEST_F(Quantizing, WeightsThatAreNotFiniteStay) {
  Tensor weights = Random({40, 40});
  weights.flat<float>()(7) = std::numeric_limits<float>::infinity();
  const Output y = Op("MatMul", {X({2, 40}), weights});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const QuantizedModel result, Quantize(y, {.calibration = samples_}));
  EXPECT_EQ(result.weights, 0);
  EXPECT_EQ(result.errors.at(0).max_error, 0);
}

TEST_F(Quantizing, ABadSampleIsNamed) {
  const Output y = Op("MatMul", {X({2, 40}), Random({40, 40})});
  samples_[2][0].second.flat<float>()(5) = NAN;
  RUNNEL_EXPECT_ERROR(Quantize(y, {.calibration = samples_}), "sample 3", "\"x\"", "nan", "finite");
  samples_[1][0].second = Random({2, 39});
  RUNNEL_EXPECT_ERROR(QuantizeModel(Load(original_), {.calibration = samples_}), "sample 2", "39");
  samples_[0][0].first = "z";
  RUNNEL_EXPECT_ERROR(QuantizeModel(Load(original_), {.calibration = samples_}), "sample 1",
                      "no input \"z\"");
  RUNNEL_EXPECT_ERROR(QuantizeModel(Model()), "no model is loaded");
}

}  // namespace
}  // namespace runnel
