// Finding an op's gradient, among the user's and the built-in ones.

#include "runnel/cc_api/gradients/grad_op_registry.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "absl/strings/str_split.h"
#include "runnel/base/errors.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/tolerant_inference.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel {
namespace internal {
namespace {

absl::Status RegisteredTwice(const std::string& op) {
  return Error(absl::StatusCode::kAlreadyExists, "two different gradients are registered for ", op,
               "; remove one");
}

// Stands for the gradients of an op that has two.
absl::Status AmbiguousGradient(const Scope&, const Operation& op, const OutputList&, OutputList*) {
  return RegisteredTwice(op.node()->type_string());
}

class UserGradients {
 public:
  static UserGradients& Global() {
    static auto* const gradients = new UserGradients();
    return *gradients;
  }

  enum class IfTaken { kKeepFirst, kRefuseBoth };

  bool Add(const std::string& op, ops::GradFunc function, IfTaken if_taken) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = functions_.emplace(op, function);
    if (if_taken == IfTaken::kRefuseBoth && entry->second != function)
      entry->second = AmbiguousGradient;
    return is_new;
  }

  std::optional<ops::GradFunc> Find(const std::string& op) {
    const std::lock_guard lock(mutex_);
    const auto found = functions_.find(op);
    if (found == functions_.end()) return std::nullopt;
    return found->second;
  }

 private:
  Mutex mutex_;
  HashMap<std::string, ops::GradFunc> functions_;
};

std::optional<GradientFunction> FindBuiltIn(const OpSchema& schema) {
  const bool calls_by_name =
      schema.traits.structural && StructuralRole(schema) == Role::kCallByName;
  const absl::string_view op = calls_by_name ? "PartitionedCall" : schema.name.c_str();
  if (const GradientTable::Entry* entry = BuiltInGradients().Find(op)) {
    if (entry->is_lacking) return std::nullopt;
    return entry->function;
  }
  if (!schema.status.ok() || MayBeDifferentiable(schema)) return std::nullopt;
  return nullptr;
}

// A user's function in the built-in form.
void CallUserGradient(GradientContext& c) {
  OutputList given, results;
  for (int i = 0; i < c.num_outputs(); ++i) {
    const DataType type = c.output(i).type();
    const bool has_zeros = type != DT_RESOURCE && type != DT_STRING && !DataTypeIsQuantized(type);
    given.push_back(
        InScope(c.scope(), c.has_grad(i) || has_zeros ? c.grad(i).endpoint() : Endpoint()));
  }
  const ops::GradFunc function = *UserGradients::Global().Find(c.node().type_string());
  c.Fail(Guarded([&] {
    return function(c.scope(), InScope(c.scope(), {&c.node(), 0}).op(), given, &results);
  }));
  if (std::ssize(results) != c.num_inputs()) {
    return c.Fail(InvalidArgument("the function must give a gradient for each of the ",
                                  c.num_inputs(), " inputs, got ", results.size()));
  }
  for (int i = 0; i < c.num_inputs(); ++i) c.Set(i, {c.scope(), results[i]});
}

// A built-in function in the user's form.
absl::Status CallBuiltInGradient(const Scope& scope, const Operation& op, const OutputList& given,
                                 OutputList* results) {
  return Guarded([&]() -> absl::Status {
    if (!results) return InvalidArgument("grad_outputs must not be null");
    RUNNEL_RETURN_IF_ERROR(scope.status());
    RUNNEL_RETURN_IF_ERROR(WithContext(CheckBelongs(*scope.graph(), op.node()), "op"));
    Node& node = *op.node();
    RUNNEL_RETURN_IF_ERROR(CheckForGradient(node));
    // The built-in functions rely on the op's own checks, which an imported node has not been
    // through.
    RUNNEL_RETURN_IF_ERROR(InferAgain(*scope.graph(), node).status());
    const GradientFunction function = FindBuiltIn(node.schema()).value_or(nullptr);
    if (!function) return InvalidArgument(node.type_string(), " has no built-in gradient");
    if (std::ssize(given) != node.num_outputs()) {
      return InvalidArgument("grad_inputs must hold ", node.num_outputs(), " tensors, got ",
                             given.size());
    }
    std::vector<Endpoint> arrived;
    for (const Output& output : given) {
      if (output.node() && output.type() == DT_INVALID) {
        return InvalidArgument("grad_inputs holds \"", output.name(), "\", which does not exist");
      }
      arrived.push_back({output.node(), output.index()});
    }
    std::vector<bool> wanted;
    for (const Endpoint& input : node.inputs()) wanted.push_back(IsDifferentiable(input.type()));
    const bool flows =
        std::ranges::any_of(arrived, &Endpoint::node) && std::ranges::count(wanted, true) > 0;
    GradientContext context(scope, node, std::move(arrived), std::move(wanted));
    if (flows) function(context);
    for (const Endpoint& result : context.results()) results->push_back(InScope(scope, result));
    return context.status();
  });
}

}  // namespace

