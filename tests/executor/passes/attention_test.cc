// Attention in its many spellings, against the same graph run op by op.

#include <cmath>
#include <random>

#include "gmock/gmock.h"
#include "runnel/executor/planning/plan.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/executor/test_graph.h"
#include "runnel/tests/setting.h"
#include "runnel/tests/simd/for_each_target.h"

namespace runnel::test {
namespace {

using internal::Text;
using ::testing::HasSubstr;
using ::testing::Not;

enum class Scale { kNone, kQueries, kKeys, kScores, kDividedScores };
enum class Mask { kNone, kBias, kBooleans, kPadding, kBandPart, kPositions, kCausalAndPadding };

struct Spelling {
  DataType type = DT_FLOAT;
  int32_t batch = 2, heads = 2, group = 1, queries = 70, keys = 70, depth = 16, value_depth = 16;
  bool uses_einsums = false;
  bool uses_adjoint = true;
  Scale scale = Scale::kScores;
  Mask mask = Mask::kNone;
  bool selects = false;  // Or else a mask's fill is added.
  double fill = -1e9;
  bool zeroes_weights = false;
};

// Operands are [batch, tokens, heads, depth]. The first entry of the batch has no key unmasked.
class AttentionGraph : public TestGraph {
 public:
  explicit AttentionGraph(const Spelling& s) : s_(s) {}

  Tensor Numbers(const TensorShape& shape) const {
    return RandomTensor(s_.type, shape, graph()->num_nodes());
  }
  Endpoint Build() { return Build(Numbers({s_.batch, s_.keys, s_.heads, s_.value_depth})); }
  Endpoint Build(const Tensor& values) {
    const Endpoint q =
        ScaledIf(Scale::kQueries, Feed(Numbers({s_.batch, s_.queries, all_heads(), s_.depth})));
    const Endpoint k = ScaledIf(
        Scale::kKeys, Repeated(Feed(Numbers({s_.batch, s_.keys, s_.heads, s_.depth})), s_.depth));
    const Endpoint v = Repeated(Feed(values), s_.value_depth);
    Endpoint scores = ScaledIf(Scale::kScores, Scores(q, k));
    if (s_.scale == Scale::kDividedScores) scores = Add("RealDiv", {scores, Number(3)});
    weights = Weights(scores);
    if (s_.uses_einsums) return Add("Einsum", {weights, v}, {{"equation", "acbe,aecd->abcd"}});
    return HeadsFirst(Add("BatchMatMulV2", {weights, HeadsFirst(v)}));
  }

  Endpoint weights;

 private:
  int32_t all_heads() const { return s_.heads * s_.group; }
  Endpoint Number(double value) { return Const(TensorOf(s_.type, {}, {value})); }
  Endpoint ScaledIf(Scale place, const Endpoint& x) {
    return s_.scale == place ? Add("Mul", {x, Number(0.3)}) : x;
  }
  Endpoint HeadsFirst(const Endpoint& x) { return Add("Transpose", {x, Ints({0, 2, 1, 3})}); }

  Endpoint Repeated(const Endpoint& x, int32_t depth) {
    if (s_.group == 1) return x;
    const Endpoint copies =
        Add("Tile", {Add("ExpandDims", {x, Const(Tensor(3))}), Ints({1, 1, 1, s_.group, 1})});
    return Add("Reshape", {copies, Ints({s_.batch, s_.keys, all_heads(), depth})});
  }

  Endpoint Scores(const Endpoint& q, const Endpoint& k) {
    if (s_.uses_einsums) return Add("Einsum", {k, q}, {{"equation", "aecd,abcd->acbe"}});
    if (s_.uses_adjoint)
      return Add("BatchMatMulV2", {HeadsFirst(q), HeadsFirst(k)}, {{"adj_y", true}});
    return Add("BatchMatMulV2", {HeadsFirst(q), Add("Transpose", {k, Ints({0, 2, 3, 1})})});
  }

  Endpoint Flags(int32_t rows) {
    Tensor flags = RandomTensor(DT_BOOL, {s_.batch, 1, rows, s_.keys}, 5, 0, 2);
    std::fill_n(flags.flat<bool>().data(), rows * s_.keys, false);
    return Feed(flags);
  }
  Endpoint Positions(int32_t count) {
    return Add("Range", {Const(Tensor(0)), Const(Tensor(count)), Const(Tensor(1))});
  }
  Endpoint Causal() {
    return Add("GreaterEqual",
               {Add("ExpandDims", {Positions(s_.queries), Const(Tensor(1))}), Positions(s_.keys)});
  }

