#include "runnel/ops/special/eigen_functions.h"

// Under another name, Eigen's inline functions cannot clash with those of a program that has its
// own version of it.
#define Eigen runnel_eigen
#define EIGEN_MPL2_ONLY
#include <eigen3/unsupported/Eigen/SpecialFunctions>

namespace runnel::internal::eigen {

namespace math = Eigen::numext;

double BesselI0e(double x) { return math::bessel_i0e(x); }
double BesselI1e(double x) { return math::bessel_i1e(x); }
double BesselK0(double x) { return math::bessel_k0(x); }
double BesselK0e(double x) { return math::bessel_k0e(x); }
double BesselK1(double x) { return math::bessel_k1(x); }
double BesselK1e(double x) { return math::bessel_k1e(x); }
double Ndtri(double p) { return math::ndtri(p); }
double Digamma(double x) { return math::digamma(x); }

}  // namespace runnel::internal::eigen
