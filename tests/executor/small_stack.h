#pragma once

#include <pthread.h>

#include <functional>

#include "absl/base/config.h"
#include "gtest/gtest.h"

namespace runnel::test {

// Does `work` on a thread with the 256 KB of stack that the library promises to fit. Sanitizers
// make every frame larger, and get half of what oneTBB gives its threads.
inline void OnASmallStack(std::function<void()> work) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  constexpr size_t kStackBytes = 2 << 20;
#else
  constexpr size_t kStackBytes = 256 << 10;
#endif
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, kStackBytes), 0);
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace runnel::test
