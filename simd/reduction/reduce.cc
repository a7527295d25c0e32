#include "runnel/simd/reduction/reduce.h"

#include <algorithm>
#include <cmath>

#include "runnel/simd/reduction/short_runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/reduce.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/reduction/folding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace lanes;

// What the third-level cache delivers within its latency.
constexpr size_t kPrefetchBytes = 2048;

// Fetches a line of each row of a group. Any address is harmless.
HWY_INLINE void PrefetchGroup(uintptr_t first, size_t step) {
#pragma GCC unroll 8
  for (size_t i = 0; i < kFoldGroup; ++i)
    __builtin_prefetch(reinterpret_cast<const void*>(first + i * step));
}

// The pairwise fold of kCount vectors that lie `stride` elements apart.
template <typename F, typename V, size_t kCount>
HWY_INLINE V Tree(const typename F::Element* first, size_t stride) {
  if constexpr (kCount == 1) {
    return F::template Term<V>(first);
  } else {
    return F::Combine(Tree<F, V, kCount / 2>(first, stride),
                      Tree<F, V, kCount / 2>(first + kCount / 2 * stride, stride));
  }
}

// The fold of `count` such vectors, from 1 to kFoldGroup.
template <typename F, typename V>
HWY_INLINE V Group(const typename F::Element* first, size_t count, size_t stride) {
  // Only floating-point numbers need the same order in a vector of any width.
  if constexpr (kCountOf<V> == kWide<LaneOf<V>> || std::is_floating_point_v<LaneOf<V>>) {
    if (count == kFoldGroup) return Tree<F, V, kFoldGroup>(first, stride);
  }
  V x = F::template Term<V>(first);
  for (size_t i = 1; i < count; ++i) x = F::Combine(x, F::template Term<V>(first + i * stride));
  return x;
}

// Needs a row and kCount columns at least. The totals of the last kCount columns, which may overlap
// the others, stay in registers.
template <typename F, size_t kCount>
HWY_INLINE void FoldColumnsBy(const typename F::Element* input, typename F::Total* output,
                              size_t rows, size_t width, size_t stride, bool resumes) {
  using Sums = Totals<F, kCount>;
  using V = typename Sums::Parts;
  const size_t last = width - kCount;
  // The hardware takes too long to notice the streams of rows that are only a few lines long.
  const size_t step = stride * sizeof(*input);
  const size_t ahead = std::max(kPrefetchBytes, kFoldGroup * step);
  Sums last_totals = resumes ? Sums::At(output + last) : Sums::Empty();
  for (size_t r = 0; r < rows; r += kFoldGroup, resumes = true) {
    const size_t count = std::min(kFoldGroup, rows - r);
    const auto* first = input + r * stride;
    for (size_t c = 0;; c += kCount) {
      if (kCount == kWide<typename F::Part> && rows >= kFoldGroup) {
        PrefetchGroup(reinterpret_cast<uintptr_t>(first + c) + ahead, step);
      }
      const V part = Group<F, V>(first + std::min(c, last), count, stride);
      if (c >= last) {
        last_totals.Add(part);
        break;
      }
      Sums totals = resumes ? Sums::At(output + c) : Sums::Empty();
      totals.Add(part);
      totals.WriteTo(output + c);
    }
  }
  last_totals.WriteTo(output + last);
}

template <typename F>
HWY_NOINLINE void FoldColumns(const void* elements, void* totals, size_t rows, size_t width,
                              size_t stride, bool resumes) {
  using Part = typename F::Part;
  const auto* input = static_cast<const typename F::Element*>(elements);
  auto* output = static_cast<typename F::Total*>(totals);
  if (rows == 0 || width == 0) {
    if (resumes) return;
    using V = Vector<typename F::Total>;
    size_t c = 0;
    for (; c + kCountOf<V> <= width; c += kCountOf<V>) Write(Repeat<V>(F::kIdentity), output + c);
    std::fill(output + c, output + width, F::kIdentity);
  } else if (width >= kWide<Part>) {
    FoldColumnsBy<F, kWide<Part>>(input, output, rows, width, stride, resumes);
  } else if (width >= kNarrow<Part>) {
    FoldColumnsBy<F, kNarrow<Part>>(input, output, rows, width, stride, resumes);
  } else {
    FoldColumnsBy<F, 1>(input, output, rows, width, stride, resumes);
  }
}

