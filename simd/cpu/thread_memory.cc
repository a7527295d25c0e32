#include "runnel/simd/cpu/thread_memory.h"

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace runnel::internal::simd {
namespace {

// Stands before a block.
struct alignas(64) Header {
  size_t bytes;
};

}  // namespace

// The C library frees the blocks, so a thread may end after this library is unloaded.
ThreadMemory::ThreadMemory() {
  if (pthread_key_create(&key_, std::free) != 0) throw std::bad_alloc();
}

void* ThreadMemory::Find(size_t bytes) const {
  auto* const header = static_cast<Header*>(pthread_getspecific(key_));
  return header && header->bytes >= bytes ? header + 1 : nullptr;
}

void* ThreadMemory::Renew(size_t bytes) const {
  if (void* const old = pthread_getspecific(key_)) {
    pthread_setspecific(key_, nullptr);
    std::free(old);
  }
  void* memory = nullptr;
  if (bytes > SIZE_MAX - sizeof(Header) ||
      posix_memalign(&memory, alignof(Header), sizeof(Header) + bytes) != 0) {
    throw std::bad_alloc();
  }
  Header* const header = new (memory) Header{bytes};
  if (pthread_setspecific(key_, header) == 0) return header + 1;
  std::free(memory);
  throw std::bad_alloc();
}

size_t ThreadMemory::SizeOf(const void* block) {
  return static_cast<const Header*>(block)[-1].bytes;
}

const float* ThreadZeros(size_t count) {
  static const ThreadMemory memory;
  const size_t bytes = count * sizeof(float);
  void* const zeros = memory.Find(bytes);
  return static_cast<float*>(zeros ? zeros : std::memset(memory.Renew(bytes), 0, bytes));
}

}  // namespace runnel::internal::simd
