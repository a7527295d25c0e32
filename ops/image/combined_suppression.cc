// Non-maximum suppression within each class, followed by a choice of the best over all classes.
//
// Whether a box is kept depends only on the higher scores of its class. So all classes go through
// one queue, by falling score, and the work ends as soon as there are enough detections.

#include <algorithm>
#include <limits>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/candidate_queue.h"
#include "runnel/ops/image/register.h"
#include "runnel/simd/image/boxes.h"

namespace runnel::internal {
namespace {

enum InputIndex { kBoxes, kScores, kMostPerClass, kMostInAll, kIouThreshold, kScoreThreshold };
enum OutputIndex { kChosenBoxes, kChosenScores, kChosenClasses, kCounts };

absl::Status CombinedShape(ShapeContext& c) {
  const PartialShape& boxes = c.input(kBoxes);
  const PartialShape& scores = c.input(kScores);
  const int64_t classes = scores.dim(2);
  if (!boxes.IsCompatibleWith({kUnknownDim, kUnknownDim, kUnknownDim, 4}) ||
      !scores.IsCompatibleWith({boxes.dim(0), boxes.dim(1), kUnknownDim}) ||
      (boxes.dim(2) != 1 && !DimsAgree(boxes.dim(2), classes))) {
    return InvalidArgument(
        "boxes and scores must have shapes [batch,n,1 or classes,4] and [batch,n,classes], got ",
        boxes, " and ", scores);
  }
  if (MultiplyDims(scores.dim(1), classes) > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("an image may have at most 2^31 - 1 scores, got shape ", scores);
  }
  constexpr const char* kScalars[] = {"max_output_size_per_class", "max_total_size",
                                      "iou_threshold", "score_threshold"};
  for (int i = kMostPerClass; i <= kScoreThreshold; ++i) {
    const char* const name = kScalars[i - kMostPerClass];
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 0, name));
    const int64_t most = i <= kMostInAll ? c.input_int(i).value_or(1) : 1;
    if (most < 1) return InvalidArgument(name, " must be positive, got ", most);
  }
  int64_t size = c.input_int(kMostInAll).value_or(kUnknownDim);
  if (c.attr("pad_per_class").Bool()) {
    static_assert(kUnknownDim < 0, "so that the minimum is unknown if either is");
    size = std::min(size, MultiplyDims(c.input_int(kMostPerClass).value_or(kUnknownDim), classes));
  }
  const int64_t batch = MergeDims(boxes.dim(0), scores.dim(0));
  c.set_output(kChosenBoxes, {batch, size, 4});
  c.set_output(kChosenScores, {batch, size});
  c.set_output(kChosenClasses, {batch, size});
  c.set_output(kCounts, {batch});
  return absl::OkStatus();
}

struct CombinedKernel {
  struct ClassBoxes {
    int64_t count = 0;
    CountedVector<simd::BoxGroup> groups;
  };

  absl::Status operator()(KernelContext& c) const {
    const float iou_threshold = *c.input<float>(kIouThreshold);
    if (!(iou_threshold >= 0 && iou_threshold <= 1)) {
      return InvalidArgument("iou_threshold must be in [0, 1], got ", iou_threshold);
    }
    c.ParallelFor(batch, 0.3 * scores + 300.0 * std::min(size, scores),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t image = begin; image < end; ++image) {
                      const int64_t count = scores == 0 ? 0 : Choose(c, image, iou_threshold);
                      c.output<int32_t>(kCounts)[image] = static_cast<int32_t>(count);
                      for (const int output : {kChosenBoxes, kChosenScores, kChosenClasses}) {
                        const int64_t each = output == kChosenBoxes ? 4 : 1;
                        WatchedFill(c.output<float>(output) + (image * size + count) * each,
                                    (size - count) * each);
                      }
                    }
                  });
    return absl::OkStatus();
  }

  // Writes the detections of one image, and returns their number.
  int64_t Choose(const KernelContext& c, int64_t image, float iou_threshold) const {
    constexpr int64_t kGroupSize = simd::BoxGroup::kSize;
    const int64_t most = std::min(size, most_per_class * classes);
    CandidateQueue queue({c.input<float>(kScores) + image * scores, static_cast<size_t>(scores)},
                         *c.input<float>(kScoreThreshold), 2 * most);
    auto chosen = WatchedZeros<CountedVector<ClassBoxes>>(classes);
    const auto has_room = [&](int32_t index) {
      return chosen[index % classes].count < most_per_class;
    };
    int64_t count = 0;
    while (count < most) {
      const std::optional<BoxCandidate> best = queue.Pop(has_room);
      if (!best) break;
      ClassBoxes& own = chosen[best->index % classes];
      NoteWork(100 + static_cast<double>(own.count));
      if (!has_room(best->index)) continue;
      const int64_t index = image * scores + best->index;
      const float* const corners =
          c.input<float>(kBoxes) + 4 * (shares_boxes ? index / classes : index);
      const simd::Box box(corners);
      if (simd::AnyOverlapExceeds(box, own.groups.data(), own.groups.size(), iou_threshold))
        continue;
      const int64_t place = own.count++ % kGroupSize;
      (place == 0 ? own.groups.emplace_back() : own.groups.back()).Set(place, box);

      const int64_t at = image * size + count++;
      for (int k = 0; k < 4; ++k) {
        c.output<float>(kChosenBoxes)[4 * at + k] =
            clips ? std::clamp(corners[k], 0.f, 1.f) : corners[k];
      }
      c.output<float>(kChosenScores)[at] = best->score;
      c.output<float>(kChosenClasses)[at] = static_cast<float>(best->index % classes);
    }
    return count;
  }

  int64_t batch;
  int64_t scores;  // Of each image, like `size`.
  int64_t size;
  int64_t most_per_class;
  int32_t classes;
  bool shares_boxes;
  bool clips;
};

absl::StatusOr<Kernel> CombinedSuppression(KernelSetup& s) {
  const TensorShape& scores = s.input(kScores);
  s.set_flops(1 + 20.0 * scores.num_elements());
  return CombinedKernel{.batch = scores.dim(0),
                        .scores = scores.Count(1),
                        .size = s.output(kChosenScores).dim(1),
                        .most_per_class = s.ints(kMostPerClass)[0],
                        .classes = static_cast<int32_t>(scores.dim(2)),
                        .shares_boxes = s.input(kBoxes).dim(2) == 1,
                        .clips = s.attr("clip_boxes").Bool()};
}

}  // namespace

void RegisterCombinedSuppressionOps(OpRegistry& registry) {
  registry.Define("CombinedNonMaxSuppression")
      .Doc("Suppresses overlapping boxes within each class, and keeps the best of each image.")
      .Input("boxes: float")
      .Input("scores: float")
      .Parameter("max_output_size_per_class: int32")
      .Parameter("max_total_size: int32")
      .Input("iou_threshold: float")
      .Input("score_threshold: float")
      .Output("nmsed_boxes: float")
      .Output("nmsed_scores: float")
      .Output("nmsed_classes: float")
      .Output("valid_detections: int32")
      .Attr("pad_per_class: bool = false")
      .Attr("clip_boxes: bool = true")
      .Shape(CombinedShape)
      .Kernel(CombinedSuppression);
}

}  // namespace runnel::internal
