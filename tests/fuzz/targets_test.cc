// Runs each target without libFuzzer. RUNNEL_SEED and RUNNEL_CASES give other and longer runs.

#include <string>

#include "absl/strings/escaping.h"
#include "gtest/gtest.h"
#include "runnel/tests/fuzz/target.h"
#include "runnel/tests/setting.h"

namespace runnel::fuzz {

void PrintTo(const Target& target, std::ostream* stream) { *stream << target.name; }

namespace {

using FuzzTarget = testing::TestWithParam<Target>;

TEST_P(FuzzTarget, AcceptsItsSeedsAndSurvivesMutationsOfThem) {
  const Target& target = GetParam();
  const Seeds seeds = target.seeds();
  Mutator mutator(test::Setting("RUNNEL_SEED", 1));
  const int cases = test::Setting("RUNNEL_CASES", 400);
  int seeds_accepted = 0, mutants_accepted = 0;
  for (int i = 0; i < cases; ++i) {
    const std::string& seed = mutator.Pick(seeds);
    ASSERT_LE(seed.size(), kMaxInputBytes);
    ASSERT_NO_THROW(seeds_accepted += target.Run(seed).ok()) << absl::CHexEscape(seed);
    const std::string mutant = target.mutate(seed, mutator);
    ASSERT_NO_THROW(mutants_accepted += target.Run(mutant).ok()) << absl::CHexEscape(mutant);
  }
  // A few seeds read files, or hold a feature of another type than is asked for.
  EXPECT_GT(seeds_accepted, cases * 0.8);
  // Mutations must get past the framing, and must do harm.
  EXPECT_GT(mutants_accepted, cases * 0.05);
  EXPECT_LT(mutants_accepted, seeds_accepted);
}

INSTANTIATE_TEST_SUITE_P(All, FuzzTarget, testing::ValuesIn(AllTargets()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace runnel::fuzz
