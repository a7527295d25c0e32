#include "runnel/simd/gemm/tiny_products.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/tiny_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/first_lanes-inl.h"
#include "runnel/simd/cpu/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// One piece of each of some groups of matrices. Strides count real numbers.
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

  HWY_INLINE FactorReader(const void* data, const TinyProducts::Factor& factor)
      : data_(static_cast<const T*>(data) + factor.offset),
        span_(factor.span),
        indices_(hn::SetTableIndices(
            Tag(), reinterpret_cast<const hwy::MakeSigned<T>*>(factor.indices))) {}

  HWY_INLINE void Prefetch(size_t at) const { PrefetchAhead(data_, at * sizeof(T)); }

  HWY_INLINE hn::Vec<Tag> operator[](size_t at) const {
    return hn::TableLookupLanes(span_.Read(data_ + at), indices_);
  }

 private:
  const T* data_;
  FirstLanes<T> span_;
  decltype(hn::SetTableIndices(Tag(), std::declval<const hwy::MakeSigned<T>*>())) indices_;
};

// Sums for kGroups groups at once hide the latency of their multiply-adds.
template <typename T, bool kComplex, size_t kGroups>
HWY_INLINE size_t MultiplyGroups(const PieceLoop loop, size_t group) {
  const hn::ScalableTag<T> d;
  const TinyProducts::Term &first = loop.piece.terms[0], &second = loop.piece.terms[kComplex];
  const FactorReader<T> a(loop.a, first.a), b(loop.b, first.b);
  const FactorReader<T> other_a(loop.a, second.a), other_b(loop.b, second.b);
  const auto signs = hn::LoadU(d, reinterpret_cast<const T*>(first.signs));
  const auto other_signs = hn::LoadU(d, reinterpret_cast<const T*>(second.signs));
  const FirstLanes<T> results(loop.piece.count);
  T* const c = static_cast<T*>(loop.c) + loop.piece.offset;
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
      results.Write(sums[g], c + (group + g) * loop.c_group);
      // The pieces hop about too much for the hardware to fetch the next block of groups.
      const size_t later = group + g + loop.groups;
      a.Prefetch(later * loop.a_group);
      b.Prefetch(later * loop.b_group);
      PrefetchAhead(c, later * loop.c_group * sizeof(T));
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
    const T* const a = static_cast<const T*>(loop.a) + loop.piece.terms[0].a.offset;
    const T* const b = static_cast<const T*>(loop.b) + loop.piece.terms[0].b.offset;
    for (size_t g = 0; g < loop.groups; ++g) {
      uint32_t sum = 0;
      for (size_t p = 0; p < loop.depth; ++p) {
        sum +=
            uint32_t{a[g * loop.a_group + p * loop.a_step]} * b[g * loop.b_group + p * loop.b_step];
      }
      static_cast<T*>(loop.c)[g * loop.c_group + loop.piece.offset] = static_cast<T>(sum);
    }
  }
}

