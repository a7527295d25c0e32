#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel::internal::simd {

// Asks for the cache line `bytes` after `data`, which may lie past the end of its object.
inline void PrefetchAhead(const void* data, size_t bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(data) + bytes));
}

// Takes a cache line from any other core that has it. After a plain prefetch the line would be
// shared, and a store would still wait for those cores. Any address is harmless.
inline void PrefetchToWrite(const void* address) {
#if defined(__x86_64__)
  // Compilers emit this only for CPUs that promise it, though the others take it as a no-op.
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(address)));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace runnel::internal::simd
