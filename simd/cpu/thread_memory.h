// Working memory of which each thread has its own.
//
// Use this in place of a thread_local that has a destructor. Those are destroyed before the
// program's static objects and some of its thread_local ones, whose destructors may run a graph.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <new>
#include <type_traits>

namespace runnel::internal::simd {

// One block for each thread, aligned to 64, and freed after the thread's last destructor. Objects
// of this class must be static. It throws std::bad_alloc if there is no memory.
class ThreadMemory {
 public:
  ThreadMemory();

  // The calling thread's block, or null if it has fewer than `bytes`.
  void* Find(size_t bytes) const;
  // Replaces it with one of `bytes`, uninitialised.
  void* Renew(size_t bytes) const;
  // The first of those, or else the second.
  void* Get(size_t bytes) const {
    void* const block = Find(bytes);
    return block ? block : Renew(bytes);
  }
  static size_t SizeOf(const void* block);

 private:
  pthread_key_t key_;
};

// The calling thread's T, default-initialised on first use.
template <typename T>
T& ThreadObject() {
  static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= 64);
  static const ThreadMemory memory;
  void* const block = memory.Find(sizeof(T));
  return *(block ? static_cast<T*>(block) : new (memory.Renew(sizeof(T))) T);
}

// At least `count` zeros, valid until the calling thread's next call.
const float* ThreadZeros(size_t count);

}  // namespace runnel::internal::simd
