#include "gmock/gmock.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kColumns = 21;

// The parameter says whether the operands of commutative ops are swapped.
class LayerNormTest : public ::testing::TestWithParam<bool> {
 protected:
  Endpoint Either(absl::string_view op, Endpoint a, Endpoint b) {
    return GetParam() ? g_.Add(op, {b, a}) : g_.Add(op, {a, b});
  }
  Endpoint Mul(Endpoint a, Endpoint b) { return Either("Mul", a, b); }
  Endpoint Add(Endpoint a, Endpoint b) { return Either("AddV2", a, b); }
  Endpoint Sub(Endpoint a, Endpoint b) { return g_.Add("Sub", {a, b}); }
  Endpoint Mean(Endpoint x, int axis = -1) {
    return g_.Add("Mean", {x, g_.Ints({axis})}, {{"keep_dims", true}});
  }
  // The variance as tf.nn.moments writes it, plus an epsilon.
  Endpoint Spread(Endpoint x, Endpoint mean, int axis = -1) {
    const Endpoint squares = Either("SquaredDifference", x, g_.Add("StopGradient", {mean}));
    return Add(Mean(squares, axis), g_.Scalar(1e-3));
  }
  Endpoint Standardized(Endpoint x, Endpoint mean, int axis = -1) {
    return Mul(Sub(x, mean), g_.Add("Rsqrt", {Spread(x, mean, axis)}));
  }
  void ExpectLeftAlone(Endpoint y) {
    EXPECT_THAT(g_.OptimizedOps({y}), Not(HasSubstr("_LayerNorm")));
  }

  TestGraph g_;
  const Endpoint x_ = g_.Feed({2, 5, kColumns});
  const Endpoint mean_ = Mean(x_);
  const Endpoint gamma_ = g_.Weights({kColumns});
  const Endpoint beta_ = g_.Weights({1, 1, kColumns});
};
INSTANTIATE_TEST_SUITE_P(OperandOrders, LayerNormTest, ::testing::Bool());

TEST_P(LayerNormTest, KeepsThePrecisionOfDoubles) {
  const Endpoint x = g_.Feed(RandomTensor(DT_DOUBLE, {5, kColumns}, 1));
  const Endpoint deviation = Sub(x, Mean(x));
  const Endpoint spread = Add(Mean(g_.Add("Square", {deviation})), g_.Const(Tensor(0.1)));
  const Endpoint y = Mul(Mul(deviation, g_.Add("Rsqrt", {spread})), g_.Const(Tensor(0.3)));
  g_.ExpectRewrite({y}, "_LayerNorm", 1e-14);
}

TEST_P(LayerNormTest, RecognizesBatchNormalizationOfMoments) {
  const Endpoint factor = Mul(g_.Add("Rsqrt", {Spread(x_, mean_)}), gamma_);
  g_.ExpectRewrite({Add(Mul(x_, factor), Sub(beta_, Mul(mean_, factor)))}, "_LayerNorm");
}

TEST_P(LayerNormTest, RecognizesKerasWithAndWithoutAnOffset) {
  const Endpoint factor = Mul(g_.Add("Rsqrt", {Spread(x_, mean_)}), gamma_);
  const Endpoint shift = Mul(g_.Add("Neg", {mean_}), factor);
  g_.ExpectRewrite({Add(Mul(x_, factor), Add(shift, beta_))}, "_LayerNorm");
  g_.ExpectRewrite({Add(Mul(x_, factor), shift)}, "_LayerNorm");
}

TEST_P(LayerNormTest, RecognizesThePlainFormula) {
  const Endpoint standardized = Standardized(x_, mean_);
  g_.ExpectRewrite({standardized}, "_LayerNorm");
  g_.ExpectRewrite({Add(Mul(standardized, gamma_), beta_)}, "_LayerNorm");
  g_.ExpectRewrite({Add(Mul(standardized, g_.Feed({kColumns})), g_.Scalar(2))}, "_LayerNorm");
}

TEST_P(LayerNormTest, RecognizesADivisionBySqrtOnOneRow) {
  const Endpoint x = g_.Feed({1, kColumns});
  const Endpoint deviation = Sub(x, Mean(x, 1));
  const Endpoint root = g_.Add("Sqrt", {Add(Mean(g_.Add("Square", {deviation})), g_.Scalar(1e-5))});
  g_.ExpectRewrite({Mul(g_.Add("RealDiv", {deviation, root}), gamma_)}, "_LayerNorm");
}

