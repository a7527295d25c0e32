#include "runnel/cc_api/control_flow.h"

#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/functional_ops.h"

namespace runnel {
namespace {

using internal::FunctionBuilder;
using internal::Purpose;

// Fails the scope unless `are_set`, so that no function is called.
[[gnu::noinline]] void RequireFunctions(bool are_set, const Scope& scope,
                                        std::source_location where) {
  if (!are_set) scope.UpdateStatus(InvalidArgument("a function is empty"), where);
}

// These are out of line, since the frames of Cond and While are on the stack for each level.

[[gnu::noinline]] InputList CheckedSelector(const Scope& scope, const Input& condition,
                                            std::source_location where) {
  // Other faults of the input are reported when the node takes it.
  if (condition.value() || condition.data_type() != DT_INVALID) {
    PartialShape shape = Output(condition.node(), condition.index()).shape();
    if (condition.value()) shape = condition.tensor().shape();
    scope.UpdateStatus(internal::CheckCondition(condition.data_type(), shape, "the condition"),
                       where);
  }
  return {condition};
}

// A literal becomes a constant.
[[gnu::noinline]] OutputList AsOutputs(const Scope& scope, const InputList& inputs,
                                       std::source_location where) {
  OutputList outputs;
  for (const Input& input : inputs) {
    outputs.push_back(input.value() ? ops::Const(scope.WithOpName("initial"), *input.value(), where)
                                    : Output(input.node(), input.index()));
  }
  return outputs;
}

}  // namespace

FlowResults::FlowResults(const Operation& op, size_t count) : OpOutputs(op, 0), operation(op) {
  resize(std::min(count, size()));
}

FlowResults Cond(const Scope& scope, const Input& condition, const BranchFn& if_true,
                 const BranchFn& if_false, std::source_location where) {
  RequireFunctions(if_true && if_false, scope, where);
  const auto tracer = [](const BranchFn& branch) {
    return [&branch](FunctionBuilder& function) { return branch(function.scope()); };
  };
  return internal::BuildBranches(scope, "If", CheckedSelector(scope, condition, where),
                                 {tracer(if_true), tracer(if_false)}, Purpose::kUser, where);
}

Output Cond(const Scope& scope, const Input& condition,
            const std::function<Output(const Scope&)>& if_true,
            const std::function<Output(const Scope&)>& if_false, std::source_location where) {
  RequireFunctions(if_true && if_false, scope, where);
  const auto listed = [](const auto& branch) {
    return [&branch](const Scope& inner) { return OutputList{branch(inner)}; };
  };
  return Cond(scope, condition, listed(if_true), listed(if_false), where)[0];
}

FlowResults While(const Scope& scope, const InputList& initial, const LoopConditionFn& condition,
                  const LoopBodyFn& body, std::source_location where) {
  RequireFunctions(condition && body, scope, where);
  return internal::BuildLoop(
      scope, AsOutputs(scope, initial, where),
      [&](FunctionBuilder& function, const OutputList& variables) {
        return OutputList{condition(function.scope(), variables)};
      },
      [&](FunctionBuilder& function, const OutputList& variables) {
        return body(function.scope(), variables);
      },
      Purpose::kUser, where);
}

absl::Status ops::BuildWhileLoop(const Scope& scope, const OutputList& inputs,
                                 const CondGraphBuilderFn& cond, const BodyGraphBuilderFn& body,
                                 const std::string& frame_name, OutputList* outputs,
                                 bool /*create_while_ctx*/, Output* cond_output,
                                 std::source_location where) {
  if (!outputs) {
    scope.UpdateStatus(InvalidArgument("outputs must not be null"), where);
    return scope.status();
  }
  RequireFunctions(cond && body, scope, where);
  *outputs = While(
      scope.WithOpName(frame_name), inputs,
      [&](const Scope& inner, const OutputList& variables) {
        Output result;
        inner.UpdateStatus(cond(inner, variables, &result), where);
        if (cond_output) *cond_output = result;
        return result;
      },
      [&](const Scope& inner, const OutputList& variables) {
        OutputList results;
        inner.UpdateStatus(body(inner, variables, &results), where);
        return results;
      },
      where);
  return scope.status();
}

}  // namespace runnel
