// Filling and copying elements whose type is known only while running.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runnel/ops/shared/dispatch.h"

namespace runnel::internal {

inline void FillElements(DataType type, const void* value, int64_t count, void* destination) {
  ForElementSize(type, [&]<typename T>() {
    std::fill_n(static_cast<T*>(destination), count, T(*static_cast<const T*>(value)));
  });
}

inline void CopyElements(DataType type, const void* source, int64_t count, void* destination) {
  ForElementSize(type, [&]<typename T>() {
    std::copy_n(static_cast<const T*>(source), count, static_cast<T*>(destination));
  });
}

}  // namespace runnel::internal