TEST_P(LayerNormTest, RecognizesRowsReshapedIntoABatchNorm) {
  const Endpoint none = g_.Const(Tensor(DT_FLOAT, {0}));
  const auto filled = [&](float value) {
    return g_.Add("Fill", {g_.Ints({10}), g_.Scalar(value)});
  };
  const auto through_channels = [&](float scale) {
    const Endpoint channels = g_.Add("Reshape", {x_, g_.Ints({1, 10, kColumns, 1})});
    const Endpoint norm =
        g_.Add("FusedBatchNormV3", {channels, filled(scale), filled(0), none, none},
               {{"data_format", "NCHW"}});
    return Add(Mul(g_.Add("Reshape", {norm, g_.Ints({2, 5, kColumns})}), gamma_), beta_);
  };
  g_.ExpectRewrite({through_channels(1)}, "_LayerNorm");
  ExpectLeftAlone(through_channels(2));
}

TEST_P(LayerNormTest, RecognizesAnRmsNorm) {
  const Endpoint squares = Add(Mean(g_.Add("Square", {x_})), g_.Scalar(1e-3));
  g_.ExpectRewrite({Mul(Mul(x_, g_.Add("Rsqrt", {squares})), gamma_)}, "_LayerNorm");
  g_.ExpectRewrite({g_.Add("RealDiv", {x_, g_.Add("Sqrt", {squares})})}, "_LayerNorm");
}

TEST_P(LayerNormTest, RecognizesGroupAndInstanceNormsWithTheirActivation) {
  struct Case {
    TensorShape x;
    std::vector<int32_t> axes;
    TensorShape parameter;
  };
  for (const auto& [shape, axes, parameter] :
       {Case{{2, 9, 7, 3, 5}, {1, 2, 4}, {3, 5}}, Case{{2, 30, 40, 19}, {1, 2}, {19}},
        Case{{2, 3, 4, 9, 7}, {2, 3, 4}, {3, 4, 1, 1}},
        Case{{3, 5, 11, 6}, {2, 3}, {1, 5, 1, 1}}}) {
    SCOPED_TRACE(shape.DebugString());
    const auto mean_of = [&, &axes = axes](const Endpoint& value) {
      return g_.Add("Mean", {value, g_.Ints(axes)}, {{"keep_dims", true}});
    };
    const Endpoint x = g_.Feed(RandomTensor(DT_FLOAT, shape, 1, 4, 6)), mean = mean_of(x);
    const Endpoint spread = Add(mean_of(Either("SquaredDifference", x, mean)), g_.Scalar(1e-3));
    const Endpoint scaled =
        Mul(Mul(Sub(x, mean), g_.Add("Rsqrt", {spread})), g_.Weights(parameter));
    const Endpoint y = g_.Add("Relu", {Add(scaled, g_.Weights(parameter))});
    g_.ExpectRewrite({y}, "_GroupNorm");
    EXPECT_EQ(g_.Run({y}, {.num_threads = 1})->at(0).tensor_data(),
              g_.Run({y}, {.num_threads = 3})->at(0).tensor_data());
  }
}

TEST_P(LayerNormTest, LeavesOutAScaleThatIsNotByColumn) {
  g_.ExpectRewrite({Mul(Standardized(x_, mean_), g_.Weights({5, 1}))}, "_LayerNorm Mul");
  g_.ExpectRewrite({Mul(Standardized(x_, mean_), g_.Weights({1, 1, 1, kColumns}))},
                   "_LayerNorm Mul");
}

TEST_P(LayerNormTest, LeavesOtherFormulasAlone) {
  const Endpoint inverse_root = g_.Add("Rsqrt", {Spread(x_, mean_)});
  ExpectLeftAlone(Standardized(x_, Mean(x_, 1), 1));
  ExpectLeftAlone(Standardized(x_, Mean(g_.Feed({2, 5, kColumns}))));
  ExpectLeftAlone(Mul(Sub(mean_, x_), inverse_root));
  ExpectLeftAlone(Mul(x_, inverse_root));
  ExpectLeftAlone(Sub(Mul(x_, Mul(inverse_root, gamma_)), Mul(mean_, inverse_root)));
}

TEST_P(LayerNormTest, KeepsValuesThatAreFetched) {
  const Endpoint standardized = Standardized(x_, mean_);
  g_.ExpectRewrite({mean_, standardized, Mul(standardized, gamma_)}, "Mean _LayerNorm Mul");
}

TEST_P(LayerNormTest, KeepsControlEdges) {
  const Endpoint side = g_.Add("Softmax", {x_});
  const Endpoint inverse_root = g_.Add("Rsqrt", {Spread(x_, mean_)});
  g_.ExpectRewrite({g_.Add("Mul", {Sub(x_, mean_), inverse_root}, {}, {side.node})},
                   "Softmax _LayerNorm");
  ExpectLeftAlone(Mul(g_.Add("Sub", {x_, mean_}, {}, {side.node}), inverse_root));
}

}  // namespace
}  // namespace runnel::test