void MultiplyPieces(const TileFamily& tiles, const TinyShape& shape,
                    const std::vector<TinyProducts::Piece>& pieces, size_t matrices, const void* a,
                    const void* b, void* c, size_t groups) {
  const size_t parts = tiles.parts;
  const auto multiply =
      parts == 2 ? ForFloating(tiles.operand, []<typename T>() { return &MultiplyPiece<T, true>; })
                 : ForElement(tiles.operand, []<typename T>() { return &MultiplyPiece<T, false>; });
  const size_t scale = matrices * parts;
  for (const TinyProducts::Piece& piece : pieces) {
    multiply({piece, a, b, c, groups, shape.a.matrix * scale, shape.b.matrix * scale,
              shape.c.matrix * scale, shape.k, shape.a.column * parts, shape.b.row * parts});
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(MultiplyPieces);

namespace {

// A group's last piece may be nearly empty, so a group has results for about this many.
constexpr size_t kPiecesInGroup = 9;
// Each piece passes over a block of groups, which with the next should stay in a 32 KB L1 cache.
constexpr size_t kBlockBytes = 14 << 10;
// Two loads that straddle cache lines, two shuffles and a multiply-add.
constexpr double kStepNanoseconds = 0.7;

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

// The elements among which `count` lanes find one of their factors.
IndexRange Reach(const Lane* lanes, size_t count, size_t term, size_t operand) {
  IndexRange reach{SIZE_MAX, 0};
  for (size_t i = 0; i < count; ++i) {
    const size_t at = lanes[i].factors[term][operand];
    reach = {std::min(reach.begin, at), std::max(reach.end, at + 1)};
  }
  return reach;
}

template <typename T>
void SetLane(char* vector, size_t lane, T value) {
  std::memcpy(vector + lane * sizeof(T), &value, sizeof(T));
}

template <typename T>
TinyProducts::Piece MakePiece(const Lane* lanes, size_t count) {
  TinyProducts::Piece piece{lanes[0].c, count};
  for (size_t t = 0; t < 2; ++t) {
    TinyProducts::Term& term = piece.terms[t];
    for (size_t operand = 0; operand < 2; ++operand) {
      TinyProducts::Factor& factor = operand == 0 ? term.a : term.b;
      const IndexRange reach = Reach(lanes, count, t, operand);
      factor = {reach.begin, reach.size()};
      for (size_t i = 0; i < count; ++i) {
        SetLane<hwy::MakeSigned<T>>(factor.indices, i, lanes[i].factors[t][operand] - reach.begin);
      }
    }
    for (size_t i = 0; i < count; ++i) SetLane<T>(term.signs, i, lanes[i].signs[t]);
  }
  return piece;
}

}  // namespace

TinyProducts::TinyProducts(const TileFamily& tiles, const TinyShape& shape)
    : tiles_(&tiles),
      shape_(shape),
      lanes_(tiles.operand == tiles.sum ? tiles.lanes : 1),
      group_size_(std::clamp<size_t>(kPiecesInGroup * lanes_ / (shape.m * shape.n * tiles.parts), 1,
                                     lanes_)),
      of_group_(CutIntoPieces(group_size_)),
      of_one_(CutIntoPieces(1)) {}

// A piece takes results for as long as they are adjacent, and each factor lies within one vector.
std::vector<TinyProducts::Piece> TinyProducts::CutIntoPieces(size_t matrices) const {
  const std::vector<Lane> lanes = ListLanes(shape_, tiles_->parts, matrices);
  const auto make = ForElement(tiles_->operand, []<typename T>() { return &MakePiece<T>; });
  const auto fit = [&](size_t first, size_t count) {
    if (count > lanes_ || first + count > lanes.size()) return false;
    for (size_t i = 0; i < 2 * tiles_->parts; ++i) {
      if (Reach(&lanes[first], count, i / 2, i % 2).size() > lanes_) return false;
    }
    return lanes[first + count - 1].c == lanes[first].c + count - 1;
  };
  std::vector<Piece> pieces;
  for (size_t first = 0; first < lanes.size(); first += pieces.back().count) {
    size_t count = 1;
    while (fit(first, count + 1)) ++count;
    pieces.push_back(make(&lanes[first], count));
  }
  return pieces;
}

double TinyProducts::nanoseconds_each() const {
  return kStepNanoseconds * of_group_.size() * shape_.k * tiles_->parts / group_size_;
}

void TinyProducts::Run(const void* a, const void* b, void* c, size_t count) const {
  const Element element = tiles_->operand;
  const size_t parts = tiles_->parts;
  const size_t elements = shape_.k * (shape_.m + shape_.n) + shape_.m * shape_.n;
  const size_t block_groups =
      4 * std::max<size_t>(1, kBlockBytes / (4 * group_size_ * elements * parts * SizeOf(element)));
  for (size_t done = 0; done < count;) {
    const bool whole = count - done >= group_size_;
    const size_t matrices = whole ? group_size_ : 1;
    const size_t groups = whole ? std::min(block_groups, (count - done) / matrices) : count - done;
    HWY_DYNAMIC_DISPATCH(MultiplyPieces)
    (*tiles_, shape_, whole ? of_group_ : of_one_, matrices,
     Advance(element, a, done * shape_.a.matrix * parts),
     Advance(element, b, done * shape_.b.matrix * parts),
     Advance(element, c, done * shape_.c.matrix * parts), groups);
    done += groups * matrices;
  }
}

}  // namespace runnel::internal::simd
#endif
