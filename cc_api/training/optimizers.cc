#include "runnel/cc_api/training/optimizers.h"

#include <cmath>
#include <set>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace {

using namespace optimizers;

// By their places in Optimizer.
constexpr const char* kNames[] = {"Sgd", "Momentum", "Adagrad", "RmsProp", "Adam"};

// Builds the updates of one optimiser.
class UpdateBuilder {
 public:
  // The updates are built in `gated`, and the rest in `scope`.
  UpdateBuilder(const Scope& scope, const Scope& gated, std::source_location where)
      : scope_(scope), gated_(gated), where_(where) {}

  void Add(const Optimizer& optimizer, const ResourceVariable& variable, const Output& gradient) {
    variable_ = variable;
    std::visit(
        [&](const auto& settings) { Update(settings, Rate(settings.learning_rate), gradient); },
        optimizer);
  }

  const std::vector<Operation>& updates() const { return updates_; }

 private:
  void Update(const Sgd&, const Output& rate, const Output& gradient) {
    Apply("GradientDescent", {rate, gradient});
  }

  void Update(const Momentum& settings, const Output& rate, const Output& gradient) {
    Apply("Momentum",
          {Slot("momentum", 0), rate, gradient, Fraction(settings.momentum, "momentum")},
          {{"use_nesterov", settings.nesterov}});
  }

  void Update(const Adagrad& settings, const Output& rate, const Output& gradient) {
    Require(settings.initial_accumulator > 0, "initial_accumulator", "be above 0",
            settings.initial_accumulator);
    Apply("Adagrad", {Slot("accumulator", settings.initial_accumulator), rate, gradient});
  }

  void Update(const RmsProp& settings, const Output& rate, const Output& gradient) {
    OutputList inputs = {Slot("mean_square", 1),
                         Slot("momentum", 0),
                         rate,
                         Fraction(settings.decay, "decay"),
                         Fraction(settings.momentum, "momentum"),
                         Epsilon(settings.epsilon),
                         gradient};
    if (settings.centered) inputs.insert(inputs.begin(), Slot("mean", 0));
    Apply(settings.centered ? "CenteredRMSProp" : "RMSProp", std::move(inputs));
  }

  void Update(const Adam& settings, const Output& rate, const Output& gradient) {
    if (updates_.empty()) CountSteps(settings);
    Apply("Adam", {Slot("m", 0), Slot("v", 0), Cast(beta1_power_), Cast(beta2_power_), rate,
                   Fraction(settings.beta1, "beta1"), Fraction(settings.beta2, "beta2"),
                   Epsilon(settings.epsilon), gradient});
  }

  // Powers of a count, unlike running products, neither drift nor end as subnormal numbers.
  void CountSteps(const Adam& settings) {
    const ResourceVariable steps(scope_.WithOpName("steps"), int64_t{0}, Trainable::kNo, where_);
    const Output next =
        Op("AddV2", {steps.Read(scope_, where_), ops::Const(scope_, int64_t{1}, where_)});
    updates_.push_back(steps.Assign(gated_, next, where_));
    const Output exponent = Op("Cast", {next}, {{"DstT", DT_DOUBLE}});
    beta1_power_ = Op("Pow", {ops::Const(scope_, settings.beta1, where_), exponent});
    beta2_power_ = Op("Pow", {ops::Const(scope_, settings.beta2, where_), exponent});
  }

  void Apply(absl::string_view method, OutputList inputs, const AttrMap& attrs = {}) {
    inputs.insert(inputs.begin(), variable_.handle());
    updates_.push_back(AddOp(gated_.WithOpName(variable_.name(), "/update"),
                             internal::Text("ResourceApply", method), inputs, attrs, where_));
  }

  // The handle of a new variable that is shaped like the one at hand.
  Output Slot(absl::string_view name, double start) {
    const Scope free = scope_.WithNoControlDependencies();
    const PartialShape shape = variable_.shape();
    const Output sizes =
        shape.IsFullyDefined()
            ? ops::Const(free, internal::MakeInts(DT_INT64, {shape.rank()}, shape.dim_sizes()),
                         where_)
            : AddOp(free, "Shape", {variable_.initial_value()}, {}, where_).output(0);
    const Output filled = AddOp(free, "Fill", {sizes, Constant(start)}, {}, where_).output(0);
    return ResourceVariable(scope_.WithOpName(variable_.name(), "/", name), filled, Trainable::kNo,
                            where_)
        .handle();
  }

