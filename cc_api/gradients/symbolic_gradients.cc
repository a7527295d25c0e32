#include "runnel/cc_api/gradients/symbolic_gradients.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/function_builder.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/path.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/tensor/runtime_types.h"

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

// Inside a branch or loop, a path that begins outside is not followed, so none may exist.
absl::Status CheckEntersDirectly(GraphState& innermost, const Endpoint& input) {
  for (GraphState* state = &innermost; state->enclosure && !state->graph->Contains(input.node);
       state = state->enclosure->outer.get()) {
    const Endpoint outer = state->enclosure->outer->Capture(input);
    for (const Endpoint& capture : state->enclosure->captures) {
      if (capture == outer || !IsDifferentiable(capture.type())) continue;
      const Output end(capture.node, capture.index), start(outer.node, outer.index);
      if (!Path(*state->enclosure->outer->graph, {end}, {start}).Wants(capture)) continue;
      return InvalidArgument("\"", capture.name(), "\" is computed from \"", input.name(),
                             "\" outside the Cond or While in which the gradient is taken");
    }
  }
  return absl::OkStatus();
}

// A variable that is used bare may be read in many places, and its handle gets the sum for all.
void TakeHandlesOfBareVariables(const Scope& scope, OutputList& inputs) {
  const GraphState& state = ScopeAccess::state(scope);
  for (Output& input : inputs) {
    const Node* value = state.BareVariable(input.node());
    if (!value && state.read_in_place.contains(input.node())) value = input.node();
    if (value) input = InScope(scope, value->input(0));
  }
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

// Walks a path backwards, and keeps the gradients that have arrived at each tensor.
//
// The gradient of a function is taken within that of its caller. So that deep nesting fits a small
// stack, this object lies on the heap, and all the work but that call is done out of line.
class Backpropagation {
 public:
  // Without `weights`, each is 1.
  [[gnu::noinline]] Backpropagation(const Scope& scope, const OutputList& outputs,
                                    const OutputList& inputs, const OutputList* weights)
      : scope_(scope), outputs_(outputs), inputs_(inputs) {
    if (weights) weights_ = *weights;
  }

  absl::Status Run(OutputList& gradients) {
    RUNNEL_RETURN_IF_ERROR(FindPath());
    RUNNEL_RETURN_IF_ERROR(Seed());
    for (Node* node : nodes_) {
      if (const GradientFunction function = Enter(*node)) function(*context_);
      RUNNEL_RETURN_IF_ERROR(Leave(*node));
    }
    return Collect(gradients);
  }

 private:
  [[gnu::noinline]] absl::Status FindPath() {
    RUNNEL_RETURN_IF_ERROR(scope_.status());
    TakeHandlesOfBareVariables(scope_, inputs_);
    RUNNEL_RETURN_IF_ERROR(BringInside(scope_, outputs_, false));
    RUNNEL_RETURN_IF_ERROR(BringInside(scope_, inputs_, true));
    if (weights_) RUNNEL_RETURN_IF_ERROR(BringInside(scope_, *weights_, false));
    const Graph& graph = *scope_.graph();
    RUNNEL_RETURN_IF_ERROR(CheckTensors(graph, outputs_, "outputs"));
    RUNNEL_RETURN_IF_ERROR(CheckTensors(graph, inputs_, "inputs"));
    OutputList roots = outputs_;
    if (weights_) {
      if (weights_->size() != outputs_.size()) {
        return InvalidArgument("grad_inputs must hold a tensor for each of the ", outputs_.size(),
                               " outputs, got ", weights_->size());
      }
      RUNNEL_RETURN_IF_ERROR(CheckTensors(graph, *weights_, "grad_inputs", true));
      roots.clear();
      for (size_t i = 0; i < outputs_.size(); ++i) {
        if ((*weights_)[i].node()) roots.push_back(outputs_[i]);
      }
    }
    RUNNEL_ASSIGN_OR_RETURN(nodes_, path_.emplace(graph, roots, inputs_).Nodes());
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status Seed() {
    inner_ = scope_.NewSubScope("gradients");
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Endpoint output = EndpointOf(outputs_[i]);
      if ((weights_ && !(*weights_)[i].node()) || !path_->Wants(output)) continue;
      if (!weights_ && IsHandle(output.type())) {
        return InvalidArgument("outputs[", i, "] is a ", output.type(),
                               ", which needs grad_inputs");
      }
      const Endpoint seed =
          weights_ ? EndpointOf((*weights_)[i]) : OnesFor({inner_, output}).endpoint();
      RUNNEL_RETURN_IF_ERROR(scope_.status());
      const absl::Status status = CheckFits(seed, output);
      if (!status.ok()) return InvalidArgument("grad_inputs[", i, "] ", status.message());
      Add(output, seed);
    }
    return absl::OkStatus();
  }

  // Makes the node's context, and gives the function to call with it, if there is any to call.
  [[gnu::noinline]] GradientFunction Enter(Node& node) {
    context_.reset();
    std::vector<Endpoint> arrived;
    for (int i = 0; i < node.num_outputs(); ++i) arrived.push_back(Total({&node, i}));
    if (std::ranges::none_of(arrived, &Endpoint::node)) return nullptr;
    std::vector<bool> wanted;
    for (const Endpoint& input : node.inputs()) wanted.push_back(path_->Wants(input));
    node_scope_ = inner_.NewSubScope(GradientName(node));
    context_.emplace(node_scope_, node, std::move(arrived), std::move(wanted));
    return FindGradient(node.schema()).value_or(nullptr);
  }

  [[gnu::noinline]] absl::Status Leave(const Node& node) {
    const absl::Status status = context_ ? PassToInputs(node) : scope_.status();
    return status.ok() ? status : AtNode(WithContext(status, "in its gradient"), SpecOf(node));
  }

  absl::Status PassToInputs(const Node& node) {
    RUNNEL_RETURN_IF_ERROR(context_->status());
    for (int i = 0; i < std::ssize(context_->results()); ++i) {
      const Endpoint& gradient = context_->results()[i];
      if (!gradient.node || !context_->wants(i)) continue;
      absl::Status status = CheckBelongs(*scope_.graph(), gradient.node);
      if (status.ok()) status = CheckFits(gradient, node.input(i));
      if (!status.ok()) return InvalidArgument("the result for input ", i, " ", status.message());
      Add(node.input(i), gradient);
    }
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status Collect(OutputList& gradients) {
    for (const Output& input : inputs_) {
      gradients.push_back(InScope(scope_, Total(EndpointOf(input))));
    }
    return scope_.status();
  }

  void Add(const Endpoint& tensor, const Endpoint& gradient) {
    if (gradient.node) arrived_[tensor].emplace_back(inner_, gradient);
  }

  // Call it only when nothing more can arrive. Empty if nothing has.
  Endpoint Total(const Endpoint& tensor) {
    const auto found = arrived_.find(tensor);
    if (found == arrived_.end()) return {};
    Terms& terms = found->second;
    if (terms.size() > 1) terms = {Op("AddN", {terms})};
    return terms[0].endpoint();
  }

  const Scope& scope_;
  Scope inner_ = scope_;
  OutputList outputs_;
  OutputList inputs_;
  std::optional<OutputList> weights_;
  std::optional<Path> path_;
  std::vector<Node*> nodes_;
  HashMap<Endpoint, Terms> arrived_;
  // Of the node at hand.
  Scope node_scope_ = scope_;
  std::optional<GradientContext> context_;
};

absl::Status AddGradients(const Scope& scope, const OutputList& outputs, const OutputList& inputs,
                          const OutputList* weights, OutputList* target) {
  if (!target) return InvalidArgument("grad_outputs must not be null");
  OutputList gradients;
  absl::Status status;
  try {
    status = std::make_unique<Backpropagation>(scope, outputs, inputs, weights)->Run(gradients);
  } catch (...) {
    status = CaughtException();
  }
  if (!status.ok()) gradients.clear();
  target->swap(gradients);
  return status;
}

}  // namespace
}  // namespace internal

absl::Status AddSymbolicGradients(const Scope& scope, const std::vector<Output>& outputs,
                                  const std::vector<Output>& inputs,
                                  const std::vector<Output>& grad_inputs,
                                  std::vector<Output>* grad_outputs) {
  return internal::AddGradients(scope, outputs, inputs, &grad_inputs, grad_outputs);
}

absl::Status AddSymbolicGradients(const Scope& scope, const std::vector<Output>& outputs,
                                  const std::vector<Output>& inputs,
                                  std::vector<Output>* grad_outputs) {
  return internal::AddGradients(scope, outputs, inputs, nullptr, grad_outputs);
}

}  // namespace runnel
