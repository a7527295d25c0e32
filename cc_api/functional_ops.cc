#include "runnel/cc_api/functional_ops.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <new>

#include "runnel/base/errors.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/widening.h"

namespace runnel::internal {
namespace {

using Functions = std::deque<FunctionBuilder>;

[[gnu::noinline]] FlowResults Failed(const Scope& scope) {
  return {ScopeAccess::Finish(scope, nullptr), 0};
}

// Adds the node that runs `functions`, whose first outputs are as `outputs` says.
Operation AddCaller(const Scope& scope, absl::string_view op, const Functions& functions,
                    std::vector<Input> inputs, const Endpoints& captures,
                    const std::vector<Port>& outputs, AttrMap attrs, std::source_location where) {
  Scope waiting = scope;
  bool is_stateful = false;
  for (const FunctionBuilder& function : functions) {
    waiting = waiting.WithControlDependencies(function.Waits());
    is_stateful |= function.HasState();
  }
  for (const Endpoint& tensor : captures) inputs.emplace_back(Output(tensor.node, tensor.index));
  const bool is_call = op == "PartitionedCall";
  std::vector<DataType> types;
  std::vector<PartialShape> shapes;
  for (const Port& output : outputs) {
    types.push_back(output.type);
    // TensorFlow's handles of arrays and stacks are no scalars.
    shapes.push_back(output.type == DT_RESOURCE ? PartialShape() : output.shape);
  }
  if (op != "While") attrs.Set("Tout", std::move(types));
  if (!is_call) attrs.Set("output_shapes", std::move(shapes));
  const char* prefix = is_call ? (is_stateful ? "Stateful" : "") : (is_stateful ? "" : "Stateless");
  const Operation caller = AddOp(waiting, Text(prefix, op), inputs, attrs, where);
  for (int i = 0; i < caller.num_outputs(); ++i) GraphEditor::ports(*caller.node())[i] = outputs[i];
  return caller;
}

[[gnu::noinline]] absl::Status CheckBranchesAgree(const Endpoints& first, const Endpoints& other) {
  if (first.size() != other.size()) {
    return InvalidArgument("the branches must give as many results as each other, got ",
                           first.size(), " and ", other.size());
  }
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i].type() == other[i].type()) continue;
    return InvalidArgument("the branches must give result ", i, " one type, got ", first[i].type(),
                           " and ", other[i].type());
  }
  return absl::OkStatus();
}

// A loop's condition must see what its body writes, so the functions of a node decide together.
void SettleBareVariables(Functions& functions) {
  HashSet<Endpoint> written;
  for (const FunctionBuilder& function : functions) function.CollectWrittenHandles(written);
  for (FunctionBuilder& function : functions) function.SettleBareVariables(written);
}

// Only such a function can lie on a gradient's path.
bool GivesRealResults(const FunctionBuilder& function) {
  return std::ranges::any_of(function.results(), [](const Endpoint& result) {
    const DataType type = result.type();
    return DataTypeIsFloating(type) || DataTypeIsComplex(type) || type == DT_VARIANT;
  });
}

// Gives each branch more results: its own unrepeatable values, and stand-ins for the others'.
void KeepUnrepeatableValues(Functions& branches) {
  if (!GivesRealResults(branches[0])) return;
  for (FunctionBuilder& branch : branches) {
    for (const Endpoint& value : branch.UnrepeatableValues()) {
      if (std::ranges::count(branch.results(), value) > 0) continue;
      const AttrMap like = {{"dtype", value.type()}, {"shape", value.shape()}};
      for (FunctionBuilder& other : branches) {
        other.AddResult(&other == &branch
                            ? value
                            : EndpointOf(AddOp(other.scope(), "FakeParam", {}, like).output(0)));
      }
    }
  }
}

[[gnu::noinline]] FunctionBuilder& AddBranch(const Scope& scope, absl::string_view op,
                                             Purpose purpose, Functions& functions,
                                             std::source_location where) {
  const char* role = op != "If" ? "branch" : functions.empty() ? "then" : "else";
  return functions.emplace_back(scope, role, purpose, where);
}

