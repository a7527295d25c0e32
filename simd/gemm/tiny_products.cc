#include "runnel/simd/gemm/tiny_products.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/tiny_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/cpu/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// One piece of each of some groups of matrices. The pointers are at its first term and its results,
// and strides count real numbers.
struct PieceLoop {
  const TinyProducts::Piece& piece;
  const void* a;
  const void* b;
  void* c;
  size_t groups, a_group, b_group, c_group;
  size_t depth, a_step, b_step;
};

template <typename T>
class FactorReader {
 public:
  using Tag = hn::ScalableTag<T>;

  HWY_INLINE FactorReader(const void* data, const TinyProducts::Factor& factor,
                          const TinyProducts::Factor& first)
      : data_(static_cast<const T*>(data) + static_cast<ptrdiff_t>(factor.offset - first.offset)),
        span_(factor.span),
        indices_(hn::SetTableIndices(
            Tag(), reinterpret_cast<const hwy::MakeSigned<T>*>(factor.indices))) {}

  HWY_INLINE hn::Vec<Tag> operator[](size_t at) const {
    return hn::TableLookupLanes(span_.Read(data_ + at), indices_);
  }

 private:
  const T* data_;
  FirstLanes<T> span_;
  decltype(hn::SetTableIndices(Tag(), std::declval<const hwy::MakeSigned<T>*>())) indices_;
};

// Stores one group's results. The pieces hop about too much for the hardware to fetch the next
// block of groups, so it also asks for that.
template <typename T, typename V>
HWY_INLINE void FinishGroup(const PieceLoop& loop, size_t group, const FirstLanes<T>& results,
                            V sum) {
  T* const c = static_cast<T*>(loop.c);
  results.Write(sum, c + group * loop.c_group);
  const size_t later = group + loop.groups;
  PrefetchAhead(loop.a, later * loop.a_group * sizeof(T));
  PrefetchAhead(loop.b, later * loop.b_group * sizeof(T));
  PrefetchAhead(c, later * loop.c_group * sizeof(T));
}

// Sums for kGroups groups at once hide the latency of their multiply-adds.
template <typename T, bool kComplex, size_t kGroups>
HWY_INLINE size_t MultiplyGroups(const PieceLoop loop, size_t group) {
  const hn::ScalableTag<T> d;
  const TinyProducts::Term &first = loop.piece.terms[0], &second = loop.piece.terms[kComplex];
  const FactorReader<T> a(loop.a, first.a, first.a), b(loop.b, first.b, first.b);
  const FactorReader<T> other_a(loop.a, second.a, first.a), other_b(loop.b, second.b, first.b);
  const auto signs = hn::LoadU(d, reinterpret_cast<const T*>(first.signs));
  const auto other_signs = hn::LoadU(d, reinterpret_cast<const T*>(second.signs));
  const FirstLanes<T> results(loop.piece.count);
  for (; group + kGroups <= loop.groups; group += kGroups) {
    hn::Vec<decltype(d)> sums[kGroups];
    RUNNEL_UNROLLED for (auto& sum : sums) sum = hn::Zero(d);
    size_t a_at = group * loop.a_group, b_at = group * loop.b_group;
    for (size_t p = loop.depth; p > 0; --p, a_at += loop.a_step, b_at += loop.b_step) {
      RUNNEL_UNROLLED for (size_t g = 0; g < kGroups; ++g) {
        const size_t i = a_at + g * loop.a_group, j = b_at + g * loop.b_group;
        if constexpr (kComplex) {
          Accumulate(a[i], hn::Mul(b[j], signs), sums[g]);
          Accumulate(other_a[i], hn::Mul(other_b[j], other_signs), sums[g]);
        } else {
          Accumulate(a[i], b[j], sums[g]);
        }
      }
    }
    RUNNEL_UNROLLED for (size_t g = 0; g < kGroups; ++g) {
      FinishGroup(loop, group + g, results, sums[g]);
    }
  }
  return group;
}

