// Non-maximum suppression: choosing boxes by falling score, without those that overlap a chosen
// one.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/quad.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

enum InputIndex { kBoxes, kScores, kMaxOutputSize, kIouThreshold, kScoreThreshold, kSigma };

absl::Status CheckMaxOutputSize(int64_t size) {
  if (size < 0) return InvalidArgument("max_output_size must not be negative, got ", size);
  return absl::OkStatus();
}

absl::Status SuppressionShape(ShapeContext& c) {
  const PartialShape& boxes = c.input(kBoxes);
  const PartialShape& scores = c.input(kScores);
  if (!boxes.IsCompatibleWith({kUnknownDim, 4}) || !scores.IsCompatibleWith({boxes.dim(0)})) {
    return InvalidArgument("boxes and scores must have shapes [n,4] and [n], got ", boxes, " and ",
                           scores);
  }
  if (boxes.dim(0) > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("int32 indices cannot number ", boxes.dim(0), " boxes");
  }
  constexpr const char* kScalars[] = {"max_output_size", "iou_threshold", "score_threshold",
                                      "soft_nms_sigma"};
  for (int i = kMaxOutputSize; i < c.num_inputs(); ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 0, kScalars[i - kMaxOutputSize]));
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

struct Box {
  // Any two opposite corners, as (y, x, y, x).
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])),
        area((bottom - top) * (right - left)) {}

  float top, left, bottom, right, area;
};

// The chosen boxes, four to a group, so that a candidate meets four at a time.
class ChosenBoxes {
 public:
  size_t size() const { return size_; }

  void Add(const Box& box) {
    const size_t lane = size_++ % 4;
    Group& group = lane == 0 ? groups_.emplace_back() : groups_.back();
    group.top[lane] = box.top;
    group.left[lane] = box.left;
    group.bottom[lane] = box.bottom;
    group.right[lane] = box.right;
    group.area[lane] = box.area;
  }

  // Intersection over union with chosen box `i`.
  float Overlap(const Box& box, size_t i) const { return Overlaps(box, groups_[i / 4])[i % 4]; }

  bool AnyOverlapExceeds(const Box& box, float threshold) const {
    // Boxes that overlap tend to have like scores, so the latest are the likeliest.
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
      const IntQuad exceeds = Overlaps(box, *group) > threshold;
      if (exceeds[0] | exceeds[1] | exceeds[2] | exceeds[3]) return true;
    }
    return false;
  }

 private:
  struct Group {
    Quad top, left, bottom, right, area;
  };

  // 0 where either box has no area, as is so for a group's unused lanes.
  static Quad Overlaps(const Box& box, const Group& group) {
    const auto shared = [](Quad low, Quad high, float box_low, float box_high) {
      const Quad length = (high < box_high ? high : box_high) - (low > box_low ? low : box_low);
      return length > 0 ? length : 0;
    };
    const Quad common = shared(group.top, group.bottom, box.top, box.bottom) *
                        shared(group.left, group.right, box.left, box.right);
    return common > 0 ? common / (box.area + group.area - common) : 0;
  }

  std::vector<Group> groups_;
  size_t size_ = 0;
};

struct Candidate {
  // Of equal scores, the earlier box goes first.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }

  float score;
  int32_t index;
  uint32_t compared = 0;  // How many of the chosen boxes have lowered the score already.
};

struct Rules {
  size_t most;
  float iou_threshold;
  float score_threshold;
  float sigma;  // If positive, an overlap lowers a score instead of removing the box.
};

std::vector<Candidate> Choose(const KernelContext& c, int32_t count, const Rules& rules) {
  std::vector<Candidate> queue;
  for (const int64_t i : Watched(count)) {
    const float score = c.input<float>(kScores)[i];
    if (score > rules.score_threshold) WatchedPushBack(queue, {score, static_cast<int32_t>(i)});
  }
  WithWatchedOrder(queue.size(), std::less<>(),
                   [&](auto less) { std::make_heap(queue.begin(), queue.end(), less); });

  std::vector<Candidate> result;
  ChosenBoxes chosen;
  while (result.size() < rules.most && !queue.empty()) {
    NoteWork(100 + static_cast<double>(chosen.size()));
    std::pop_heap(queue.begin(), queue.end());
    const Candidate best = queue.back();
    queue.pop_back();
    const Box box(c.input<float>(kBoxes) + int64_t{4} * best.index);
    if (rules.sigma > 0) {
      float score = best.score;
      for (size_t i = chosen.size(); i > best.compared && score > rules.score_threshold; --i) {
        const float overlap = chosen.Overlap(box, i - 1);
        if (overlap > 0) score *= std::exp(-0.5f / rules.sigma * overlap * overlap);
      }
      if (score != best.score) {
        if (score > rules.score_threshold) {
          queue.push_back({score, best.index, static_cast<uint32_t>(chosen.size())});
          std::push_heap(queue.begin(), queue.end());
        }
        continue;
      }
    } else if (chosen.AnyOverlapExceeds(box, rules.iou_threshold)) {
      continue;
    }
    chosen.Add(box);
    result.push_back(best);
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
    if (!(rules.iou_threshold >= 0 && rules.iou_threshold <= 1)) {
      return InvalidArgument("iou_threshold must be in [0, 1], got ", rules.iou_threshold);
    }
    if (!(rules.sigma >= 0)) {
      return InvalidArgument("soft_nms_sigma must not be negative, got ", rules.sigma);
    }
    return rules;
  }

  absl::Status operator()(KernelContext& c) const {
    RUNNEL_ASSIGN_OR_RETURN(const Rules rules, ReadRules(c));
    const std::vector<Candidate> chosen = Choose(c, count, rules);
    const auto size = static_cast<int64_t>(pads ? rules.most : chosen.size());
    const bool gives_scores = num_outputs == 3;
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {size}));
    if (gives_scores) RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {size}));
    for (const int64_t i : Watched(size)) {
      const Candidate entry = i < std::ssize(chosen) ? chosen[i] : Candidate{};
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
};

absl::StatusOr<Kernel> Suppression(KernelSetup& s) {
  const auto count = static_cast<int32_t>(s.input(kScores).dim(0));
  s.set_flops(1 + 4.0 * count * count);
  return SuppressionKernel{s.num_inputs(), s.num_outputs(), count, s.attr("iou_threshold").Float(),
                           s.attr("pad_to_max_output_size").Bool()};
}

OpBuilder DefineSuppression(OpRegistry& registry, absl::string_view name, absl::string_view type) {
  OpBuilder op = registry.Define(name);
  op.Input(Text("boxes: ", type)).Input(Text("scores: ", type)).Input("max_output_size: int32");
  op.Output("selected_indices: int32").ComputesInFloat();
  op.Shape(SuppressionShape).Kernel(Suppression);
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
}

}  // namespace runnel::internal
