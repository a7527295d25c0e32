// The kernels that fold or normalise split their work by shape alone.

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

void ExpectSameBitsOnAnyThreads(const TestGraph& g, const Endpoints& fetches) {
  AllowManyThreads();
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto wanted, g.Run(fetches, {.num_threads = 1}));
  for (const int threads : {2, kManyThreads}) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto got, g.Run(fetches, {.num_threads = threads}));
    for (size_t i = 0; i < fetches.size(); ++i) {
      SCOPED_TRACE(fetches[i].node->type_string());
      ExpectEqual(got[i], wanted[i], Tolerance::kNone);
    }
  }
}

TEST(ReductionThreadsTest, ReductionsAndScansGiveTheSameBits) {
  TestGraph g;
  const Endpoint x = g.Feed({301, 3, 613});
  Endpoints fetches;
  for (const std::vector<int32_t>& axes : {std::vector{0}, {1}, {2}, {0, 2}, {0, 1, 2}}) {
    fetches.push_back(g.Add("Sum", {x, g.Ints(axes)}));
  }
  for (const char* op : {"Cumsum", "ArgMax", "TopKV2"}) {
    fetches.push_back(g.Add(op, {x, g.Const(Tensor(2))}));
  }
  ExpectSameBitsOnAnyThreads(g, fetches);
}

TEST(ReductionThreadsTest, SegmentsGiveTheSameBits) {
  TestGraph g;
  const Endpoint x = g.Feed({3000, 150});
  Tensor sorted(DT_INT32, {3000});
  FillFn<int32_t>(&sorted, [](int i) { return i / 700 * 3 + i / 1100; });
  const Endpoint scattered = g.Feed(RandomTensor(DT_INT32, {3000}, 1, -1, 11));
  ExpectSameBitsOnAnyThreads(g, {g.Add("SegmentMean", {x, g.Feed(sorted)}),
                                 g.Add("UnsortedSegmentSum", {x, scattered, g.Const(Tensor(13))})});
}

TEST(ReductionThreadsTest, LayersGiveTheSameBits) {
  TestGraph g;
  const Endpoint x = g.Feed({3, 61, 61, 61});
  const Endpoint p = g.Weights({61}, 1, 2);
  Endpoints fetches = {g.Add("Softmax", {x}), g.Add("LRN", {x})};
  for (const char* format : {"NHWC", "NCHW"}) {
    fetches.push_back(g.Add("FusedBatchNormV3", {x, p, p, p, p}, {{"data_format", format}}));
    fetches.push_back(g.Add("AvgPool", {x},
                            {{"ksize", Dims{1, 1, 3, 1}},
                             {"strides", Dims{1, 1, 2, 1}},
                             {"padding", "SAME"},
                             {"data_format", format}}));
  }
  ExpectSameBitsOnAnyThreads(g, fetches);
}

}  // namespace
}  // namespace runnel::test