  Endpoint Allowed() {
    if (s_.mask == Mask::kBooleans) return Flags(s_.queries);
    if (s_.mask == Mask::kPadding) return Flags(1);
    if (s_.mask == Mask::kPositions) return Causal();
    if (s_.mask == Mask::kCausalAndPadding) return Add("LogicalAnd", {Flags(1), Causal()});
    const Endpoint all = Add("Fill", {Ints({s_.queries, s_.keys}), Const(Tensor(true))});
    return Add("MatrixBandPart", {all, Const(Tensor(s_.queries / 2)), Const(Tensor(0))});
  }

  Endpoint Weights(const Endpoint& scores) {
    if (s_.mask == Mask::kNone) return Add("Softmax", {scores});
    if (s_.mask == Mask::kBias) {
      const Endpoint bias = Feed(Numbers({all_heads(), s_.queries, s_.keys}));
      return Add("Softmax", {Add("AddV2", {bias, scores})});
    }
    const Endpoint allowed = Allowed(), ones = Add("Cast", {allowed}, {{"DstT", s_.type}});
    const Endpoint fill = Number(s_.fill);
    const Endpoint masked =
        s_.selects ? Add("SelectV2", {allowed, scores, fill})
                   : Add("AddV2", {scores, Add("Mul", {Add("Sub", {Number(1), ones}), fill})});
    const Endpoint softmax = Add("Softmax", {masked});
    return s_.zeroes_weights ? Add("Mul", {softmax, ones}) : softmax;
  }

