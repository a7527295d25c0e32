// Filling and copying elements whose type is known only while running.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "runnel/ops/shared/dispatch.h"
#include "runnel/tensor/memory_budget.h"

namespace runnel::internal {

// Call it before each copy of an element that a kernel may copy many times.
template <typename T>
void AnnounceCopy(const T&) {}
inline void AnnounceCopy(const std::string& text) { AnnounceText(text.size()); }

inline void FillElements(DataType type, const void* value, int64_t count, void* destination) {
  ForElementSize(type, [&]<typename T>() {
    const T element = *static_cast<const T*>(value);
    for (int64_t i = 0; i < count; ++i) AnnounceCopy(element);
    std::fill_n(static_cast<T*>(destination), count, element);
  });
}

inline void CopyElements(DataType type, const void* source, int64_t count, void* destination) {
  ForElementSize(type, [&]<typename T>() {
    for (int64_t i = 0; i < count; ++i) AnnounceCopy(static_cast<const T*>(source)[i]);
    std::copy_n(static_cast<const T*>(source), count, static_cast<T*>(destination));
  });
}

}  // namespace runnel::internal
