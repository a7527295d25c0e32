// Ops that take one step of an optimiser, in place. The variable and its slots change under all
// their locks at once.

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_split.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/ops/state/register.h"
#include "runnel/ops/state/variable_argument.h"
#include "runnel/simd/elementwise/convert.h"
#include "runnel/simd/elementwise/optimizer.h"

namespace runnel::internal {
namespace {

using simd::UpdateRule;

// Threads share blocks of this many elements, so that no two write one cache line. Five blocks of
// floats fit in L1.
constexpr int64_t kBlock = 512;

// The names of an op's inputs, in order: first the variables, then scalars and the gradient.
struct Signature {
  // -1 if the op has no such input.
  int Find(absl::string_view name) const {
    const auto found = std::ranges::find(inputs, name);
    return found == inputs.end() ? -1 : static_cast<int>(found - inputs.begin());
  }
  int Find(absl::string_view name, absl::string_view other_name) const {
    return std::max(Find(name), Find(other_name));
  }
  int gradient() const { return Find("grad", "delta"); }

  UpdateRule rule;
  int num_variables;
  std::vector<absl::string_view> inputs;
};

absl::Status StepShape(ShapeContext& c, const Signature& signature) {
  PartialShape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    PartialShape input = c.input(i);
    if (i < signature.num_variables) {
      RUNNEL_ASSIGN_OR_RETURN(input, VariableInputShape(c, i));
    } else if (i != signature.gradient()) {
      RUNNEL_RETURN_IF_ERROR(CheckRank(input, 0, signature.inputs[i]));
      continue;
    }
    RUNNEL_ASSIGN_OR_RETURN(shape, MatchVariableShape(shape, input, signature.inputs[i]));
  }
  SetVariableOutput(c, shape);
  return absl::OkStatus();
}

class Step {
 public:
  Step(KernelSetup& s, const Signature& signature)
      : signature_(signature),
        gradient_(signature.gradient()),
        rate_(signature.Find("lr", "alpha")),
        momentum_(signature.Find("momentum", "beta1")),
        decay_(signature.Find("rho", "beta2")),
        epsilon_(signature.Find("epsilon")),
        powers_(signature.Find("beta1_power")),
        type_(s.input_type(gradient_)),
        shape_(s.input(gradient_)),
        nesterov_(s.attr("use_nesterov").Bool()),
        accumulates_(s.attr("update_slots").Bool()),
        has_output_(s.num_outputs() > 0) {
    s.set_flops(4.0 * signature.num_variables * static_cast<double>(shape_.num_elements()));
  }

  absl::Status operator()(KernelContext& c) const {
    std::array<Variable*, Variable::kMaxUpdatedTogether> variables;
    const size_t count = signature_.num_variables;
    for (size_t i = 0; i < count; ++i) {
      RUNNEL_ASSIGN_OR_RETURN(variables[i], ResourceInput<Variable>(c, static_cast<int>(i)));
    }
    if (has_output_) *c.output<Handle>() = *c.input<Handle>(0);
    return Variable::UpdateTogether({variables.data(), count}, type_, [&](Values values) {
      for (size_t i = 0; i < count; ++i) {
        if (values[i]->shape() == shape_) continue;
        return InvalidArgument(variables[i]->Describe(), " has shape ", values[i]->shape(),
                               ", but the gradient has shape ", shape_);
      }
      // The loop is bound by the second-level cache, through which each array passes both ways.
      const double nanoseconds = 0.04 * kBlock * ElementBytes(type_) * static_cast<double>(count);
      UpdateInParallel(c, (shape_.num_elements() + kBlock - 1) / kBlock, nanoseconds,
                       [&](int64_t first, int64_t last) {
                         const int64_t begin = first * kBlock,
                                       end = std::min(last * kBlock, shape_.num_elements());
                         if (type_ == DT_FLOAT) return Apply<float>(c, values, begin, end);
                         if (type_ == DT_DOUBLE) return Apply<double>(c, values, begin, end);
                         ApplyInFloat(c, values, begin, end);
                       });
      return absl::OkStatus();
    });
  }

 private:
  using Values = absl::Span<Tensor* const>;

  // 0 for an input that the op lacks.
  double Scalar(const KernelContext& c, int input) const {
    if (input < 0) return 0;
    if (type_ == DT_FLOAT) return *c.input<float>(input);
    if (type_ == DT_DOUBLE) return *c.input<double>(input);
    return type_ == DT_HALF ? float{*c.input<half>(input)} : float{*c.input<bfloat16>(input)};
  }

  template <typename T>
  simd::UpdateSettings<T> Settings(const KernelContext& c) const {
    const auto scalar = [&](int input) { return static_cast<T>(Scalar(c, input)); };
    T rate = scalar(rate_);
    if (powers_ >= 0) rate = rate * std::sqrt(1 - scalar(powers_ + 1)) / (1 - scalar(powers_));
    return {signature_.rule,  rate,      scalar(momentum_), scalar(decay_),
            scalar(epsilon_), nesterov_, accumulates_};
  }