  Spelling s_;
};

Spelling RandomSpelling(std::mt19937& random) {
  const auto draw = [&](int low, int high) -> int32_t { return low + random() % (high - low + 1); };
  Spelling s = {.type = draw(0, 3) == 0 ? DT_DOUBLE : DT_FLOAT,
                .batch = draw(1, 2),
                .heads = draw(1, 3),
                .group = draw(0, 2) == 0 ? 2 : 1,
                .queries = draw(0, 2) == 0 ? draw(1, 6) : draw(7, 150),
                .keys = draw(9, 200),
                .depth = draw(1, 40),
                .value_depth = draw(1, 40),
                .uses_einsums = draw(0, 2) == 0,
                .uses_adjoint = draw(0, 1) == 0,
                .scale = static_cast<Scale>(draw(0, 4)),
                .mask = static_cast<Mask>(draw(0, 6)),
                .selects = draw(0, 1) == 0,
                .zeroes_weights = draw(0, 2) == 0};
  // A single row of a constant mask is no band, so nothing shows that the two uses agree.
  if (s.queries == 1 && s.mask >= Mask::kBandPart) s.zeroes_weights = false;
  // A fill that is added swallows a part of the score, so the two graphs would round apart.
  if (s.type == DT_DOUBLE) s.fill = -1e30;
  if (s.selects && draw(0, 1) == 0) s.fill = -INFINITY;
  return s;
}

TEST(AttentionTest, EverySpellingIsFusedAndGivesWhatIsWrittenOnAnyThreads) {
  const int64_t first = Setting("RUNNEL_SEED", 1);
  for (int64_t seed = first; seed < first + Setting("RUNNEL_CASES", 60); ++seed) {
    SCOPED_TRACE(Text("RUNNEL_SEED=", seed));
    std::mt19937 random(seed);
    const Spelling s = RandomSpelling(random);
    AttentionGraph g(s);
    const Endpoint y = g.Build();
    ASSERT_THAT(g.OptimizedOps({y}), AllOf(HasSubstr("_Attention"), Not(HasSubstr("Softmax"))));
    internal::simd::ForEachTarget(
        [&] { g.ExpectSameAsPlain({y}, s.type == DT_FLOAT ? 1e-5 : 1e-13); });
    EXPECT_TRUE(internal::SameBits(g.Run({y}, {.num_threads = 1})->at(0),
                                   g.Run({y}, {.num_threads = 3})->at(0)));
  }
}

TEST(AttentionTest, TakesInTheTransposesTheRepeatsAndTheMasks) {
  for (const bool uses_einsums : {false, true}) {
    for (const Mask mask : {Mask::kBooleans, Mask::kBandPart, Mask::kCausalAndPadding}) {
      AttentionGraph g({.group = 2, .uses_einsums = uses_einsums, .mask = mask});
      g.ExpectRewrite({g.Build()}, "_Attention");
    }
  }
}

TEST(AttentionTest, AMaskedValueThatIsNotFiniteSpoilsItsColumnAsWritten) {
  for (const int32_t queries : {1, 200}) {
    AttentionGraph g({.queries = queries, .keys = 200, .mask = Mask::kPositions});
    Tensor values = g.Numbers({2, 200, 2, 16});
    values.flat<float>()(values.NumElements() - 1) = INFINITY;
    const Endpoint y = g.Build(values);
    g.ExpectSameAsPlain({y});
    EXPECT_TRUE(std::isnan(g.Run({y})->at(0).tensor<float, 4>()(1, 0, 1, 15)));
  }
}

TEST(AttentionTest, ARowOfMinusInfinityIsNanEvenIfItsWeightsAreZeroed) {
  for (const int32_t queries : {1, 70}) {
    AttentionGraph g({.queries = queries,
                      .mask = Mask::kPadding,
                      .selects = true,
                      .fill = -INFINITY,
                      .zeroes_weights = true});
    const Endpoint y = g.Build();
    g.ExpectRewrite({y}, "_Attention");
    EXPECT_TRUE(std::isnan(g.Run({y})->at(0).flat<float>()(0)));
  }
}

TEST(AttentionTest, HugeValuesAndQueriesOverflowNoMoreThanAsWritten) {
  for (const int64_t queries : {1, 70}) {
    TestGraph g;
    const auto feed = [&](int64_t rows, double size) {
      return g.Feed(RandomTensor(DT_FLOAT, {2, rows, 16}, g.graph()->num_nodes(), size / 2, size));
    };
    for (const float scale : {0.01f, 80.f}) {
      const Endpoint scores =
          g.Add("BatchMatMulV2", {feed(queries, 1e37), feed(90, 1e-37)}, {{"adj_y", true}});
      const Endpoint weights = g.Add("Softmax", {g.Add("Mul", {scores, g.Scalar(scale)})});
      const Endpoint y = g.Add("BatchMatMulV2", {weights, feed(90, 1e38)});
      // Scores of about 700 have errors of about 1e-4.
      g.ExpectRewrite({y}, "_Attention", scale > 1 ? 1e-3 : 1e-5);
    }
  }
}

TEST(AttentionTest, AFillThatIsTooSmallToHideAKeyStillCounts) {
  AttentionGraph g({.queries = 200, .keys = 200, .mask = Mask::kPositions, .fill = -3});
  g.ExpectRewrite({g.Build()}, "_Attention");
}

TEST(AttentionTest, LeavesWeightsThatAreFetched) {
  AttentionGraph g({});
  const Endpoint y = g.Build();
  EXPECT_THAT(g.OptimizedOps({y, g.weights}), Not(HasSubstr("_Attention")));
}

TEST(AttentionTest, ALongCausalOnePlansNoMemoryForScoresOrTheMask) {
  AttentionGraph g(
      {.batch = 1, .heads = 1, .queries = 16384, .keys = 16384, .mask = Mask::kBandPart});
  EXPECT_LT(g.PlanFor({g.Build()}, {})->arena_bytes, 4 << 20);
}

TEST(AttentionTest, ACausalMaskOfAFedLengthIsNotComputedEither) {
  TestGraph g;
  const Endpoint x =
      g.Add("Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", PartialShape({-1, 16})}});
  const Endpoint length =
      g.Add("GatherV2", {g.Add("Shape", {x}), g.Const(Tensor(0)), g.Const(Tensor(0))});
  const Endpoint positions = g.Add("Range", {g.Const(Tensor(0)), length, g.Const(Tensor(1))});
  const Endpoint is_past =
      g.Add("GreaterEqual", {g.Add("ExpandDims", {positions, g.Const(Tensor(1))}), positions});
  const Endpoint scores = g.Add("MatMul", {x, x}, {{"transpose_b", true}});
  const Endpoint weights = g.Add("Softmax", {g.Add("SelectV2", {is_past, scores, g.Scalar(-1e9)})});
  const Endpoint y = g.Add("MatMul", {weights, x});
  const Session session(g.graph(), {.memory_limit = 2 << 20});
  RUNNEL_EXPECT_OK(
      session.Run({{x.name(), Tensor(DT_FLOAT, {2048, 16})}}, {y.name()}, {}, nullptr));
}

