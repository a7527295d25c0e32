#include "runnel/simd/cpu/core_speed.h"

#include "hwy/detect_targets.h"
#include "runnel/simd/cpu/targets.h"

namespace runnel::internal::simd {
namespace {

// Two fused multiply-adds of sixteen lanes in each cycle, at nearly 4 GHz, and a path of 64 bytes
// to the second-level cache.
constexpr CoreSpeed kAvx512 = {240, 50, 80, 1 << 20};
// Two of eight lanes, at about 3 GHz, and a path of 32 bytes.
constexpr CoreSpeed kAvx2 = {90, 20, 40, 512 << 10};
// Four of four lanes, at about 2.5 GHz.
constexpr CoreSpeed kNeon = {70, 15, 35, 1 << 20};
// What the compiler makes of plain loops.
constexpr CoreSpeed kPortable = {8, 3, 20, 512 << 10};

const CoreSpeed& SpeedOf(int64_t targets) {
  if (targets & HWY_AVX3) return kAvx512;
  if (targets & HWY_AVX2) return kAvx2;
  return targets & HWY_NEON ? kNeon : kPortable;
}

}  // namespace

const CoreSpeed& Core() {
  static const CoreSpeed& speed = SpeedOf(AvailableTargets());
  return speed;
}

}  // namespace runnel::internal::simd