  Output Rate(const Input& rate) {
    return rate.value() ? Constant(*rate.value()) : Cast(Output(rate.node(), rate.index()));
  }
  Output Fraction(double value, absl::string_view name) {
    Require(value >= 0 && value < 1, name, "be in [0, 1)", value);
    return Constant(value);
  }
  Output Epsilon(double value) {
    Require(value >= 0 && std::isfinite(value), "epsilon", "be finite and not negative", value);
    return Constant(value);
  }
  void Require(bool holds, absl::string_view name, absl::string_view rule, double value) {
    if (!holds) scope_.UpdateStatus(InvalidArgument(name, " must ", rule, ", got ", value), where_);
  }

  // These two give the type of the variable at hand.
  Output Constant(const Input::Initializer& value) {
    return internal::BuildConst(scope_.WithNoControlDependencies(), value, variable_.type(),
                                where_);
  }
  Output Cast(const Output& value) {
    return value.type() == variable_.type() ? value
                                            : Op("Cast", {value}, {{"DstT", variable_.type()}});
  }

  Output Op(absl::string_view op, const OutputList& inputs, const AttrMap& attrs = {}) {
    return AddOp(scope_, op, inputs, attrs, where_).output(0);
  }

  const Scope scope_;
  const Scope gated_;
  const std::source_location where_;
  ResourceVariable variable_;
  Output beta1_power_, beta2_power_;
  std::vector<Operation> updates_;
};

absl::Status CheckGradients(const std::vector<Output>& gradients,
                            const std::vector<ResourceVariable>& variables) {
  if (gradients.size() != variables.size()) {
    return InvalidArgument("there are ", gradients.size(), " gradients for ", variables.size(),
                           " variables");
  }
  std::set<const Node*> changed;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (gradients[i] == NoGradient() || changed.insert(variables[i].handle().node()).second)
      continue;
    return InvalidArgument("variable \"", variables[i].name(), "\" is given twice");
  }
  if (!changed.empty()) return absl::OkStatus();
  return InvalidArgument("there is nothing to train: none of the ", variables.size(),
                         " variables has a gradient");
}

// With every reader of the old values done, an update finds its variable unshared, and copies
// nothing.
Operation BuildStep(const Scope& scope, const std::vector<Output>& gradients,
                    const Optimizer& optimizer, const std::vector<ResourceVariable>& variables,
                    std::vector<Operation> readers, std::source_location where) {
  scope.UpdateStatus(CheckGradients(gradients, variables), where);
  if (!scope.ok()) return {};
  for (const Output& gradient : gradients) {
    if (gradient != NoGradient()) readers.push_back(gradient.op());
  }
  const auto [inner, last] = scope.GetCompositeOpScopes(kNames[optimizer.index()]);
  const Operation gate = AddOp(inner.WithOpName("gradients_done").WithControlDependencies(readers),
                               "NoOp", {}, {}, where);
  UpdateBuilder builder(inner, inner.WithControlDependencies({gate}), where);
  for (size_t i = 0; i < variables.size(); ++i) {
    if (gradients[i] != NoGradient()) builder.Add(optimizer, variables[i], gradients[i]);
  }
  return AddOp(last.WithControlDependencies(builder.updates()), "NoOp", {}, {}, where);
}

}  // namespace

Operation Minimize(const Scope& scope, const Output& loss, const Optimizer& optimizer,
                   std::source_location where) {
  return Minimize(scope, loss, optimizer, TrainableVariables(scope), where);
}

Operation Minimize(const Scope& scope, const Output& loss, const Optimizer& optimizer,
                   const std::vector<ResourceVariable>& variables, std::source_location where) {
  std::vector<Output> handles, gradients;
  for (const ResourceVariable& variable : variables) handles.push_back(variable.handle());
  scope.UpdateStatus(AddSymbolicGradients(scope.NewSubScope(""), {loss}, handles, &gradients),
                     where);
  return BuildStep(scope, gradients, optimizer, variables, {loss.op()}, where);
}

Operation ApplyGradients(const Scope& scope, const std::vector<Output>& gradients,
                         const Optimizer& optimizer, const std::vector<ResourceVariable>& variables,
                         std::source_location where) {
  return BuildStep(scope, gradients, optimizer, variables, {}, where);
}

}  // namespace runnel
