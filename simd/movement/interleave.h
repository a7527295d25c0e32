// Vector loops between pixels of a few channels and one array for each channel.
#pragma once

#include <cstdint>

namespace runnel::internal::simd {

inline constexpr int kMaxInterleaved = 4;

// Whether there are loops for so many channels, each of so many bytes.
constexpr bool CanInterleave(int64_t channels, int64_t bytes) {
  return channels >= 2 && channels <= kMaxInterleaved &&
         (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8);
}

// Each moves `count` pixels. Nothing needs to be aligned, and what is written overlaps nothing.
struct InterleavingLoops {
  void (*split)(const char* pixels, char* const* channels, int64_t count);
  void (*join)(const char* const* channels, char* pixels, int64_t count);
};

InterleavingLoops InterleavingLoopsFor(int64_t channels, int64_t bytes);

}  // namespace runnel::internal::simd
