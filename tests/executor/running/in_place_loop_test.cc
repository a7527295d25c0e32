// Loop variables that grow, or are updated, where they lie.

#include "runnel/tests/executor/test_functions.h"

namespace runnel::test {
namespace {

int Count(const TestGraph& g, const Endpoints& fetches, absl::string_view op) {
  RunOptions options;
  Profile profile;
  const Callable call = Session(g.graph()).Prepare(g.feeds(), fetches, {}).value();
  RUNNEL_EXPECT_OK(call.Run(g.feed_values(), nullptr, options, &profile));
  return static_cast<int>(std::ranges::count(profile.events, op, &Profile::Event::op));
}

// Its length along `axis` is not known to the loop.
Endpoint OfAnyLength(TestGraph& g, const TensorShape& shape, int axis) {
  PartialShape declared = shape;
  declared.set_dim(axis, -1);
  return g.Add("PlaceholderWithDefault", {g.Feed(shape)}, {{"shape", declared}});
}

TEST(AppendTest, AVariableGrowsAlongAnyAxisButTheLastWhileTheBodyReadsIt) {
  for (const int axis : {0, 1, 2}) {
    for (const int64_t first_length : {0, 3}) {
      SCOPED_TRACE(internal::Text("axis ", axis, ", from ", first_length));
      TestGraph g;
      TensorShape start = {2, 3, 5}, part = start;
      start.set_dim(axis, first_length);
      part.set_dim(axis, 1);
      const Body step = [&](TestGraph& f, const Endpoints& in) {
        const Endpoint grown = f.Add("ConcatV2", {in[0], in[1], f.Const(Tensor(axis))});
        const Endpoint mean = f.Add("Mean", {grown, f.Ints({axis})}, {{"keep_dims", true}});
        return Endpoints{grown, f.Add("Cos", {f.Add("AddV2", {mean, in[1]})})};
      };
      Node* loop = Repeat(g, g.Feed(Tensor(90)), {OfAnyLength(g, start, axis), g.Feed(part)}, step);
      g.ExpectSameAsPlain({{loop, 2}, {loop, 3}});
      EXPECT_EQ(Count(g, {{loop, 2}}, "_Append"), axis == 2 ? 0 : 90);
    }
  }
}

TEST(AppendTest, TwoVariablesThatShareAStartDoNotWriteOverEachOther) {
  TestGraph g;
  const Body step = [](TestGraph& f, const Endpoints& in) {
    const Endpoint zero = f.Const(Tensor(0));
    const Endpoint first = f.Add("ConcatV2", {in[0], in[2], zero});
    const Endpoint second = f.Add("ConcatV2", {in[1], f.Add("Neg", {in[2]}), zero});
    return Endpoints{first, second, f.Add("Cos", {in[2]})};
  };
  const Endpoint count = g.Feed(Tensor(5)), start = OfAnyLength(g, {1, 4}, 0);
  Node* before = Repeat(g, count, {start, start, g.Feed({1, 4})}, step);
  Node* after = g.Add("While", {g.Const(Tensor(0)), count, {before, 2}, {before, 2}, {before, 4}},
                      {{"cond", before->attrs()["cond"]}, {"body", before->attrs()["body"]}})
                    .node;
  g.ExpectSameAsPlain({{before, 2}, {after, 2}, {after, 3}}, 0);
}

TEST(ScatterInLoopTest, LeavesTheFeedAndWhatOtherVariablesHoldUnchanged) {
  for (const bool keeps_previous : {false, true}) {
    TestGraph g;
    const Body step = [&](TestGraph& f, const Endpoints& in) {
      const Endpoint row =
          f.Add("Cos", {f.Add("Sum", {in[1], f.Ints({0})}, {{"keep_dims", true}})});
      const Endpoint updated = f.Add("TensorScatterUpdate", {in[0], in[2], row});
      return Endpoints{updated, keeps_previous ? in[0] : in[1],
                       f.Add("AddV2", {in[2], f.Const(Tensor(1))})};
    };
    const Endpoint cache = g.Feed({40, 64});
    const Tensor original = g.feed_values()[0].DeepCopy().value();
    Node* loop =
        Repeat(g, g.Feed(Tensor(6)), {cache, cache, g.Const(AsTensor<int32_t>({0}, {1, 1}))}, step);
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({{loop, 2}, {loop, 3}}));
    ExpectEqual(g.feed_values()[0], original);
    const auto is_original = [&](const Tensor& result, int row) {
      return result.matrix<float>()(row, 7) == original.matrix<float>()(row, 7);
    };
    for (int row = 0; row < 8; ++row) {
      EXPECT_EQ(is_original(out[0], row), row >= 6);
      EXPECT_EQ(is_original(out[1], row), row >= 5 || !keeps_previous);
    }
  }
}

}  // namespace
}  // namespace runnel::test
