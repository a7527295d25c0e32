#include "runnel/executor/profile_report.h"

#include "gmock/gmock.h"

namespace runnel {
namespace {

using testing::HasSubstr;

// Two runs, in one of which a second thread helps with node "a".
Profile TwoRuns() {
  return {.events = {{"a", "MatMul", 0, 5000, 2000, 8000},
                     {"a", "MatMul", 1, 5500, 1000, 0, /*is_assist=*/true},
                     {"b", "MatMul", 0, 7000, 1000, 4000},
                     {"c", "Relu", 0, 8000, 3000},
                     {"a", "MatMul", 0, 11000, 2000, 8000}},
          .runs = 2,
          .wall_ns = 9000};
}

TEST(ProfileReport, TotalsAreForOneRunAndLeaveOutAssists) {
  const std::vector<ProfileTotal> ops = TimeByOp(TwoRuns());
  ASSERT_EQ(ops.size(), 2);
  EXPECT_EQ(ops[0].op, "MatMul");
  EXPECT_EQ(ops[0].calls, 1.5);
  EXPECT_EQ(ops[0].microseconds, 2.5);
  EXPECT_EQ(ops[0].share, 0.625);
  EXPECT_EQ(ops[0].gigaflops_per_second, 4);
}

TEST(ProfileReport, ListsTheSlowestNodes) {
  const std::string report = ProfileReport(TwoRuns(), 2);
  EXPECT_THAT(report, HasSubstr("2 runs, 4.50 us a run"));
  EXPECT_THAT(report, testing::ContainsRegex("a \\(MatMul\\)\n.*c \\(Relu\\)\nand 1 more"));
  EXPECT_THAT(ProfileReport({}), HasSubstr("0 runs, 0.00 us a run"));
}

TEST(ProfileReport, TheTraceHasALaneForEachThread) {
  const std::string trace = ProfileTrace(TwoRuns());
  EXPECT_THAT(
      trace,
      HasSubstr(R"({"args":{"name":"thread 1"},"name":"thread_name","ph":"M","pid":1,"tid":2})"));
  EXPECT_THAT(
      trace,
      HasSubstr(R"("cat":"assist","dur":1.0,"name":"a","ph":"X","pid":1,"tid":2,"ts":0.5})"));
}

TEST(ProfileReport, NamesStayTextInTheTrace) {
  EXPECT_THAT(ProfileTrace({.events = {{"\"},\\\nż\xff", "Op"}}}), HasSubstr(R"("name":"\"},\\\nż)"
                                                                             "\uFFFD\","));
}

}  // namespace
}  // namespace runnel
