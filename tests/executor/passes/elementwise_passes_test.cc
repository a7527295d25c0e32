#include <random>

#include "gmock/gmock.h"
#include "runnel/executor/session.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::internal {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

constexpr char kFused[] = "_FusedElementwise";

class ElementwisePassTest : public ::testing::Test {
 protected:
  Endpoint Op(const char* op, Endpoints inputs, AttrMap attrs = {}, std::vector<Node*> after = {}) {
    return {internal::GraphEditor::Add(*graph_, {.name = Text("n", graph_->num_nodes()),
                                                 .schema = GlobalOpRegistry().Find(op),
                                                 .inputs = std::move(inputs),
                                                 .control_inputs = std::move(after),
                                                 .attrs = std::move(attrs)})
                .value(),
            0};
  }
  Endpoint Const(const Tensor& value) {
    return Op("Const", {}, {{"dtype", value.dtype()}, {"value", value}});
  }
  Endpoint Const(float value) { return Const(Tensor(value)); }
  Endpoint Mul(Endpoint a, Endpoint b) { return Op("Mul", {a, b}); }
  Endpoint Add(Endpoint a, Endpoint b) { return Op("AddV2", {a, b}); }

  // A placeholder that is fed random values.
  Endpoint Input(const TensorShape& shape) {
    return Feed(Op("Placeholder", {}, {{"dtype", DT_FLOAT}}),
                test::RandomTensor(DT_FLOAT, shape, feeds_.size(), -3, 3));
  }
  Endpoint Feed(Endpoint tensor, Tensor value) {
    feeds_.emplace_back(tensor.name(), std::move(value));
    return tensor;
  }

  absl::StatusOr<std::vector<Tensor>> Compute(const Endpoints& fetches,
                                              const SessionOptions& options, Profile* profile) {
    std::vector<std::string> names;
    for (const Endpoint& fetch : fetches) names.push_back(fetch.name());
    std::vector<Tensor> outputs;
    RUNNEL_RETURN_IF_ERROR(Session(graph_, options).Run({}, feeds_, names, {}, &outputs, profile));
    return outputs;
  }

  // The ops that an optimised run executes. Its results must be those of a plain run.
  std::vector<std::string> OpsRun(const Endpoints& fetches, double tolerance = 0) {
    Profile profile;
    const std::vector<Tensor> got = Compute(fetches, {}, &profile).value();
    const std::vector<Tensor> wanted =
        Compute(fetches, {.num_threads = 1, .optimize = false}, nullptr).value();
    for (size_t i = 0; i < got.size(); ++i) {
      test::ExpectClose(wanted[i], got[i], tolerance, tolerance);
    }
    std::vector<std::string> ops;
    for (const Profile::Event& event : profile.events) {
      if (!event.is_assist) ops.push_back(event.op);
    }
    return ops;
  }

  void Reset() {
    graph_ = NewGraph();
    feeds_.clear();
  }

  std::shared_ptr<Graph> graph_ = NewGraph();
  Session::NamedTensors feeds_;
};

using FuseElementwiseTest = ElementwisePassTest;

TEST_F(FuseElementwiseTest, FusesAFormulaWithSharedValuesAndBroadcastOperands) {
  const Endpoint x = Input({300, 7, 20});
  const Endpoint shared = Op("Tanh", {Op("BiasAdd", {Mul(x, Input({7, 1})), Input({20})})});
  const Endpoint y = Op("Sub", {Op("Pow", {shared, Const(3)}), Op("Maximum", {Const(0), shared})});
  EXPECT_THAT(OpsRun({y}), ElementsAre(kFused));
}

TEST_F(FuseElementwiseTest, KeepsValuesThatAreFetchedOrFed) {
  const Endpoint x = Input({9});
  const Endpoint first = Op("Exp", {Op("Neg", {x})});
  const Endpoint second = Op("Abs", {Op("Sin", {first})});
  EXPECT_THAT(OpsRun({first, second}), ElementsAre(kFused, kFused));
  Feed(second.node->input(0), test::AsTensor<float>({-1, 2}));
  EXPECT_THAT(OpsRun({second}), ElementsAre("Abs"));
}

TEST_F(FuseElementwiseTest, DoesNotFuseAroundANodeThatItCannotTake) {
  const Endpoint a = Op("Exp", {Input({9})});
  EXPECT_THAT(OpsRun({Add(a, Op("Softmax", {a}))}), ElementsAre("Exp", "Softmax", "AddV2"));
}

TEST_F(FuseElementwiseTest, ComputesASmallOperandOnlyOnce) {
  const Endpoint scale = Op("Exp", {Op("Neg", {Input({5})})});
  EXPECT_THAT(OpsRun({Mul(Input({40, 5}), scale)}), ElementsAre(kFused, "Mul"));
}

TEST_F(FuseElementwiseTest, KeepsControlEdges) {
  const Endpoint zero = Feed(Op("Placeholder", {}, {{"dtype", DT_INT32}}), Tensor(0));
  Node* failure = Op("Div", {zero, zero}).node;
  const Endpoint x = Input({9});
  for (const Endpoint& y :
       {Op("Abs", {Op("Neg", {x}, {}, {failure})}), Op("Abs", {Op("Neg", {x})}, {}, {failure}),
        Mul(x, Op("Sigmoid", {x}, {}, {failure}))}) {
    RUNNEL_EXPECT_ERROR(Compute({y}, {}, nullptr), "division by zero");
  }
}

