// Gradients of inverses, determinants, linear systems and functions of matrices.

#include "runnel/cc_api/gradients/linalg/matrix_terms.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

using namespace matrix_terms;

void InverseGradient(GradientContext& c) {
  const Term y = c.output(), g = c.grad();
  c.Set(0, -(c.attr("adjoint").Bool() ? Product(TimesAdjoint(y, g), y)
                                      : TimesAdjoint(AdjointTimes(y, g), y)));
}

// Sets the gradient of a matrix from that of the logarithm of its determinant.
void SetFromLogDeterminant(GradientContext& c, Term g) {
  c.Set(0, AsColumns(AsColumns(g)) * Op("MatrixInverse", {c.input(0)}, {{"adjoint", true}}));
}

// The outputs are the real part of that logarithm, and the exponential of the rest.
void LogDeterminantGradient(GradientContext& c) {
  Term g = RealPart(c.grad(1));
  if (c.has_grad(0) && DataTypeIsComplex(g.type())) {
    g = g + ImaginaryPart(c.grad(0) * Conjugate(c.output(0)));
  }
  SetFromLogDeterminant(c, g);
}

// Some diagonals of x * adjoint(y), without the rest of it. Element (d, i) of the result is that in
// row i and column i + highest - d, or zero if there is none.
Term BandsOfProduct(Term x, Term y, Term count, Term highest) {
  const Term n = DimOf(y, -2), zero = IntConstant(x, 0);
  const Term columns =
      Op("Range", {zero, n, 1}) + AsColumns(highest - Op("Range", {zero, count, 1}));
  const Term clipped = Op("Minimum", {Op("Maximum", {columns, zero}), n - 1});
  const Term rows = Op("GatherV2", {Conjugate(y), clipped, -2});
  return Masked(Op("Equal", {columns, clipped}), Op("Sum", {Op("ExpandDims", {x, -3}) * rows, -1}));
}

// For A * X = B, the gradient of B solves the adjoint system, and that of A is minus its product
// with adjoint(X), as far as the op reads A.
void SolveGradient(GradientContext& c) {
  const std::string& op = c.node().type_string();
  const bool adjoint = c.attr("adjoint").Bool();
  const Term a = c.input(0), x = c.output();
  const Term gb = c.OpWithAttrs(op.c_str(), {a, c.grad()}, {{"adjoint", !adjoint}});
  const bool broadcasts = op != "MatrixSolve";
  if (c.wants(1)) c.Set(1, broadcasts && a.rank() != 2 ? SumLike(gb, c.input(1)) : gb);
  if (!c.wants(0)) return;
  const Term left = adjoint ? x : -gb, right = adjoint ? -gb : x;
  if (!broadcasts) return c.Set(0, TimesAdjoint(left, right));
  const bool lower = c.attr("lower").Bool();
  Term ga;
  if (op == "BandedTriangularSolve") {
    const Term bands = DimOf(a, -2);
    ga = BandsOfProduct(left, right, bands, lower ? IntConstant(a, 0) : bands - 1);
  } else {
    ga = (lower ? LowerTriangle : UpperTriangle)(TimesAdjoint(left, right));
  }
  c.Set(0, c.input(1).rank() == 2 ? ga : SumLike(ga, a));
}

// The diagonals of the adjoint: the upper, the main and the lower one. What rolls around is
// ignored.
Terms AdjointDiagonals(Term upper, Term main, Term lower) {
  return {Op("Roll", {Conjugate(lower), -1, -1}), Conjugate(main),
          Op("Roll", {Conjugate(upper), 1, -1})};
}

Term ThreeDiagonalsOfProduct(Term x, Term y) {
  return BandsOfProduct(x, y, IntConstant(x, 3), IntConstant(x, 1));
}

void TridiagonalSolveGradient(GradientContext& c) {
  const Term rows = Op("Split", {-2, c.input(0)}, {{"num_split", 3}});
  const Term adjoint = Op("ConcatV2", {AdjointDiagonals(rows[0], rows[1], rows[2]), -2});
  const Term gb = c.OpWithAttrs("TridiagonalSolve", {adjoint, c.grad()});
  if (c.wants(0)) c.Set(0, -ThreeDiagonalsOfProduct(gb, c.output()));
  c.Set(1, gb);
}

void TridiagonalProductGradient(GradientContext& c) {
  if (c.wants(0) || c.wants(1) || c.wants(2)) {
    const Term rows =
        Op("Split", {-2, ThreeDiagonalsOfProduct(c.grad(), c.input(3))}, {{"num_split", 3}});
    for (int i = 0; i < 3; ++i) c.Set(i, rows[i]);
  }
  if (!c.wants(3)) return;
  c.Set(3,
        Op("TridiagonalMatMul", {AdjointDiagonals(c.input(0), c.input(1), c.input(2)), c.grad()}));
}

