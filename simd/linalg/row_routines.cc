#include "runnel/simd/linalg/row_routines.h"

#include <algorithm>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/linalg/row_routines.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/linalg/packs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using linalg::Conj;
using linalg::Factors;
using linalg::HermitianStep;
using linalg::MatrixSpan;
using linalg::RowRoutines;

// The loops of RowRoutines, over one of the packs of packs-inl.h.
template <typename P>
struct Loops {
  using T = typename P::Number;
  using Value = typename P::Value;
  using Factor = typename P::Factor;
  static constexpr int64_t kCount = P::kCount;
  // So many independent sums hide the latency of a multiply-add.
  static constexpr int64_t kSums = 4;

  // Calls visit(at, count) for the whole packs of `length` numbers, and then for the rest.
  template <typename Visit>
  static HWY_INLINE void ForEachPack(int64_t length, Visit visit) {
    int64_t at = 0;
    for (; at + kCount <= length; at += kCount) visit(at, kCount);
    if (kCount > 1 && at < length) visit(at, length - at);
  }

  // For kPacks packs of `y`, the last of which has `last` numbers.
  template <int64_t kPacks>
  static HWY_INLINE void Combine(const T* a, int64_t stride, const Factors<T>& factors,
                                 int64_t begin, int64_t end, T* y, int64_t last) {
    Value sums[kPacks];
    RUNNEL_UNROLLED for (int64_t p = 0; p < kPacks; ++p) {
      sums[p] = P::Read(y + p * kCount, p + 1 < kPacks ? kCount : last);
    }
    for (int64_t i = begin; i < end; ++i) {
      const Factor factor = P::Repeat(factors[i]);
      RUNNEL_UNROLLED for (int64_t p = 0; p < kPacks; ++p) {
        const Value x = P::Read(a + i * stride + p * kCount, p + 1 < kPacks ? kCount : last);
        sums[p] = P::SubtractProduct(factor, x, sums[p]);
      }
    }
    RUNNEL_UNROLLED for (int64_t p = 0; p < kPacks; ++p) {
      P::Write(sums[p], y + p * kCount, p + 1 < kPacks ? kCount : last);
    }
  }

  static void SubtractCombination(const MatrixSpan<T>& a, const Factors<T>& given, T* y) {
    // The prefetcher follows only so many rows at once.
    constexpr int64_t kBandRows = 32;
    const Factors<T> factors = given;
    for (int64_t begin = 0; begin < a.rows; begin += kBandRows) {
      const int64_t end = std::min(begin + kBandRows, a.rows);
      int64_t at = 0;
      for (; at + kSums * kCount <= a.columns; at += kSums * kCount) {
        Combine<kSums>(a.data + at, a.stride, factors, begin, end, y + at, kCount);
      }
      for (; at + kCount < a.columns; at += 2 * kCount) {
        const int64_t last = std::min(kCount, a.columns - at - kCount);
        Combine<2>(a.data + at, a.stride, factors, begin, end, y + at, last);
      }
      if (at < a.columns) {
        Combine<1>(a.data + at, a.stride, factors, begin, end, y + at, a.columns - at);
      }
    }
  }

  static void SubtractMultiples(const MatrixSpan<T>& a, const Factors<T>& factors, const T* x) {
    for (int64_t i = 0; i < a.rows; ++i) {
      const Factor factor = P::Repeat(factors[i]);
      T* const row = a[i];
      ForEachPack(a.columns, [&](int64_t at, int64_t count) RUNNEL_VECTOR_LAMBDA {
        P::Write(P::SubtractProduct(factor, P::Read(x + at, count), P::Read(row + at, count)),
                 row + at, count);
      });
    }
  }

