// The gradients of element-wise functions. In their code, value 2 is the result of the first
// instruction.
#include <utility>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

constexpr simd::Operation kPlusOne = {kAffine, {1, 1}};
constexpr simd::Operation Times(double factor) { return {kAffine, {factor, -0.0}}; }

absl::Status SameShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, 2));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// Input 0 is the gradient, and input 1 the function's argument or result.
Code TimesSlope(const simd::Operation& slope) { return {{slope, 1}, {{kMul}, 2, 0}}; }

void RegisterActivationGradients(OpRegistry& registry) {
  const auto define = [&](absl::string_view forward, absl::string_view from, Code code) {
    DefineElementwise(registry, Text(forward, "Grad"), {"gradients", from}, "backprops",
                      {Coded<FloatTypes>(std::move(code))}, FusesIfShapesAreKnown)
        .Doc(Text("Gives the gradient of ", forward, ", from its ",
                  from == "outputs" ? "output." : "input."))
        .Shape(SameShape);
  };
  define("Relu", "features", TimesSlope({kStep}));
  define("Relu6", "features",
         {{{kNeg}, 1}, {{kStep, {-6}}, 2}, {{kMul}, 3, 1}, {{kStep}, 4}, {{kMul}, 5, 0}});
  define("Elu", "outputs", TimesSlope({kEluSlope, {1, 1}}));
  define("Selu", "outputs", TimesSlope({kEluSlope, {simd::kSeluLimit, simd::kSeluSlope}}));
  define("Softplus", "features", TimesSlope({kSigmoid}));
  define("Softsign", "features", {{{kAbs}, 1}, {kPlusOne, 2}, {{kSquare}, 3}, {{kDiv}, 0, 4}});

  const auto leaky = [](const FormulaRequest& r) {
    return CodeFormula(TimesSlope({kStep, {0, r.attrs["alpha"].Float()}}), r.type);
  };
  OpBuilder op = registry.Define("LeakyReluGrad");
  SetRule(op, {leaky, FusesIfShapesAreKnown})
      .Doc("Gives the gradient of LeakyRelu, from its input.")
      .Input("gradients: T")
      .Input("features: T")
      .Output("backprops: T")
      .Attr("alpha: float = 0.2")
      .Attr("T: {floattype} = DT_FLOAT")
      .Shape(SameShape)
      .ComputesInFloat();
}

// Input 0 is the function's result, and input 1 the gradient.
void RegisterFunctionGradients(OpRegistry& registry) {
  const auto define = [&](absl::string_view forward, Code code) {
    DefineElementwise(registry, Text(forward, "Grad"), {"y", "dy"}, "z",
                      {Coded<InexactTypes>(std::move(code))}, FusesIfShapesAreKnown)
        .Doc(Text("Gives the gradient of ", forward, ", from its output."))
        .Shape(SameShape);
  };
  // As in TensorFlow, the first two leave it to the caller to conjugate a complex y.
  define("Tanh", {{{kSquare}, 0}, {{kOneMinus}, 2}, {{kMul}, 3, 1}});
  define("Sigmoid", {{{kOneMinus}, 0}, {{kMul}, 2, 0}, {{kMul}, 3, 1}});
  // These slopes are infinite at 0, where a gradient of zero must stay zero.
  define("Sqrt", {{{kConjugate}, 0}, {Times(0.5), 1}, {{kDiv}, 3, 2}, {{kUnlessZero}, 4, 1}});
  define("Rsqrt", {{{kConjugate}, 0},
                   {Times(-0.5), 1},
                   {{kMul}, 3, 2},
                   {{kMul}, 4, 2},
                   {{kMul}, 5, 2},
                   {{kUnlessZero}, 6, 1}});
  for (const char* name : {"Inv", "Reciprocal"}) {
    define(name,
           {{{kConjugate}, 0}, {{kNeg}, 1}, {{kMul}, 3, 2}, {{kMul}, 4, 2}, {{kUnlessZero}, 5, 1}});
  }
}

}  // namespace

void RegisterBackwardElementwiseOps(OpRegistry& registry) {
  RegisterActivationGradients(registry);
  RegisterFunctionGradients(registry);
}

}  // namespace runnel::internal