TEST_F(FuseElementwiseTest, AShapeErrorNamesTheNodeThatWasFused) {
  const Endpoint size =
      Feed(Op("Placeholder", {}, {{"dtype", DT_INT32}}), test::AsTensor<int>({1, 2}));
  const Endpoint sum = Add(Op("Reshape", {Input({2}), size}), Input({3}));
  RUNNEL_EXPECT_ERROR(Compute({Op("Neg", {sum})}, {}, nullptr), kFused,
                      Text("\"", sum.node->name(), "\" (AddV2)"), "[1,2] and [3]");
}

TEST_F(FuseElementwiseTest, CutsALongChainIntoGroups) {
  Endpoint y = Input({3});
  for (int i = 0; i < 3100; ++i) y = Add(Op("Sin", {y}), Const(0.001f * i));
  EXPECT_EQ(OpsRun({y}), std::vector<std::string>(200, kFused));
}

TEST_F(FuseElementwiseTest, RandomGraphsKeepTheirBits) {
  constexpr const char* kUnary[] = {"Neg", "Tanh", "Relu", "Square", "LeakyRelu", "Atan", "Cos"};
  constexpr const char* kBinary[] = {"AddV2", "Sub", "Mul", "Maximum", "Minimum", "RealDiv"};
  std::mt19937 random(1);
  int trials_with_fusion = 0;
  for (int trial = 0; trial < 100; ++trial) {
    SCOPED_TRACE(trial);
    Reset();
    const int64_t rows = 1 + random() % 200;
    const int64_t columns = trial % 4 == 0 ? 64 : 1 + random() % 90;
    Endpoints values = {Input({}), Input({columns}), Input({rows, 1}), Input({rows, columns})};
    const auto pick = [&] {
      return random() % 2 ? values.back() : values[random() % values.size()];
    };
    for (int count = 2 + random() % 70; count > 0; --count) {
      values.push_back(random() % 3 == 0 ? Op(kUnary[random() % 7], {pick()})
                                         : Op(kBinary[random() % 6], {pick(), pick()}));
    }
    trials_with_fusion += std::ranges::count(OpsRun({values.back(), pick()}), kFused) > 0;
  }
  EXPECT_GE(trials_with_fusion, 75);
}

class RecognizeActivationsTest : public ElementwisePassTest {
 protected:
  // x is itself a product, and is fetched too.
  void ExpectBecomes(const Endpoint& y, const char* op) {
    EXPECT_THAT(OpsRun({y, x_}, 2e-6), ElementsAre("Mul", op));
  }
  Endpoint HalfX() { return Mul(Const(0.5f), x_); }

  const Endpoint x_ = Mul(Input({4, 50}), Const(1.5f));
};

TEST_F(RecognizeActivationsTest, FindsExactGelu) {
  const Endpoint erfc = Op("Erfc", {Mul(Op("Neg", {x_}), Const(0.70710678f))});
  ExpectBecomes(Mul(HalfX(), erfc), "_Gelu");
  const Endpoint erf = Op("Erf", {Op("RealDiv", {x_, Const(1.41421356f)})});
  ExpectBecomes(Mul(HalfX(), Add(Const(1), erf)), "_Gelu");
  ExpectBecomes(Mul(Mul(Add(erf, Const(1)), Const(0.5f)), x_), "_Gelu");
}

TEST_F(RecognizeActivationsTest, FindsGeluByTanh) {
  const Endpoint cubic = Add(x_, Mul(Const(0.044715f), Op("Pow", {x_, Const(3)})));
  const Endpoint factored = Mul(x_, Add(Const(1), Mul(Mul(x_, Const(0.044715f)), x_)));
  for (const Endpoint& inner : {cubic, factored}) {
    const Endpoint gate = Op("Tanh", {Mul(Const(0.79788456f), inner)});
    ExpectBecomes(Mul(HalfX(), Add(Const(1), gate)), "_Gelu");
  }
}

TEST_F(RecognizeActivationsTest, FindsSwish) {
  ExpectBecomes(Mul(Op("Sigmoid", {x_}), x_), "_Swish");
  const Endpoint beta = Const(1);
  const Endpoint y = Mul(x_, Op("Sigmoid", {Mul(beta, x_)}));
  ExpectBecomes(Op("IdentityN", {y, x_, beta}), "_Swish");
}

TEST_F(RecognizeActivationsTest, LeavesLookalikesAlone) {
  const Endpoint erf = Op("Erf", {Mul(x_, Const(0.7072f))});
  ExpectBecomes(Mul(HalfX(), Add(Const(1), erf)), kFused);
  ExpectBecomes(Mul(x_, Op("Sigmoid", {Mul(x_, Const(1.702f))})), kFused);
  ExpectBecomes(Mul(Input({4, 50}), Op("Sigmoid", {x_})), kFused);
  const Endpoint one_of_higher_rank = Const(test::AsTensor<float>({1}, {1, 1, 1}));
  EXPECT_THAT(OpsRun({Mul(x_, Op("Sigmoid", {Mul(x_, one_of_higher_rank)})), x_}),
              Not(Contains("_Swish")));
}

TEST_F(RecognizeActivationsTest, KeepsAGateThatIsFetched) {
  const Endpoint gate = Op("Sigmoid", {x_});
  EXPECT_THAT(OpsRun({Mul(x_, gate), gate}), UnorderedElementsAre("Mul", "Sigmoid", "Mul"));
}

}  // namespace
}  // namespace runnel::internal
