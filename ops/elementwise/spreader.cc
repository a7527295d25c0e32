#include "runnel/ops/elementwise/spreader.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runnel/simd/cpu/lane.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Returns pick.operator()<T>() for a type of the size of an element.
template <typename Pick>
auto ForPlainElement(int bytes, Pick pick) {
  if (bytes == kMaxPlainBytes) return pick.template operator()<std::array<uint64_t, 2>>();
  return simd::ForWord(bytes, pick);
}

// What every processor stores with one instruction.
constexpr int64_t kVectorBytes = 16;
constexpr int64_t kLineBytes = Spreader::kSlack;

template <typename T>
auto Copies(const char* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  std::array<T, kVectorBytes / sizeof(T)> copies;
  copies.fill(value);
  return copies;
}

template <typename T>
void FillBytes(const char* element, int64_t bytes, char* to) {
  const auto copies = Copies<T>(element);
  for (int64_t at = 0; at < bytes; at += kLineBytes) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kLineBytes; i += kVectorBytes) {
      std::memcpy(to + at + i, &copies, kVectorBytes);
    }
  }
}

// Each element of the input fills a row.
template <typename T>
void RepeatElements(const char* from, int64_t length, int64_t first, int64_t count, char* to) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t row = length * kSize, total = count * kSize;
  from += first / length * kSize;
  int64_t at = (length - first % length) * kSize;
  FillBytes<T>(from, std::min(at, total), to);
  if (row <= kVectorBytes) {
    for (; at < total; at += row) {
      const auto copies = Copies<T>(from += kSize);
      std::memcpy(to + at, &copies, kVectorBytes);
    }
  }
  for (; at < total; at += row) FillBytes<T>(from += kSize, std::min(row, total - at), to + at);
}

// Each row is the same run of the input.
template <typename T>
void RepeatRun(const char* from, int64_t length, int64_t first, int64_t count, char* to) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t row = length * kSize, total = count * kSize;
  int64_t phase = first % length * kSize;
  if (row > kLineBytes) {
    for (int64_t at = 0; at < total; at += row - phase, phase = 0) {
      std::memcpy(to + at, from + phase, std::min(row - phase, total - at));
    }
    return;
  }
  // One line's worth is put together, and then stored wherever the same phase comes again.
  for (int64_t at = 0; at < std::min(total, kLineBytes); at += kSize) {
    std::memcpy(to + at, from + phase, kSize);
    phase = phase + kSize == row ? 0 : phase + kSize;
  }
  if (total <= kLineBytes) return;
  char line[kLineBytes];
  std::memcpy(line, to, kLineBytes);
  const int64_t step = kLineBytes / row * row;
  for (int64_t at = step; at < total; at += step) std::memcpy(to + at, line, kLineBytes);
}

}  // namespace

Spreader::Spreader(const TensorShape& input, const TensorShape& output, int element_bytes)
    : element_bytes_(element_bytes) {
  int64_t stride = element_bytes;
  for (int i = 1; i <= output.rank(); ++i) {
    const int64_t size = output.dim(-i);
    if (size == 1) continue;
    const bool varies = i <= input.rank() && input.dim(-i) != 1;
    if (sizes_.empty() || varies != (strides_.back() != 0)) {
      sizes_.push_back(1);
      strides_.push_back(varies ? stride : 0);
    }
    sizes_.back() *= size;
    if (!varies) continue;
    stride *= size;
    period_ = output.Count(output.rank() - i);
  }
  write_plane_ = ForPlainElement(element_bytes, [&]<typename T>() {
    return strides_[0] == 0 ? &RepeatElements<T> : &RepeatRun<T>;
  });
}

void Spreader::Spread(const void* input, int64_t begin, int64_t count, void* to) const {
  const int64_t plane_size = sizes_[0] * sizes_[1];
  int64_t plane = begin / plane_size, first = begin % plane_size;
  for (int64_t done = 0; done < count; ++plane, first = 0) {
    int64_t offset = 0, rest = plane;
    for (size_t i = 2; i < sizes_.size(); rest /= sizes_[i++]) {
      offset += rest % sizes_[i] * strides_[i];
    }
    const int64_t size = std::min(plane_size - first, count - done);
    write_plane_(static_cast<const char*>(input) + offset, sizes_[0], first, size,
                 static_cast<char*>(to) + done * element_bytes_);
    done += size;
  }
}

void Spreader::Fill(const void* element, int element_bytes, int64_t count, void* to) {
  ForPlainElement(element_bytes, [&]<typename T>() {
    FillBytes<T>(static_cast<const char*>(element), count * element_bytes, static_cast<char*>(to));
  });
}

}  // namespace runnel::internal
