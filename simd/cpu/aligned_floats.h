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

 private:
  struct Free {
    void operator()(float* data) const { std::free(data); }
  };

  std::unique_ptr<float, Free> data_;
};

}  // namespace runnel::internal::simd
