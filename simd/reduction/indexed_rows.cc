#include "runnel/simd/reduction/indexed_rows.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/indexed_rows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/reduction/folding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace lanes;

// Each update gives the next value of a vector of totals, from a vector of the row of pair i.
template <typename F>
struct Folded {
  template <typename V>
  HWY_INLINE V operator()(V total, V x, size_t) const {
    return F::Combine(total, x);
  }
};
template <typename T>
struct Scaled {
  template <typename V>
  HWY_INLINE V operator()(V sum, V x, size_t i) const {
    return sum + Read<T>(scales + i) * x;
  }
  const T* scales;
};

// A row's last vector may overlap the one before it, so it is read first and written last.
template <size_t kCount, typename T, typename Total, typename Update>
HWY_INLINE void UpdateRowsBy(const T* input, RowPairs pairs, size_t width, size_t stride,
                             Total* totals, Update update) {
  using V = Vector<Total, kCount>;
  const size_t last = width - kCount;
  for (size_t i = 0; i < pairs.count; ++i) {
    const T* from = input + pairs.from[i] * stride;
    Total* to = totals + pairs.to[i] * stride;
    const V end = update(Read<V>(to + last), Read<V>(from + last), i);
    for (size_t c = 0; c < last; c += kCount)
      Write(update(Read<V>(to + c), Read<V>(from + c), i), to + c);
    Write(end, to + last);
  }
}

template <typename T, typename Total, typename Update>
HWY_INLINE void UpdateRows(const T* input, RowPairs pairs, size_t width, size_t stride,
                           Total* totals, Update update) {
  if (width >= kWide<Total>)
    return UpdateRowsBy<kWide<Total>>(input, pairs, width, stride, totals, update);
  if (width >= kNarrow<T>)
    return UpdateRowsBy<std::min(kNarrow<T>, kWide<Total>)>(input, pairs, width, stride, totals,
                                                            update);
  if (width > 0) UpdateRowsBy<1>(input, pairs, width, stride, totals, update);
}

template <typename F>
void Scatter(const void* input, RowPairs pairs, size_t width, size_t stride, void* totals) {
  UpdateRows(static_cast<const typename F::Element*>(input), pairs, width, stride,
             static_cast<typename F::Total*>(totals), Folded<F>());
}

ScatterLoop PickScatterLoop(Fold fold, Lane type) {
  return ForFolding(fold, type, []<typename F>() -> ScatterLoop {
    if constexpr (F::kKind == Fold::kWideSum || F::kKind == Fold::kSumOfSquares) {
      return nullptr;
    } else {
      return &Scatter<F>;
    }
  });
}

template <typename T>
void AddScaled(const void* input, const void* scales, RowPairs pairs, size_t width, size_t stride,
               void* sums) {
  UpdateRows(static_cast<const T*>(input), pairs, width, stride, static_cast<T*>(sums),
             Scaled<T>{static_cast<const T*>(scales)});
}

template <typename F, size_t kCount>
HWY_INLINE Totals<F, kCount> AddStrip(Totals<F, kCount> totals, const typename F::Element* input,
                                      const int64_t* rows, size_t count, size_t stride) {
  using V = typename Totals<F, kCount>::Parts;
  size_t i = 0;
  for (; i + kFoldGroup <= count; i += kFoldGroup) {
    V part = V();
#pragma GCC unroll 8
    for (size_t j = 0; j < kFoldGroup; ++j) part += Read<V>(input + rows[i + j] * stride);
    totals.Add(part);
  }
  V part = V();
  for (; i < count; ++i) part += Read<V>(input + rows[i] * stride);
  totals.Add(part);
  return totals;
}

template <typename F, size_t kCount>
HWY_INLINE void AddListedBy(const typename F::Element* input, const int64_t* rows, size_t count,
                            size_t width, size_t stride, typename F::Total* totals, bool resumes) {
  using Sums = Totals<F, kCount>;
  const size_t last = width - kCount;
  const Sums end = AddStrip(resumes ? Sums::At(totals + last) : Sums::Empty(), input + last, rows,
                            count, stride);
  for (size_t c = 0; c < last; c += kCount) {
    AddStrip(resumes ? Sums::At(totals + c) : Sums::Empty(), input + c, rows, count, stride)
        .WriteTo(totals + c);
  }
  end.WriteTo(totals + last);
}

template <typename T>
void AddListed(const void* elements, const int64_t* rows, size_t count, size_t width, size_t stride,
               void* sums, bool resumes) {
  using F = Folding<Fold::kSum, T>;
  const T* input = static_cast<const T*>(elements);
  auto* totals = static_cast<typename F::Total*>(sums);
  if (width >= kWide<T>)
    return AddListedBy<F, kWide<T>>(input, rows, count, width, stride, totals, resumes);
  if (width >= kNarrow<T>)
    return AddListedBy<F, kNarrow<T>>(input, rows, count, width, stride, totals, resumes);
  if (width > 0) AddListedBy<F, 1>(input, rows, count, width, stride, totals, resumes);
}

RowSumLoops PickRowSumLoops(Lane type) {
  return ForRealLane(type, []<typename T>() -> RowSumLoops {
    if constexpr (sizeof(T) < 4) {
      return {};
    } else {
      return {&AddScaled<Wrapping<T>>, &AddListed<Wrapping<T>>};
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickScatterLoop);
HWY_EXPORT(PickRowSumLoops);

ScatterLoop ScatterLoopFor(Fold fold, Lane type) {
  return HWY_DYNAMIC_DISPATCH(PickScatterLoop)(fold, type);
}

RowSumLoops RowSumLoopsFor(Lane type) { return HWY_DYNAMIC_DISPATCH(PickRowSumLoops)(type); }

}  // namespace runnel::internal::simd
#endif
