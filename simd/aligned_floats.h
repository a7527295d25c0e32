#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace runnel::internal::simd {

// Uninitialised floats that start on a cache line. Throws std::bad_alloc, as a vector does.
class AlignedFloats {
 public:
  AlignedFloats() = default;
  explicit AlignedFloats(size_t count);

  float* data() { return data_.get(); }
  const float* data() const { return data_.get(); }

  // Makes room for `count` floats. The old values are lost if it has to grow.
  float* Reserve(size_t count) {
    if (count > count_) *this = AlignedFloats(count);
    return data();
  }

 private:
  struct Free {
    void operator()(float* data) const { std::free(data); }
  };

  std::unique_ptr<float, Free> data_;
  size_t count_ = 0;
};

}  // namespace runnel::internal::simd
