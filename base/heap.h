// Hints that spare page faults, each of which takes a microsecond or more in a virtual machine.
// They change no result, and do nothing where the system or the allocator ignores them.
#pragma once

#include <cstddef>

namespace runnel::internal {

inline constexpr size_t kHugePage = size_t{2} << 20;

// Huge pages save a fault for every 4 KB on first touch, and TLB misses ever after.
void AskForHugePages(void* data, size_t bytes);

// Has malloc serve blocks of up to `bytes` from its heap, and keep twice as much when it is freed.
// Otherwise work that is repeated may give its memory back to the system each time.
void KeepFreedMemory(size_t bytes);

// The most that ExpectSmallAllocations prepares for at once. glibc maps any block over 32 MB.
inline constexpr size_t kMaxExpectedBytes = size_t{30} << 20;

// For a thread that is about to make small allocations that add up to `bytes`: lets them lie in
// huge pages.
void ExpectSmallAllocations(size_t bytes);

}  // namespace runnel::internal
