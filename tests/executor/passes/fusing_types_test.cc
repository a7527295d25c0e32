// Element-wise fusion beyond float arithmetic.
#include <algorithm>
#include <random>
#include <vector>

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

constexpr char kFused[] = "_FusedElementwise";

class FusingTypesTest : public ::testing::Test {
 protected:
  Endpoint Feed(DataType type, const TensorShape& shape, double low = 0, double high = 9) {
    return g_.Feed(RandomTensor(type, shape, ++seed_, low, type == DT_BOOL ? 2 : high));
  }
  Endpoint Number(DataType type, double value) { return g_.Const(TensorOf(type, {}, {value})); }
  Endpoint Cast(Endpoint x, DataType type) { return g_.Add("Cast", {x}, {{"DstT", type}}); }

  TestGraph g_;
  uint64_t seed_ = 0;
};

TEST_F(FusingTypesTest, FusesComparisonsSelectionsAndBroadcastsInEachType) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_INT32, DT_INT64, DT_UINT8, DT_INT16}) {
    const Endpoint x = Feed(type, {301, 70});
    const Endpoint y =
        g_.Add("AddV2", {g_.Add("Mul", {x, Feed(type, {301, 1})}), Feed(type, {70})});
    const Endpoint is_large = g_.Add("Greater", {y, Number(type, 20)});
    g_.ExpectRewrite({g_.Add("SelectV2", {is_large, y, Number(type, 1)})}, kFused, 0);
  }
}

TEST_F(FusingTypesTest, FusesAnIntegerDivisionOnlyByAConstantThatIsAllowed) {
  const Endpoint x = g_.Add("Square", {Feed(DT_INT64, {50})});
  g_.ExpectRewrite({g_.Add("FloorMod", {x, Number(DT_INT64, 7)})}, kFused, 0);
  g_.ExpectRewrite({g_.Add("FloorMod", {x, Feed(DT_INT64, {50}, 1)})}, "Square FloorMod", 0);
  RUNNEL_EXPECT_ERROR(g_.Run({g_.Add("FloorDiv", {x, Number(DT_INT64, 0)})}), "(FloorDiv)",
                      "division by zero");
  RUNNEL_EXPECT_ERROR(g_.Run({g_.Add("Pow", {x, Number(DT_INT64, -2)})}), "(Pow)", "is -2");
}

TEST_F(FusingTypesTest, NamesTheFirstZeroOfALongDivisor) {
  Tensor y = TensorOf(DT_INT32, {300'000}, std::vector<double>(300'000, 3));
  y.flat<int32_t>()(170'001) = y.flat<int32_t>()(299'999) = 0;
  const Endpoint quotient = g_.Add("Div", {Number(DT_INT32, 1), g_.Feed(y)});
  for (const int threads : {1, 2}) {
    RUNNEL_EXPECT_ERROR(g_.Run({quotient}, {.num_threads = threads}), "element 170001 of y");
  }
}

TEST_F(FusingTypesTest, LeavesOpsThatDoNotBroadcastAsTheOthersDo) {
  const Endpoint x = g_.Add("Neg", {Feed(DT_DOUBLE, {4, 4, 4})});
  g_.ExpectRewrite({g_.Add("Select", {Feed(DT_BOOL, {4}), x, Feed(DT_DOUBLE, {4, 4, 4})})},
                   "Neg Select", 0);
  g_.ExpectRewrite({g_.Add("BiasAdd", {x, Feed(DT_DOUBLE, {4})}, {{"data_format", "NCHW"}})},
                   "Neg BiasAdd", 0);
  g_.ExpectRewrite(
      {g_.Add("Equal", {x, Feed(DT_DOUBLE, {3})}, {{"incompatible_shape_error", false}})},
      "Neg Equal", 0);
}

TEST_F(FusingTypesTest, TakesAsManyScalarsAsAFormulaHasInputs) {
  Endpoint y = Feed(DT_DOUBLE, {1000}, 1, 2);
  for (int i = 0; i < 30; ++i) y = g_.Add("Atan2", {y, Feed(DT_DOUBLE, {}, 0.5, 1)});
  g_.ExpectRewrite({y}, kFused, 0);
}

TEST_F(FusingTypesTest, RandomFormulasKeepTheirBits) {
  const DataType types[] = {DT_FLOAT, DT_DOUBLE, DT_INT32, DT_INT64, DT_INT8, DT_BFLOAT16};
  const char* const unary[] = {"Abs", "Neg", "Relu6", "Sign", "Square"};
  const char* const binary[] = {"AddV2", "Maximum", "Mul", "Sub"};
  const char* const tests[] = {"Equal", "Greater", "LessEqual", "NotEqual"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 80; ++trial) {
    SCOPED_TRACE(trial);
    g_ = TestGraph();
    const int64_t rows = 1 + random() % 40;
    const int64_t columns = trial % 5 == 0 ? 700 : 1 + random() % 90;
    const TensorShape shapes[] = {{rows, columns}, {columns}, {rows, 1}, {}};
    Endpoints values = {Feed(types[trial % 6], shapes[0], -9)};
    for (int step = 2 + static_cast<int>(random() % 30); step > 0; --step) {
      const Endpoint x = values.back();
      const auto other = [&] {
        return random() % 2 ? Cast(values[random() % values.size()], x.type())
                            : Feed(x.type(), shapes[random() % 4], -9);
      };
      const Endpoint y = other();
      if (const int kind = static_cast<int>(random() % 6); kind == 0) {
        values.push_back(Cast(x, types[random() % 6]));
      } else if (kind == 1) {
        values.push_back(g_.Add(unary[random() % 5], {x}));
      } else if (kind == 2) {
        const Endpoint holds = g_.Add(tests[random() % 4], {x, y});
        const Endpoint either = g_.Add("LogicalOr", {holds, Feed(DT_BOOL, shapes[random() % 4])});
        values.push_back(g_.Add("SelectV2", {either, other(), x}));
      } else {
        values.push_back(g_.Add(binary[random() % 4], {x, y}));
      }
    }
    const Endpoints fetches = {values.back(), values[random() % values.size()]};
    g_.ExpectSameAsPlain(fetches, 0);
  }
}

}  // namespace
}  // namespace runnel::test
