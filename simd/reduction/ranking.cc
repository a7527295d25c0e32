#include "runnel/simd/reduction/ranking.h"

#include <algorithm>
#include <bit>

#include "runnel/simd/reduction/short_runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/ranking.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace lanes;

static_assert(kMaxShortRuns <= ArgExtremeLoops::kMaxWidth);

// Narrow integers are widened, so that a lane beside each can hold its position.
template <typename T>
using Widened = std::conditional_t<sizeof(T) < 4, int32_t, T>;

// The last vector may overlap the one before it, since to see an element twice changes nothing.
template <Fold kFold, size_t kCount, typename T>
HWY_INLINE void FindInColumnsBy(const T* input, size_t rows, size_t width, size_t stride,
                                int32_t* positions) {
  using V = Vector<Widened<T>, kCount>;
  using Index = hwy::MakeSigned<Widened<T>>;
  using Places = Vector<Index, kCount>;
  constexpr size_t kRowsAtOnce = 2 * kFoldGroup;
  Widened<T> extremes[ArgExtremeLoops::kMaxWidth];
  for (size_t first = 0; first < rows; first += kRowsAtOnce) {
    const size_t end = std::min(rows, first + kRowsAtOnce);
    for (size_t next = 0; next < width; next += kCount) {
      const size_t c = std::min(next, width - kCount);
      V best = first == 0 ? Repeat<V>(FoldIdentity<T>(kFold)) : Read<V>(extremes + c);
      Places at = first == 0 ? Places() : Read<Places>(positions + c);
      for (size_t r = first; r < end; ++r) {
        const V x = Read<V>(input + r * stride + c);
        at = (kFold == Fold::kMax ? best < x : x < best) ? Repeat<Places>(static_cast<Index>(r))
                                                         : at;
        best = Extreme < kFold == Fold::kMax > (best, x);
      }
      Write(best, extremes + c);
      Write(at, positions + c);
    }
  }
}

template <Fold kFold, typename T>
HWY_NOINLINE void FindInColumns(const void* input, size_t rows, size_t width, size_t stride,
                                int32_t* positions) {
  constexpr size_t kCount = kWide<Widened<T>>;
  const T* first = static_cast<const T*>(input);
  if (width >= kCount) return FindInColumnsBy<kFold, kCount>(first, rows, width, stride, positions);
  constexpr size_t kFew = kNarrow<Widened<T>>;
  if (kFew < kCount && width >= kFew)
    return FindInColumnsBy<kFold, kFew>(first, rows, width, stride, positions);
  FindInColumnsBy<kFold, 1>(first, rows, width, stride, positions);
}

HWY_NOINLINE void FindInShortRuns(decltype(ArgExtremeLoops::columns) columns, size_t bytes,
                                  const void* input, size_t rows, size_t length,
                                  int32_t* positions) {
  if (rows == 1) return columns(input, length, 1, 1, positions);
  ForEachRunBlock(input, rows, length, bytes, [&](const RunBlock& block) {
    columns(block.columns, length, block.count, block.stride, positions + block.first);
  });
}

// Passes over a NaN in the second operand.
template <Fold kFold>
struct Better {
  template <typename V>
  static HWY_INLINE V Combine(V a, V b) {
    return Extreme < kFold == Fold::kMax > (a, b);
  }
};

// Finds the extreme and then its place, which takes fewer instructions than to keep track of both.
template <Fold kFold, typename T>
void FindInRuns(const void* input, size_t rows, size_t length, int32_t* positions) {
  using V = Vector<T>;
  using F = Better<kFold>;
  constexpr size_t kCount = kWide<T>;
  constexpr T kIdentity = FoldIdentity<T>(kFold);
  if (length < std::max(kCount, 2 * kFoldGroup)) {
    return FindInShortRuns(&FindInColumns<kFold, T>, sizeof(T), input, rows, length, positions);
  }
  const size_t last = length - kCount;
  const T* run = static_cast<const T*>(input);
  for (size_t r = 0; r < rows; ++r, run += length) {
    V v0 = F::Combine(Repeat<V>(kIdentity), Read<V>(run + last)), v1 = v0, v2 = v0, v3 = v0;
    size_t i = 0;
    for (; i + 3 * kCount < last; i += 4 * kCount) {
      v0 = F::Combine(v0, Read<V>(run + i));
      v1 = F::Combine(v1, Read<V>(run + i + kCount));
      v2 = F::Combine(v2, Read<V>(run + i + 2 * kCount));
      v3 = F::Combine(v3, Read<V>(run + i + 3 * kCount));
    }
    for (; i < last; i += kCount) v0 = F::Combine(v0, Read<V>(run + i));
    const T best = FoldLanes<F>(F::Combine(F::Combine(v0, v1), F::Combine(v2, v3)));
    uint64_t found = 0;
    for (i = 0; i < last && (found = TrueLanes(Read<V>(run + i) == best)) == 0;) i += kCount;
    if (found == 0) found = TrueLanes(Read<V>(run + (i = last)) == best);
    positions[r] = best == kIdentity ? 0 : static_cast<int32_t>(i) + std::countr_zero(found);
  }
}

ArgExtremeLoops PickArgExtremeLoops(Fold fold, Lane type) {
  return ForRealLane(type, [fold]<typename T>() -> ArgExtremeLoops {
    if (fold == Fold::kMax) return {&FindInRuns<Fold::kMax, T>, &FindInColumns<Fold::kMax, T>};
    return {&FindInRuns<Fold::kMin, T>, &FindInColumns<Fold::kMin, T>};
  });
}

template <typename T>
size_t ListAbove(const void* elements, size_t count, const void* limit, bool or_equal,
                 int32_t* positions) {
  constexpr size_t kCount = kWide<T>;
  const T* input = static_cast<const T*>(elements);
  const T bar = Read<T>(static_cast<const T*>(limit));
  size_t listed = 0;
  size_t i = 0;
  for (; i + kCount <= count; i += kCount) {
    const auto x = Read<Vector<T>>(input + i);
    uint64_t passing = or_equal ? TrueLanes(x < bar) : TrueLanes(x <= bar);
    for (passing ^= ~uint64_t{0} >> (64 - kCount); passing != 0; passing &= passing - 1)
        [[unlikely]] {
      positions[listed++] = static_cast<int32_t>(i) + std::countr_zero(passing);
    }
  }
  for (; i < count; ++i) {
    if (!(or_equal ? input[i] < bar : input[i] <= bar))
      positions[listed++] = static_cast<int32_t>(i);
  }
  return listed;
}

BarLoop PickBarLoop(Lane type) {
  return ForRealLane(type, []<typename T>() { return &ListAbove<T>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickArgExtremeLoops);
HWY_EXPORT(PickBarLoop);

ArgExtremeLoops ArgExtremeLoopsFor(Fold fold, Lane type) {
  return HWY_DYNAMIC_DISPATCH(PickArgExtremeLoops)(fold, type);
}

BarLoop BarLoopFor(Lane type) { return HWY_DYNAMIC_DISPATCH(PickBarLoop)(type); }

}  // namespace runnel::internal::simd
#endif