template <typename T, bool kComplex>
void MultiplyPiece(const PieceLoop& loop) {
  if constexpr (sizeof(T) >= 4) {
    MultiplyGroups<T, kComplex, 1>(loop, MultiplyGroups<T, kComplex, 4>(loop, 0));
  } else {
    // Such narrow lanes cannot be shuffled, so a piece is one result.
    const T* const a = static_cast<const T*>(loop.a);
    const T* const b = static_cast<const T*>(loop.b);
    for (size_t g = 0; g < loop.groups; ++g) {
      uint32_t sum = 0;
      for (size_t p = 0; p < loop.depth; ++p) {
        sum +=
            uint32_t{a[g * loop.a_group + p * loop.a_step]} * b[g * loop.b_group + p * loop.b_step];
      }
      static_cast<T*>(loop.c)[g * loop.c_group] = static_cast<T>(sum);
    }
  }
}

#if HWY_TARGET == HWY_AVX3

// A factor whose whole depth lies in two vectors, from both of which one instruction picks lanes.
template <typename T>
class HeldFactor {
 public:
  using Tag = hn::ScalableTag<T>;
  using IndexTag = hn::RebindToSigned<Tag>;
  using Indices = hn::Vec<IndexTag>;

  HWY_INLINE HeldFactor(const void* data, const TinyProducts::Factor& factor, size_t step)
      : first_(hn::LoadU(IndexTag(), reinterpret_cast<const hwy::MakeSigned<T>*>(factor.indices))),
        step_(hn::Set(IndexTag(), step)),
        low_(static_cast<const T*>(data)),
        high_(low_ + std::min(factor.span, FirstLanes<T>::kLanes)),
        low_span_(high_ - low_),
        high_span_(factor.span - (high_ - low_)) {}

  struct Cursor {
    HWY_INLINE hn::Vec<Tag> Next() {
      const Indices picked{sizeof(T) == 4 ? _mm512_permutex2var_epi32(low.raw, at.raw, high.raw)
                                          : _mm512_permutex2var_epi64(low.raw, at.raw, high.raw)};
      at = hn::Add(at, step);
      return hn::BitCast(Tag(), picked);
    }

    Indices low, high, at, step;
  };

  HWY_INLINE Cursor Start(size_t at) const {
    return {hn::BitCast(IndexTag(), low_span_.Read(low_ + at)),
            hn::BitCast(IndexTag(), high_span_.Read(high_ + at)), first_, step_};
  }

 private:
  Indices first_, step_;
  const T* low_;
  const T* high_;
  FirstLanes<T> low_span_, high_span_;
};

template <typename T>
void MultiplyHeldPiece(const PieceLoop& given) {
  const PieceLoop loop = given;
  const HeldFactor<T> a(loop.a, loop.piece.terms[0].a, loop.a_step);
  const HeldFactor<T> b(loop.b, loop.piece.terms[0].b, loop.b_step);
  const FirstLanes<T> results(loop.piece.count);
  for (size_t group = 0; group < loop.groups; ++group) {
    auto x = a.Start(group * loop.a_group), y = b.Start(group * loop.b_group);
    auto sum = hn::Zero(hn::ScalableTag<T>());
    RUNNEL_UNROLLED for (size_t p = 0; p < TinyShape::kMaxSize; ++p) {
      Accumulate(x.Next(), y.Next(), sum);
      if (p + 1 == loop.depth) break;
    }
    FinishGroup(loop, group, results, sum);
  }
}

#endif

