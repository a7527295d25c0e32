#include "runnel/simd/cpu/targets.h"

#include <bit>
#include <set>

#include "gtest/gtest.h"
#include "runnel/simd/elementwise/interpreter.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

TEST(TargetsTest, FindsTheSameWideTargetsAsHighway) {
#if HWY_ARCH_ARM_A64
  EXPECT_NE(AvailableTargets() & HWY_NEON, 0);  // Every such CPU has it.
#elif defined(RUNNEL_HIDE_AVX512)
  EXPECT_EQ(AvailableTargets() & (HWY_AVX3 | HWY_AVX2), hwy::SupportedTargets() & HWY_AVX2);
#else
  constexpr int64_t kWide = HWY_AVX3 | HWY_AVX2;
  EXPECT_EQ(AvailableTargets() & kWide, hwy::SupportedTargets() & kWide);
#endif
}

TEST(TargetsTest, EachTargetRunsItsOwnCode) {
  std::set<const Interpreter*> seen;
  ForEachTarget([&] { seen.insert(&FloatInterpreter()); });
  EXPECT_EQ(std::ssize(seen), std::popcount<uint64_t>(AvailableTargets()));
}

}  // namespace
}  // namespace runnel::internal::simd
