// Ops whose small inputs can ask for vast time or memory, under a deadline or a memory limit.

#include <chrono>
#include <ctime>
#include <string>
#include <utility>
#include <vector>

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using Ints = std::vector<int64_t>;

Tensor Floats(const TensorShape& shape) { return Tensor(DT_FLOAT, shape); }
Tensor Int32s(absl::Span<const int32_t> values) { return AsTensor<int32_t>(values); }
Tensor Int64s(absl::Span<const int64_t> values) { return AsTensor<int64_t>(values); }

Endpoint AddFed(TestGraph& g, const char* op, const std::vector<Tensor>& inputs, AttrMap attrs) {
  Endpoints feeds;
  for (const Tensor& input : inputs) feeds.push_back(g.Feed(input));
  return g.Add(op, std::move(feeds), std::move(attrs));
}

// Each of these would take a minute or more on one thread.
void ExpectStopsAtDeadline(const char* op, const std::vector<Tensor>& inputs, AttrMap attrs = {}) {
  SCOPED_TRACE(op);
  TestGraph g;
  const Endpoint result = AddFed(g, op, inputs, std::move(attrs));
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Callable callable,
      Session(g.graph(), {.num_threads = 1}).Prepare(g.feeds(), {result}, {}));
  std::vector<Tensor> outputs;
  const std::clock_t start = std::clock();
  const auto deadline = RunOptions::Clock::now() + std::chrono::milliseconds(200);
  RUNNEL_EXPECT_ERROR(callable.Run(inputs, &outputs, {.deadline = deadline}), "DEADLINE_EXCEEDED");
  EXPECT_LT(std::clock() - start, 10 * CLOCKS_PER_SEC);
}

constexpr int kLong = 1 << 20;

TEST(DeadlineTest, StopsConvolutions) {
  const AttrMap same = {{"padding", "SAME"}, {"strides", Ints{1, 1, 1, 1}}};
  ExpectStopsAtDeadline("Conv2D", {Floats({1, 1, kLong / 2, 8}), Floats({1, 1 << 14, 8, 32})},
                        same);
  const Tensor pairs = Floats({1, 1, kLong, 2});
  const Tensor pair_filter = Floats({1, kLong / 8, 2, 1});
  ExpectStopsAtDeadline("DepthwiseConv2dNative", {pairs, pair_filter}, same);
  ExpectStopsAtDeadline("DepthwiseConv2dNativeBackpropInput",
                        {Int32s({1, 1, kLong, 2}), pair_filter, pairs}, same);
  ExpectStopsAtDeadline("DepthwiseConv2dNativeBackpropFilter",
                        {pairs, Int32s({1, kLong / 8, 2, 1}), pairs}, same);

  const Tensor line(DT_DOUBLE, {1, 1, kLong, 1});
  ExpectStopsAtDeadline("Conv2D", {line, Tensor(DT_DOUBLE, {1, kLong, 1, 1})}, same);
  ExpectStopsAtDeadline("Conv2DBackpropFilter", {line, Int32s({1, kLong, 1, 1}), line}, same);
  const Tensor column = Floats({1, kLong, 1, 1});
  ExpectStopsAtDeadline("Conv2DBackpropInput",
                        {Int32s({1, kLong, 1, 1}), Floats({kLong, 1, 1, 1}), column}, same);
}

TEST(DeadlineTest, StopsPoolingAndNormalisation) {
  const Tensor line = Floats({1, 1, kLong, 1});
  const AttrMap wide = {
      {"padding", "SAME"}, {"strides", Ints{1, 1, 1, 1}}, {"ksize", Ints{1, 1, kLong / 2, 1}}};
  ExpectStopsAtDeadline("MaxPool", {line}, wide);
  ExpectStopsAtDeadline("MaxPoolGrad", {line, line, line}, wide);
  ExpectStopsAtDeadline("AvgPoolGrad", {Int32s({1, 1, kLong, 1}), line}, wide);
  const Tensor pixel = Floats({1, 1, 1, 2 * kLong});
  ExpectStopsAtDeadline("LRN", {pixel}, {{"depth_radius", kLong / 4}});
  // A gradient of 0 needs no work.
  ExpectStopsAtDeadline("LRNGrad", {RandomTensor(DT_FLOAT, pixel.shape(), 1), pixel, pixel},
                        {{"depth_radius", kLong}});
}

