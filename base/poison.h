// Showing AddressSanitizer the bounds of tensors that share one allocation. Without it, these do
// nothing.
#pragma once

#include <cstddef>

#include "absl/base/config.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace runnel::internal {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
inline constexpr bool kCanPoison = true;
inline void Poison(const void* data, size_t bytes) { __asan_poison_memory_region(data, bytes); }
inline void Unpoison(const void* data, size_t bytes) { __asan_unpoison_memory_region(data, bytes); }
#else
inline constexpr bool kCanPoison = false;
inline void Poison(const void*, size_t) {}
inline void Unpoison(const void*, size_t) {}
#endif

}  // namespace runnel::internal
