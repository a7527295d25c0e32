// Tasks and memory as they are planned, and random graphs against a node-by-node evaluation.

#include "runnel/executor/planning/plan.h"

#include <random>

#include "runnel/base/poison.h"
#include "runnel/tensor/buffer.h"
#include "runnel/testing/run_op.h"
#include "runnel/tests/executor/threaded_graph.h"

namespace runnel::test {
namespace {

constexpr size_t kGuardBytes = internal::kCanPoison ? internal::kAlignment : 0;

Endpoint Tower(TestGraph& g, Endpoint x, int height) {
  const int64_t width = x.shape().dim(1);
  for (int i = 0; i < height; ++i) x = g.Add("MatMul", {x, g.Weights({width, width}, -0.2, 0.2)});
  return x;
}

TEST(PlanTest, ASmallGraphRunsOnTheCallingThread) {
  TestGraph g;
  const Endpoint x = g.Feed({2, 4});
  EXPECT_TRUE(g.PlanFor({Tower(g, x, 3), Tower(g, x, 3)}, {.num_threads = 4})->tasks.empty());
}

TEST(PlanTest, EachIndependentChainIsOneTask) {
  TestGraph g;
  const Endpoint x = g.Feed({RowsOfAShortProduct(), 64});
  Endpoints towers;
  for (int i = 0; i < 6; ++i) towers.push_back(Tower(g, x, 8));
  const auto plan = g.PlanFor(towers, {.num_threads = 4});
  EXPECT_EQ(plan->tasks.size(), 6);
  EXPECT_EQ(plan->first_tasks.size(), 6);
  EXPECT_TRUE(g.PlanFor(towers, {.num_threads = 1})->tasks.empty());
}

TEST(PlanTest, AChainReusesTwoRegions) {
  TestGraph g;
  const auto plan = g.PlanFor({Tower(g, g.Feed({8, 16}), 50)}, {.num_threads = 1});
  EXPECT_EQ(plan->arena_bytes, 2 * (8 * 16 * sizeof(float) + kGuardBytes));
}

TEST(PlanTest, TheTensorsOfARegionHaveOneCentre) {
  constexpr int64_t kRows = 8;
  const int64_t widths[] = {64, 256, 256, 64, 128, 16};
  TestGraph g;
  Endpoint y = g.Feed({kRows, 16});
  for (const int64_t width : widths) y = g.Add("MatMul", {y, g.Weights({y.shape().dim(1), width})});
  const auto plan = g.PlanFor({y}, {.num_threads = 1});
  const auto centre = [&](int step) {
    const size_t start = plan->operands[plan->steps.at(step).first_output].offset;
    return start + kRows * widths[step] * sizeof(float) / 2;
  };
  for (const int step : {0, 1, 2}) EXPECT_EQ(centre(step), centre(step + 2)) << step;
  g.ExpectSameAsPlain({y});
}

TEST(PlanTest, ElementwiseStepsWorkInPlaceButNeverOnAFeed) {
  TestGraph g;
  Endpoint y = g.Feed({64});
  const Tensor before = g.feed_values()[0].DeepCopy().value();
  for (int i = 0; i < 10; ++i) y = g.Add("AddV2", {y, y});
  EXPECT_EQ(g.PlanFor({y}, {.optimize = false})->arena_bytes, 64 * sizeof(float) + kGuardBytes);
  RUNNEL_EXPECT_OK(g.Run({y}, {.optimize = false}));
  ExpectEqual(g.feed_values()[0], before);
}

TEST(PlanTest, ViewsAreNoSteps) {
  TestGraph g;
  const Endpoint rows =
      g.Add("Unpack", {g.Add("Reshape", {g.Feed({6}), g.Ints({2, 3})})}, {{"num", 2}});
  EXPECT_EQ(g.PlanFor({g.Add("Sub", {rows, {rows.node, 1}})}, {.optimize = false})->steps.size(),
            1);
}

TEST(PlanTest, KeepsNoUnpackedWeights) {
  TestGraph g;
  const auto plan = g.PlanFor({Tower(g, g.Feed({8, 64}), 3)}, {});
  EXPECT_TRUE(plan->constants.empty());
}

TEST(PlanTest, ALargeFedMatrixIsPackedInTheArena) {
  for (const bool transposed : {false, true}) {
    TestGraph g;
    const Tensor a = RandomTensor(DT_INT32, {203, 700}, 1, -9, 9);
    const Tensor b = RandomTensor(
        DT_INT32, transposed ? TensorShape({211, 700}) : TensorShape({700, 211}), 2, -9, 9);
    const auto as_float = [](const Tensor& x) {
      return RunOp("Cast", {x}, {{"DstT", DT_FLOAT}}).value();
    };
    const AttrMap attrs = {{"transpose_b", transposed}};
    const Endpoint product = g.Add("MatMul", {g.Feed(as_float(a)), g.Feed(as_float(b))}, attrs);
    EXPECT_GE(g.PlanFor({product}, {})->arena_bytes, b.TotalBytes());
    const Tensor exact = as_float(RunOp("MatMul", {a, b}, attrs).value());
    for (const int threads : {1, 2, kManyThreads}) {
      ExpectEqual(g.Run({product}, {.num_threads = threads})->at(0), exact, Tolerance::kNone);
    }
  }
}

// Square matrices through views, in-place ops, products and steps of unknown shape, in strands that
// now and then read from each other.
Endpoints AddRandomNodes(TestGraph& g, std::mt19937& random, int side) {
  const Endpoint fed_shape = g.Feed(AsTensor<int32_t>({side, side}));
  std::vector<Endpoints> strands(1 + random() % 8);
  for (Endpoints& strand : strands) strand.push_back(g.Feed({side, side}));
  const auto pick = [&](const Endpoints& values) { return values[random() % values.size()]; };
  const auto any_strand = [&]() -> Endpoints& { return strands[random() % strands.size()]; };
  for (int count = 10 + static_cast<int>(random() % 150); count > 0; --count) {
    Endpoints& values = any_strand();
    const Endpoint a = values.back();
    const Endpoint b = pick(random() % 6 == 0 ? any_strand() : values);
    switch (random() % 16) {
      case 0:
        values.push_back(g.Add("Reshape", {a, fed_shape}));
        break;
      case 1:
      case 2: {
        const Endpoint halves = g.Add("Unpack", {g.Add("Pack", {a, b})}, {{"num", 2}});
        values.insert(values.end(), {halves, {halves.node, 1}});
        break;
      }
      case 3:
      case 4:
        values.push_back(g.Add("Sub", {a, {g.Add("Unpack", {b}, {{"num", side}}).node, side / 2}}));
        break;
      case 5:
        values.push_back(g.Add("Identity", {a}, {}, {b.node}));
        break;
      case 6:
      case 7:
      case 8:
        values.push_back(g.Add(random() % 2 ? "Sub" : "AddV2", {a, b}));
        break;
      case 9:
        values.push_back(g.Add("Relu", {a}));
        break;
      default:
        values.push_back(g.Add("Softmax", {g.Add("MatMul", {a, b})}));
    }
  }
  Endpoints fetches = {pick(any_strand()), pick(any_strand())};
  for (const Endpoints& strand : strands) fetches.push_back(strand.back());
  return fetches;
}

std::vector<std::vector<Tensor>> EvaluateEachNode(const TestGraph& g) {
  std::vector<std::vector<Tensor>> outputs(g.graph()->num_nodes());
  for (size_t i = 0; i < g.feeds().size(); ++i)
    outputs[g.feeds()[i].node->id()] = {g.feed_values()[i]};
  for (const Node* node : g.graph()->nodes()) {
    if (!outputs[node->id()].empty()) continue;
    std::vector<Tensor> inputs;
    for (const Endpoint& input : node->inputs())
      inputs.push_back(outputs[input.node->id()][input.index]);
    outputs[node->id()] = internal::EvaluateNode(*node, inputs).value();
  }
  return outputs;
}

TEST(PlanTest, RandomGraphsGiveTheSameBitsOnAnyNumberOfThreads) {
  int plans_with_tasks = 0;
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    TestGraph g;
    // A node that runs alone takes its inputs for constants. In a tile of one or two rows that
    // changes the order of a sum, and no target cuts these sides into such tiles.
    const Endpoints fetches = AddRandomNodes(g, random, seed % 3 == 0 ? 6 : 56);
    const auto want = EvaluateEachNode(g);
    plans_with_tasks +=
        !g.PlanFor(fetches, {.num_threads = kManyThreads, .optimize = false})->tasks.empty();
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto fused, g.Run(fetches, {.num_threads = 1}));
    for (const int threads : {1, 2, kManyThreads}) {
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto plain,
                                  g.Run(fetches, {.num_threads = threads, .optimize = false}));
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto optimized, g.Run(fetches, {.num_threads = threads}));
      for (size_t i = 0; i < fetches.size(); ++i) {
        ASSERT_TRUE(plain[i].tensor_data() ==
                    want[fetches[i].node->id()][fetches[i].index].tensor_data());
        ASSERT_TRUE(optimized[i].tensor_data() == fused[i].tensor_data());
        ExpectClose(plain[i], optimized[i], 1e-3, 1e-3);
      }
    }
  }
  EXPECT_GE(plans_with_tasks, 10);
}

}  // namespace
}  // namespace runnel::test
