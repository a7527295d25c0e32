#include "runnel/ops/linalg/dense/product.h"

#include <array>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/simd/gemm/gemm.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal::linalg {
namespace {

// The size of a unit of work. The rows are one band of the GEMM, over which each block of B is
// packed once.
constexpr size_t kPartRows = 120;
constexpr size_t kPartColumns = 256;
constexpr int64_t kPartDepth = 4096;

template <typename T>
constexpr std::array<T, kPartColumns> kMinusOnes = [] {
  std::array<T, kPartColumns> ones;
  ones.fill(-1);
  return ones;
}();

template <typename T>
const simd::TileFamily& TilesOf() {
  constexpr simd::Element kElement = simd::kElementOf<Real<T>>;
  return kIsReal<T> ? simd::RealTiles(kElement) : simd::ComplexTiles(kElement);
}

// Unlike -x, this keeps a difference of zero positive.
template <typename T>
void SubtractFromZero(const MatrixSpan<T>& a) {
  ForEachElement(a, [](T& x, int64_t, int64_t) { x = T() - x; });
}

template <typename T>
void MultiplyPart(const Form<T>& a, const Form<T>& b, Update update, const MatrixSpan<T>& c) {
  const simd::TileFamily& tiles = TilesOf<T>();
  const size_t parts = tiles.parts;
  const simd::Panels panels(tiles, c.columns * parts);
  // Packing negates a real B at no cost, but takes no factor for a complex one.
  const void* scale = nullptr;
  const bool negates = update == Update::kSubtract && !kIsReal<T>;
  if (update == Update::kSubtract && kIsReal<T>) scale = kMinusOnes<Real<T>>.data();
  if (negates) SubtractFromZero(c);
  simd::Multiply(
      simd::MatrixRows(tiles, {a.stored.data, a.stored.stride * parts, a.transposed}),
      {b.stored.data, b.stored.stride * parts, b.transposed, {a.conjugated, b.conjugated}}, scale,
      simd::DepthBlocks(tiles, 1, a.columns() * parts), panels,
      {{0, static_cast<size_t>(c.rows)}, {0, panels.count()}},
      {.element = tiles.output,
       .data = c.data,
       .stride = c.stride * parts,
       .residual = update == Update::kSet ? nullptr : c.data});
  if (negates) SubtractFromZero(c);
}

template <typename T>
void MultiplyPlainly(const Form<T>& a, const Form<T>& b, Update update, const MatrixSpan<T>& c) {
  const Form<T> columns(b.stored, !b.transposed, b.conjugated);
  ForEachElement(c, [&](T& element, int64_t i, int64_t j) {
    const Factors<T> x = a.Row(i), y = columns.Row(j);
    T sum = 0;
    for (int64_t k = 0; k < a.columns(); ++k) sum += Times(x[k], y[k]);
    element = update == Update::kSet ? sum : update == Update::kAdd ? element + sum : element - sum;
  });
}

}  // namespace

template <typename T>
void Multiply(const std::type_identity_t<Form<T>>& a, const std::type_identity_t<Form<T>>& b,
              Update update, const MatrixSpan<T>& c, const Worker& worker) {
  constexpr double kMostPlainProducts = 128;
  const int64_t depth = a.columns();
  if (static_cast<double>(c.rows * c.columns) * static_cast<double>(depth) <= kMostPlainProducts) {
    return MultiplyPlainly(a, b, update, c);
  }
  const size_t high = simd::CeilDiv(c.rows, kPartRows),
               wide = simd::CeilDiv(c.columns, kPartColumns);
  const double nanoseconds =
      simd::ProductNanoseconds(TilesOf<T>(), c.rows / high, depth, c.columns / wide) *
      (kIsReal<T> ? 1 : 4);
  worker.ForEach(static_cast<int64_t>(high * wide), nanoseconds, [&](int64_t part) {
    const simd::IndexRange rows = simd::IndexRange{0, size_t(c.rows)}.Part(part / wide, high, 12);
    const simd::IndexRange columns =
        simd::IndexRange{0, size_t(c.columns)}.Part(part % wide, wide, 64);
    const auto row = static_cast<int64_t>(rows.begin), height = static_cast<int64_t>(rows.size());
    const auto column = static_cast<int64_t>(columns.begin);
    const auto width = static_cast<int64_t>(columns.size());
    for (int64_t k = 0; k < depth; k += kPartDepth) {
      const int64_t deep = std::min(kPartDepth, depth - k);
      if (k > 0) NoteWork(nanoseconds * kPartDepth / static_cast<double>(depth));
      MultiplyPart(a.Block(row, k, height, deep), b.Block(k, column, deep, width),
                   k > 0 && update == Update::kSet ? Update::kAdd : update,
                   c.Block(row, column, height, width));
    }
  });
}

#define RUNNEL_INSTANTIATE(T)                                                             \
  template void Multiply<T>(const Form<T>&, const Form<T>&, Update, const MatrixSpan<T>&, \
                            const Worker&);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