  template <int64_t kRows>
  static HWY_INLINE void SomeDots(const T* a, int64_t stride, int64_t length, const T* x, T* dots) {
    // Long sums are cut up, which keeps their rounding errors small.
    constexpr int64_t kPiece = 2048;
    T totals[kRows] = {};
    for (int64_t first = 0; first < length; first += kPiece) {
      Value sums[kRows];
      RUNNEL_UNROLLED for (Value& sum : sums) sum = P::Zero();
      ForEachPack(std::min(kPiece, length - first),
                  [&](int64_t at, int64_t count) RUNNEL_VECTOR_LAMBDA {
                    const Factor factor = P::Conjugates(P::Read(x + first + at, count));
                    RUNNEL_UNROLLED for (int64_t r = 0; r < kRows; ++r) {
                      const Value y = P::Read(a + r * stride + first + at, count);
                      sums[r] = P::AddProduct(factor, y, sums[r]);
                    }
                  });
      RUNNEL_UNROLLED for (int64_t r = 0; r < kRows; ++r) totals[r] += P::Total(sums[r]);
    }
    RUNNEL_UNROLLED for (int64_t r = 0; r < kRows; ++r) dots[r] = totals[r];
  }

  static void Dots(const MatrixSpan<T>& a, const T* x, T* dots) {
    int64_t i = 0;
    for (; kCount > 1 && i + kSums <= a.rows; i += kSums) {
      SomeDots<kSums>(a[i], a.stride, a.columns, x, dots + i);
    }
    for (; i < a.rows; ++i) SomeDots<1>(a[i], a.stride, a.columns, x, dots + i);
  }

  static void Scale(T* x, int64_t length, T by) {
    const Factor factor = P::Repeat(by);
    ForEachPack(length, [&](int64_t at, int64_t count) RUNNEL_VECTOR_LAMBDA {
      P::Write(P::Multiply(factor, P::Read(x + at, count)), x + at, count);
    });
  }

  static void Divide(T* x, int64_t length, T by) {
    // A reciprocal can overflow, and rounds once more, but complex division takes too long.
    if constexpr (!linalg::kIsReal<T>) {
      Scale(x, length, T(1) / by);
    } else if constexpr (std::is_same_v<Value, T>) {
      for (int64_t i = 0; i < length; ++i) x[i] /= by;
    } else {
      const Value divisor = P::Repeat(by).real;
      ForEachPack(length, [&](int64_t at, int64_t count) RUNNEL_VECTOR_LAMBDA {
        P::Write(hn::Div(P::Read(x + at, count), divisor), x + at, count);
      });
    }
  }

  static void Rotate(T* x, T* y, int64_t length, T c, T s) {
    const Factor xx = P::Repeat(c), xy = P::Repeat(Conj(s));
    const Factor yx = P::Repeat(s), yy = P::Repeat(Conj(c));
    ForEachPack(length, [&](int64_t at, int64_t count) RUNNEL_VECTOR_LAMBDA {
      const Value a = P::Read(x + at, count), b = P::Read(y + at, count);
      P::Write(P::AddProduct(xy, b, P::Multiply(xx, a)), x + at, count);
      P::Write(P::SubtractProduct(yx, a, P::Multiply(yy, b)), y + at, count);
    });
  }

  static void ReflectThree(const MatrixSpan<T>& a, const T* tail, T tau) {
    const Factor second = P::Repeat(tail[0]), third = P::Repeat(tail[1]), all = P::Repeat(tau);
    const Factor one = P::Repeat(T(1));
    T *const x = a[0], *const y = a[1], *const z = a[2];
    ForEachPack(a.columns, [&](int64_t at, int64_t count) RUNNEL_VECTOR_LAMBDA {
      const Value xs = P::Read(x + at, count), ys = P::Read(y + at, count),
                  zs = P::Read(z + at, count);
      const Value share = P::Multiply(all, P::AddProduct(third, zs, P::AddProduct(second, ys, xs)));
      P::Write(P::SubtractProduct(one, share, xs), x + at, count);
      P::Write(P::SubtractProduct(second, share, ys), y + at, count);
      P::Write(P::SubtractProduct(third, share, zs), z + at, count);
    });
  }

