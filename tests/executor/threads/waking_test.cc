#include "runnel/executor/threads/waking.h"

#include "gtest/gtest.h"

namespace runnel::internal {
namespace {

// Whether the last of many pieces of work, which begin `period` apart, gets help.
bool GetsHelp(double nanoseconds, double period) {
  Waking waking;
  for (int i = 0; i < 100; ++i) waking.IsWorthIt(nanoseconds, i * period);
  return waking.IsWorthIt(nanoseconds, 100 * period);
}

TEST(WakingTest, ShortWorkGetsHelpOnlyIfItComesBackToBack) {
  EXPECT_FALSE(GetsHelp(30e3, 1e6));
  EXPECT_TRUE(GetsHelp(30e3, 40e3));
}

TEST(WakingTest, LongWorkGetsHelpAtOnce) { EXPECT_TRUE(Waking().IsWorthIt(1e6, 1e12)); }

}  // namespace
}  // namespace runnel::internal
