#include <random>
#include <vector>

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

TEST(FuseReductionsTest, TakesInAFormulaOrALoneOp) {
  TestGraph g;
  const Endpoint x = g.Feed({40, 300});
  const Endpoint weights = g.Add("Exp", {g.Add("Sub", {x, g.Feed({40, 1})})});
  g.ExpectRewrite({g.Add("Sum", {weights, g.Ints({1})})}, "_FusedReduction", 0);
  g.ExpectRewrite({g.Add("Any", {g.Add("Greater", {x, g.Scalar(0.99f)}), g.Ints({0})})},
                  "_FusedReduction", 0);
}

TEST(FuseReductionsTest, LeavesValuesThatAreNeededAndReductionsOfOneTermOrNone) {
  TestGraph g;
  const Endpoint y = g.Add("Exp", {g.Feed({5, 1})});
  g.ExpectRewrite({g.Add("Sum", {y, g.Ints({0})}), y}, "Exp Sum", 0);
  g.ExpectRewrite({g.Add("Sum", {y, g.Ints({1})})}, "Exp Sum", 0);
  g.ExpectRewrite({g.Add("Sum", {g.Add("Exp", {g.Feed({5, 0})}), g.Ints({1})})}, "Exp Sum", 0);
}

TEST(FuseReductionsTest, AddsComplexNumbersAsTheirPartsWouldBe) {
  for (const Dims& shape : {Dims{3, 5}, Dims{9001, 3}, Dims{40, 701}, Dims{2, 20001}}) {
    for (const std::vector<int32_t>& axes : {std::vector{0}, std::vector{1}, std::vector{0, 1}}) {
      TestGraph g;
      const Endpoint re = g.Feed(TensorShape(shape)), im = g.Feed(TensorShape(shape));
      const auto mean = [&](const Endpoint& x) { return g.Add("Mean", {x, g.Ints(axes)}); };
      const Endpoint whole = mean(g.Add("Complex", {re, im}));
      g.ExpectRewrite({whole}, "_FusedReduction", 0);
      const auto results = g.Run({whole, g.Add("Complex", {mean(re), mean(im)})}).value();
      ExpectClose(results[0], results[1], 1e-6, 1e-6);
    }
  }
}

TEST(FuseReductionsTest, RandomReductionsKeepTheirBitsOnAnyThreads) {
  AllowManyThreads();
  const char* const ops[] = {"Sum", "Mean", "Max", "Min", "Prod", "EuclideanNorm"};
  const DataType types[] = {DT_FLOAT, DT_DOUBLE, DT_INT32, DT_INT64, DT_INT8};
  const Dims shapes[] = {{3, 5, 2}, {70, 90, 3}, {2, 3, 9001}, {9001, 2, 3}, {6, 30, 700}};
  std::mt19937 random(1);
  for (int trial = 0; trial < 90; ++trial) {
    SCOPED_TRACE(trial);
    TestGraph g;
    const DataType type = types[trial % 5];
    const Dims& full = shapes[random() % 5];
    Dims part = full;
    std::vector<int32_t> axes = {static_cast<int32_t>(random() % 3)};
    if (random() % 2) axes.push_back((axes[0] + 1) % 3 - 3);
    for (int64_t& size : part) size = random() % 2 ? 1 : size;
    const Endpoint x = g.Feed(RandomTensor(type, full, random(), -3, 3));
    const Endpoint y = g.Feed(RandomTensor(type, part, random(), -3, 3));
    const Endpoint terms = g.Add("SelectV2", {g.Add("Less", {x, y}), g.Add("Mul", {x, y}), x});
    const Endpoint result =
        g.Add(ops[trial % 6], {terms, g.Ints(axes)}, {{"keep_dims", trial % 4 == 0}});
    ASSERT_EQ(g.OptimizedOps({result}), "_FusedReduction");
    const Tensor plain = g.Run({result}, {.num_threads = 1, .optimize = false}).value()[0];
    for (const int threads : {1, 3}) {
      ExpectEqual(plain, g.Run({result}, {.num_threads = threads}).value()[0], Tolerance::kNone);
    }
  }
}

}  // namespace
}  // namespace runnel::test
