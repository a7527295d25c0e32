// The activation functions of neural networks.
#include <cmath>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

constexpr auto kSigmoid = []<typename T>(T x) {
  // Neither form's exponential can overflow.
  if (std::real(x) >= 0) return T(1) / (T(1) + std::exp(-x));
  const T e = std::exp(x);
  return e / (T(1) + e);
};

constexpr auto kSelu = []<typename T>(T x) {
  constexpr double kScale = 1.0507009873554805;
  constexpr double kScaleTimesAlpha = 1.7580993408473768;
  return T(x < 0 ? kScaleTimesAlpha * std::expm1(x) : kScale * x);
};

constexpr auto kSoftplus = []<typename T>(T x) {
  return Larger(x, T()) + std::log1p(std::exp(-std::abs(x)));
};

// Of an op whose only type is float, or whose other types have a kernel of their own.
absl::StatusOr<Kernel> MakeVectorKernel(KernelSetup& setup) { return ElementwiseKernel(setup, {}); }

absl::StatusOr<Kernel> MakeLeakyRelu(KernelSetup& setup) {
  if (setup.input_type(0) == DT_FLOAT) return MakeVectorKernel(setup);
  const double alpha = setup.attr("alpha").Float();
  return Traversal(setup, {}).Bind([alpha](const void* const* inputs, void* output, size_t count) {
    const auto* x = static_cast<const double*>(inputs[0]);
    Generate<Cost::kCheap>(static_cast<double*>(output), count,
                           [=](size_t i) { return x[i] * (x[i] > 0 ? 1 : alpha); });
  });
}

}  // namespace

void RegisterActivationOps(OpRegistry& registry) {
  const auto define = [&](absl::string_view name, const TypedLoops& loops) {
    return DefineElementwise(registry, name, {"features"}, "activations", loops);
  };
  define("Relu", Cheap<RealTypes>([]<typename T>(T x) { return Larger(x, T()); }))
      .Doc("Replaces each negative element by zero.");
  define("Relu6", Cheap<RealTypes>([]<typename T>(T x) { return Smaller(Larger(x, T()), T(6)); }))
      .Doc("Limits each element to the range from 0 to 6.");
  define("Elu", Costly<FloatTypes>([](auto x) { return x < 0 ? std::expm1(x) : x; }))
      .Doc("Replaces each negative element x by exp(x) - 1.");
  define("Selu", Costly<FloatTypes>(kSelu))
      .Doc("Gives Elu, scaled so that a standard normal input keeps its mean and variance.");
  define("Softplus", Costly<FloatTypes>(kSoftplus)).Doc("Gives log(1 + exp(x)) for each element.");
  define("Softsign", Costly<FloatTypes>([](auto x) { return x / (std::abs(x) + 1); }))
      .Doc("Gives x / (1 + |x|) for each element.");
  DefineUnary(registry, "Sigmoid", Costly<InexactTypes>(kSigmoid))
      .Doc("Gives 1 / (1 + exp(-x)) for each element.");
  registry.Define("LeakyRelu")
      .Doc("Multiplies each negative element by alpha.")
      .Input("features: T")
      .Output("activations: T")
      .Attr("alpha: float = 0.2")
      .Attr("T: {half, bfloat16, float, double} = DT_FLOAT")
      .Shape(UnchangedShape)
      .ComputesInFloat()
      .Kernel(MakeLeakyRelu);

  registry.Define("_Gelu")
      .Doc("Weighs each element by the normal distribution function, or its approximation by tanh.")
      .Input("features: T")
      .Output("activations: T")
      .Attr("T: {float} = DT_FLOAT")
      .Attr("approximate: bool = false")
      .Shape(UnchangedShape)
      .Kernel(MakeVectorKernel);
  registry.Define("_Swish")
      .Doc("Gives x * sigmoid(x) for each element.")
      .Input("features: T")
      .Output("activations: T")
      .Attr("T: {float} = DT_FLOAT")
      .Shape(UnchangedShape)
      .Kernel(MakeVectorKernel);
}

}  // namespace runnel::internal
