#include "runnel/executor/threads/waking.h"

#include "gtest/gtest.h"

namespace runnel::internal {
namespace {

// Whether the last of many pieces of work, which begin `period` apart, gets help.
bool GetsHelp(double estimate, double nanoseconds, double period) {
  Waking waking;
  for (int i = 0; i < 100; ++i) {
    waking.IsWorthIt(estimate, i * period);
    waking.Pause(i * period + nanoseconds);
  }
  return waking.IsWorthIt(estimate, 100 * period);
}

TEST(WakingTest, ShortWorkGetsHelpOnlyIfItComesBackToBack) {
  EXPECT_FALSE(GetsHelp(30e3, 30e3, 1e6));
  EXPECT_TRUE(GetsHelp(30e3, 30e3, 40e3));
  EXPECT_TRUE(GetsHelp(5e3, 100e3, 110e3));  // Though its estimate is far too low.
}

TEST(WakingTest, LongWorkGetsHelpAtOnce) { EXPECT_TRUE(Waking().IsWorthIt(1e6, 1e12)); }

}  // namespace
}  // namespace runnel::internal
