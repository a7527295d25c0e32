// What the ops do with odd input, and on several threads.

#include <cmath>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/testing/testing.h"
#include "tests/ops/linalg/reference.h"

namespace runnel::test {
namespace {

TEST(LinearAlgebra, NamesTheFirstSingularMatrixOfABatch) {
  const Tensor batch = AsTensor<float>({1, 2, 3, 4, 0, 0}, {3, 2, 1, 1});
  RUNNEL_EXPECT_ERROR(RunOp("MatrixInverse", {batch}), "[2,0]", "not invertible");
}

TEST(LinearAlgebra, FindsASmallMatrixWithEqualRowsSingular) {
  for (const DataType type : kMatrixTypes) {
    for (const int n : {2, 3, 4, 6, 10}) {
      Matrix a = Matrix::Random(type, n, n);
      for (int64_t j = 0; j < n; ++j) a(n - 1, j) = a(0, j);
      RUNNEL_EXPECT_ERROR(RunOp("MatrixInverse", {a.As(type)}), "not invertible");
    }
  }
}

TEST(LinearAlgebra, GivesNanOnlyForTheMatrixThatIsNotPositive) {
  ExpectEqual(RunOp("Cholesky", {AsTensor<float>({1, 2, 2, 1, 4, 0, 0, 9}, {2, 2, 2})}),
              AsTensor<float>({NAN, 0, NAN, NAN, 2, 0, 0, 3}, {2, 2, 2}));
}

TEST(LinearAlgebra, EndsOnValuesThatAreNotFinite) {
  for (const double special : {NAN, INFINITY}) {
    for (const int n : {3, 40}) {
      Matrix a = Matrix::Steady(DT_DOUBLE, n);
      a(n - 1, 0) = special;
      for (const char* op : {"Svd", "MatrixSquareRoot", "MatrixExponential"}) {
        EXPECT_TRUE(std::isnan(Results(op, DT_DOUBLE, {a})[0](0, 0).real())) << op;
      }
      RUNNEL_EXPECT_ERROR(RunOp("SelfAdjointEigV2", {a.As(DT_DOUBLE)}), "NaN");
      RUNNEL_EXPECT_ERROR(RunOp("Eig", {a.As(DT_DOUBLE)}, {{"Tout", DT_COMPLEX128}}), "NaN");
    }
  }
}

TEST(LinearAlgebra, KeepsADeterminantWhosePartialProductsOverflow) {
  const Tensor a = RunOp("MatrixDiag", {AsTensor<double>({1e300, 1e300, -1e-300, 2e-300})}).value();
  ExpectClose(RunOp("MatrixDeterminant", {a}), Tensor(-2.0));
}

TEST(LinearAlgebra, SolvesNoEquationsWithZeros) {
  for (const bool fast : {false, true}) {
    ExpectEqual(
        RunOp("MatrixSolveLs", {Tensor(DT_FLOAT, {0, 2}), Tensor(DT_FLOAT, {0, 1}), Tensor(0.0)},
              {{"fast", fast}}),
        AsTensor<float>({0, 0}, {2, 1}));
  }
}

TEST(LinearAlgebra, PerturbsASingularTridiagonalMatrixTowardsItsNullVector) {
  const Tensor x =
      RunOp("TridiagonalSolve",
            {AsTensor<double>({1, 0, 1, 1, 0, 1}, {3, 2}), AsTensor<double>({1, 0}, {2, 1})},
            {{"perturb_singular", true}})
          .value();
  EXPECT_GT(std::abs(x.flat<double>()(0)), 1e14);
  EXPECT_NEAR(x.flat<double>()(0) / x.flat<double>()(1), -1, 1e-14);
}

TEST(LinearAlgebra, InfersShapesFromAllThatIsKnown) {
  ExpectShapes(InferShapes("Lu", {{DT_FLOAT, {5, -1, 3}}}), "[5,3,3] [5,3]");
  ExpectShapes(InferShapes("Svd", {{DT_FLOAT, {-1, 4, 3}}}), "[?,3] [?,4,3] [?,3,3]");
  ExpectShapes(InferShapes("Svd", {{DT_FLOAT}}, {{"compute_uv", false}}), "<unknown> [0] [0]");
  ExpectShapes(
      InferShapes("MatrixTriangularSolve", {{DT_FLOAT, {2, 1, -1, 3}}, {DT_FLOAT, {4, -1, 5}}}),
      "[2,4,3,5]");
}

TEST(LinearAlgebra, HasTheSameBitsAtAnyThreadCount) {
  const Tensor value = Matrix::Steady(DT_FLOAT, 330).As(DT_FLOAT);
  const Scope root = Scope::NewRootScope();
  const Output a = AddOp(root, "Placeholder", OutputList(), {{"dtype", DT_FLOAT}}).output(0);
  OutputList results;
  for (const char* op : {"Cholesky", "MatrixInverse", "Qr"})
    results.push_back(AddOp(root, op, {a}).output(0));
  std::vector<Tensor> outputs[2];
  for (const int i : {0, 1}) {
    SessionOptions options;
    options.num_threads = 1 + 3 * i;
    RUNNEL_ASSERT_OK(ClientSession(root, options).Run({{a, value}}, results, &outputs[i]));
  }
  for (size_t i = 0; i < results.size(); ++i)
    ExpectEqual(outputs[0][i], outputs[1][i], Tolerance::kNone);
}

}  // namespace
}  // namespace runnel::test
