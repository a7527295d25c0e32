// Determinants, from the diagonal of an LU factorisation.

#include <cmath>
#include <numbers>

#include "runnel/ops/linalg/dense/lu.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"

namespace runnel::internal {
namespace {

using namespace linalg;

absl::Status DeterminantShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, SquareMatrices(c, 0, "input"));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, a.batch);
  return absl::OkStatus();
}

// sign * magnitude * 2^exponent, so that no partial product overflows.
template <typename T>
struct Determinant {
  Determinant(const MatrixSpan<T>& a, Worker worker) {
    const MatrixSpan<T> lu = worker.Matrix<T>(a.rows, a.rows);
    int64_t* const order = worker.Vector<int64_t>(a.rows);
    if (FactorLu(a, lu, order, worker).is_odd) sign = -1;
    for (int64_t i = 0; i < a.rows; ++i) {
      const Real<T> size = std::abs(lu[i][i]);
      if constexpr (kIsReal<T>) {
        sign *= size > 0 ? std::copysign(T(1), lu[i][i]) : size;
      } else {
        sign = Times(sign, size == 0 ? T() : lu[i][i] / size);
      }
      magnitude = InRange(magnitude * InRange(size));
    }
  }

  double InRange(double x) {
    if ((x > 1e-100 && x < 1e100) || !std::isfinite(x)) return x;
    int taken = 0;
    x = std::frexp(x, &taken);
    exponent += taken;
    return x;
  }

  T sign = 1;
  double magnitude = 1;
  int64_t exponent = 0;
};

template <typename T>
Fault PlainDeterminant(const MatrixCall& call, Worker worker) {
  const Determinant<T> d(call.input<T>(), worker);
  const double size = d.exponent == 0 ? d.magnitude : std::scalbln(d.magnitude, d.exponent);
  *call.output<T>().data = d.sign * static_cast<Real<T>>(size);
  return nullptr;
}

template <typename T>
Fault LogDeterminant(const MatrixCall& call, Worker worker) {
  const Determinant<T> d(call.input<T>(), worker);
  *call.output<T>(0).data = d.sign;
  *call.output<T>(1).data = static_cast<Real<T>>(
      std::log(d.magnitude) + static_cast<double>(d.exponent) * std::numbers::ln2);
  return nullptr;
}

constexpr MatrixCost kCost = {2, 0.33};

}  // namespace

void RegisterDeterminantOps(OpRegistry& registry) {
  DefineWithBatchTwin(
      registry, "MatrixDeterminant", "Computes the determinant of each matrix.",
      [](OpBuilder& op, bool is_twin) {
        op.Input("input: T")
            .Output("output: T")
            .Attr(is_twin ? "T: {float, double, complex64, complex128}" : kMatrixTypes)
            .Shape(DeterminantShape)
            .Kernel([](KernelSetup& s) {
              return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, PlainDeterminant), kCost);
            });
      });
  registry.Define("LogMatrixDeterminant")
      .Doc(
          "Computes the sign of each matrix's determinant and the logarithm of its magnitude, "
          "which does not overflow.")
      .Input("input: T")
      .Output("sign: T")
      .Output("log_abs_determinant: T")
      .Attr(kMatrixTypes)
      .ComputesInFloat()
      .Shape(DeterminantShape)
      .Kernel([](KernelSetup& s) {
        return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, LogDeterminant), kCost);
      });
}

}  // namespace runnel::internal
