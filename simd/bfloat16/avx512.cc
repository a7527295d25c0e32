// The kernels on bfloat16 for CPUs with AVX512-BF16, which Highway 1.0.3 does not know.
#include "runnel/simd/bfloat16/loop_prelude.h"
#include "runnel/simd/cpu/targets.h"

#if defined(__x86_64__)

#include <immintrin.h>

HWY_PUSH_ATTRIBUTES("avx2,fma,bmi2,avx512f,avx512vl,avx512dq,avx512bw,avx512bf16")

#include "runnel/simd/bfloat16/loops.h"

namespace runnel::internal::simd {
namespace {

// GCC 12 warns of the undefined operand in some intrinsics that take no mask.
constexpr __mmask16 kAll = 0xFFFF;

struct Avx512 {
  using Floats = __m512;
  using Pairs = __m512i;
  using Mask = __mmask16;

  // By the vectors in a row. Two pipes with a latency of six need twelve sums.
  static constexpr size_t kTileRows[TileFamily::kMaxVectors] = {12, 8, 6, 6, 5};
  static constexpr double kCost = 0.5;

  static HWY_INLINE Mask First(size_t count) { return static_cast<Mask>((1u << count) - 1); }
  static HWY_INLINE Floats Splat(float x) { return _mm512_set1_ps(x); }
  static HWY_INLINE Floats Add(Floats a, Floats b) { return a + b; }
  static HWY_INLINE Floats Mul(Floats a, Floats b) { return a * b; }
  static HWY_INLINE Floats AtLeast(Floats x, Floats low) {
    return _mm512_maskz_max_ps(kAll, low, x);
  }
  static HWY_INLINE Floats AtMost(Floats x, Floats high) {
    return _mm512_maskz_min_ps(kAll, high, x);
  }

  // Given the intrinsics, GCC moves the sums from register to register until it spills them.
  static HWY_INLINE void MulAdd(Floats a, Floats b, Floats& sum) {
    Floats x = sum;
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(x) : "v"(a), "v"(b));
    sum = x;
  }
  static HWY_INLINE void Dot(Pairs a, Pairs b, Floats& sum) {
    Floats x = sum;
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(x) : "v"(a), "v"(b));
    sum = x;
  }

  static HWY_INLINE Floats Read(const float* from, Mask mask) {
    return _mm512_maskz_loadu_ps(mask, from);
  }
  // One shuffle puts each number in the high half of its lane, and clears the low half.
  static HWY_INLINE Floats Read(const uint16_t* from, Mask mask) {
    const __m512i places = _mm512_maskz_slli_epi32(kAll, Iota(), 16);
    const __m512i numbers = _mm512_castsi256_si512(_mm256_maskz_loadu_epi16(mask, from));
    return _mm512_castsi512_ps(_mm512_maskz_permutexvar_epi16(0xAAAAAAAA, places, numbers));
  }
  static HWY_INLINE void Write(Floats x, float* to, Mask mask) {
    _mm512_mask_storeu_ps(to, mask, x);
  }
  static HWY_INLINE void Write(Floats x, uint16_t* to, Mask mask) {
    _mm256_mask_storeu_epi16(to, mask, reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(x)));
  }
  static HWY_INLINE void WriteTwo(Floats a, Floats b, uint16_t* to) {
    _mm512_storeu_si512(to, reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(b, a)));
  }

  static HWY_INLINE Pairs ReadPairs(const uint16_t* from) { return _mm512_loadu_si512(from); }
  static HWY_INLINE Floats Half(Pairs x, size_t i) {
    return _mm512_castsi512_ps(i == 0 ? _mm512_maskz_slli_epi32(kAll, x, 16)
                                      : _mm512_maskz_mov_epi16(0xAAAAAAAA, x));
  }
  static HWY_INLINE void WritePairs(Floats a, Floats b, uint16_t* to) {
    const __m512i places = _mm512_add_epi32(_mm512_mullo_epi32(Iota(), _mm512_set1_epi32(0x10001)),
                                            _mm512_set1_epi32(16 << 16));
    const auto both = reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(b, a));
    _mm512_storeu_si512(to, _mm512_permutexvar_epi16(places, both));
  }

  template <size_t kPairs>
  static HWY_INLINE Pairs Repeat(const uint16_t* from) {
    if constexpr (kPairs == 4) {
      return _mm512_maskz_broadcast_i32x4(kAll, _mm_loadu_epi16(from));
    } else {
      std::conditional_t<kPairs == 1, int32_t, int64_t> x;
      std::memcpy(&x, from, sizeof(x));
      return kPairs == 1 ? _mm512_set1_epi32(static_cast<int32_t>(x)) : _mm512_set1_epi64(x);
    }
  }
  template <size_t kPairs>
  static HWY_INLINE Pairs RepeatFirst(const uint16_t* from, size_t count) {
    const __m128i x = _mm_maskz_loadu_epi16(static_cast<__mmask8>(First(count)), from);
    if constexpr (kPairs == 1) return _mm512_maskz_broadcastd_epi32(kAll, x);
    if constexpr (kPairs == 2) return _mm512_maskz_broadcastq_epi64(0xFF, x);
    return _mm512_maskz_broadcast_i32x4(kAll, x);
  }

  template <size_t kPairs>
  static HWY_INLINE Floats Fold(Floats x) {
    x += _mm512_maskz_permute_ps(kAll, x, 0b10110001);
    if constexpr (kPairs == 4) x += _mm512_maskz_permute_ps(kAll, x, 0b01001110);
    return _mm512_maskz_permutexvar_ps(kAll, _mm512_maskz_slli_epi32(kAll, Iota(), kPairs / 2), x);
  }

  static HWY_INLINE __m512i Iota() {
    return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  }
};

constexpr Bfloat16Kernels kKernels = bfloat16::MakeKernels<Avx512>();

}  // namespace
}  // namespace runnel::internal::simd

HWY_POP_ATTRIBUTES

#endif

namespace runnel::internal::simd {

const Bfloat16Kernels& Bfloat16Kernels::Best() {
#if defined(__x86_64__)
  if (Uses(kAvx512Bf16)) return kKernels;
#endif
  return Portable();
}

}  // namespace runnel::internal::simd
