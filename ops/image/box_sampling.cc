// SampleDistortedBoundingBox: a random crop that covers enough of some object. The draws and their
// rounding follow TensorFlow's, so that the same seeds give the same crop.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/random/seeding.h"

namespace runnel::internal {
namespace {

enum InputIndex { kImageSize, kBoxes, kMinCovered, kSeed };

constexpr int64_t kLargestInt = std::numeric_limits<int32_t>::max();
// If so many crops have failed, the rules are taken to be impossible, whatever max_attempts allows.
constexpr int64_t kMostAttempts = 1 << 20;

absl::Status CheckMinCovered(float share) {
  if (share >= 0) return absl::OkStatus();
  return InvalidArgument("min_object_covered must not be negative, got ", share);
}

absl::Status CheckRange(const ShapeContext& c, absl::string_view name, float highest) {
  const std::vector<float>& range = c.attr(name).Floats();
  if (range.size() == 2 &&
      std::ranges::all_of(range, [&](float x) { return x > 0 && x <= highest; }))
    return absl::OkStatus();
  return InvalidArgument(name, " must be two numbers in (0, ", highest, "], got ",
                         c.attr(name).DebugString());
}

absl::Status SamplingShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRange(c, "aspect_ratio_range", std::numeric_limits<float>::max()));
  RUNNEL_RETURN_IF_ERROR(CheckRange(c, "area_range", 1));
  RUNNEL_RETURN_IF_ERROR(CheckMinCovered(c.attr("min_object_covered").Float()));
  if (const int64_t attempts = c.attr("max_attempts").Int();
      attempts < 1 || attempts > kLargestInt) {
    return InvalidArgument("max_attempts must be from 1 to ", kLargestInt, ", got ", attempts);
  }
  if (!c.input(kImageSize).IsCompatibleWith({3}) ||
      !c.input(kBoxes).IsCompatibleWith({kUnknownDim, kUnknownDim, 4})) {
    return InvalidArgument(
        "image_size and bounding_boxes must have shapes [3] and [batch,n,4], got ",
        c.input(kImageSize), " and ", c.input(kBoxes));
  }
  if (c.num_inputs() > kMinCovered)
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(kMinCovered), 0, "min_object_covered"));
  if (c.num_inputs() > kSeed) RUNNEL_RETURN_IF_ERROR(CheckSeeding(c, Seeding::kSeedInput, kSeed));
  c.set_output(0, {3});
  c.set_output(1, {3});
  c.set_output(2, {1, 1, 4});
  return absl::OkStatus();
}

struct Rectangle {
  float area() const { return static_cast<float>((bottom - top) * (right - left)); }
  float AreaWithin(const Rectangle& other) const {
    const Rectangle both = {std::max(top, other.top), std::max(left, other.left),
                            std::min(bottom, other.bottom), std::min(right, other.right)};
    return both.top > both.bottom || both.left > both.right ? 0 : both.area();
  }

  int64_t top, left, bottom, right;
};

// An unbiased number in [0, count).
int64_t DrawBelow(simd::RandomWords& words, int64_t count) {
  const auto size = static_cast<uint32_t>(count);
  const uint32_t rejected = std::has_single_bit(size) ? 0 : ~uint32_t{0} % size + 1;
  uint32_t word = words.Next();
  while (word < rejected) word = words.Next();
  return word % size;
}

// Any side past the largest image is as good as another.
int64_t RoundSide(float side) {
  return side < 0x1p31f ? std::lrint(std::max(side, 0.f)) : kLargestInt + 1;
}

