#include "examples/training/dataset.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "runnel/cc_api/runnel.h"

using namespace runnel;

namespace {

constexpr int kPixels = kSide * kSide;
constexpr int kMaxClasses = 10000;

// Whether a figure of radius 1 around the origin covers the point.
bool Covers(int figure, float x, float y) {
  const float far = std::max(std::abs(x), std::abs(y)), near = std::min(std::abs(x), std::abs(y));
  switch (figure) {
    case 0:
      return x * x + y * y < 1;
    case 1:
      return far < 0.9f;
    case 2:
      return far < 1 && near < 0.3f;
    default:
      return y < 1 && 2 * std::abs(x) < y + 1;
  }
}

// Takes a serialized Example, and gives its image and its label.
absl::StatusOr<Callable> PrepareDecoder() {
  Scope root = Scope::NewRootScope();
  auto record = ops::Placeholder(root, DT_STRING);
  const Tensor no_names(DT_STRING, {0});
  auto features = ops::ParseExampleV2(root, record, no_names, no_names, {"image/encoded", "label"},
                                      no_names, {no_names, Tensor(DT_INT64, {0})}, 0, {}, {}, {},
                                      {TensorShape(), TensorShape()});
  auto colours = ops::DecodeImage(root, features.dense_values[0],
                                  ops::DecodeImage::Channels(3).ExpandAnimations(false));
  auto small = ops::ResizeBilinear(root, ops::ExpandDims(root, colours, 0), {kSide, kSide},
                                   ops::ResizeBilinear::HalfPixelCenters(true));
  const Output grey = ops::Mean(root, small, 3) / 255;
  return ClientSession(root).Prepare({record}, {grey, features.dense_values[1]});
}

}  // namespace

Dataset Dataset::Generate(int count) {
  std::mt19937 random;
  const auto between = [&](float low, float high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  Dataset data;
  for (int i = 0; i < count; ++i) {
    const int figure = static_cast<int>(random() % 4);
    const float radius = between(6, 11);
    const float left = between(radius, kSide - radius), top = between(radius, kSide - radius);
    float image[kPixels];
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        image[y * kSide + x] =
            between(0, 0.4f) + (Covers(figure, (x - left) / radius, (y - top) / radius) ? 0.6f : 0);
      }
    }
    data.Add(image, figure);
  }
  return data;
}

absl::StatusOr<Dataset> Dataset::Read(const std::vector<std::string>& paths) {
  RUNNEL_ASSIGN_OR_RETURN(const Callable decode, PrepareDecoder());
  Dataset data;
  for (const std::string& path : paths) {
    RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path));
    std::string record;
    for (int64_t i = 0; reader.Next(&record); ++i) {
      std::vector<Tensor> decoded;
      const absl::Status status = decode.Run({Tensor(record)}, &decoded);
      if (!status.ok()) return InvalidArgument(path, ": record ", i, ": ", status.message());
      const int64_t label = decoded[1].scalar<int64_t>()();
      if (label < 0 || label >= kMaxClasses) {
        return InvalidArgument(path, ": record ", i, ": label ", label, " is not in [0, ",
                               kMaxClasses, ")");
      }
      data.Add(decoded[0].flat<float>().data(), static_cast<int32_t>(label));
    }
    RUNNEL_RETURN_IF_ERROR(reader.status());
  }
  if (data.size() < 2)
    return InvalidArgument("training needs at least 2 images, got ", data.size());
  return data;
}

int Dataset::num_classes() const { return std::ranges::max(labels_) + 1; }

Dataset Dataset::HoldOut() {
  Dataset kept, held;
  for (int64_t i = 0; i < size(); ++i) (i % 10 == 0 ? held : kept).Add(image(i), labels_[i]);
  *this = std::move(kept);
  return held;
}

std::vector<Tensor> Dataset::Sample(int count, uint64_t seed) const {
  std::mt19937_64 random(seed);
  Dataset sample;
  while (sample.size() < count) {
    const int64_t i = random() % size();
    sample.Add(image(i), labels_[i]);
  }
  return sample.All();
}

std::vector<Tensor> Dataset::All() const {
  Tensor images(DT_FLOAT, {size(), kSide, kSide, 1}), labels(DT_INT32, {size()});
  std::ranges::copy(pixels_, images.flat<float>().data());
  std::ranges::copy(labels_, labels.flat<int32_t>().data());
  return {images, labels};
}

void Dataset::Add(const float* image, int32_t label) {
  pixels_.insert(pixels_.end(), image, image + kPixels);
  labels_.push_back(label);
}
