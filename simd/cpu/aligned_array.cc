#include "runnel/simd/cpu/aligned_array.h"

#include <sys/mman.h>

#include <new>

namespace runnel::internal::simd {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

AlignedArray::AlignedArray(size_t count, size_t bytes_each) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes)) throw std::bad_alloc();
  // Weights stream through the caches once a run, and on small pages every 4 KB misses the TLB.
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) throw std::bad_alloc();
  data_.reset(memory);
  if (huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace runnel::internal::simd
