// Building graphs under TensorFlow's names: scopes, constants, loops and gradients.
#pragma once

#include <iostream>
#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/gradients/grad_op_registry.h"
#include "runnel/cc_api/gradients/gradient_checker.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/compat/op_kernel.h"

namespace tensorflow {

using runnel::AddSymbolicGradients, runnel::ComputeGradientError, runnel::NoGradient;
using runnel::CompositeOpScopes, runnel::Scope;
using runnel::Input, runnel::InputList, runnel::Operation;
using runnel::Output, runnel::OutputHash, runnel::OutputList;

// AddOp for an op with one output and no attrs to give.
inline Status CreateOutputWithScope(absl::string_view op, absl::Span<const Input> inputs,
                                    const Scope& scope, Output* output,
                                    std::source_location where = std::source_location::current()) {
  if (!output) return errors::InvalidArgument("output must not be null");
  *output = runnel::AddOp(scope, op, inputs, {}, where).output(0);
  return scope.status();
}

namespace ops {

using namespace ::runnel::ops;

// TensorFlow keeps the wrappers of some ops here. Runnel has them all in one place.
namespace internal {
using namespace ::runnel::ops;
}

// What a NodeBuilder takes for `input`. A value becomes a constant.
inline NodeBuilder::NodeOut AsNodeOut(const Scope& scope, const Input& input) {
  if (!input.value()) return {input.node(), input.index()};
  return Const(scope.WithOpName(""), *input.value()).node();
}

inline std::vector<NodeBuilder::NodeOut> AsNodeOutList(const Scope& scope,
                                                       const InputList& inputs) {
  std::vector<NodeBuilder::NodeOut> list;
  for (const Input& input : inputs) list.push_back(AsNodeOut(scope, input));
  return list;
}

}  // namespace ops
}  // namespace tensorflow