void GradientTable::Enter(absl::string_view ops, Entry entry) {
  for (const absl::string_view op : absl::StrSplit(ops, ' ', absl::SkipEmpty())) {
    entries_[std::string(op)] = entry;
  }
}

const GradientTable::Entry* GradientTable::Find(absl::string_view op) const {
  const auto found = entries_.find(op);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<std::string> GradientTable::Names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

const GradientTable& BuiltInGradients() {
  // Explicit calls, unlike static initialisers, survive a static link.
  static const GradientTable* const table = [] {
    auto* gradients = new GradientTable();
    RegisterBuiltInGradients(*gradients);
    return gradients;
  }();
  return *table;
}

bool MayBeDifferentiable(const OpSchema& schema) {
  const auto may_be = [&](const ArgSchema& arg) {
    if (arg.type != DT_INVALID) return IsDifferentiable(arg.type);
    const AttrSchema* attr =
        schema.FindAttr(arg.type_attr.empty() ? arg.type_list_attr : arg.type_attr);
    const DataTypeVector& allowed = attr->allowed_values.Types();
    return allowed.empty() || std::ranges::any_of(allowed, IsDifferentiable);
  };
  return std::ranges::any_of(schema.inputs, may_be) && std::ranges::any_of(schema.outputs, may_be);
}

std::optional<GradientFunction> FindGradient(const OpSchema& schema) {
  const std::optional<ops::GradFunc> function = UserGradients::Global().Find(schema.name);
  if (!function) return FindBuiltIn(schema);
  return *function ? CallUserGradient : nullptr;
}

}  // namespace internal

namespace ops {

GradOpRegistry* GradOpRegistry::Global() {
  static GradOpRegistry registry;
  return &registry;
}

bool GradOpRegistry::Register(const std::string& op, GradFunc function) {
  using internal::UserGradients;
  return UserGradients::Global().Add(op, function, UserGradients::IfTaken::kKeepFirst);
}

bool GradOpRegistry::RegisterSole(const std::string& op, GradFunc function) {
  using internal::UserGradients;
  return UserGradients::Global().Add(op, function, UserGradients::IfTaken::kRefuseBoth);
}

absl::Status GradOpRegistry::Lookup(const std::string& op, GradFunc* function) const {
  if (!function) return InvalidArgument("function must not be null");
  if (const std::optional<GradFunc> own = internal::UserGradients::Global().Find(op)) {
    if (*own == internal::AmbiguousGradient) return internal::RegisteredTwice(op);
    *function = *own;
    return absl::OkStatus();
  }
  const OpSchema* schema = GlobalOpRegistry().Find(op);
  const auto built_in = schema ? internal::FindBuiltIn(*schema) : std::nullopt;
  if (!built_in) return internal::Error(absl::StatusCode::kNotFound, op, " has no gradient");
  *function = *built_in ? internal::CallBuiltInGradient : nullptr;
  return absl::OkStatus();
}

}  // namespace ops
}  // namespace runnel