HWY_NOINLINE void FoldShortRuns(decltype(FoldLoops::more_columns) columns, size_t element_bytes,
                                size_t total_bytes, const void* input, void* output, size_t rows,
                                size_t length) {
  if (length <= 1) return columns(input, output, length, rows, 1, false);
  if (constexpr size_t kFewRuns = 4; rows <= kFewRuns) {
    for (size_t r = 0; r < rows; ++r) {
      columns(static_cast<const char*>(input) + r * length * element_bytes,
              static_cast<char*>(output) + r * total_bytes, length, 1, 1, false);
    }
    return;
  }
  ForEachRunBlock(input, rows, length, element_bytes, [&](const RunBlock& block) {
    columns(block.columns, static_cast<char*>(output) + block.first * total_bytes, length,
            block.count, block.stride, false);
  });
}

template <typename F>
void FoldRuns(const void* input, void* output, size_t rows, size_t length) {
  using Part = typename F::Part;
  using V = Vector<Part>;
  constexpr size_t kCount = kWide<Part>;
  if (length < std::max(kCount, kFoldGroup)) {
    return FoldShortRuns(&FoldColumns<F>, sizeof(typename F::Element), sizeof(typename F::Total),
                         input, output, rows, length);
  }
  // The last vector overlaps the body of whole vectors, so only some of its lanes count.
  const size_t body = (length - 1) / kCount * kCount;
  const auto is_fresh = Indices<V>() >= static_cast<Part>(body + kCount - length);
  const V identity = Repeat<V>(static_cast<Part>(F::kIdentity));
  const auto* run = static_cast<const typename F::Element*>(input);
  for (size_t r = 0; r < rows; ++r, run += length) {
    auto totals = Totals<F, kCount>::Empty();
    size_t i = 0;
    for (; i + kFoldGroup * kCount <= body; i += kFoldGroup * kCount) {
      totals.Add(Tree<F, V, kFoldGroup>(run + i, kCount));
    }
    V rest = is_fresh ? F::template Term<V>(run + length - kCount) : identity;
    for (; i < body; i += kCount) rest = F::Combine(rest, F::template Term<V>(run + i));
    totals.Add(rest);
    Write(totals.Merged(), static_cast<typename F::Total*>(output) + r);
  }
}

FoldLoops PickFoldLoops(Fold fold, Lane type) {
  return ForFolding(fold, type,
                    []<typename F>() { return FoldLoops{&FoldRuns<F>, &FoldColumns<F>}; });
}

template <typename T>
void Quotients(const double* totals, double divisor, void* output, size_t count) {
  T* results = static_cast<T*>(output);
  constexpr size_t kCount = kWide<double>;
  if (count < kCount) {
    for (size_t i = 0; i < count; ++i)
      results[i] = static_cast<T>(divisor == 1 ? totals[i] : totals[i] / divisor);
    return;
  }
  using V = Vector<double>;
  const size_t last = count - kCount;
  if (divisor == 1) {
    for (size_t i = 0; i < last; i += kCount) Write(Read<V>(totals + i), results + i);
    return Write(Read<V>(totals + last), results + last);
  }
  for (size_t i = 0; i < last; i += kCount) Write(Read<V>(totals + i) / divisor, results + i);
  Write(Read<V>(totals + last) / divisor, results + last);
}

template <typename T>
void Roots(const double* totals, void* output, size_t count) {
  const hn::ScalableTag<double> d;
  constexpr size_t kCount = hn::MaxLanes(d);
  T* results = static_cast<T*>(output);
  size_t i = 0;
  for (; i + kCount <= count; i += kCount) {
    double roots[kCount];
    hn::StoreU(hn::Sqrt(hn::LoadU(d, totals + i)), d, roots);
    Write(Read<Vector<double, kCount>>(roots), results + i);
  }
  for (; i < count; ++i) results[i] = static_cast<T>(std::sqrt(totals[i]));
}

RootLoop PickRootLoop(Lane results) {
  return results == kLaneOf<float> ? &Roots<float> : &Roots<double>;
}

QuotientLoop PickQuotientLoop(Lane results) {
  return results == kLaneOf<float> ? &Quotients<float> : &Quotients<double>;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickFoldLoops);
HWY_EXPORT(PickQuotientLoop);
HWY_EXPORT(PickRootLoop);

FoldLoops FoldLoopsFor(Fold fold, Lane type) {
  return HWY_DYNAMIC_DISPATCH(PickFoldLoops)(fold, type);
}

RootLoop RootLoopFor(Lane results) { return HWY_DYNAMIC_DISPATCH(PickRootLoop)(results); }

QuotientLoop QuotientLoopFor(Lane results) {
  return HWY_DYNAMIC_DISPATCH(PickQuotientLoop)(results);
}

}  // namespace runnel::internal::simd
#endif
