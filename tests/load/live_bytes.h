#pragma once

#include <malloc.h>

#include <cstdint>

#include "absl/base/config.h"

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
#define RUNNEL_SANITIZED
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace runnel::test {

// What the process has allocated and not freed.
inline int64_t LiveBytes() {
#ifdef RUNNEL_SANITIZED
  return __sanitizer_get_current_allocated_bytes();
#else
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#endif
}

}  // namespace runnel::test
