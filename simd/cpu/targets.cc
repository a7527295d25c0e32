// Highway's dispatch needs a few functions from libhwy. That library calibrates a timer as it
// loads, which adds about 4 ms to the start of every program, so they are defined here and it is
// never loaded. The build renames Highway's namespace, so a program may still link libhwy itself.
#include "runnel/simd/cpu/targets.h"

#include <sys/auxv.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "hwy/targets.h"

namespace hwy {

ChosenTarget& GetChosenTarget() {
  static constinit ChosenTarget chosen;
  return chosen;
}

int64_t SupportedTargets() { return runnel::internal::simd::AvailableTargets(); }

// Only the assertions of an unoptimised build call this.
void Abort(const char* file, int line, const char*, ...) {
  std::fprintf(stderr, "%s:%d: an assertion of Highway's failed\n", file, line);
  std::abort();
}

}  // namespace hwy

namespace runnel::internal::simd {
namespace {

constinit std::atomic<uint32_t> allowed_extensions = ~uint32_t{0};

}  // namespace

int64_t AvailableTargets() {
  int64_t targets = HWY_ENABLED_BASELINE;
#if HWY_ARCH_X86
  // Every extension that Highway lets the compiler use for the target.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("aes") &&
      __builtin_cpu_supports("pclmul")) {
    targets |= HWY_AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
      targets |= HWY_AVX3;
    }
  }
#endif
#ifdef RUNNEL_HIDE_AVX512  // See .bazelrc.
  targets &= ~HWY_AVX3;
#endif
  return targets & HWY_TARGETS;
}

void RestrictTargets(int64_t targets) { hwy::GetChosenTarget().Update(targets); }

uint32_t AvailableExtensions() {
  uint32_t extensions = 0;
  [[maybe_unused]] const int64_t targets = AvailableTargets();
#if HWY_ARCH_X86 && !defined(RUNNEL_HIDE_EXTENSIONS)
  if ((targets & HWY_AVX2) && __builtin_cpu_supports("avxvnni")) extensions |= kAvxVnni;
  if ((targets & HWY_AVX3) && __builtin_cpu_supports("avx512vnni")) extensions |= kAvx512Vnni;
  if ((targets & HWY_AVX3) && __builtin_cpu_supports("avx512bf16")) extensions |= kAvx512Bf16;
#elif HWY_ARCH_ARM_A64
  if ((targets & HWY_NEON) && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) extensions |= kNeonDot;
  if ((targets & HWY_NEON) && (getauxval(AT_HWCAP2) & HWCAP2_BF16)) extensions |= kNeonBf16;
#endif
  return extensions;
}

bool Uses(Extension extension) {
  return AvailableExtensions() & allowed_extensions.load(std::memory_order_relaxed) & extension;
}

void RestrictExtensions(uint32_t extensions) { allowed_extensions = extensions; }

}  // namespace runnel::internal::simd
