// Uniform and normal numbers, one at a time, for samplers that do not know how many they will need.
#pragma once

#include "runnel/simd/random/draws.h"

namespace runnel::internal {

class Variates {
 public:
  explicit Variates(const simd::Philox& stream) : stream_(stream) {}

  // In (0, 1], so its logarithm is finite.
  double Uniform() {
    if (uniforms_left_ == 0) [[unlikely]] {
      Refill(uniforms_);
      uniforms_left_ = kBatch;
    }
    return 1 - uniforms_[--uniforms_left_];
  }

  double Normal() {
    if (normals_left_ == 0) [[unlikely]] {
      alignas(64) double uniforms[kBatch];
      Refill(uniforms);
      simd::BoxMuller(uniforms, kBlocks, normals_);
      normals_left_ = kBatch;
    }
    return normals_[--normals_left_];
  }

 private:
  static constexpr size_t kBlocks = simd::kBlockGranule, kBatch = 2 * kBlocks;

  [[gnu::noinline]] void Refill(double* uniforms) {
    alignas(64) uint32_t words[4 * kBlocks];
    stream_.Generate(kBlocks, words);
    stream_ = stream_.After(kBlocks);
    simd::UniformDoubles(words, kBlocks, uniforms);
  }

  alignas(64) double uniforms_[kBatch];
  alignas(64) double normals_[kBatch];
  simd::Philox stream_;
  size_t uniforms_left_ = 0, normals_left_ = 0;
};

}  // namespace runnel::internal
