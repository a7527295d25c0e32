// Bessel functions of orders 0 and 1.

#include <cmath>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/eigen_functions.h"
#include "runnel/ops/special/piecewise_polynomial.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// TensorFlow's modified functions are 0 at -0, though they are odd.
enum class Symmetry { kNone, kEven, kOdd, kOddButAtZero };

// The product of exp(x) and a scaled function. exp(x) overflows before that does.
template <double (*kScaled)(double)>
double Unscaled(double x) {
  const double root = std::exp(x / 2);
  return root * kScaled(x) * root;
}

// Unlike Eigen's functions, the C library's keep their phase for a large x. As in TensorFlow,
// infinity gives NaN, and a negative x, which only the second kind is given, gives -infinity.
template <double (*kFunction)(double)>
double Oscillating(double x) {
  if (x < 0) return -INFINITY;
  return std::isinf(x) ? NAN : kFunction(x);
}

template <double (*kFunction)(double), Symmetry kSymmetry, int kEndExponent = 5>
TypedLoops Loops() {
  return Costly<FloatTypes>([]<typename T>(T x) {
    const T at = kSymmetry == Symmetry::kNone ? x : std::abs(x);
    const auto y = static_cast<T>(Tabulated<T, kFunction, kEndExponent>(at));
    if constexpr (kSymmetry < Symmetry::kOdd) return y;
    return y * std::copysign(T{1}, kSymmetry == Symmetry::kOdd ? x : x + 0);
  });
}

}  // namespace

void RegisterBesselOps(OpRegistry& registry) {
  using enum Symmetry;
  // The scaled functions are as smooth as a power far out, so their tables go further.
  constexpr int kFar = 11;
  const struct {
    const char* name;
    TypedLoops loops;
    const char* function;
  } functions[] = {
      {"I0", Loops<Unscaled<eigen::BesselI0e>, kEven>(),
       "modified Bessel function of the first kind"},
      {"I1", Loops<Unscaled<eigen::BesselI1e>, kOddButAtZero>(),
       "modified Bessel function of the first kind"},
      {"I0e", Loops<eigen::BesselI0e, kEven, kFar>(), "product of exp(-|x|) and BesselI"},
      {"I1e", Loops<eigen::BesselI1e, kOddButAtZero, kFar>(), "product of exp(-|x|) and BesselI"},
      {"J0", Loops<Oscillating<j0>, kEven>(), "Bessel function of the first kind"},
      {"J1", Loops<Oscillating<j1>, kOdd>(), "Bessel function of the first kind"},
      {"K0", Loops<eigen::BesselK0, kNone>(), "modified Bessel function of the second kind"},
      {"K1", Loops<eigen::BesselK1, kNone>(), "modified Bessel function of the second kind"},
      {"K0e", Loops<eigen::BesselK0e, kNone, kFar>(), "product of exp(x) and BesselK"},
      {"K1e", Loops<eigen::BesselK1e, kNone, kFar>(), "product of exp(x) and BesselK"},
      {"Y0", Loops<Oscillating<y0>, kNone>(), "Bessel function of the second kind"},
      {"Y1", Loops<Oscillating<y1>, kNone>(), "Bessel function of the second kind"}};
  for (const auto& [name, loops, function] : functions) {
    DefineUnary(registry, Text("Bessel", name), {.loops = loops})
        .Doc(Text("Gives the ", function, " of order ", name[1] - '0', " at each element."));
  }
}

}  // namespace runnel::internal