  template <typename T>
  void Apply(const KernelContext& c, Values values, int64_t begin, int64_t end) const {
    T* arrays[Variable::kMaxUpdatedTogether];
    for (size_t i = 0; i < values.size(); ++i)
      arrays[i] = static_cast<T*>(values[i]->data()) + begin;
    simd::ApplyUpdate(Settings<T>(c), c.input<T>(gradient_) + begin, end - begin, arrays);
  }

  void ApplyInFloat(const KernelContext& c, Values values, int64_t begin, int64_t end) const {
    const auto widen = type_ == DT_HALF ? simd::HalfToFloat : simd::Bfloat16ToFloat;
    const auto narrow = type_ == DT_HALF ? simd::FloatToHalf : simd::FloatToBfloat16;
    float gradient[kBlock], wide[Variable::kMaxUpdatedTogether][kBlock];
    float* const arrays[] = {wide[0], wide[1], wide[2], wide[3]};
    for (; begin < end; begin += kBlock) {
      const size_t count = std::min(kBlock, end - begin);
      const auto stored = [&](size_t i) {
        return static_cast<uint16_t*>(values[i]->data()) + begin;
      };
      widen(c.input<uint16_t>(gradient_) + begin, gradient, count);
      for (size_t i = 0; i < values.size(); ++i) widen(stored(i), wide[i], count);
      simd::ApplyUpdate(Settings<float>(c), gradient, count, arrays);
      for (size_t i = 0; i < values.size(); ++i) narrow(wide[i], stored(i), count);
    }
  }

  Signature signature_;
  // The numbers of inputs. Adam's two powers are neighbours.
  int gradient_, rate_, momentum_, decay_, epsilon_, powers_;
  DataType type_;
  TensorShape shape_;
  bool nesterov_, accumulates_, has_output_;
};

struct Optimizer {
  const char* name;
  UpdateRule rule;
  int num_variables;
  const char* inputs;
  const char* extra_attr;
  const char* method;
};

void DefineStep(OpRegistry& registry, const Optimizer& optimizer, bool on_resources) {
  const Signature signature{optimizer.rule, optimizer.num_variables,
                            absl::StrSplit(optimizer.inputs, ' ')};
  OpBuilder op = registry.Define(Text(on_resources ? "Resource" : "", "Apply", optimizer.name));
  op.Doc(Text("Updates a ", on_resources ? "resource" : "reference", " variable in place by ",
              optimizer.method, "."))
      .Attr("T: floattype")
      .Attr("use_locking: bool = false")
      .Stateful()
      .TakesHandles()
      .ShapeClosure([signature](ShapeContext& c) { return StepShape(c, signature); })
      .Kernel(OnHandles([signature](KernelSetup& s) -> Kernel { return Step(s, signature); }));
  for (int i = 0; i < std::ssize(signature.inputs); ++i) {
    op.Input(Text(signature.inputs[i], i >= signature.num_variables ? ": T"
                                       : on_resources               ? ": resource"
                                                                    : ": Ref(T)"));
  }
  if (!on_resources) op.Output("out: Ref(T)");
  if (optimizer.extra_attr) op.Attr(optimizer.extra_attr);
}

}  // namespace

void RegisterOptimizerOps(OpRegistry& registry) {
  using enum UpdateRule;
  constexpr const char* kNesterov = "use_nesterov: bool = false";
  constexpr const char* kUpdateSlots = "update_slots: bool = true";
  static constexpr Optimizer kOptimizers[] = {
      {"GradientDescent", kGradientDescent, 1, "var alpha delta", nullptr, "gradient descent"},
      {"Momentum", kMomentum, 2, "var accum lr grad momentum", kNesterov,
       "a decaying sum of gradients"},
      {"KerasMomentum", kKerasMomentum, 2, "var accum lr grad momentum", kNesterov,
       "a decaying sum of steps"},
      {"Adagrad", kAdagrad, 2, "var accum lr grad", kUpdateSlots, "Adagrad"},
      {"AdagradV2", kAdagrad, 2, "var accum lr epsilon grad", kUpdateSlots,
       "Adagrad, with epsilon added to the divisor"},
      {"RMSProp", kRmsProp, 3, "var ms mom lr rho momentum epsilon grad", nullptr, "RMSProp"},
      {"CenteredRMSProp", kCenteredRmsProp, 4, "var mg ms mom lr rho momentum epsilon grad",
       nullptr, "RMSProp on the gradient's variance"},
      {"Adam", kAdam, 3, "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad", kNesterov,
       "Adam"}};
  for (const Optimizer& optimizer : kOptimizers) {
    DefineStep(registry, optimizer, true);
    if (optimizer.rule != kKerasMomentum) DefineStep(registry, optimizer, false);
  }
}

}  // namespace runnel::internal