[[gnu::noinline]] FlowResults FinishBranches(const Scope& scope, absl::string_view op,
                                             const InputList& selector, Functions& functions,
                                             std::source_location where) {
  const size_t count = functions[0].results().size();
  if (scope.ok()) SettleBareVariables(functions);
  if (scope.ok()) KeepUnrepeatableValues(functions);
  if (!scope.ok()) return Failed(scope);

  std::vector<Port> outputs;
  for (const Endpoint& result : functions[0].results()) outputs.push_back(PortWithoutValue(result));
  Endpoints captures;
  for (const FunctionBuilder& function : functions) {
    function.CollectCaptures(captures);
    for (size_t i = 0; i < outputs.size(); ++i)
      Widen(outputs[i], PortWithoutValue(function.results()[i]));
  }
  std::vector<std::string> names;
  for (FunctionBuilder& function : functions) names.push_back(function.Write(captures));
  AttrMap attrs;
  if (op == "If") {
    attrs = {{"then_branch", FunctionAttr(names[0])}, {"else_branch", FunctionAttr(names[1])}};
  } else if (op == "Case") {
    attrs.Set("branches", FunctionListAttr(names));
  } else {
    attrs.Set("f", FunctionAttr(names[0]));
  }
  return {AddCaller(scope, op, functions, {selector.begin(), selector.end()}, captures, outputs,
                    std::move(attrs), where),
          count};
}

[[gnu::noinline]] absl::Status CheckBodyKeepsTypes(const std::vector<Port>& variables,
                                                   const Endpoints& results) {
  if (results.size() != variables.size()) {
    return InvalidArgument("the body must give a result for each of the ", variables.size(),
                           " loop variables, got ", results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].type() == variables[i].type) continue;
    return InvalidArgument("loop variable ", i, " is ", variables[i].type, ", but the body gives ",
                           results[i].type());
  }
  return absl::OkStatus();
}

class LoopBuilder {
 public:
  LoopBuilder(const Scope& scope, Purpose purpose, std::source_location where)
      : scope_(scope), purpose_(purpose), where_(where) {}

  FlowResults Build(const OutputList& initial, const LoopTracer& condition,
                    const LoopTracer& body) {
    for (const Output& value : initial) AddVariable(value);
    for (bool is_settled = false; scope_.ok() && !is_settled;) is_settled = TraceBody(body);
    if (scope_.ok()) TraceCondition(condition);
    return Finish(initial.size());
  }

 private:
  [[gnu::noinline]] FlowResults Finish(size_t count) {
    if (scope_.ok()) SettleBareVariables(functions_);
    if (scope_.ok()) KeepUnrepeatableValues();
    if (!scope_.ok()) return Failed(scope_);

    Endpoints captures;
    for (const FunctionBuilder& function : functions_) function.CollectCaptures(captures);
    functions_[0].PassThrough(captures);
    for (const Endpoint& tensor : captures) variables_.push_back(PortWithoutValue(tensor));
    const AttrMap attrs = {{"body", FunctionAttr(functions_[0].Write(captures))},
                           {"cond", FunctionAttr(functions_[1].Write(captures))}};
    return {AddCaller(scope_, "While", functions_, inputs_, captures, variables_, attrs, where_),
            count};
  }

  [[gnu::noinline]] void AddVariable(const Output& value) {
    absl::StatusOr<Endpoint> tensor = Reach(ScopeAccess::state(scope_), EndpointOf(value));
    if (tensor.ok() && tensor->type() == DT_INVALID) tensor = InvalidArgument("does not exist");
    if (!tensor.ok()) {
      return scope_.UpdateStatus(
          InvalidArgument("initial value ", inputs_.size(), " ", tensor.status().message()),
          where_);
    }
    inputs_.emplace_back(value);
    Port& variable = variables_.emplace_back(PortWithoutValue(*tensor));
    // Nearly every loop changes what its lists hold, which is not worth another call of the body.
    if (variable.type == DT_VARIANT && variable.contents) {
      variable.contents = std::make_shared<Contents>(
          Contents{.type = variable.contents->type, .shape = variable.contents->shape});
    }
  }

