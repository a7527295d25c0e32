// The gradients of element-wise functions. Floats run on the vector interpreter: see
// ops/elementwise/formula.cc.

#include <cmath>
#include <limits>
#include <numbers>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

absl::Status SameShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, 2));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

double Conj(double x) { return x; }
float Conj(float x) { return x; }
complex64 Conj(complex64 x) { return std::conj(x); }

// B(2k) / (2k)!, for k from 1.
constexpr double kBernoulliOverFactorial[] = {1. / 12,         -1. / 720,     1. / 30240,
                                              -1. / 1209600,   1. / 47900160, -691. / 1307674368000,
                                              1. / 74724249600};
// From here on, seven terms of the asymptotic series are as exact as a double.
constexpr double kAsymptotic = 16;

// The Euler-Maclaurin corrections to the sum of (x + k)^-s over all k from 0.
double Corrections(double s, double x) {
  double sum = 0.5 * std::pow(x, -s), term = s * std::pow(x, -s - 1), next = s + 1;
  for (const double coefficient : kBernoulliOverFactorial) {
    if (term == 0) break;
    sum += coefficient * term;
    term *= next * (next + 1) / (x * x);
    next += 2;
  }
  return sum;
}

double Digamma(double x) {
  if (x <= 0) {
    const double fraction = x - std::round(x);
    if (fraction == 0) return kNan;
    return Digamma(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * fraction);
  }
  double sum = 0;
  for (; x < kAsymptotic; x += 1) sum += 1 / x;
  return std::log(x) - Corrections(1, x) - sum;
}

// The sum of (x + k)^-s over all k from 0, for an integer s above 1.
double Zeta(double s, double x) {
  if (x <= 0) {
    const double fraction = std::isinf(x) ? 0 : x - std::floor(x);
    const bool is_even = std::fmod(s, 2) == 0;
    if (fraction == 0) return is_even ? std::numeric_limits<double>::infinity() : kNan;
    if (fraction == 1) return std::pow(x, -s);
    const double below_zero = Zeta(s, 1 - fraction) - Zeta(s, 1 - x);
    return Zeta(s, fraction) + (is_even ? below_zero : -below_zero);
  }
  // Past an order of 170 the factorial that multiplies this is infinite anyway.
  const double far = kAsymptotic + std::min(s, 170.0);
  double sum = 0;
  for (; x < far; x += 1) sum += std::pow(x, -s);
  return sum + std::pow(x, 1 - s) / (s - 1) + Corrections(s, x);
}

double Polygamma(double order, double x) {
  if (!(order >= 0) || std::isinf(order) || order != std::floor(order)) return kNan;
  if (order == 0) return Digamma(x);
  return (std::fmod(order, 2) == 0 ? -1 : 1) * std::tgamma(order + 1) * Zeta(order + 1, x);
}

absl::StatusOr<Kernel> LeakyReluGradient(KernelSetup& s) {
  if (s.input_type(0) == DT_FLOAT) return ElementwiseKernel(s, {});
  const double alpha = s.attr("alpha").Float();
  return Traversal(s, {}).Bind([alpha](const void* const* inputs, void* output, size_t count) {
    const auto* g = static_cast<const double*>(inputs[0]);
    const auto* x = static_cast<const double*>(inputs[1]);
    for (size_t i = 0; i < count; ++i) {
      static_cast<double*>(output)[i] = x[i] > 0 ? g[i] : g[i] * alpha;
    }
  });
}

void RegisterActivationGradients(OpRegistry& registry) {
  const auto define = [&](absl::string_view forward, absl::string_view from,
                          const TypedLoops& loops) {
    DefineElementwise(registry, Text(forward, "Grad"), {"gradients", from}, "backprops", loops)
        .Doc(Text("Gives the gradient of ", forward, ", from its ",
                  from == "outputs" ? "output." : "input."))
        .Shape(SameShape);
  };
  define("Relu", "features", Cheap<FloatTypes>([](auto g, auto x) { return g * (x > 0); }));
  define("Relu6", "features",
         Cheap<FloatTypes>([](auto g, auto x) { return g * (x > 0 && x < 6); }));
  define("Elu", "outputs",
         Costly<FloatTypes>([](auto g, auto y) { return y < 0 ? g * (y + 1) : g; }));
  define("Selu", "outputs", Costly<FloatTypes>([]<typename T>(T g, T y) {
           return T(g * (y < 0 ? y + 1.7580993408473768 : 1.0507009873554805));
         }));
  define("Softplus", "features",
         Costly<FloatTypes>([](auto g, auto x) { return g / (1 + std::exp(-x)); }));
  define("Softsign", "features", Costly<FloatTypes>([](auto g, auto x) {
           return g / ((1 + std::abs(x)) * (1 + std::abs(x)));
         }));
  registry.Define("LeakyReluGrad")
      .Doc("Gives the gradient of LeakyRelu, from its input.")
      .Input("gradients: T")
      .Input("features: T")
      .Output("backprops: T")
      .Attr("alpha: float = 0.2")
      .Attr("T: {floattype} = DT_FLOAT")
      .Shape(SameShape)
      .ComputesInFloat()
      .Kernel(LeakyReluGradient);
}

void RegisterFunctionGradients(OpRegistry& registry) {
  const auto define = [&](absl::string_view forward, const TypedLoops& loops) {
    DefineElementwise(registry, Text(forward, "Grad"), {"y", "dy"}, "z", loops)
        .Doc(Text("Gives the gradient of ", forward, ", from its output."))
        .Shape(SameShape);
  };
  // As in TensorFlow, the first two leave it to the caller to conjugate a complex y.
  define("Tanh", Costly<InexactTypes>([]<typename T>(T y, T g) { return g * (T(1) - y * y); }));
  define("Sigmoid", Costly<InexactTypes>([]<typename T>(T y, T g) { return g * y * (T(1) - y); }));
  // These slopes are infinite at 0, where a gradient of zero must stay zero.
  define("Sqrt", Costly<InexactTypes>(
                     []<typename T>(T y, T g) { return g == T() ? T() : T(0.5) * g / Conj(y); }));
  define("Rsqrt", Costly<InexactTypes>([]<typename T>(T y, T g) {
           return g == T() ? T() : T(-0.5) * g * Conj(y * y * y);
         }));
  const TypedLoops of_reciprocal =
      Costly<InexactTypes>([]<typename T>(T y, T g) { return g == T() ? T() : -g * Conj(y * y); });
  define("Inv", of_reciprocal);
  define("Reciprocal", of_reciprocal);
}

}  // namespace

void RegisterBackwardElementwiseOps(OpRegistry& registry) {
  RegisterActivationGradients(registry);
  RegisterFunctionGradients(registry);
  DefineUnary(registry, "Digamma",
              Costly<FloatTypes>([]<typename T>(T x) { return T(Digamma(x)); }))
      .Doc("Gives the derivative of Lgamma at each element.");
  DefineElementwise(registry, "Polygamma", {"a", "x"}, "z",
                    Costly<FloatTypes>([]<typename T>(T a, T x) { return T(Polygamma(a, x)); }))
      .Doc("Gives the derivative of order `a` of Digamma at each element of x.");
}

}  // namespace runnel::internal
