// Gradients of the Cholesky, QR, eigenvalue and singular value decompositions.

#include "absl/strings/str_cat.h"
#include "runnel/cc_api/gradients/linalg/matrix_terms.h"

namespace runnel::internal::matrix_terms {
namespace {

// x * inverse(t), or x * inverse(adjoint(t)), for a triangular `t`.
Term DividedBy(Term x, Term t, bool lower, bool adjoint) {
  return Adjoint(
      Op("MatrixTriangularSolve", {t, Adjoint(x)}, {{"lower", lower}, {"adjoint", !adjoint}}));
}

// As in TensorFlow, the input counts as a Hermitian matrix, and both its triangles share the
// gradient.
void CholeskyGradient(GradientContext& c) {
  const Term l = c.output();
  const Term middle = PlusAdjoint(LowerHalf(AdjointTimes(l, c.grad()))) * 0.5;
  c.Set(0,
        Op("MatrixTriangularSolve", {l, DividedBy(middle, l, true, false)}, {{"adjoint", true}}));
}

// For a square R.
Term ThinQrGradient(Term q, Term r, Term gq, Term gr) {
  const Term m = TimesAdjoint(r, gr) - AdjointTimes(gq, q);
  return DividedBy(gq + Product(q, PlusAdjoint(LowerHalf(m))), r, false, true);
}

void QrGradient(GradientContext& c) {
  const Term a = c.input(0), q = c.output(0), r = c.output(1), gq = c.grad(0), gr = c.grad(1);
  if (c.attr("full_matrices").Bool() && !IsNotTall(a)) {
    return c.Fail(absl::UnimplementedError(absl::StrCat(
        "with full_matrices, the gradient needs matrices that are known to have no more rows than "
        "columns, got shape ",
        a.shape().DebugString())));
  }
  if (IsNotWide(a)) return c.Set(0, ThinQrGradient(q, r, gq, gr));
  // Q depends only on the first columns, and the rest of R is adjoint(Q) times the others.
  const Term k = DimOf(q, -1), rest = ColumnsFrom(gr, k);
  const Term first = ThinQrGradient(
      q, ColumnsBefore(r, k), gq + TimesAdjoint(ColumnsFrom(a, k), rest), ColumnsBefore(gr, k));
  c.Set(0, Op("ConcatV2", {first, Product(q, rest), -1}));
}

// 1 / x, which falls to zero where |x| is below about 1e-10, as in TensorFlow.
Term Damped(Term x) { return Op("DivNoNan", {x, Squared(x) + 1e-20}); }

// 1 / (e[j] - e[i]) off the diagonal, and zero on it.
Term InverseGaps(Term e) {
  return Op("MatrixSetDiag", {Damped(AsRows(e) - AsColumns(e)), ZerosFor(e)});
}

// The op's own outputs, or those of a twin that computes the vectors too.
Term WithVectors(GradientContext& c, const char* attr) {
  if (c.attr(attr).Bool()) return c.output();
  const std::string& op = c.node().type_string();
  if (op == "Svd") return Op("Svd", {c.input(0)});
  return c.OpWithAttrs(op.c_str(), {c.input(0)}, {{attr, true}});
}

void SelfAdjointEigGradient(GradientContext& c) {
  const Term v = WithVectors(c, "compute_v")[1], ge = RealPart(c.grad(0));
  Term left = v * AsRows(ge);
  if (c.attr("compute_v").Bool() && c.has_grad(1)) {
    left = left + Product(v, InverseGaps(c.output(0)) * AdjointTimes(v, c.grad(1)));
  }
  c.Set(0, LowerHalf(PlusAdjoint(TimesAdjoint(left, v))));
}

void EigGradient(GradientContext& c) {
  const Term v = WithVectors(c, "compute_v")[1];
  Term middle = Op("MatrixDiag", {c.grad(0)});
  if (c.attr("compute_v").Bool() && c.has_grad(1)) {
    // The vectors keep their length, so the part of a gradient that would stretch one is taken out.
    const Term along = AdjointTimes(v, c.grad(1));
    const Term stretch = AdjointTimes(v, v) * AsRows(RealPart(Op("MatrixDiagPart", {along})));
    middle = middle + Conjugate(InverseGaps(c.output(0))) * (along - stretch);
  }
  const Term ga = Op("MatrixSolve", {v, TimesAdjoint(middle, v)}, {{"adjoint", true}});
  const DataType type = c.input(0).type();
  c.Set(0, DataTypeIsComplex(type) ? ga : Op("Real", {ga}, {{"Tout", type}}));
}

// What the gradient `g` of one side's vectors adds to that of A, less the other side's adjoint(V)
// on its right. `is_square` says that the vectors are known to span the whole space.
Term SingularVectorTerm(Term s, Term u, Term g, bool is_square, bool turns_phases) {
  const Term along = AdjointTimes(u, g), inverse = AsRows(Damped(s));
  Term middle = InverseGaps(Squared(s)) * (along - Adjoint(along)) * AsRows(s);
  if (turns_phases) {
    middle = middle + Op("MatrixDiag", {ImaginaryPart(Op("MatrixDiagPart", {along}))}) * inverse;
  }
  if (is_square) return Product(u, middle);
  return Product(u, middle - along * inverse) + g * inverse;
}

void SvdGradient(GradientContext& c) {
  const Term a = c.input(0), outputs = WithVectors(c, "compute_uv"), s = outputs[0];
  const bool has_vectors = c.attr("compute_uv").Bool();
  const bool is_square[] = {IsNotTall(a), IsNotWide(a)};
  Term vectors[] = {outputs[1], outputs[2]}, gradients[2];
  for (const int side : {0, 1}) {
    if (has_vectors && c.has_grad(1 + side)) gradients[side] = c.grad(1 + side);
    if (!has_vectors || !c.attr("full_matrices").Bool() || is_square[side]) continue;
    const Term all = vectors[side], k = DimOf(s, -1), g = gradients[side];
    vectors[side] = ColumnsBefore(all, k);
    if (!g) continue;
    // One more vector is settled by the others, but two or more could be any that span the rest.
    if (a.dim(-2) < 0 || a.dim(-1) < 0 || std::abs(a.dim(-2) - a.dim(-1)) > 1) {
      return c.Fail(
          absl::UnimplementedError(absl::StrCat("with full_matrices, the gradient of the vectors "
                                                "needs rows and columns that are known to "
                                                "differ by 1 at most, got shape ",
                                                a.shape().DebugString())));
    }
    gradients[side] = ColumnsBefore(g, k) -
                      Product(ColumnsFrom(all, k), AdjointTimes(ColumnsFrom(g, k), vectors[side]));
  }
  // A pair of complex vectors can turn together, so the phase of one side is taken as fixed.
  const int turning_side = !DataTypeIsComplex(a.type())    ? -1
                           : is_square[1] && !is_square[0] ? 0
                                                           : 1;
  const auto term = [&](int side) {
    return SingularVectorTerm(s, vectors[side], gradients[side], is_square[side],
                              side == turning_side);
  };
  Term left = vectors[0] * AsRows(RealPart(c.grad(0)));
  if (gradients[0]) left = left + term(0);
  const Term ga = TimesAdjoint(left, vectors[1]);
  c.Set(0, gradients[1] ? ga + TimesAdjoint(vectors[0], term(1)) : ga);
}

}  // namespace

void RegisterDecompositionGradients(GradientTable& table) {
  table.Add("Cholesky", CholeskyGradient);
  table.Add("Qr", QrGradient);
  table.Add("SelfAdjointEigV2", SelfAdjointEigGradient);
  table.Add("Eig", EigGradient);
  table.Add("Svd", SvdGradient);
  table.AddLacking(
      "Lu CholeskyGrad SelfAdjointEig BatchCholesky BatchCholeskyGrad BatchSelfAdjointEig "
      "BatchSelfAdjointEigV2 BatchSvd");
}

}  // namespace runnel::internal::matrix_terms
