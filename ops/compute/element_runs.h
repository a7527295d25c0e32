// Filling and copying elements whose type is known only while running.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {

// Call it before each copy of an element that a kernel may copy many times.
template <typename T>
void AnnounceCopy(const T&) {}
inline void AnnounceCopy(const std::string& text) { AnnounceText(text.size()); }

inline void FillElements(DataType type, const void* value, int64_t count, void* destination) {
  ForElementSize(type, [&]<typename T>() {
    const T element = *static_cast<const T*>(value);
    T* const to = static_cast<T*>(destination);
    if constexpr (std::is_same_v<T, std::string>) {
      for (const int64_t i : Watched(count)) {
        AnnounceCopy(element);
        to[i] = element;
      }
    } else {
      WatchedFill(to, count, element);
    }
  });
}

inline void CopyElements(DataType type, const void* source, int64_t count, void* destination) {
  ForElementSize(type, [&]<typename T>() {
    const T* const from = static_cast<const T*>(source);
    T* const to = static_cast<T*>(destination);
    if constexpr (std::is_same_v<T, std::string>) {
      for (const int64_t i : Watched(count)) {
        AnnounceCopy(from[i]);
        to[i] = from[i];
      }
    } else {
      WatchedCopy(from, count, to);
    }
  });
}

}  // namespace runnel::internal
