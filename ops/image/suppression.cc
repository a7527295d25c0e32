// Non-maximum suppression: choosing boxes by falling score, without those that overlap a chosen
// one.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/candidate_queue.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/image/boxes.h"

namespace runnel::internal {
namespace {

constexpr size_t kGroupSize = simd::BoxGroup::kSize;

enum InputIndex { kBoxes, kScores, kMaxOutputSize, kIouThreshold, kScoreThreshold, kSigma };

absl::Status CheckMaxOutputSize(int64_t size) {
  if (size < 0) return InvalidArgument("max_output_size must not be negative, got ", size);
  return absl::OkStatus();
}

// With `has_overlaps`, input 0 holds the overlap of each pair of boxes instead of their corners.
absl::Status SuppressionShape(ShapeContext& c, bool has_overlaps) {
  const PartialShape& boxes = c.input(kBoxes);
  const PartialShape& scores = c.input(kScores);
  if (has_overlaps) {
    const int64_t count = MergeDims(scores.dim(0), boxes.dim(0));
    if (!boxes.IsCompatibleWith({count, count}) || !scores.IsCompatibleWith({count})) {
      return InvalidArgument("overlaps and scores must have shapes [n,n] and [n], got ", boxes,
                             " and ", scores);
    }
  } else if (!boxes.IsCompatibleWith({kUnknownDim, 4}) ||
             !scores.IsCompatibleWith({boxes.dim(0)})) {
    return InvalidArgument("boxes and scores must have shapes [n,4] and [n], got ", boxes, " and ",
                           scores);
  }
  if (boxes.dim(0) > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("int32 indices cannot number ", boxes.dim(0), " boxes");
  }
  const char* const scalars[] = {"max_output_size",
                                 has_overlaps ? "overlap_threshold" : "iou_threshold",
                                 "score_threshold", "soft_nms_sigma"};
  for (int i = kMaxOutputSize; i < c.num_inputs(); ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 0, scalars[i - kMaxOutputSize]));
  }
  int64_t size = kUnknownDim;
  if (c.attr("pad_to_max_output_size").Bool()) {
    if (const std::optional<int64_t> most = c.input_int(kMaxOutputSize)) {
      RUNNEL_RETURN_IF_ERROR(CheckMaxOutputSize(*most));
      size = *most;
    }
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, {size});
  if (c.num_outputs() > 1) c.set_output(c.num_outputs() - 1, PartialShape::Scalar());
  return absl::OkStatus();
}

struct Rules {
  size_t most;
  float iou_threshold;
  float score_threshold;
  float sigma;  // If positive, an overlap lowers a score instead of removing the box.
};

// The score of `candidate`, lowered for each of the `count` chosen boxes that it has yet to meet.
float Soften(const BoxCandidate& candidate, const simd::Box& box, const simd::BoxGroup* chosen,
             size_t count, const Rules& rules) {
  float score = candidate.score;
  float overlaps[kGroupSize];
  for (size_t i = count; i-- > candidate.compared && score > rules.score_threshold;) {
    if (i + 1 == count || (i + 1) % kGroupSize == 0) {
      simd::MeasureOverlaps(box, chosen[i / kGroupSize], overlaps);
    }
    const float overlap = overlaps[i % kGroupSize];
    if (overlap > 0) score *= std::exp(-0.5f / rules.sigma * overlap * overlap);
  }
  return score;
}

std::vector<BoxCandidate> Choose(const KernelContext& c, size_t count, const Rules& rules) {
  CandidateQueue queue({c.input<float>(kScores), count}, rules.score_threshold, 2 * rules.most);
  std::vector<BoxCandidate> result;
  // Boxes that overlap tend to have like scores, so the latest are looked at first.
  std::vector<simd::BoxGroup> chosen;
  while (result.size() < rules.most) {
    NoteWork(100 + static_cast<double>(result.size()));
    const std::optional<BoxCandidate> best = queue.Pop();
    if (!best) break;
    const simd::Box box(c.input<float>(kBoxes) + int64_t{4} * best->index);
    if (rules.sigma > 0) {
      const float score = Soften(*best, box, chosen.data(), result.size(), rules);
      if (score != best->score) {
        if (score > rules.score_threshold) {
          queue.Push({score, best->index, static_cast<uint32_t>(result.size())});
        }
        continue;
      }
    } else if (simd::AnyOverlapExceeds(box, chosen.data(), chosen.size(), rules.iou_threshold)) {
      continue;
    }
    const size_t place = result.size() % kGroupSize;
    (place == 0 ? chosen.emplace_back() : chosen.back()).Set(place, box);
    result.push_back(*best);
  }
  return result;
}

std::vector<BoxCandidate> ChooseByOverlaps(const KernelContext& c, size_t count,
                                           const Rules& rules) {
  CandidateQueue queue({c.input<float>(kScores), count}, rules.score_threshold, 2 * rules.most);
  std::vector<BoxCandidate> result;
  while (result.size() < rules.most) {
    NoteWork(100 + static_cast<double>(result.size()));
    const std::optional<BoxCandidate> best = queue.Pop();
    if (!best) break;
    const float* const overlaps = c.input<float>(kBoxes) + best->index * count;
    const auto removes = [&](const BoxCandidate& chosen) {
      return overlaps[chosen.index] > rules.iou_threshold;
    };
    if (std::none_of(result.rbegin(), result.rend(), removes)) result.push_back(*best);
  }
  return result;
}