  // Gives its arguments.
  [[gnu::noinline]] OutputList AddFunction(const char* role) {
    FunctionBuilder& function = functions_.emplace_back(scope_, role, purpose_, where_);
    OutputList arguments;
    for (const Port& variable : variables_) arguments.push_back(function.AddArgument(variable));
    return arguments;
  }

  FunctionBuilder& Trace(const char* role, const LoopTracer& tracer) {
    const OutputList arguments = AddFunction(role);
    FunctionBuilder& function = functions_.back();
    function.Trace([&] { return tracer(function, arguments); });
    return function;
  }

  // Returns whether the body's results are as it took its variables to be.
  bool TraceBody(const LoopTracer& tracer) {
    functions_.clear();
    return WidenVariables(Trace("body", tracer).results());
  }

  [[gnu::noinline]] bool WidenVariables(const Endpoints& results) {
    if (scope_.ok()) scope_.UpdateStatus(CheckBodyKeepsTypes(variables_, results), where_);
    return !scope_.ok() || !WidenLoopVariables(absl::MakeSpan(variables_), results);
  }

  void TraceCondition(const LoopTracer& tracer) {
    const Endpoints& results = Trace("condition", tracer).results();
    if (!scope_.ok()) return;
    scope_.UpdateStatus(CheckCondition(results[0].type(), results[0].shape(), "a loop's condition"),
                        where_);
  }

  // The length of any such list also gives the number of iterations, without the condition.
  void KeepUnrepeatableValues() {
    FunctionBuilder& body = functions_[0];
    if (purpose_ != Purpose::kUser || !GivesRealResults(body)) return;
    Endpoints values = body.UnrepeatableValues();
    if (values.empty() && functions_[1].HasState()) {
      values.push_back(EndpointOf(AddOp(body.scope(), "Identity", {0}).output(0)));
    }
    for (const Endpoint& value : values) {
      AddVariable(NewRecord(scope_.NewSubScope("kept"), value.type()));
      if (!scope_.ok()) return;
      functions_[1].AddArgument(variables_.back());
      const InputList operands = {body.AddArgument(variables_.back()), body.ToOutput(value)};
      body.AddResult(EndpointOf(AddOp(body.scope(), "TensorListPushBack", operands).output(0)));
    }
  }

  const Scope& scope_;
  const Purpose purpose_;
  const std::source_location where_;
  std::vector<Input> inputs_;
  std::vector<Port> variables_;
  Functions functions_;  // The body, then the condition.
};

}  // namespace

FlowResults BuildBranches(const Scope& scope, absl::string_view op, const InputList& selector,
                          const std::vector<BranchTracer>& branches, Purpose purpose,
                          std::source_location where) try {
  Functions functions;
  for (const BranchTracer& tracer : branches) {
    FunctionBuilder& function = AddBranch(scope, op, purpose, functions, where);
    function.Trace([&] { return tracer(function); });
    if (!scope.ok()) return Failed(scope);
    scope.UpdateStatus(CheckBranchesAgree(functions[0].results(), function.results()), where);
  }
  return FinishBranches(scope, op, selector, functions, where);
} catch (const std::bad_alloc&) {
  scope.UpdateStatus(CaughtException(), where);
  return Failed(scope);
}

FlowResults BuildLoop(const Scope& scope, const OutputList& initial, const LoopTracer& condition,
                      const LoopTracer& body, Purpose purpose, std::source_location where) try {
  return std::make_unique<LoopBuilder>(scope, purpose, where)->Build(initial, condition, body);
} catch (const std::bad_alloc&) {
  scope.UpdateStatus(CaughtException(), where);
  return Failed(scope);
}

absl::Status CheckCondition(DataType type, const PartialShape& shape, absl::string_view name) {
  if (type == DT_BOOL && shape.rank() <= 0) return absl::OkStatus();
  return InvalidArgument(name, " must be a bool scalar, got ", type, shape);
}

Output NewRecord(const Scope& scope, DataType type) {
  return AddOp(scope, "EmptyTensorList", {-1, -1}, {{"element_dtype", type}}).output(0);
}

}  // namespace runnel::internal