// Mistakes that show only in a run, in nodes that fusion might leave out.
class AttentionErrorTest : public ::testing::Test {
 protected:
  Endpoint Unsized(const TensorShape& shape, int axis) {
    const Endpoint x = g_.Feed(shape);
    const Endpoint all = g_.Add("Range", {Int(0), Fed(shape.dim(axis)), Int(1)});
    return g_.Add("GatherV2", {x, all, Int(axis)});
  }
  Endpoint Int(int32_t value) { return g_.Const(Tensor(value)); }
  Endpoint Fed(int64_t value) { return g_.Feed(Tensor(static_cast<int32_t>(value))); }
  Endpoint Scores(const Endpoint& keys) {
    return g_.Add("BatchMatMulV2", {g_.Feed({4, 20, 16}), keys}, {{"adj_y", true}});
  }
  absl::Status Attend(const Endpoint& scores, const Endpoint& values) {
    return g_.Run({g_.Add("BatchMatMulV2", {g_.Add("Softmax", {scores}), values})}).status();
  }

  TestGraph g_;
  const Endpoint keys_ = g_.Feed({4, 20, 16});
};

TEST_F(AttentionErrorTest, AMaskIsIndexedOutOfRange) {
  const Endpoint masks = g_.Feed(Tensor(DT_BOOL, {1, 20, 20}));
  const Endpoint index = g_.Add("Pack", {Fed(5)});
  const Endpoint mask =
      g_.Add("StridedSlice", {masks, index, index, g_.Ints({1})}, {{"shrink_axis_mask", 1}});
  RUNNEL_EXPECT_ERROR(Attend(g_.Add("SelectV2", {mask, Scores(keys_), g_.Scalar(-1e9)}), keys_),
                      "index 5");
}

TEST_F(AttentionErrorTest, ABiasHasOneElement) {
  RUNNEL_EXPECT_ERROR(Attend(g_.Add("BiasAdd", {Scores(keys_), Unsized({1}, 0)}), keys_), "bias");
}

TEST_F(AttentionErrorTest, RepeatedKeysAreReshapedToAnotherLength) {
  const Endpoint copies = g_.Add("Tile", {Unsized({2, 1, 12, 16}, 2), g_.Ints({1, 2, 1, 1})});
  const Endpoint keys = g_.Add("Reshape", {copies, g_.Add("Pack", {Int(4), Fed(10), Int(16)})});
  RUNNEL_EXPECT_ERROR(Attend(Scores(keys), keys), "cannot reshape");
}

TEST(AttentionTest, AMismatchInARunNamesTheNodeThatWasWritten) {
  TestGraph g;
  Endpoints feeds;
  for (int i = 0; i < 3; ++i) {
    feeds.push_back(
        g.Add("Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", PartialShape({2, -1, 16})}}));
  }
  const Endpoint scores = g.Add("BatchMatMulV2", {feeds[0], feeds[1]}, {{"adj_y", true}});
  const Endpoint y = g.Add("BatchMatMulV2", {g.Add("Softmax", {scores}), feeds[2]});
  const Callable call = Session(g.graph()).Prepare(feeds, {y}, {}).value();
  const auto tokens = [](int64_t count) { return RandomTensor(DT_FLOAT, {2, count, 16}, count); };
  std::vector<Tensor> out;
  RUNNEL_EXPECT_ERROR(call.Run({tokens(20), tokens(30), tokens(31)}, &out), y.node->name(),
                      "(BatchMatMulV2)", "[2,20,30]", "[2,31,16]");
  RUNNEL_ASSERT_OK(call.Run({tokens(20), tokens(0), tokens(0)}, &out));
  ExpectEqual(out[0], Tensor(DT_FLOAT, {2, 20, 16}));
  RUNNEL_ASSERT_OK(call.Run({tokens(0), tokens(30), tokens(30)}, &out));
  EXPECT_EQ(out[0].shape(), TensorShape({2, 0, 16}));
}

}  // namespace
}  // namespace runnel::test
