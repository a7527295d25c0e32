// The activation functions of neural networks.
#include <limits>
#include <utility>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

// An op whose operation follows from its attrs.
OpBuilder DefineWithAttrs(OpRegistry& registry, absl::string_view name,
                          simd::Operation (*operation)(const AttrMap&)) {
  OpBuilder op = registry.Define(name);
  op.Input("features: T").Output("activations: T").Shape(UnchangedShape).ComputesInFloat();
  SetRule(op, {[operation](const FormulaRequest& r) {
            return CodeFormula({{operation(r.attrs)}}, r.type);
          }});
  return op;
}

}  // namespace

void RegisterActivationOps(OpRegistry& registry) {
  const auto define = [&](absl::string_view name, Methods methods) {
    return DefineElementwise(registry, name, {"features"}, "activations", std::move(methods));
  };
  define("Relu", {Just<RealTypes>(kClamp, 0, std::numeric_limits<double>::infinity())})
      .Doc("Replaces each negative element by zero.");
  define("Relu6", {Just<RealTypes>(kClamp, 0, 6)})
      .Doc("Limits each element to the range from 0 to 6.");
  define("Elu", {Just<FloatTypes>(kElu)}).Doc("Replaces each negative element x by exp(x) - 1.");
  define("Selu", {Just<FloatTypes>(kSelu)})
      .Doc("Gives Elu, scaled so that a standard normal input keeps its mean and variance.");
  define("Softplus", {Just<FloatTypes>(kSoftplus)}).Doc("Gives log(1 + exp(x)) for each element.");
  define("Softsign", {Just<FloatTypes>(kSoftsign)}).Doc("Gives x / (1 + |x|) for each element.");
  DefineUnary(registry, "Sigmoid", {Just<InexactTypes>(kSigmoid)})
      .Doc("Gives 1 / (1 + exp(-x)) for each element.");
  DefineWithAttrs(
      registry, "LeakyRelu",
      [](const AttrMap& attrs) { return simd::Operation{kLeakyRelu, {attrs["alpha"].Float()}}; })
      .Doc("Multiplies each negative element by alpha.")
      .Attr("alpha: float = 0.2")
      .Attr("T: {half, bfloat16, float, double} = DT_FLOAT");

  DefineWithAttrs(registry, "_Gelu",
                  [](const AttrMap& attrs) {
                    return simd::Operation{attrs["approximate"].Bool() ? kGeluTanh : kGelu};
                  })
      .Doc("Weighs each element by the normal distribution function, or its approximation by tanh.")
      .Attr("T: {float} = DT_FLOAT")
      .Attr("approximate: bool = false");
  DefineWithAttrs(registry, "_Swish", [](const AttrMap&) { return simd::Operation{kSwish}; })
      .Doc("Gives x * sigmoid(x) for each element.")
      .Attr("T: {float} = DT_FLOAT");
}

}  // namespace runnel::internal
