#include "runnel/cc_api/gradients.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "runnel/cc_api/function_builder.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/path.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/tensor/hash_tables.h"

namespace runnel {
namespace internal {
namespace {

// Imported nodes may have names that a new node may not.
std::string GradientName(const Node& node) {
  std::string name = node.name();
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '/' && c != '.'; }, '_');
  return name + "_grad";
}

absl::Status CheckTensors(const Graph& graph, const OutputList& tensors, absl::string_view name,
                          bool may_be_absent = false) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Output& tensor = tensors[i];
    if (may_be_absent && tensor == NoGradient()) continue;
    const absl::Status status = CheckBelongs(graph, tensor.node());
    if (!status.ok()) return InvalidArgument(name, "[", i, "] ", status.message());
    // A node of an unknown op has no outputs to count.
    if (tensor.type() != DT_INVALID || !tensor.node()->schema().status.ok()) continue;
    RUNNEL_RETURN_IF_ERROR(CheckForGradient(*tensor.node()));
    if (tensor.type() != DT_INVALID) continue;
    return InvalidArgument(name, "[", i, "] (\"", tensor.name(), "\") does not exist");
  }
  return absl::OkStatus();
}

// The message goes on from a subject.
absl::Status CheckFits(const Endpoint& gradient, const Endpoint& tensor) {
  if (tensor.type() == DT_RESOURCE) return absl::OkStatus();
  if (gradient.type() == tensor.type() && gradient.shape().IsCompatibleWith(tensor.shape())) {
    return absl::OkStatus();
  }
  return InvalidArgument("is ", gradient.type(), gradient.shape(), ", but \"", tensor.name(),
                         "\" is ", tensor.type(), tensor.shape());
}

// The gradients that have arrived at each tensor, as a path is walked backwards.
class Backpropagation {
 public:
  Backpropagation(const Scope& scope, const Path& path) : scope_(scope), path_(path) {}

  void Add(const Endpoint& tensor, const Endpoint& gradient) {
    if (gradient.node) arrived_[tensor].emplace_back(scope_, gradient);
  }

  // Call it only when nothing more can arrive. Empty if nothing has.
  Endpoint Total(const Endpoint& tensor) {
    const auto found = arrived_.find(tensor);
    if (found == arrived_.end()) return {};
    Terms& terms = found->second;
    if (terms.size() > 1) terms = {Op("AddN", {terms})};
    return terms[0].endpoint();
  }

  absl::Status Differentiate(Node& node) {
    std::vector<Endpoint> arrived;
    for (int i = 0; i < node.num_outputs(); ++i) arrived.push_back(Total({&node, i}));
    if (std::ranges::none_of(arrived, &Endpoint::node)) return scope_.status();
    std::vector<bool> wanted;
    for (const Endpoint& input : node.inputs()) wanted.push_back(path_.Wants(input));
    const Scope scope = scope_.NewSubScope(GradientName(node));
    GradientContext context(scope, node, std::move(arrived), std::move(wanted));
    if (const GradientFunction function = FindGradient(node.schema()).value_or(nullptr)) {
      function(context);
    }
    RUNNEL_RETURN_IF_ERROR(context.status());
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Endpoint& gradient = context.results()[i];
      if (!gradient.node || !context.wants(i)) continue;
      absl::Status status = CheckBelongs(*scope.graph(), gradient.node);
      if (status.ok()) status = CheckFits(gradient, node.input(i));
      if (!status.ok()) return InvalidArgument("the result for input ", i, " ", status.message());
      Add(node.input(i), gradient);
    }
    return absl::OkStatus();
  }

 private:
  const Scope& scope_;
  const Path& path_;
  HashMap<Endpoint, Terms> arrived_;
};

// Inside a branch or loop, a path that begins outside is not followed, so none may exist.
absl::Status CheckEntersDirectly(GraphState& state, const Endpoint& input) {
  if (!state.enclosure || state.graph->Contains(input.node)) return absl::OkStatus();
  const Endpoint outer = state.enclosure->outer->Capture(input);
  for (const Endpoint& capture : state.enclosure->captures) {
    if (capture == outer || !IsDifferentiable(capture.type())) continue;
    const Output end(capture.node, capture.index), start(outer.node, outer.index);
    if (!Path(*state.enclosure->outer->graph, {end}, {start}).Wants(capture)) continue;
    return InvalidArgument("\"", capture.name(), "\" is computed from \"", input.name(),
                           "\" outside the Cond or While in which the gradient is taken");
  }
  return CheckEntersDirectly(*state.enclosure->outer, input);
}