// X = P * B, where P = inverse(adjoint(A) * A + l2) * adjoint(A), and the same with the factors in
// the other order. The gradient of A has one term that is best found from the smaller of those
// inverses.
void LeastSquaresGradient(GradientContext& c) {
  if (!c.attr("fast").Bool()) {
    return c.Fail(absl::UnimplementedError("there is no gradient with fast = false"));
  }
  const Term a = c.input(0), b = c.input(1), x = c.output(), g = c.grad();
  const Term gb = Op("MatrixSolveLs", {Adjoint(a), g, c.input(2)});
  c.Set(1, gb);
  if (!c.wants(0)) return;
  const auto solve = [&](Term gram, Term sides) {
    const Term diagonal = Op("MatrixDiagPart", {gram}) + CastTo(c.input(2), a.type());
    const Term l = Op("Cholesky", {Op("MatrixSetDiag", {gram, diagonal})});
    return Op("MatrixTriangularSolve", {l, Op("MatrixTriangularSolve", {l, sides})},
              {{"adjoint", true}});
  };
  const auto if_tall = [&](Term a_part, Term g_part) {
    return TimesAdjoint(b - Product(a, x), solve(AdjointTimes(a_part, a_part), g_part));
  };
  const auto if_wide = [&](Term a_part, Term b_part) {
    return TimesAdjoint(solve(TimesAdjoint(a_part, a_part), b_part), g - AdjointTimes(a, gb));
  };
  Term term;
  if (IsNotWide(a) || IsNotTall(a)) {
    term = IsNotWide(a) ? if_tall(a, g) : if_wide(a, b);
  } else {
    // Only a run can tell. The form that does not apply gets empty parts, and gives no elements.
    const Term m = DimOf(a, -2), n = DimOf(a, -1);
    const Term is_tall = CastTo(Op("GreaterEqual", {m, n}), DT_INT32);
    const Term columns = n * is_tall, rows = m * (1 - is_tall);
    const Term tall = if_tall(ColumnsBefore(a, columns), RowsBefore(g, columns));
    const Term wide = if_wide(RowsBefore(a, rows), RowsBefore(b, rows));
    term =
        ReshapeLike(Joined({Op("Reshape", {tall, Dims{-1}}), Op("Reshape", {wide, Dims{-1}})}), a);
  }
  c.Set(0, term - TimesAdjoint(gb, x));
}

// For a function f of matrices, f([B, 0; G, B]) has the derivative of f at B along G in the place
// of G. With B = adjoint(A), that is the gradient. The kernels keep these zeros exact, so the size
// of G costs no accuracy.
void FunctionGradient(GradientContext& c) {
  const Term b = Adjoint(c.input(0)), n = DimOf(b, -1);
  const Term top = Op("ConcatV2", {b, ZerosFor(b), -1}), bottom = Op("ConcatV2", {c.grad(), b, -1});
  const Term whole = Op(c.node().type_string().c_str(), {Op("ConcatV2", {top, bottom, -2})});
  c.Set(0, ColumnsBefore(RowsFrom(whole, n), n));
}

}  // namespace

void RegisterLinearAlgebraGradients(GradientTable& table) {
  table.Add("Cross", [](GradientContext& c) {
    if (c.wants(0)) c.Set(0, Op("Cross", {c.input(1), c.grad()}));
    if (c.wants(1)) c.Set(1, Op("Cross", {c.grad(), c.input(0)}));
  });
  table.Add("MatrixInverse", InverseGradient);
  table.Add("MatrixDeterminant",
            [](GradientContext& c) { SetFromLogDeterminant(c, c.grad() * Conjugate(c.output())); });
  table.Add("LogMatrixDeterminant", LogDeterminantGradient);
  table.Add("MatrixSolve MatrixTriangularSolve BandedTriangularSolve", SolveGradient);
  table.Add("TridiagonalSolve", TridiagonalSolveGradient);
  table.Add("TridiagonalMatMul", TridiagonalProductGradient);
  table.Add("MatrixSolveLs", LeastSquaresGradient);
  table.Add("MatrixSquareRoot MatrixLogarithm", FunctionGradient);
  table.AddLacking(
      "MatrixExponential BatchMatrixDeterminant BatchMatrixInverse BatchMatrixSolve "
      "BatchMatrixSolveLs BatchMatrixTriangularSolve");
  RegisterDecompositionGradients(table);
}

}  // namespace runnel::internal
