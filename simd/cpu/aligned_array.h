#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace runnel::internal::simd {

// Uninitialised memory that starts on a cache line. Throws std::bad_alloc, as a vector does.
class AlignedArray {
 public:
  AlignedArray() = default;
  AlignedArray(size_t count, size_t bytes_each);

  template <typename T = void>
  T* data() {
    return static_cast<T*>(data_.get());
  }
  template <typename T = void>
  const T* data() const {
    return static_cast<const T*>(data_.get());
  }

 private:
  struct Free {
    void operator()(void* data) const { std::free(data); }
  };

  std::unique_ptr<void, Free> data_;
};

}  // namespace runnel::internal::simd
