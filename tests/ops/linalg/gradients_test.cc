// Gradients that can be held against finite differences only within a larger graph: their inputs
// must stay Hermitian, or their outputs are settled only up to a phase.

#include <functional>

#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/gradients/gradient_checker.h"
#include "runnel/cc_api/gradients/linalg/matrix_terms.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

using namespace internal::matrix_terms;
using internal::Op;
using internal::Term;

Term Fed(const Scope& scope, DataType type, const PartialShape& shape) {
  return {scope,
          AddOp(scope, "Placeholder", OutputList(), {{"dtype", type}, {"shape", shape}}).output(0)};
}

// In double and complex128, and unless the function `needs_shape`, with an unknown one too.
void ExpectRightGradient(const TensorShape& shape, const std::function<Term(Term)>& function,
                         bool needs_shape = false) {
  for (const DataType type : {DT_DOUBLE, DT_COMPLEX128}) {
    for (const PartialShape& declared : {PartialShape(shape), PartialShape()}) {
      if (needs_shape && declared.unknown_rank()) continue;
      SCOPED_TRACE(DataTypeString(type) + declared.DebugString());
      const Scope root = Scope::NewRootScope();
      const Term x = Fed(root, type, declared), y = function(x);
      const Tensor value = RandomTensor(type, shape, 3);
      std::vector<Tensor> results;
      RUNNEL_ASSERT_OK(ClientSession(root).Run({{x.output(), value}}, {y.output()}, &results));
      const absl::StatusOr<double> error = internal::GradientError(
          root, {x.output()}, {value}, {y.output()}, {results[0].shape()}, DT_INVALID);
      RUNNEL_ASSERT_OK(error.status());
      EXPECT_LT(*error, 1e-6);
    }
  }
}

Term Magnitudes(Term x) { return x * internal::Conjugate(x); }

TEST(MatrixGradients, Cholesky) {
  ExpectRightGradient({2, 3, 5}, [](Term a) { return Op("Cholesky", {TimesAdjoint(a, a)}); });
}

TEST(MatrixGradients, HermitianEigenvectors) {
  ExpectRightGradient({2, 3, 3}, [](Term a) {
    const Term e = Op("SelfAdjointEigV2", {a});
    return TimesAdjoint(e[1] * AsRows(e * e * e), e[1]);
  });
}

TEST(MatrixGradients, GeneralEigenvectors) {
  ExpectRightGradient({3, 3}, [](Term a) {
    // The sum does not depend on the order of a conjugate pair.
    const Term e = Op("Eig", {a}, {{"Tout", DT_COMPLEX128}});
    return TimesAdjoint(e[1] * AsRows(e), e[1]);
  });
}

TEST(MatrixGradients, SingularVectors) {
  for (const TensorShape& shape : {TensorShape{2, 3, 3}, {4, 2}, {2, 4}}) {
    ExpectRightGradient(shape, [](Term a) {
      const Term s = Op("Svd", {a});
      return TimesAdjoint(s[1] * AsRows(s * s), s[2]);
    });
  }
}

TEST(MatrixGradients, FullSingularVectors) {
  for (const int side : {1, 2}) {
    ExpectRightGradient(
        side == 1 ? TensorShape{3, 2} : TensorShape{2, 3},
        [&](Term a) { return Magnitudes(Op("Svd", {a}, {{"full_matrices", true}})[side]); }, true);
  }
}

TEST(MatrixGradients, LeastSquares) {
  for (const TensorShape& shape : {TensorShape{2, 4, 2}, {2, 4}}) {
    ExpectRightGradient(shape, [](Term a) {
      return Op("MatrixSolveLs",
                {a, a * a, internal::CastTo(internal::IntConstant(a, 1), DT_DOUBLE)});
    });
  }
}

TEST(MatrixGradients, Logarithm) {
  ExpectRightGradient({3, 3}, [](Term a) {
    const Term shifted = Op("MatrixSetDiag", {a, Op("MatrixDiagPart", {a}) + 3});
    return Op("MatrixLogarithm", {internal::CastTo(shifted, DT_COMPLEX128)});
  });
}

TEST(MatrixGradients, RefusesVectorsThatTheMatrixDoesNotSettle) {
  for (const auto& [op, output] : {std::pair("Qr", 0), {"Svd", 1}}) {
    const Scope root = Scope::NewRootScope();
    const Term a = Fed(root, DT_FLOAT, {5, 2});
    OutputList gradients;
    RUNNEL_EXPECT_ERROR(
        AddSymbolicGradients(root, {Op(op, {a}, {{"full_matrices", true}})[output].output()},
                             {a.output()}, &gradients),
        "full_matrices", "[5,2]");
  }
}

}  // namespace
}  // namespace runnel::test
