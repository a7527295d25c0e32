// The square root, the logarithm and the exponential of a matrix, all computed in complex128.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/triangular.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"
#include "runnel/ops/linalg/schur.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal {
namespace {

using namespace linalg;
using Matrix = MatrixSpan<complex128>;

// Replaces a matrix by its function, or returns false if that does not exist.
using Function = bool (*)(const Matrix& a, bool is_real, Worker worker);

// A bound on the norm of a - shift * I: the largest sum of magnitudes in a row. NaN if there is
// one.
double RowNorm(const Matrix& a, double shift) {
  double largest = 0, sum = 0;
  ForEachElement(a, [&](complex128 x, int64_t i, int64_t j) {
    sum = (j == 0 ? 0 : sum) + std::abs(x.real() - (i == j ? shift : 0)) + std::abs(x.imag());
    if (sum > largest || std::isnan(sum)) largest = sum;
  });
  return largest;
}

// Each element of the root R follows from R * R = T, given those to its right and in earlier rows.
bool RootOfLowerTriangle(const Matrix& t, Worker /*worker*/) {
  const auto subtract = RoutinesFor<complex128>(t.rows).subtract_multiples;
  for (int64_t i = 0; i < t.rows; ++i) {
    t[i][i] = std::sqrt(t[i][i]);
    for (int64_t j = i - 1; j >= 0; --j) {
      if (t[i][j] == 0.0) continue;
      const complex128 sum = t[i][i] + t[j][j];
      if (sum == 0.0) return false;
      t[i][j] /= sum;
      subtract(AsRow(t[i], j), {t[i] + j}, t[j]);
    }
    NoteWork(static_cast<double>(i * i));
  }
  return true;
}

// Inverse scaling and squaring (Higham, Functions of Matrices, chapter 11): square roots bring T
// near I, where log(I + X), the integral of X / (I + s * X) from 0 to 1, needs only a few points.
bool LogarithmOfLowerTriangle(const Matrix& t, Worker worker) {
  // The Gauss-Legendre rule of 7 points on [-1, 1], and the norm up to which it is exact in double.
  constexpr double kPoints[] = {0, 0.4058451513773972, 0.7415311855993945, 0.9491079123427585};
  constexpr double kWeights[] = {0.4179591836734694, 0.3818300505051189, 0.2797053914892766,
                                 0.1294849661688697};
  constexpr double kNear = 0.26;
  const int64_t n = t.rows;
  complex128* const diagonal = worker.Vector<complex128>(n);
  for (int64_t i = 0; i < n; ++i) {
    if (t[i][i] == 0.0) return false;
    diagonal[i] = std::log(t[i][i]);
  }
  double power = 1;
  for (double norm; !((norm = RowNorm(t, 1)) <= kNear); power *= 2) {
    if (!std::isfinite(norm) || !std::isfinite(power) || !RootOfLowerTriangle(t, worker))
      return false;
  }
  const Matrix x = worker.Matrix<complex128>(n, n), divisor = worker.Matrix<complex128>(n, n);
  const Matrix term = worker.Matrix<complex128>(n, n);
  Copy(t, x);
  for (int64_t i = 0; i < n; ++i) x[i][i] -= 1;
  SetZero(t);
  for (int k = -3; k <= 3; ++k) {
    const double point = (1 + std::copysign(kPoints[std::abs(k)], k)) / 2;
    const double weight = kWeights[std::abs(k)] / 2 * power;
    ForEachElement(divisor, [&](complex128& y, int64_t i, int64_t j) {
      y = point * x[i][j] + (i == j ? 1.0 : 0.0);
    });
    Copy(x, term);
    SolveTriangular(divisor, Triangle::kLower, term, worker);
    ForEachElement(t, [&](complex128& y, int64_t i, int64_t j) { y += weight * term[i][j]; });
  }
  // Subtracting 1 has cost the diagonal some digits.
  for (int64_t i = 0; i < n; ++i) t[i][i] = diagonal[i];
  return true;
}

template <bool (*kOfTriangle)(const Matrix&, Worker)>
bool BySchurForm(const Matrix& a, bool is_real, Worker worker) {
  const SchurForm form = FindSchurForm(a, is_real, true, worker);
  if (!form.is_found) return false;
  ForEachElement(a, [&](complex128& x, int64_t, int64_t) { x *= form.scale; });
  if (!kOfTriangle(a, worker)) return false;
  const Matrix half_way = worker.Matrix<complex128>(a.rows, a.rows);
  Multiply(a, form.u, Update::kSet, half_way, worker);
  Multiply(Adjoint(form.u), half_way, Update::kSet, a, worker);
  return true;
}

// Scaling and squaring, around a Taylor series.
bool Exponential(const Matrix& a, bool /*is_real*/, Worker worker) {
  constexpr int kDegree = 18;  // At a norm of 1, the next term is below a double's precision.
  const double norm = RowNorm(a, 0);
  if (!std::isfinite(norm)) return false;
  const int squarings = norm > 1 ? std::ilogb(norm) + 1 : 0;
  Scale(a, complex128(std::ldexp(1.0, -squarings)));
  Matrix sum = worker.Matrix<complex128>(a.rows, a.rows),
         next = worker.Matrix<complex128>(a.rows, a.rows);
  SetIdentity(sum);
  for (int k = kDegree; k > 0; --k) {
    Scale(sum, complex128(1.0 / k));
    SetIdentity(next);
    Multiply(a, sum, Update::kAdd, next, worker);
    std::swap(sum, next);
  }
  for (int i = 0; i < squarings; ++i) {
    Multiply(sum, sum, Update::kSet, next, worker);
    std::swap(sum, next);
  }
  Copy(sum, a);
  return true;
}

// Whether the imaginary part of a square root is only from rounding. Its square is the error that
// dropping it makes.
bool IsNearlyReal(const Matrix& a, double epsilon) {
  double largest = 0;
  ForEachElement(
      a, [&](complex128 x, int64_t, int64_t) { largest = std::max(largest, std::abs(x.imag())); });
  return largest <= std::sqrt(epsilon * static_cast<double>(a.rows)) * LargestPart(a);
}

template <typename T>
void Apply(Function function, const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> result = call.output<T>();
  const Matrix a = worker.Matrix<complex128>(result.rows, result.rows);
  Convert(call.input<T>(), a);
  if (function(a, kIsReal<T>, worker) &&
      (!kIsReal<T> || IsNearlyReal(a, std::numeric_limits<Real<T>>::epsilon()))) {
    Convert(a, result);
  } else {
    SetNan(result);
  }
}

template <Function kFunction>
Kernel FunctionKernel(KernelSetup& s) {
  const auto function =
      ForType(InexactTypes(), s.input_type(0), []<typename T>() -> MatrixFunction {
        return [](const MatrixCall& call, Worker worker) -> Fault {
          Apply<T>(kFunction, call, worker);
          return nullptr;
        };
      });
  return MatrixKernel(s, function, {300, 100});
}

OpBuilder DefineFunction(OpRegistry& registry, absl::string_view name, absl::string_view types) {
  OpBuilder op = registry.Define(name);
  op.Input("input: T").Output("output: T").Attr(types).ComputesInFloat().Shape(SquareMatrixShape);
  return op;
}

}  // namespace

void RegisterMatrixFunctionOps(OpRegistry& registry) {
  DefineFunction(registry, "MatrixSquareRoot", kMatrixTypes)
      .Doc(
          "Computes the principal square root of each matrix, or NaN if there is none in its type.")
      .Kernel(FunctionKernel<BySchurForm<RootOfLowerTriangle>>);
  DefineFunction(registry, "MatrixLogarithm", "T: {complex64, complex128}")
      .Doc("Computes the principal logarithm of each matrix, or NaN for a singular one.")
      .Kernel(FunctionKernel<BySchurForm<LogarithmOfLowerTriangle>>);
  DefineFunction(registry, "MatrixExponential", kMatrixTypes)
      .Doc("Computes the exponential of each matrix.")
      .Kernel(FunctionKernel<Exponential>);
}

}  // namespace runnel::internal
