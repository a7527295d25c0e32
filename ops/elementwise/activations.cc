// The activation functions of neural networks.
#include <algorithm>
#include <complex>
#include <limits>
#include <utility>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

constexpr auto kComplexSigmoid = []<typename T>(T x) {
  // Neither form's exponential can overflow.
  if (x.real() >= 0) return T(1) / (T(1) + std::exp(-x));
  const T e = std::exp(x);
  return e / (T(1) + e);
};

// An op whose code follows from its attrs.
OpBuilder DefineWithAttrs(OpRegistry& registry, absl::string_view name,
                          Code (*code)(const AttrMap&)) {
  OpBuilder op = registry.Define(name);
  op.Input("features: T").Output("activations: T").Shape(UnchangedShape).ComputesInFloat();
  SetRule(op, {[code](const FormulaRequest& r) { return CodeFormula(code(r.attrs), r.type); }});
  return op;
}

}  // namespace

void RegisterActivationOps(OpRegistry& registry) {
  const auto define = [&](absl::string_view name, Methods methods) {
    return DefineElementwise(registry, name, {"features"}, "activations", std::move(methods));
  };
  define("Relu", {Just(kClamp, 0, std::numeric_limits<double>::infinity()),
                  Cheap<OtherIntegerTypes>([]<typename T>(T x) { return std::max(x, T()); })})
      .Doc("Replaces each negative element by zero.");
  define("Relu6", {Just(kClamp, 0, 6), Cheap<OtherIntegerTypes>(
                                           []<typename T>(T x) { return std::clamp<T>(x, 0, 6); })})
      .Doc("Limits each element to the range from 0 to 6.");
  define("Elu", {Just(kElu)}).Doc("Replaces each negative element x by exp(x) - 1.");
  define("Selu", {Just(kSelu)})
      .Doc("Gives Elu, scaled so that a standard normal input keeps its mean and variance.");
  define("Softplus", {Just(kSoftplus)}).Doc("Gives log(1 + exp(x)) for each element.");
  define("Softsign", {Just(kSoftsign)}).Doc("Gives x / (1 + |x|) for each element.");
  DefineUnary(registry, "Sigmoid",
              {Just(kSigmoid), Costly<ComplexTypes>(kComplexSigmoid), simd::Function::kSigmoid})
      .Doc("Gives 1 / (1 + exp(-x)) for each element.");
  DefineWithAttrs(registry, "LeakyRelu",
                  [](const AttrMap& attrs) { return Just(kLeakyRelu, attrs["alpha"].Float()); })
      .Doc("Multiplies each negative element by alpha.")
      .Attr("alpha: float = 0.2")
      .Attr("T: {half, bfloat16, float, double} = DT_FLOAT");

  DefineWithAttrs(
      registry, "_Gelu",
      [](const AttrMap& attrs) { return Just(attrs["approximate"].Bool() ? kGeluTanh : kGelu); })
      .Doc("Weighs each element by the normal distribution function, or its approximation by tanh.")
      .Attr("T: {float} = DT_FLOAT")
      .Attr("approximate: bool = false");
  DefineWithAttrs(registry, "_Swish", [](const AttrMap&) { return Just(kSwish); })
      .Doc("Gives x * sigmoid(x) for each element.")
      .Attr("T: {float} = DT_FLOAT");
}

}  // namespace runnel::internal
