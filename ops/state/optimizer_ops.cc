// The signatures of the optimisers' ops.

#include <algorithm>

#include "absl/strings/str_split.h"
#include "runnel/ops/kernel/resource.h"
#include "runnel/ops/state/optimizer_step.h"
#include "runnel/ops/state/register.h"

namespace runnel::internal {
namespace {

// Beside its dense op on resources, an optimiser may have ops on references and on rows.
enum Forms { kReferences = 1, kRows = 2, kAllForms = kReferences | kRows };

struct Optimizer {
  const char* name;
  OptimizerRule rule;
  int forms;
  int num_variables;
  const char* inputs;
  const char* extra_attr;
  const char* method;
};

void DefineStep(OpRegistry& registry, const Optimizer& optimizer, bool on_resources, bool on_rows) {
  StepSignature signature{optimizer.rule, optimizer.num_variables,
                          absl::StrSplit(optimizer.inputs, ' ')};
  if (on_rows) {
    const auto gradient = signature.inputs.begin() + signature.gradient();
    *gradient = "grad";
    signature.inputs.insert(gradient + 1, "indices");
  }
  OpBuilder op = registry.Define(
      Text(on_resources ? "Resource" : "", on_rows ? "Sparse" : "", "Apply", optimizer.name));
  op.Doc(Text("Updates ", on_rows ? "given rows of " : "", "a ",
              on_resources ? "resource" : "reference", " variable in place by ", optimizer.method,
              "."))
      .Attr("T: floattype")
      .Stateful()
      .TakesHandles()
      .ShapeClosure([signature](ShapeContext& c) { return OptimizerStepShape(c, signature); })
      .Kernel(OnHandles([signature](KernelSetup& s) { return OptimizerStep(s, signature); }));
  for (int i = 0; i < std::ssize(signature.inputs); ++i) {
    const absl::string_view name = signature.inputs[i];
    op.Input(Text(name, ": ",
                  i < signature.num_variables ? (on_resources ? "resource" : "Ref(T)")
                  : name == "indices"         ? "Tindices"
                  : name == "global_step"     ? "int64"
                                              : "T"));
  }
  if (!on_resources) op.Output("out: Ref(T)");
  if (on_rows) op.Attr("Tindices: {int32, int64}");
  op.Attr("use_locking: bool = false");
  if (optimizer.extra_attr) op.Attr(optimizer.extra_attr);
}

}  // namespace

void RegisterOptimizerOps(OpRegistry& registry) {
  using enum simd::UpdateRule;
  using enum simd::VariantRule;
  constexpr const char* kNesterov = "use_nesterov: bool = false";
  constexpr const char* kUpdateSlots = "update_slots: bool = true";
  constexpr const char* kScalesLinear = "multiply_linear_by_lr: bool = false";
  static constexpr Optimizer kOptimizers[] = {
      {"GradientDescent", kGradientDescent, kReferences, 1, "var alpha delta", nullptr,
       "gradient descent"},
      {"Momentum", kMomentum, kAllForms, 2, "var accum lr grad momentum", kNesterov,
       "a decaying sum of gradients"},
      {"KerasMomentum", kKerasMomentum, kRows, 2, "var accum lr grad momentum", kNesterov,
       "a decaying sum of steps"},
      {"Adagrad", kAdagrad, kAllForms, 2, "var accum lr grad", kUpdateSlots, "Adagrad"},
      {"AdagradV2", kAdagrad, kAllForms, 2, "var accum lr epsilon grad", kUpdateSlots,
       "Adagrad, with epsilon added to the divisor"},
      {"RMSProp", kRmsProp, kAllForms, 3, "var ms mom lr rho momentum epsilon grad", nullptr,
       "RMSProp"},
      {"CenteredRMSProp", kCenteredRmsProp, kAllForms, 4,
       "var mg ms mom lr rho momentum epsilon grad", nullptr, "RMSProp on the gradient's variance"},
      {"Adam", kAdam, kReferences, 3, "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad",
       kNesterov, "Adam"},
      {"AdamWithAmsgrad", kAmsgrad, 0, 4,
       "var m v vhat beta1_power beta2_power lr beta1 beta2 epsilon grad", nullptr,
       "Adam with the largest mean square so far"},
      {"AdaMax", kAdaMax, kReferences, 3, "var m v beta1_power lr beta1 beta2 epsilon grad",
       nullptr, "AdaMax"},
      {"Adadelta", kAdadelta, kAllForms, 3, "var accum accum_update lr rho epsilon grad", nullptr,
       "Adadelta"},
      {"AddSign", kSignAgreement, kReferences, 2, "var m lr alpha sign_decay beta grad", nullptr,
       "steps that grow by a sum where the gradient keeps its sign"},
      {"PowerSign", kSignAgreement, kReferences, 2, "var m lr logbase sign_decay beta grad",
       nullptr, "steps that grow by a factor where the gradient keeps its sign"},
      {"ProximalGradientDescent", kProximal, kAllForms, 1, "var alpha l1 l2 delta", nullptr,
       "gradient descent with L1 and L2 penalties"},
      {"ProximalAdagrad", kProximalAdagrad, kAllForms, 2, "var accum lr l1 l2 grad", nullptr,
       "Adagrad with L1 and L2 penalties"},
      {"AdagradDA", kDualAveraging, kAllForms, 3,
       "var gradient_accumulator gradient_squared_accumulator grad lr l1 l2 global_step", nullptr,
       "Adagrad with dual averaging"},
      {"Ftrl", kFtrl, kAllForms, 3, "var accum linear grad lr l1 l2 lr_power", kScalesLinear,
       "FTRL-Proximal"},
      {"FtrlV2", kFtrl, kAllForms, 3, "var accum linear grad lr l1 l2 l2_shrinkage lr_power",
       kScalesLinear, "FTRL-Proximal, with an L2 penalty in the loss too"}};
  for (const Optimizer& optimizer : kOptimizers) {
    for (int form = 0; form <= kAllForms; ++form) {
      if ((form & optimizer.forms) != form) continue;
      DefineStep(registry, optimizer, (form & kReferences) == 0, (form & kRows) != 0);
    }
  }
}

}  // namespace runnel::internal
