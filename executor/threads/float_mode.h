#pragma once

#include <cstdint>

namespace runnel::internal {

// How a thread rounds, and whether it flushes subnormals. Threads that help with a run take the
// mode of its caller, or the result would depend on which of them computed what.
class FloatMode {
 public:
  // The calling thread's.
  FloatMode() : bits_(Read()) {}

  // Gives the calling thread `mode` for as long as it lives.
  class Scope {
   public:
    explicit Scope(const FloatMode& mode) : inner_(mode.bits_), outer_(Read()) {
      if (inner_ != outer_) Write(inner_);
    }
    Scope(const Scope&) = delete;
    ~Scope() {
      if (inner_ != outer_) Write(outer_);
    }

   private:
    const uint64_t inner_;
    const uint64_t outer_;
  };

 private:
#if defined(__x86_64__)
  static constexpr uint32_t kFlags = 0x3f;  // They tell what has happened, and set nothing.
  static uint64_t Read() { return __builtin_ia32_stmxcsr() & ~kFlags; }
  static void Write(uint64_t bits) {
    __builtin_ia32_ldmxcsr(static_cast<uint32_t>(bits) | (__builtin_ia32_stmxcsr() & kFlags));
  }
#elif defined(__aarch64__)
  static uint64_t Read() {
    uint64_t bits;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void Write(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static uint64_t Read() { return 0; }
  static void Write(uint64_t) {}
#endif

  uint64_t bits_;
};

}  // namespace runnel::internal
