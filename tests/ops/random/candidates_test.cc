// Candidate samplers. The conformance tests have TensorFlow's classes.

#include <fstream>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

absl::StatusOr<std::vector<Tensor>> Unigrams(AttrMap attrs, const SessionOptions& options = {}) {
  attrs.Set("num_true", 1);
  attrs.Set("range_max", 3);
  attrs.Set("seed", 5);
  const Scope root = Scope::NewRootScope();
  const Operation op =
      AddOp(root, "FixedUnigramCandidateSampler", {AsTensor<int64_t>({2}, {1, 1})}, attrs);
  std::vector<Tensor> results;
  RUNNEL_RETURN_IF_ERROR(ClientSession(root, options).Run({op.output(0), op.output(1)}, &results));
  return results;
}

TEST(CandidatesTest, TooFewLikelyClassesAreAnError) {
  RUNNEL_EXPECT_ERROR(
      Unigrams({{"num_sampled", 2}, {"unique", true}, {"unigrams", std::vector<float>{0, 1, 0}}}),
      "only 1 distinct", "the 2");
}

TEST(CandidatesTest, AFileGivesTheWeightsIfItMayBeRead) {
  const std::string path = testing::TempDir() + "/word_counts.csv";
  std::ofstream(path) << "the,x,5\r\n\nof,2.5\n7\n";
  const AttrMap from_file = {{"num_sampled", 40}, {"unique", false}, {"vocab_file", path}};
  EXPECT_EQ(Unigrams(from_file, {.restrict_files = true}).status().code(),
            absl::StatusCode::kPermissionDenied);
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const auto got,
      Unigrams(from_file, {.readable_folders = {testing::TempDir()}, .restrict_files = true}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const auto wanted,
      Unigrams(
          {{"num_sampled", 40}, {"unique", false}, {"unigrams", std::vector<float>{5, 2.5, 7}}}));
  for (size_t i = 0; i < got.size(); ++i) ExpectEqual(got[i], wanted[i]);
}

}  // namespace
}  // namespace runnel::test
