// All that the loops on bfloat16 use and that does not depend on the instruction set: see loops.h.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "hwy/base.h"
#include "runnel/simd/bfloat16/kernels.h"
#include "runnel/simd/cpu/prefetch.h"
#include "runnel/simd/gemm/packing.h"

// Loops over an array of vectors must vanish for the array to live in registers.
#ifndef RUNNEL_UNROLLED
#define RUNNEL_UNROLLED _Pragma("GCC unroll 32")
#endif

namespace runnel::internal::simd::bfloat16 {

inline constexpr size_t kLanes = Bfloat16Kernels::kLanes;
inline constexpr size_t kCacheLine = 64;

}  // namespace runnel::internal::simd::bfloat16