void MultiplyPieces(const TileFamily& tiles, const TinyShape& shape,
                    const std::vector<TinyProducts::Piece>& pieces,
                    [[maybe_unused]] bool holds_factors, size_t matrices, const void* a,
                    const void* b, void* c, size_t groups) {
  const size_t parts = tiles.parts;
  auto multiply =
      parts == 2 ? ForFloating(tiles.operand, []<typename T>() { return &MultiplyPiece<T, true>; })
                 : ForElement(tiles.operand, []<typename T>() { return &MultiplyPiece<T, false>; });
#if HWY_TARGET == HWY_AVX3
  if (holds_factors)
    multiply = ForSum(tiles.operand, []<typename T>() { return &MultiplyHeldPiece<T>; });
#endif
  const size_t scale = matrices * parts;
  for (const TinyProducts::Piece& piece : pieces) {
    multiply({piece, Advance(tiles.operand, a, piece.terms[0].a.offset),
              Advance(tiles.operand, b, piece.terms[0].b.offset),
              Advance(tiles.operand, c, piece.offset), groups, shape.a.matrix * scale,
              shape.b.matrix * scale, shape.c.matrix * scale, shape.k, shape.a.column * parts,
              shape.b.row * parts});
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(MultiplyPieces);

namespace {

// A group of up to so many vectors of results leaves little of its last piece empty.
constexpr size_t kMostPiecesInGroup = 12;
// The operands of a block, and those of the next, should stay in a 32 KB L1 cache.
constexpr size_t kBlockBytes = 14 << 10;
// A step is two loads that straddle cache lines. With held factors a piece has four such loads, and
// a step only shuffles.
constexpr double kStepNanoseconds = 0.8;
constexpr double kHeldPieceNanoseconds = 1.2;
constexpr double kHeldStepNanoseconds = 0.3;
// Loading a piece's masks and indices.
constexpr double kStartNanoseconds = 8;

// One real result, and the factors of its first step along the depth.
struct Lane {
  size_t c;
  size_t factors[2][2];  // By the term, and then for a and b.
  int signs[2];
};

std::vector<Lane> ListLanes(const TinyShape& s, size_t parts, size_t matrices) {
  const int a_sign = s.conjugation.a ? -1 : 1, b_sign = s.conjugation.b ? -1 : 1;
  std::vector<Lane> lanes;
  for (size_t at = 0; at < matrices * s.m * s.n; ++at) {
    const size_t matrix = at / (s.m * s.n), i = at / s.n % s.m, j = at % s.n;
    const size_t a = (matrix * s.a.matrix + i * s.a.row) * parts;
    const size_t b = (matrix * s.b.matrix + j * s.b.column) * parts;
    const size_t c = (matrix * s.c.matrix + i * s.c.row + j * s.c.column) * parts;
    lanes.push_back({c, {{a, b}, {a + 1, b + 1}}, {1, -a_sign * b_sign}});
    if (parts == 2) lanes.push_back({c + 1, {{a, b + 1}, {a + 1, b}}, {b_sign, a_sign}});
  }
  return lanes;
}

// How far a factor may be spread, and how much further its depth reaches if it is held.
struct Limits {
  size_t lanes, terms, span;
  size_t depth[2];
};

// The elements among which some lanes find their factors.
struct Reach {
  void Add(const Lane& lane, const Limits& limits) {
    for (size_t t = 0; t < limits.terms; ++t) {
      for (size_t operand = 0; operand < 2; ++operand) {
        const size_t at = lane.factors[t][operand];
        IndexRange& range = of[t][operand];
        range = {std::min(range.begin, at), std::max(range.end, at + limits.depth[operand] + 1)};
        widest = std::max(widest, range.size());
      }
    }
  }

  IndexRange of[2][2] = {{{SIZE_MAX, 0}, {SIZE_MAX, 0}}, {{SIZE_MAX, 0}, {SIZE_MAX, 0}}};
  size_t widest = 0;
};

// The first lane of each piece. A piece takes results for as long as they are adjacent and within
// the limits. Empty if one result by itself is not.
std::vector<size_t> Cut(std::span<const Lane> lanes, const Limits& limits) {
  std::vector<size_t> starts;
  Reach reach;
  for (size_t i = 0; i < lanes.size(); ++i) {
    reach.Add(lanes[i], limits);
    if (i > 0 && i - starts.back() < limits.lanes && lanes[i].c == lanes[i - 1].c + 1 &&
        reach.widest <= limits.span) {
      continue;
    }
    starts.push_back(i);
    reach = {};
    reach.Add(lanes[i], limits);
    if (reach.widest > limits.span) return {};
  }
  return starts;
}

template <typename T>
void SetLane(char* vector, size_t lane, T value) {
  std::memcpy(vector + lane * sizeof(T), &value, sizeof(T));
}

template <typename T>
TinyProducts::Piece MakePiece(std::span<const Lane> lanes, const Limits& limits) {
  TinyProducts::Piece piece{lanes[0].c, lanes.size()};
  Reach reach;
  for (const Lane& lane : lanes) reach.Add(lane, limits);
  for (size_t t = 0; t < limits.terms; ++t) {
    TinyProducts::Term& term = piece.terms[t];
    term.a = {reach.of[t][0].begin, reach.of[t][0].size()};
    term.b = {reach.of[t][1].begin, reach.of[t][1].size()};
    for (size_t i = 0; i < lanes.size(); ++i) {
      SetLane<hwy::MakeSigned<T>>(term.a.indices, i, lanes[i].factors[t][0] - term.a.offset);
      SetLane<hwy::MakeSigned<T>>(term.b.indices, i, lanes[i].factors[t][1] - term.b.offset);
      SetLane<T>(term.signs, i, lanes[i].signs[t]);
    }
  }
  return piece;
}

std::vector<TinyProducts::Piece> MakePieces(Element element, std::span<const Lane> lanes,
                                            const Limits& limits) {
  const auto make = ForElement(element, []<typename T>() { return &MakePiece<T>; });
  const std::vector<size_t> starts = Cut(lanes, limits);
  std::vector<TinyProducts::Piece> pieces;
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t end = i + 1 < starts.size() ? starts[i + 1] : lanes.size();
    pieces.push_back(make(lanes.subspan(starts[i], end - starts[i]), limits));
  }
  return pieces;
}

}  // namespace

// Tries each size of group, with and without holding the factors.
TinyProducts::TinyProducts(const TileFamily& tiles, const TinyShape& shape)
    : tiles_(&tiles), shape_(shape), nanoseconds_each_(std::numeric_limits<double>::infinity()) {
  const size_t parts = tiles.parts, width = tiles.operand == tiles.sum ? tiles.lanes : 1;
  const size_t results = shape.m * shape.n * parts, bytes = SizeOf(tiles.operand);
  const size_t matrix_bytes = (shape.k * (shape.m + shape.n) * parts + results) * bytes;
  const size_t most = std::clamp<size_t>(kMostPiecesInGroup * width / results, 1, width);
  const std::vector<Lane> lanes = ListLanes(shape, parts, most);
  const Limits limits[] = {
      {width, parts, width, {0, 0}},
      {width, parts, 2 * width, {(shape.k - 1) * shape.a.column, (shape.k - 1) * shape.b.row}}};
  // Only AVX-512 has the shuffle for it.
  const bool can_hold = parts == 1 && width * bytes == 64;
  for (const bool holds : {false, true}) {
    if (holds && !can_hold) break;
    const std::vector<size_t> starts = Cut(lanes, limits[holds]);
    const double piece_nanoseconds = holds ? kHeldPieceNanoseconds + kHeldStepNanoseconds * shape.k
                                           : kStepNanoseconds * shape.k * parts;
    for (size_t size = 1; size <= most && !starts.empty(); ++size) {
      const size_t pieces = std::ranges::lower_bound(starts, size * results) - starts.begin();
      const size_t groups = std::max<size_t>(1, kBlockBytes / (4 * size * matrix_bytes)) * 4;
      const double nanoseconds = pieces * (piece_nanoseconds + kStartNanoseconds / groups) / size;
      if (nanoseconds >= nanoseconds_each_) continue;
      nanoseconds_each_ = nanoseconds;
      holds_factors_ = holds;
      group_size_ = size;
      block_groups_ = groups;
    }
  }
  const std::span<const Lane> all(lanes);
  of_group_ = MakePieces(tiles.operand, all.first(group_size_ * results), limits[holds_factors_]);
  of_one_ = MakePieces(tiles.operand, all.first(results), limits[holds_factors_]);
}

void TinyProducts::Run(const void* a, const void* b, void* c, size_t count) const {
  const Element element = tiles_->operand;
  const size_t parts = tiles_->parts;
  for (size_t done = 0; done < count;) {
    const bool whole = count - done >= group_size_;
    const size_t matrices = whole ? group_size_ : 1;
    const size_t groups = whole ? std::min(block_groups_, (count - done) / matrices) : count - done;
    HWY_DYNAMIC_DISPATCH(MultiplyPieces)
    (*tiles_, shape_, whole ? of_group_ : of_one_, holds_factors_, matrices,
     Advance(element, a, done * shape_.a.matrix * parts),
     Advance(element, b, done * shape_.b.matrix * parts),
     Advance(element, c, done * shape_.c.matrix * parts), groups);
    done += groups * matrices;
  }
}

}  // namespace runnel::internal::simd
#endif