// Each version of the op adds inputs or outputs to those of the one before.
struct SuppressionKernel {
  absl::StatusOr<Rules> ReadRules(const KernelContext& c) const {
    const auto scalar = [&](int i, float absent) {
      return i < num_inputs ? *c.input<float>(i) : absent;
    };
    const int32_t most = *c.input<int32_t>(kMaxOutputSize);
    RUNNEL_RETURN_IF_ERROR(CheckMaxOutputSize(most));
    const Rules rules = {static_cast<size_t>(most), scalar(kIouThreshold, iou_threshold_attr),
                         scalar(kScoreThreshold, std::numeric_limits<float>::lowest()),
                         scalar(kSigma, 0)};
    if (!has_overlaps && !(rules.iou_threshold >= 0 && rules.iou_threshold <= 1)) {
      return InvalidArgument("iou_threshold must be in [0, 1], got ", rules.iou_threshold);
    }
    if (!(rules.sigma >= 0)) {
      return InvalidArgument("soft_nms_sigma must not be negative, got ", rules.sigma);
    }
    return rules;
  }

  absl::Status operator()(KernelContext& c) const {
    RUNNEL_ASSIGN_OR_RETURN(const Rules rules, ReadRules(c));
    const std::vector<BoxCandidate> chosen =
        (has_overlaps ? ChooseByOverlaps : Choose)(c, count, rules);
    const auto size = static_cast<int64_t>(pads ? rules.most : chosen.size());
    const bool gives_scores = num_outputs == 3;
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {size}));
    if (gives_scores) RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {size}));
    for (const int64_t i : Watched(size)) {
      const BoxCandidate entry = i < std::ssize(chosen) ? chosen[i] : BoxCandidate{};
      c.output<int32_t>(0)[i] = entry.index;
      if (gives_scores) c.output<float>(1)[i] = entry.score;
    }
    if (num_outputs > 1) *c.output<int32_t>(num_outputs - 1) = static_cast<int32_t>(chosen.size());
    return absl::OkStatus();
  }

  int num_inputs;
  int num_outputs;
  int32_t count;
  float iou_threshold_attr;
  bool pads;
  bool has_overlaps;
};

absl::StatusOr<Kernel> Suppression(KernelSetup& s, bool has_overlaps) {
  const auto count = static_cast<int32_t>(s.input(kScores).dim(0));
  s.set_flops(1 + 4.0 * count * count);
  return SuppressionKernel{s.num_inputs(),
                           s.num_outputs(),
                           count,
                           s.attr("iou_threshold").Float(),
                           s.attr("pad_to_max_output_size").Bool(),
                           has_overlaps};
}

OpBuilder DefineSuppression(OpRegistry& registry, absl::string_view name, absl::string_view type,
                            bool has_overlaps = false) {
  OpBuilder op = registry.Define(name);
  op.Input(Text(has_overlaps ? "overlaps: " : "boxes: ", type))
      .Input(Text("scores: ", type))
      .Input("max_output_size: int32");
  op.Output("selected_indices: int32").ComputesInFloat();
  op.ShapeClosure([=](ShapeContext& c) { return SuppressionShape(c, has_overlaps); });
  op.Kernel([=](KernelSetup& s) { return Suppression(s, has_overlaps); });
  if (type == "T") op.Attr("T: {half, float} = DT_FLOAT");
  return op;
}

}  // namespace

void RegisterSuppressionOps(OpRegistry& registry) {
  constexpr char kThresholdType[] = "T_threshold: {half, float} = DT_FLOAT";
  constexpr char kPads[] = "pad_to_max_output_size: bool = false";
  DefineSuppression(registry, "NonMaxSuppression", "float")
      .Doc("NonMaxSuppressionV2, with the threshold as an attr.")
      .Attr("iou_threshold: float = 0.5");
  DefineSuppression(registry, "NonMaxSuppressionV2", "T")
      .Doc("Chooses boxes by falling score, leaving out those that overlap a chosen one too much.")
      .Input("iou_threshold: T_threshold")
      .Attr(kThresholdType);
  DefineSuppression(registry, "NonMaxSuppressionV3", "T")
      .Doc("NonMaxSuppressionV2 among the boxes whose scores are above a threshold.")
      .Input("iou_threshold: T_threshold")
      .Input("score_threshold: T_threshold")
      .Attr(kThresholdType);
  DefineSuppression(registry, "NonMaxSuppressionV4", "T")
      .Doc("NonMaxSuppressionV3, which also counts the chosen boxes and can pad them with zeros.")
      .Input("iou_threshold: T_threshold")
      .Input("score_threshold: T_threshold")
      .Output("valid_outputs: int32")
      .Attr(kThresholdType)
      .Attr(kPads);
  DefineSuppression(registry, "NonMaxSuppressionV5", "T")
      .Doc("NonMaxSuppressionV4, in which an overlap may lower a score instead (Soft-NMS).")
      .Input("iou_threshold: T")
      .Input("score_threshold: T")
      .Input("soft_nms_sigma: T")
      .Output("selected_scores: T")
      .Output("valid_outputs: int32")
      .Attr(kPads);
  DefineSuppression(registry, "NonMaxSuppressionWithOverlaps", "float", /*has_overlaps=*/true)
      .Doc("NonMaxSuppressionV3, given the overlap of each pair of boxes.")
      .Input("overlap_threshold: float")
      .Input("score_threshold: float");
}

}  // namespace runnel::internal