struct SamplingKernel {
  // Nothing if no crop of the drawn aspect ratio has an area within the range.
  std::optional<Rectangle> Propose(int64_t height, int64_t width, simd::RandomWords& words) const {
    const float uniform = static_cast<float>(words.Next() & 0x7fffff) * 0x1p-23f;
    const float ratio = uniform * (ratios[1] - ratios[0]) + ratios[0];
    if (height == 0 || width == 0 || areas[0] > areas[1] || !(ratio > 0)) return std::nullopt;
    const float least = areas[0] * static_cast<float>(width) * static_cast<float>(height);
    const float most = areas[1] * static_cast<float>(width) * static_cast<float>(height);
    const auto width_at = [&](int64_t rows) { return RoundSide(static_cast<float>(rows) * ratio); };
    const auto area_at = [&](int64_t rows) { return static_cast<float>(rows * width_at(rows)); };

    int64_t tallest = RoundSide(std::sqrt(most / ratio));
    if (width_at(tallest) > width) {
      tallest = static_cast<int64_t>(
          std::min((static_cast<double>(width) + 0.5 - 1e-7f) / ratio, 0x1p31));
      tallest -= width_at(tallest) > width;
    }
    tallest = std::min(tallest, height);
    int64_t rows = std::min(RoundSide(std::sqrt(least / ratio)), tallest);
    if (rows < tallest) rows += DrawBelow(words, tallest - rows + 1);
    // Rounding may have taken the area just out of its range.
    rows += area_at(rows) < least;
    rows -= area_at(rows) > most;
    const int64_t columns = width_at(rows);
    if (area_at(rows) < least || area_at(rows) > most || rows < 1 || rows > height || columns < 1 ||
        columns > width)
      return std::nullopt;
    const int64_t top = rows < height ? DrawBelow(words, height - rows) : 0;
    const int64_t left = columns < width ? DrawBelow(words, width - columns) : 0;
    return Rectangle{top, left, top + rows, left + columns};
  }

  absl::StatusOr<CountedVector<Rectangle>> Objects(const float* boxes,
                                                   const Rectangle& whole) const {
    if (count == 0 && !may_use_image)
      return InvalidArgument(
          "bounding_boxes is empty, and use_image_if_no_bounding_boxes is false");
    if (count == 0) return CountedVector<Rectangle>{whole};
    CountedVector<Rectangle> objects;
    objects.reserve(count);
    for (const int64_t i : Watched(count)) {
      int64_t edges[4];
      for (int k = 0; k < 4; ++k) {
        const float edge = boxes[4 * i + k];
        if (!(edge >= 0 && edge <= 1))
          return InvalidArgument("box ", i, " must lie in [0, 1], got ", edge);
        edges[k] = static_cast<int64_t>(
            edge * static_cast<float>(k % 2 == 0 ? whole.bottom : whole.right));
      }
      objects.push_back({edges[0], edges[1], edges[2], edges[3]});
    }
    return objects;
  }

  absl::Status operator()(KernelContext& c) const {
    const int64_t height = read(c.input(kImageSize), 0), width = read(c.input(kImageSize), 1);
    if (std::min(height, width) < 0 || std::max(height, width) >= kLargestInt) {
      return InvalidArgument("the height and the width must be in [0, ", kLargestInt, "), got ",
                             height, " and ", width);
    }
    const float share = min_covered ? *min_covered : *c.input<float>(kMinCovered);
    RUNNEL_RETURN_IF_ERROR(CheckMinCovered(share));
    Rectangle crop = {0, 0, height, width};
    RUNNEL_ASSIGN_OR_RETURN(const CountedVector<Rectangle> objects,
                            Objects(c.input<float>(kBoxes), crop));

    simd::RandomWords words(stream(c));
    for (int64_t attempt = 0; attempt < std::min(attempts, kMostAttempts); ++attempt) {
      NoteWork(100 + kStepNanoseconds * static_cast<double>(count));
      const std::optional<Rectangle> proposed = Propose(height, width, words);
      const auto is_covered = [&](const Rectangle& object) {
        return object.area() >= 1 && proposed->AreaWithin(object) / object.area() >= share;
      };
      if (!proposed || std::ranges::none_of(objects, is_covered)) continue;
      crop = *proposed;
      break;
    }
    write({crop.top, crop.left, 0}, c.output(0));
    write({crop.bottom - crop.top, crop.right - crop.left, -1}, c.output(1));
    const int64_t edges[] = {crop.top, crop.left, crop.bottom, crop.right};
    for (int k = 0; k < 4; ++k) {
      c.output<float>(2)[k] =
          static_cast<float>(edges[k]) / static_cast<float>(k % 2 == 0 ? height : width);
    }
    return absl::OkStatus();
  }