TEST(DeadlineTest, StopsSparseSums) {
  const Tensor zeros(DT_INT32, {kLong}), row = Floats({1, kLong});
  ExpectStopsAtDeadline("SparseSegmentSum", {row, zeros, zeros});
  ExpectStopsAtDeadline("SparseTensorDenseMatMul",
                        {Tensor(DT_INT32, {kLong, 2}), Floats({kLong}), Int64s({1, 1}), row});
}

AttrMap NGramAttrs(std::string separator, Ints widths, int64_t padding) {
  return {{"separator", std::move(separator)},
          {"ngram_widths", std::move(widths)},
          {"left_pad", ""},
          {"right_pad", ""},
          {"pad_width", padding},
          {"preserve_short_sequences", false}};
}

AttrMap CrossAttrs(DataType type) {
  return {{"N", 0},
          {"sparse_types", std::vector<DataType>()},
          {"dense_types", std::vector<DataType>{DT_STRING, DT_INT64}},
          {"hashed_output", type == DT_INT64},
          {"num_buckets", 0},
          {"hash_key", 0},
          {"out_type", type},
          {"internal_type", type}};
}

TEST(DeadlineTest, StopsRepeatedReadingOfText) {
  constexpr int kMany = 1 << 18;
  const std::string text(4 * kLong, 'a');
  const Tensor zeros(DT_INT32, {kMany});
  ExpectStopsAtDeadline("Substr", {Tensor(text), zeros, zeros}, {{"unit", "UTF8_CHAR"}});
  Tensor splits(DT_INT64, {kMany});
  splits.flat<int64_t>()(kMany - 1) = 1;
  ExpectStopsAtDeadline("StringNGrams", {Tensor(DT_STRING, {1}), splits},
                        NGramAttrs("", Ints(kMany, 2), 0));
}

TEST(DeadlineTest, ALongStringIsHashedOnceForAllItsCrosses) {
  constexpr int kMany = 1 << 18;
  TestGraph g;
  const Tensor text = AsTensor<std::string>({std::string(4 * kLong, 'a')}, {1, 1});
  const Endpoint crosses =
      AddFed(g, "SparseCross", {text, Tensor(DT_INT64, {1, kMany})}, CrossAttrs(DT_INT64));
  const std::clock_t start = std::clock();
  RUNNEL_EXPECT_OK(g.Run({crosses}));
  EXPECT_LT(std::clock() - start, 10 * CLOCKS_PER_SEC);
}

constexpr size_t kLimit = 16 << 20;

// Without the limit, each of these would make 16 GB of text or more.
void ExpectTooMuchText(const char* op, const std::vector<Tensor>& inputs, AttrMap attrs = {}) {
  SCOPED_TRACE(op);
  TestGraph g;
  const Endpoint result = AddFed(g, op, inputs, std::move(attrs));
  RUNNEL_EXPECT_ERROR(g.Run({result}, {.memory_limit = kLimit}), "RESOURCE_EXHAUSTED",
                      "memory limit is 16777216");
}

