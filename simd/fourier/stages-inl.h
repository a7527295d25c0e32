// The stages of a transform, on a bundle: each lane of a vector belongs to another line, so all
// lanes have the same twiddle factors. The direction of a transform lies in those factors alone.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_STAGES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_STAGES_INL_H_
#undef RUNNEL_SIMD_STAGES_INL_H_
#else
#define RUNNEL_SIMD_STAGES_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "runnel/simd/fourier/complex_vector-inl.h"
#include "runnel/simd/fourier/loops.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::fourier {

// A butterfly keeps its points in registers, of which AVX-512 and NEON have 32, and the others 16.
inline constexpr int kLargestEvenRadix = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 16 : 8;

template <typename V, typename T>
HWY_INLINE V Turn(V x, const Twiddle<T>& factor) {
  return (x * V::Repeat(factor.cosine)).PlusProduct(x.Swapped(), V::Repeat(factor.sine));
}

// `turn` is the sine of a quarter turn.
template <typename V>
HWY_INLINE void FourPoints(V& a, V& b, V& c, V& d, V turn) {
  const V even_sum = a + c, even_difference = a - c;
  const V odd_sum = b + d, odd_difference = (b - d).Swapped();
  a = even_sum + odd_sum;
  b = even_difference.PlusProduct(odd_difference, turn);
  c = even_sum - odd_sum;
  d = even_difference.MinusProduct(odd_difference, turn);
}

// Replaces `x` by its transform.
template <int kRadix, typename V, typename T>
HWY_INLINE void Butterfly(V* x, [[maybe_unused]] const Twiddle<T>* roots) {
  if constexpr (kRadix == 2) {
    const V difference = x[0] - x[1];
    x[0] = x[0] + x[1];
    x[1] = difference;
  } else if constexpr (kRadix == 4) {
    FourPoints(x[0], x[1], x[2], x[3], V::Repeat(roots[1].sine));
  } else if constexpr (kRadix % 4 == 0) {
    // As a matrix of four rows: down the columns, and then along the rows.
    constexpr int kWidth = kRadix / 4;
    const V turn = V::Repeat(roots[kWidth].sine);
    V rows[4][kWidth];
#pragma GCC unroll 4
    for (int j = 0; j < kWidth; ++j) {
      FourPoints(x[j], x[j + kWidth], x[j + 2 * kWidth], x[j + 3 * kWidth], turn);
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        const V point = x[j + k * kWidth];
        rows[k][j] = j * k == 0        ? point
                     : j * k == kWidth ? point.Swapped() * turn
                                       : Turn(point, roots[j * k]);
      }
    }
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      if constexpr (kWidth == 2) {
        Butterfly<2>(rows[k], roots);
      } else {
        FourPoints(rows[k][0], rows[k][1], rows[k][2], rows[k][3], turn);
      }
#pragma GCC unroll 4
      for (int j = 0; j < kWidth; ++j) x[k + 4 * j] = rows[k][j];
    }
  } else {
    // Opposite points have the same cosines and opposite sines.
    constexpr int kHalf = kRadix / 2;
    const V first = x[0];
    V sums[kHalf], differences[kHalf];
#pragma GCC unroll 4
    for (int j = 0; j < kHalf; ++j) {
      sums[j] = x[j + 1] + x[kRadix - 1 - j];
      differences[j] = (x[j + 1] - x[kRadix - 1 - j]).Swapped();
      x[0] = x[0] + sums[j];
    }
#pragma GCC unroll 4
    for (int k = 1; k <= kHalf; ++k) {
      V even = first.PlusProduct(sums[0], V::Repeat(roots[k].cosine));
      V odd = differences[0] * V::Repeat(roots[k].sine);
#pragma GCC unroll 4
      for (int j = 1; j < kHalf; ++j) {
        const Twiddle<T>& root = roots[(j + 1) * k % kRadix];
        even = even.PlusProduct(sums[j], V::Repeat(root.cosine));
        odd = odd.PlusProduct(differences[j], V::Repeat(root.sine));
      }
      x[k] = even + odd;
      x[kRadix - k] = even - odd;
    }
  }
}

// Keeps the compiler from working out each point's offset ahead, for which it lacks registers.
template <typename T>
HWY_INLINE void Advance(T*& pointer, int64_t step) {
  pointer += step;
  asm("" : "+r"(pointer));
}