  // A few columns share each load of the vectors. A diagonal block holds both of its triangles, so
  // its elements count once, and those below it count for their mirror images too.
  static void Hermitian(const HermitianStep<T>& given) {
    constexpr int64_t kBlock = HermitianStep<T>::kBlock;
    constexpr int64_t kColumns = kCount == 1                                    ? 1
                                 : linalg::kIsReal<T> && HWY_TARGET == HWY_AVX3 ? 4
                                                                                : 2;
    const HermitianStep<T> s = given;
    const int64_t size = s.columns.columns;
    for (int64_t j = s.first / kColumns * kColumns; j < s.columns.rows; j += kColumns) {
      // The braces avoid an implicit constructor, which GCC compiles for another target.
      Factor v[kColumns] = {}, w[kColumns] = {}, u[kColumns] = {};
      Value sums[kColumns];
      RUNNEL_UNROLLED for (int64_t c = 0; c < kColumns; ++c) {
        v[c] = P::Repeat(Conj(s.v[j + c]));
        w[c] = P::Repeat(Conj(s.w[j + c]));
        u[c] = P::Repeat(s.u[j + c]);
        sums[c] = P::Zero();
      }
      const auto step = [&](int64_t at, bool mirrored) RUNNEL_VECTOR_LAMBDA {
        const Value vs = P::Read(s.v + at, kCount), ws = P::Read(s.w + at, kCount);
        const Factor us = P::Conjugates(P::Read(s.u + at, kCount));
        Value product = mirrored ? P::Read(s.product + at, kCount) : P::Zero();
        RUNNEL_UNROLLED for (int64_t c = 0; c < kColumns; ++c) {
          T* const place = s.columns[j + c] + at;
          const Value a =
              P::SubtractProduct(v[c], ws, P::SubtractProduct(w[c], vs, P::Read(place, kCount)));
          P::Write(a, place, kCount);
          sums[c] = P::AddProduct(us, a, sums[c]);
          if (mirrored) product = P::AddProduct(u[c], a, product);
        }
        if (mirrored) P::Write(product, s.product + at, kCount);
      };
      const int64_t block = j / kBlock * kBlock;
      for (int64_t at = block; at < std::min(block + kBlock, size); at += kCount) step(at, false);
      for (int64_t at = block + kBlock; at < size; at += kCount) step(at, true);
      RUNNEL_UNROLLED for (int64_t c = 0; c < kColumns; ++c) {
        s.product[j + c] += Conj(P::Total(sums[c]));
      }
    }
  }

  static constexpr RowRoutines<T> kRoutines = {
      SubtractCombination, SubtractMultiples, Dots,      Scale, Divide, Rotate,
      ReflectThree,        Hermitian,         kCount > 1};
};

template <template <typename> typename Pack>
constexpr std::tuple kTable = {Loops<Pack<float>>::kRoutines, Loops<Pack<double>>::kRoutines,
                               Loops<Pack<std::complex<float>>>::kRoutines,
                               Loops<Pack<std::complex<double>>>::kRoutines};

const auto* VectorRoutines() {
#if HWY_TARGET == HWY_SCALAR
  return &kTable<SinglePack>;
#else
  return &kTable<VectorPack>;
#endif
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(VectorRoutines);

static const auto* RowRoutinesFor(int64_t length) {
  // A masked store cannot be forwarded to the next load, which costs more than a short loop.
  constexpr int64_t kLongestShortRow = 4;
  if (length <= kLongestShortRow) return &HWY_NAMESPACE::kTable<HWY_NAMESPACE::SinglePack>;
  return HWY_DYNAMIC_DISPATCH(VectorRoutines)();
}

}  // namespace runnel::internal::simd

namespace runnel::internal::linalg {

template <typename T>
const RowRoutines<T>& RoutinesFor(int64_t length) {
  return std::get<RowRoutines<T>>(*simd::RowRoutinesFor(length));
}

#define RUNNEL_INSTANTIATE(T) template const RowRoutines<T>& RoutinesFor(int64_t);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
#endif
