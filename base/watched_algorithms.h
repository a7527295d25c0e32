// Standard algorithms that a deadline or a cancellation can stop. See base/interrupt_watch.h.
#pragma once

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/base/interruption.h"

namespace runnel::internal {

// Writing memory that has not been touched before.
inline constexpr double kByteNanoseconds = 0.25;

template <typename From, typename To>
void WatchedCopy(const From* from, int64_t count, To* to) {
  for (const auto [at, size] : Pieces(count, sizeof(To) * kByteNanoseconds)) {
    std::copy_n(from + at, size, to + at);
  }
}

template <typename T>
void WatchedFill(T* to, int64_t count, const std::type_identity_t<T> value = T()) {
  for (const auto [at, size] : Pieces(count, sizeof(T) * kByteNanoseconds)) {
    std::fill_n(to + at, size, value);
  }
}

// A vector of `count` zeros.
template <typename Vector>
Vector WatchedZeros(int64_t count) {
  Vector vector;
  vector.reserve(count);
  for (const auto [at, size] : Pieces(count, sizeof(vector[0]) * kByteNanoseconds)) {
    vector.resize(at + size);
  }
  return vector;
}

template <typename Vector>
[[gnu::noinline]] void WatchedReserve(Vector& vector, size_t capacity) {
  Vector larger;
  larger.reserve(capacity);
  for (const auto [at, size] : Pieces(vector.size(), sizeof(vector[0]) * kByteNanoseconds)) {
    larger.insert(larger.end(), vector.begin() + at, vector.begin() + at + size);
  }
  vector.swap(larger);
}

// Notes the work of growing the vector, which is in proportion to that of filling it.
template <typename Vector>
void WatchedPushBack(Vector& vector, const typename Vector::value_type& value) {
  if (vector.size() == vector.capacity()) [[unlikely]] {
    WatchedReserve(vector, std::max<size_t>(2 * vector.size(), 16));
  }
  NoteStep(vector.size());
  vector.push_back(value);
}

// Calls `algorithm`, such as a sort of `count` elements, with `less` or with an order like it that
// notes the work. An interrupted algorithm leaves the elements with unspecified values.
template <typename Less, typename Algorithm>
void WithWatchedOrder(int64_t count, Less less, Algorithm algorithm) {
  constexpr int64_t kFewElements = 4096;
  if (count <= kFewElements || !InterruptScope::IsWatching()) {
    algorithm(less);
    NoteWork(static_cast<double>(count) * kStepNanoseconds);
    return;
  }
  uint32_t comparisons = 0;
  algorithm([&comparisons, less](const auto& a, const auto& b) {
    NoteStep(comparisons++);
    return less(a, b);
  });
}

}  // namespace runnel::internal
