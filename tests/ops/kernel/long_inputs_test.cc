// Kernels cut a long row or string into parts, so that a run can stop. The cuts must not show.

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

constexpr int64_t kLong = (1 << 18) + 1001;
constexpr int64_t kLongLogits = (1 << 21) + 1001;

Tensor Result(const TestGraph& g, const Endpoint& result) { return g.Run({result}).value()[0]; }

void ExpectNear(const Tensor& floats, const Tensor& doubles, double absolute, double relative) {
  const float* const got = floats.flat<float>().data();
  const double* const wanted = doubles.flat<double>().data();
  ASSERT_EQ(floats.shape(), doubles.shape());
  for (int64_t i = 0, count = floats.NumElements(); i < count; ++i) {
    if (std::abs(got[i] - wanted[i]) <= absolute + relative * std::abs(wanted[i])) continue;
    FAIL() << "element " << i << " is " << got[i] << ", not " << wanted[i];
  }
}

Endpoint AsDoubles(TestGraph& g, const Endpoint& x) {
  return g.Add("Cast", {x}, {{"DstT", DT_DOUBLE}});
}

TEST(LongInputTest, SoftmaxOfFloatsIsCloseToThatOfDoubles) {
  TestGraph g;
  const Endpoint x = g.Feed(RandomTensor(DT_FLOAT, {2, kLongLogits}, 1, 96, 100));
  for (const char* op : {"Softmax", "LogSoftmax"}) {
    ExpectNear(Result(g, g.Add(op, {x})), Result(g, g.Add(op, {AsDoubles(g, x)})), 0, 1e-6);
  }
}

TEST(LongInputTest, SoftmaxOfARowWithNanIsNan) {
  Tensor row(DT_FLOAT, {kLongLogits});
  row.flat<float>()(kLongLogits - 1) = NAN;
  TestGraph g;
  EXPECT_TRUE(std::isnan(Result(g, g.Add("Softmax", {g.Feed(row)})).flat<float>()(0)));
}

TEST(LongInputTest, ArgMaxGivesTheFirstLargestAndPassesOverNan) {
  Tensor row(DT_FLOAT, {kLong});
  std::fill_n(row.flat<float>().data(), 70000, NAN);
  row.flat<float>()(140000) = row.flat<float>()(kLong - 1) = 2;
  TestGraph g;
  const Endpoints inputs = {g.Feed(row), g.Const(Tensor(0))};
  ExpectEqual(Result(g, g.Add("ArgMax", inputs)), Tensor(int64_t{140000}));
  ExpectEqual(Result(g, g.Add("ArgMin", inputs)), Tensor(int64_t{70000}));
}

TEST(LongInputTest, ALongSegmentIsFoldedWhole) {
  constexpr int kRows = 2500;
  for (const DataType type : {DT_FLOAT, DT_INT64}) {
    for (const int width : {1, 3, 600}) {
      TestGraph g;
      // Small whole numbers, whose sum is exact in any order.
      const Endpoint x = g.Add("Cast", {g.Feed(RandomTensor(DT_INT32, {kRows, width}, 1, 0, 5000))},
                               {{"DstT", type}});
      const Endpoint ids = g.Feed(Tensor(DT_INT32, {kRows}));
      for (const std::string op : {"Sum", "Max"}) {
        ExpectEqual(Result(g, g.Add("Segment" + op, {x, ids})),
                    Result(g, g.Add(op, {x, g.Ints({0})}, {{"keep_dims", true}})));
      }
    }
  }
}

TEST(LongInputTest, ALongStringIsMappedWhole) {
  std::string text;
  while (text.size() < 200000) text += "Word " + std::to_string(text.size());
  TestGraph g;
  const Endpoint x = g.Feed(Tensor(text)), encoded = g.Add("EncodeBase64", {x});
  EXPECT_TRUE(Result(g, encoded).scalar<std::string>()() == absl::WebSafeBase64Escape(text));
  EXPECT_TRUE(Result(g, g.Add("DecodeBase64", {encoded})).scalar<std::string>()() == text);
  EXPECT_TRUE(Result(g, g.Add("StringUpper", {x})).scalar<std::string>()() ==
              absl::AsciiStrToUpper(text));
}

TEST(LongInputTest, AnErrorGivesItsPlaceInTheWholeInput) {
  Tensor floats(DT_FLOAT, {kLong}), divisors = IotaTensor(DT_INT32, {kLong}, -200000);
  floats.flat<float>()(200000) = NAN;
  TestGraph g;
  const Endpoint checked = g.Add("CheckNumerics", {g.Feed(floats)}, {{"message", ""}});
  const Endpoint quotients = g.Add("FloorDiv", {g.Const(Tensor(1)), g.Feed(divisors)});
  RUNNEL_EXPECT_ERROR(g.Run({checked}), "[200000] is NaN");
  RUNNEL_EXPECT_ERROR(g.Run({quotients}), "element 200000 of y");
}

}  // namespace
}  // namespace runnel::test
