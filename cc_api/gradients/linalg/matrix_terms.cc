#include "runnel/cc_api/gradients/linalg/matrix_terms.h"

#include <numeric>

namespace runnel::internal::matrix_terms {
namespace {

// Along the axis that is `back` from the end.
Term Slice(Term x, int back, Term bound, bool is_end) {
  const Term bounds = back == 1 ? Packed({0, bound}) : Packed({0, bound, 0});
  const int open = back == 1 ? 2 : 6, other = open - 2;
  return Op("StridedSlice", {x, bounds, bounds, Dims(back + 1, 1)},
            {{"ellipsis_mask", 1},
             {"begin_mask", is_end ? open : other},
             {"end_mask", is_end ? other : open}});
}

}  // namespace

Term Adjoint(Term x) {
  if (x.rank() < 2) return Conjugate(Op("Einsum", {x}, {{"equation", "...ij->...ji"}}));
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return Conjugate(Op("Transpose", {x, order}));
}

Term Product(Term x, Term y) { return Op("BatchMatMulV2", {x, y}); }
Term AdjointTimes(Term x, Term y) { return Op("BatchMatMulV2", {x, y}, {{"adj_x", true}}); }
Term TimesAdjoint(Term x, Term y) { return Op("BatchMatMulV2", {x, y}, {{"adj_y", true}}); }

Term LowerTriangle(Term x) { return Op("MatrixBandPart", {x, -1, 0}); }
Term UpperTriangle(Term x) { return Op("MatrixBandPart", {x, 0, -1}); }
Term LowerHalf(Term x) {
  return Op("MatrixSetDiag", {LowerTriangle(x), Op("MatrixDiagPart", {x}) * 0.5});
}
Term PlusAdjoint(Term x) { return x + Adjoint(x); }

Term RealPart(Term x) { return DataTypeIsComplex(x.type()) ? (x + Conjugate(x)) * 0.5 : x; }
Term ImaginaryPart(Term x) { return (x - Conjugate(x)) * 0.5; }

Term AsRows(Term x) { return Op("ExpandDims", {x, -2}); }
Term AsColumns(Term x) { return Op("ExpandDims", {x, -1}); }

Term RowsBefore(Term x, Term end) { return Slice(x, 2, end, true); }
Term RowsFrom(Term x, Term begin) { return Slice(x, 2, begin, false); }
Term ColumnsBefore(Term x, Term end) { return Slice(x, 1, end, true); }
Term ColumnsFrom(Term x, Term begin) { return Slice(x, 1, begin, false); }

bool IsNotWide(Term x) { return x.dim(-1) >= 0 && x.dim(-2) >= x.dim(-1); }
bool IsNotTall(Term x) { return x.dim(-2) >= 0 && x.dim(-1) >= x.dim(-2); }

}  // namespace runnel::internal::matrix_terms