// Point i of the bundle is read at from + i from_step, and written at to + i to_step.
template <int kRadix, bool kIsLast, typename T>
HWY_NOINLINE void FixedStage(const Stage<T>& stage, const T* from, int64_t from_step, T* to,
                             int64_t to_step) {
  using V = ComplexVector<T>;
  const int64_t groups = kIsLast ? 1 : stage.groups, span = stage.span;
  const int64_t read_step = groups * span * from_step, write_step = span * to_step;
  const Twiddle<T>* const roots = stage.twiddles;
  const V scale = V::Repeat(stage.scale);
  for (int64_t group = 0; group < groups; ++group) {
    const Twiddle<T>* const factors = roots + (group + 1) * (kRadix - 1);
    for (int64_t i = 0; i < span; ++i) {
      V x[kRadix];
      const T* read = from + (group * span + i) * from_step;
#pragma GCC unroll 16
      for (int k = 0; k < kRadix; ++k) {
        if (k > 0) Advance(read, read_step);
        x[k] = V::Read(read);
      }
      Butterfly<kRadix>(x, roots);
      T* write = to + (group * span * kRadix + i) * to_step;
#pragma GCC unroll 16
      for (int k = 0; k < kRadix; ++k) {
        if (k > 0) Advance(write, write_step);
        (kIsLast ? x[k] * scale : k == 0 ? x[k] : Turn(x[k], factors[k])).Write(write);
      }
    }
  }
}

// The same for any odd radix, whose points do not fit the registers.
template <typename T>
HWY_NOINLINE void OddStage(const Stage<T>& stage, const T* from, int64_t from_step, T* to,
                           int64_t to_step) {
  using V = ComplexVector<T>;
  const int radix = stage.radix, half = radix / 2;
  const int64_t groups = stage.groups, span = stage.span;
  const int64_t read_step = groups * span * from_step, write_step = span * to_step;
  const Twiddle<T>* const roots = stage.twiddles;
  const V scale = V::Repeat(stage.scale);
  V sums[kMaxRadix / 2 + 1], differences[kMaxRadix / 2 + 1];
  for (int64_t group = 0; group < groups; ++group) {
    const Twiddle<T>* const factors = roots + (group + 1) * (radix - 1);
    for (int64_t i = 0; i < span; ++i) {
      const T* const read = from + (group * span + i) * from_step;
      T* const write = to + (group * span * radix + i) * to_step;
      const V first = V::Read(read);
      V total = first;
      for (int j = 1; j <= half; ++j) {
        const V a = V::Read(read + j * read_step), b = V::Read(read + (radix - j) * read_step);
        sums[j] = a + b;
        differences[j] = (a - b).Swapped();
        total = total + sums[j];
      }
      (total * scale).Write(write);
      for (int k = 1; k <= half; ++k) {
        V even = first.PlusProduct(sums[1], V::Repeat(roots[k].cosine));
        V odd = differences[1] * V::Repeat(roots[k].sine);
        for (int j = 2, power = k; j <= half; ++j) {
          power += power + k < radix ? k : k - radix;
          even = even.PlusProduct(sums[j], V::Repeat(roots[power].cosine));
          odd = odd.PlusProduct(differences[j], V::Repeat(roots[power].sine));
        }
        const V a = even + odd, b = even - odd;
        (groups == 1 ? a * scale : Turn(a, factors[k])).Write(write + k * write_step);
        (groups == 1 ? b * scale : Turn(b, factors[radix - k]))
            .Write(write + (radix - k) * write_step);
      }
    }
  }
}

template <int kRadix, typename T>
HWY_INLINE auto* FixedStageFor(const Stage<T>& stage) {
  return stage.groups == 1 ? &FixedStage<kRadix, true, T> : &FixedStage<kRadix, false, T>;
}

template <typename T>
HWY_INLINE auto* StageFor(const Stage<T>& stage) {
  switch (stage.radix) {
    case 2:
      return FixedStageFor<2>(stage);
    case 3:
      return FixedStageFor<3>(stage);
    case 4:
      return FixedStageFor<4>(stage);
    case 5:
      return FixedStageFor<5>(stage);
    case 7:
      return FixedStageFor<7>(stage);
    case 8:
      return FixedStageFor<8>(stage);
    case 16:
      return FixedStageFor<kLargestEvenRadix>(stage);
    default:
      return &OddStage<T>;
  }
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::fourier
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_STAGES_INL_H_