  StreamSource stream;
  std::vector<float> ratios;
  std::vector<float> areas;
  std::optional<float> min_covered;  // Unless it is an input.
  int64_t attempts;
  int64_t count;
  bool may_use_image;
  int64_t (*read)(const void* values, int i);
  void (*write)(std::initializer_list<int64_t> values, void* output);
};

template <typename T>
int64_t ReadSize(const void* values, int i) {
  return static_cast<const T*>(values)[i];
}

template <typename T>
void WriteSizes(std::initializer_list<int64_t> values, void* output) {
  std::ranges::copy(values, static_cast<T*>(output));
}

absl::StatusOr<Kernel> SampleBox(KernelSetup& s) {
  using Types = IndexTypes::With<uint8_t, int8_t, int16_t>;
  const int64_t attempts = s.attr("max_attempts").Int();
  const Seeding seeding = s.num_inputs() > kSeed ? Seeding::kSeedInput : Seeding::kAttrs;
  RUNNEL_ASSIGN_OR_RETURN(StreamSource stream, SetUpStream(s, seeding, kSeed, attempts));
  s.set_flops(1000.0 * attempts);
  return SamplingKernel{
      .stream = std::move(stream),
      .ratios = s.attr("aspect_ratio_range").Floats(),
      .areas = s.attr("area_range").Floats(),
      .min_covered = s.num_inputs() > kMinCovered
                         ? std::nullopt
                         : std::optional(s.attr("min_object_covered").Float()),
      .attempts = attempts,
      .count = s.input(kBoxes).Count(0, 2),
      .may_use_image = s.attr("use_image_if_no_bounding_boxes").Bool(),
      .read = ForType(Types(), s.input_type(0), []<typename T>() { return &ReadSize<T>; }),
      .write = ForType(Types(), s.input_type(0), []<typename T>() { return &WriteSizes<T>; })};
}

OpBuilder DefineSampling(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("image_size: T").Input("bounding_boxes: float");
  op.Output("begin: T").Output("size: T").Output("bboxes: float");
  op.Attr("T: {uint8, int8, int16, int32, int64}")
      .Attr("aspect_ratio_range: list(float) = [0.75, 1.33]");
  op.Attr("area_range: list(float) = [0.05, 1.0]").Attr("max_attempts: int = 100");
  op.Attr("use_image_if_no_bounding_boxes: bool = false").Shape(SamplingShape).Kernel(SampleBox);
  return op;
}

}  // namespace

void RegisterBoxSamplingOps(OpRegistry& registry) {
  DefineSeeding(DefineSampling(registry, "SampleDistortedBoundingBox")
                    .Doc("Draws a random crop of an image that covers enough of one of the boxes.")
                    .Attr("min_object_covered: float = 0.1"),
                Seeding::kAttrs);
  DefineSeeding(DefineSampling(registry, "SampleDistortedBoundingBoxV2")
                    .Doc("Is SampleDistortedBoundingBox with the share to cover as an input.")
                    .Input("min_object_covered: float"),
                Seeding::kAttrs);
  DefineSampling(registry, "StatelessSampleDistortedBoundingBox")
      .Doc("Is SampleDistortedBoundingBoxV2 with its seeds as an input.")
      .Input("min_object_covered: float")
      .Input("seed: Tseed")
      .Attr("Tseed: {int32, int64}");
}

}  // namespace runnel::internal