TEST(MemoryLimitTest, StopsCopiesOfOneLongString) {
  constexpr int kMany = 1 << 16;
  const std::string text(kLong, 'a');
  const Tensor one(text), blanks(DT_STRING, {kMany}), zeros(DT_INT32, {kMany});
  ExpectTooMuchText("StringJoin", {blanks, one});
  ExpectTooMuchText("ReduceJoin", {blanks, Tensor(0)}, {{"separator", text}});
  Tensor letters(DT_STRING, {kMany});
  letters.flat<std::string>()(0) = "a";
  ExpectTooMuchText("UnsortedSegmentJoin", {letters, zeros, Tensor(1)}, {{"separator", text}});
  ExpectTooMuchText("StringNGrams", {blanks, Int64s({0, kMany})}, NGramAttrs(text, {2}, 0));
  Tensor rest(DT_INT32, {kMany});
  rest.flat<int32_t>().setConstant(kLong);
  ExpectTooMuchText("Substr", {one, zeros, rest});
  ExpectTooMuchText("AsString", {Tensor(DT_INT32, {kMany * 4})}, {{"width", 1 << 16}});
  Tensor commas(DT_STRING, {kMany});
  commas.flat<std::string>().setConstant(",");
  ExpectTooMuchText("DecodeCSV", {commas, one, one});
  ExpectTooMuchText("SparseCross",
                    {AsTensor<std::string>({text}, {1, 1}), Tensor(DT_INT64, {1, kMany})},
                    CrossAttrs(DT_STRING));

  ExpectTooMuchText("RegexReplace", {one, Tensor("a"), one});
  std::string repeats;
  for (int i = 0; i < kMany; ++i) repeats += "\\0";
  ExpectTooMuchText("RegexReplace", {one, Tensor("a*"), Tensor(repeats)},
                    {{"replace_global", false}});

  TestGraph g;
  const Endpoint any = g.Const(Tensor(-1));
  const Endpoint list = g.Add("TensorListFromTensor", {g.Feed(AsTensor<std::string>({text})), any});
  const Endpoint gathered =
      g.Add("TensorListGather", {list, g.Feed(zeros), any}, {{"element_dtype", DT_STRING}});
  RUNNEL_EXPECT_ERROR(g.Run({gathered}, {.memory_limit = kLimit}), "RESOURCE_EXHAUSTED");
}

// The tensors alone would fit the first limit.
void ExpectNeedsMore(const TestGraph& g, const Endpoint& result) {
  SCOPED_TRACE(result.node->type_string());
  RUNNEL_EXPECT_ERROR(g.Run({result}, {.num_threads = 1, .memory_limit = 1 << 20}),
                      "RESOURCE_EXHAUSTED");
  RUNNEL_EXPECT_OK(g.Run({result}, {.num_threads = 1, .memory_limit = kLimit}));
}

TEST(MemoryLimitTest, CountsTheTablesOfKernels) {
  TestGraph g;
  const Endpoint pixel = g.Feed(Tensor(DT_UINT8, {1, 1, 1, 1}));
  ExpectNeedsMore(g, g.Add("ResizeNearestNeighbor", {pixel, g.Ints({1, 1 << 17})}));
  ExpectNeedsMore(g, g.Add("FFT", {g.Feed(Tensor(DT_COMPLEX64, {16411}))}));
  ExpectNeedsMore(g, g.Add("Mfcc", {g.Feed(Floats({1, 1, 2})), g.Const(Tensor(16000))},
                           {{"filterbank_channel_count", 512}, {"dct_coefficient_count", 512}}));
}

TEST(MemoryLimitTest, CountsPackedFilters) {
  TestGraph g;
  // Winograd's algorithm makes the filter of 0.6 MB at least 1.8 times as large.
  ExpectNeedsMore(g,
                  g.Add("Conv2D", {g.Feed(Floats({1, 16, 16, 128})), g.Weights({3, 3, 128, 136})},
                        {{"padding", "SAME"}, {"strides", Ints{1, 1, 1, 1}}}));
}

TEST(MemoryLimitTest, CountsTheElementsOfLists) {
  constexpr int kRows = 1 << 13;
  TestGraph g;
  // Rows that come in order would need no element each.
  const Endpoint backwards =
      g.Add("ReverseV2", {g.Feed(IotaTensor(DT_INT32, {kRows})), g.Ints({0})});
  const Endpoint list =
      g.Add("TensorListScatter", {g.Feed(Floats({kRows, 0})), backwards, g.Const(Tensor(-1))});
  ExpectNeedsMore(g, g.Add("TensorListLength", {list}));
}

}  // namespace
}  // namespace runnel::test
