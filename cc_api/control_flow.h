// Branches and loops, built from lambdas. docs/control-flow.md describes them.
//
// A lambda builds its ops in the scope that it is given, and may use any Output from the scopes
// around it. What it builds can leave it only as a result. Its stateful ops all run, in the order
// in which they were built, whether or not a result needs them.
#pragma once

#include <functional>
#include <source_location>
#include <string>

#include "runnel/cc_api/scope.h"

namespace runnel {

// The results of a branch or a loop, and its node, which a run can have as a target.
struct FlowResults : OpOutputs {
  // The node's first `count` outputs.
  FlowResults(const Operation& op, size_t count);

  Operation operation;
};

using BranchFn = std::function<OutputList(const Scope& scope)>;

// Runs one of two branches, as the bool scalar `condition` says. They must give the same number of
// results, of the same types; the shapes may differ.
FlowResults Cond(const Scope& scope, const Input& condition, const BranchFn& if_true,
                 const BranchFn& if_false,
                 std::source_location where = std::source_location::current());
// The same for branches of one result.
Output Cond(const Scope& scope, const Input& condition,
            const std::function<Output(const Scope& scope)>& if_true,
            const std::function<Output(const Scope& scope)>& if_false,
            std::source_location where = std::source_location::current());

using LoopConditionFn = std::function<Output(const Scope& scope, const OutputList& variables)>;
using LoopBodyFn = std::function<OutputList(const Scope& scope, const OutputList& variables)>;

// Starts from the `initial` values, and replaces them with the results of `body` for as long as
// `condition` gives a true bool scalar. Gives their last values.
//
// A variable keeps its type, but may change its shape. `body` is then called again, with shapes
// that hold for every iteration, and what it built before is dropped.
FlowResults While(const Scope& scope, const InputList& initial, const LoopConditionFn& condition,
                  const LoopBodyFn& body,
                  std::source_location where = std::source_location::current());

namespace ops {

using CondGraphBuilderFn =
    std::function<absl::Status(const Scope&, const OutputList& inputs, Output* output)>;
using BodyGraphBuilderFn =
    std::function<absl::Status(const Scope&, const OutputList& inputs, OutputList* outputs)>;

// While, under TensorFlow's signature. The node is named `frame_name`. Every loop can be
// differentiated, so `create_while_ctx` changes nothing. `cond_output` gets the result of `cond`,
// which like any value from the inside cannot be used outside. Returns the scope's status.
absl::Status BuildWhileLoop(const Scope& scope, const OutputList& inputs,
                            const CondGraphBuilderFn& cond, const BodyGraphBuilderFn& body,
                            const std::string& frame_name, OutputList* outputs,
                            bool create_while_ctx = true, Output* cond_output = nullptr,
                            std::source_location where = std::source_location::current());

}  // namespace ops
}  // namespace runnel
