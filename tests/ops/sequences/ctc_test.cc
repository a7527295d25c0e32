#include <cmath>
#include <map>
#include <vector>

#include "runnel/testing/testing.h"
#include "runnel/tests/simd/for_each_target.h"

namespace runnel::test {
namespace {

constexpr int kSteps = 6, kClasses = 3, kBlank = 2;

// The probability of each string of labels, by going through all alignments.
std::map<std::vector<int32_t>, double> Enumerate(const Tensor& logits) {
  std::map<std::vector<int32_t>, double> strings;
  for (int alignment = 0; alignment < std::pow(kClasses, kSteps); ++alignment) {
    std::vector<int32_t> labels;
    double probability = 1;
    for (int t = 0, rest = alignment, previous = kBlank; t < kSteps; ++t, rest /= kClasses) {
      const double* const row = logits.flat<double>().data() + t * kClasses;
      const int label = rest % kClasses;
      probability *=
          std::exp(row[label]) / (std::exp(row[0]) + std::exp(row[1]) + std::exp(row[2]));
      if (label != kBlank && label != previous) labels.push_back(label);
      previous = label;
    }
    strings[labels] += probability;
  }
  return strings;
}

absl::StatusOr<Tensor> Loss(const Tensor& logits, const std::vector<int32_t>& labels) {
  Tensor indices(DT_INT64, {std::ssize(labels), 2});
  FillFn<int64_t>(&indices, [](int i) { return i % 2 * (i / 2); });
  const Tensor length = AsTensor<int32_t>({static_cast<int32_t>(logits.shape().dim(0))});
  return RunOp("CTCLoss", {logits, indices, AsTensor<int32_t>(labels), length});
}

TEST(CtcLossTest, SumsAllAlignmentsOnEveryTarget) {
  const Tensor logits = RandomTensor(DT_DOUBLE, {kSteps, 1, kClasses}, 1, -3, 3);
  const auto strings = Enumerate(logits);
  internal::simd::ForEachTarget([&] {
    for (const auto& [labels, probability] : strings) {
      // A lone blank is padding, and so stands for no labels.
      ExpectClose(Loss(logits, labels.empty() ? std::vector{kBlank} : labels),
                  AsTensor<double>({-std::log(probability)}), 1e-12, 0);
    }
  });
}

TEST(CtcLossTest, StaysFiniteWhereAProbabilityUnderflows) {
  ExpectClose(Loss(AsTensor<float>({-2000, 0, -2000}, {1, 1, 3}), {0}), AsTensor<float>({2000}));
}

TEST(CtcBeamSearchTest, IsExactWithAWideEnoughBeam) {
  const Tensor logits = RandomTensor(DT_DOUBLE, {kSteps, 1, kClasses}, 2, -3, 3);
  const auto strings = Enumerate(logits);
  const int paths = static_cast<int>(strings.size());
  const auto outputs =
      RunOpOutputs("CTCBeamSearchDecoder", {logits, AsTensor<int32_t>({kSteps})},
                   {{"beam_width", 1000}, {"top_paths", paths}, {"merge_repeated", false}});
  RUNNEL_ASSERT_OK(outputs.status());
  for (int i = 0; i < paths; ++i) {
    const auto labels = (*outputs)[paths + i].flat<int64_t>();
    EXPECT_NEAR(outputs->back().flat<double>()(i),
                std::log(strings.at({labels.begin(), labels.end()})), 1e-6);
  }
}

TEST(CtcGreedyDecoderTest, TakesAnEmptyBatch) {
  const auto outputs =
      RunOpOutputs("CTCGreedyDecoder", {Tensor(DT_FLOAT, {2, 0, 3}), Tensor(DT_INT32, {0})});
  RUNNEL_ASSERT_OK(outputs.status());
  ExpectEqual((*outputs)[2], AsTensor<int64_t>({0, 0}));
}

}  // namespace
}  // namespace runnel::test
