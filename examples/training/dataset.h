// Labelled grey images for the training example, held in memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runnel/tensor/tensor.h"

inline constexpr int kSide = 28;

class Dataset {
 public:
  // Noisy discs, squares, crosses and triangles, of random size and place.
  static Dataset Generate(int count);
  // From TFRecord files of Examples with an "image/encoded" (PNG, JPEG, GIF or BMP, of any size)
  // and a "label" that counts from 0.
  static absl::StatusOr<Dataset> Read(const std::vector<std::string>& paths);

  int64_t size() const { return static_cast<int64_t>(labels_.size()); }
  int num_classes() const;

  // Moves every tenth image into a set of its own.
  Dataset HoldOut();

  // Images [count, kSide, kSide, 1] and their labels. The same seed gives the same sample.
  std::vector<runnel::Tensor> Sample(int count, uint64_t seed) const;
  std::vector<runnel::Tensor> All() const;

 private:
  void Add(const float* image, int32_t label);
  const float* image(int64_t i) const { return &pixels_[i * kSide * kSide]; }

  std::vector<float> pixels_;  // From 0 to 1.
  std::vector<int32_t> labels_;
};