// Puts in the place of each tensor from around a branch or loop what stands for it inside.
absl::Status BringInside(const Scope& scope, OutputList& tensors, bool are_inputs) {
  GraphState& state = ScopeAccess::state(scope);
  for (Output& tensor : tensors) {
    if (!state.enclosure || !state.Sees(tensor.node()) || tensor.type() == DT_INVALID) continue;
    if (are_inputs) RUNNEL_RETURN_IF_ERROR(CheckEntersDirectly(state, EndpointOf(tensor)));
    tensor = InScope(scope, state.Capture(EndpointOf(tensor)));
  }
  return absl::OkStatus();
}

// Without `weights`, each is 1.
absl::StatusOr<OutputList> Gradients(const Scope& scope, OutputList outputs, OutputList inputs,
                                     std::optional<OutputList> weights) try {
  RUNNEL_RETURN_IF_ERROR(scope.status());
  RUNNEL_RETURN_IF_ERROR(BringInside(scope, outputs, false));
  RUNNEL_RETURN_IF_ERROR(BringInside(scope, inputs, true));
  if (weights) RUNNEL_RETURN_IF_ERROR(BringInside(scope, *weights, false));
  const Graph& graph = *scope.graph();
  RUNNEL_RETURN_IF_ERROR(CheckTensors(graph, outputs, "outputs"));
  RUNNEL_RETURN_IF_ERROR(CheckTensors(graph, inputs, "inputs"));
  OutputList roots = outputs;
  if (weights) {
    if (weights->size() != outputs.size()) {
      return InvalidArgument("grad_inputs must hold a tensor for each of the ", outputs.size(),
                             " outputs, got ", weights->size());
    }
    RUNNEL_RETURN_IF_ERROR(CheckTensors(graph, *weights, "grad_inputs", true));
    roots.clear();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if ((*weights)[i].node()) roots.push_back(outputs[i]);
    }
  }
  const Path path(graph, roots, inputs);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> nodes, path.Nodes());

  const Scope inner = scope.NewSubScope("gradients");
  Backpropagation backward(inner, path);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Endpoint output = EndpointOf(outputs[i]);
    if ((weights && !(*weights)[i].node()) || !path.Wants(output)) continue;
    if (!weights && IsHandle(output.type())) {
      return InvalidArgument("outputs[", i, "] is a ", output.type(), ", which needs grad_inputs");
    }
    const Endpoint seed = weights ? EndpointOf((*weights)[i]) : OnesFor({inner, output}).endpoint();
    RUNNEL_RETURN_IF_ERROR(scope.status());
    const absl::Status status = CheckFits(seed, output);
    if (!status.ok()) return InvalidArgument("grad_inputs[", i, "] ", status.message());
    backward.Add(output, seed);
  }
  for (Node* node : nodes) {
    const absl::Status status = backward.Differentiate(*node);
    if (!status.ok()) return AtNode(WithContext(status, "in its gradient"), node->spec());
  }
  OutputList gradients;
  for (const Output& input : inputs) {
    gradients.push_back(InScope(scope, backward.Total(EndpointOf(input))));
  }
  RUNNEL_RETURN_IF_ERROR(scope.status());
  return gradients;
} catch (...) {
  return CaughtException();
}

absl::Status Deliver(absl::StatusOr<OutputList> gradients, OutputList* target) {
  if (!target) return InvalidArgument("grad_outputs must not be null");
  *target = gradients.value_or(OutputList());
  return gradients.status();
}

}  // namespace
}  // namespace internal

absl::Status AddSymbolicGradients(const Scope& scope, const std::vector<Output>& outputs,
                                  const std::vector<Output>& inputs,
                                  const std::vector<Output>& grad_inputs,
                                  std::vector<Output>* grad_outputs) {
  return internal::Deliver(internal::Gradients(scope, outputs, inputs, grad_inputs), grad_outputs);
}

absl::Status AddSymbolicGradients(const Scope& scope, const std::vector<Output>& outputs,
                                  const std::vector<Output>& inputs,
                                  std::vector<Output>* grad_outputs) {
  return internal::Deliver(internal::Gradients(scope, outputs, inputs, std::nullopt), grad_outputs);
}

}  // namespace runnel
