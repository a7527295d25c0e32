#pragma once

#include <chrono>
#include <optional>

namespace runnel::internal {

// Spins until `done` or until patience runs out, and says which.
template <typename Done>
bool SpinUntil(Done done) {
  // Longer than the small steps between two large ones; short enough to waste little of a core.
  constexpr auto kPatience = std::chrono::microseconds(200);
  constexpr int kSpinsPerLook = 64;
  std::optional<std::chrono::steady_clock::time_point> start;
  while (true) {
    for (int i = 0; i < kSpinsPerLook; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    const auto now = std::chrono::steady_clock::now();
    if (!start) start = now;
    if (now - *start > kPatience) return false;
  }
}

}  // namespace runnel::internal
