// What a built-in gradient function sees, and the table that holds those functions.
#pragma once

#include <string>

#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/gradients/shapes.h"

namespace runnel::internal {

// Whether gradients flow through tensors of the type: floating, complex, and handles.
//
// The gradient of a list is a list: several are summed by AddN, and ZerosLike gives the zero. That
// of a variable's handle is a dense tensor like the variable's value.
bool IsDifferentiable(DataType type);

// An Output that keeps the graph alive and works with the operators; NoGradient() if it is empty.
Output InScope(const Scope& scope, const Endpoint& tensor);

// Holds a node against its op's signature, which import leaves until a run needs the node.
absl::Status CheckForGradient(Node& node);

// One node, the gradients of its outputs, and room for those of its inputs. The node has passed its
// op's checks. A function is called only if some output has a gradient and some input is wanted.
class GradientContext {
 public:
  // `arrived` has an entry, perhaps empty, for each output, and `wanted` one for each input.
  GradientContext(const Scope& scope, Node& node, std::vector<Endpoint> arrived,
                  std::vector<bool> wanted);

  const Scope& scope() const { return scope_; }
  Node& node() const { return node_; }
  const Attribute& attr(absl::string_view name) const { return node_.attrs()[name]; }
  int num_inputs() const { return node_.num_inputs(); }
  int num_outputs() const { return node_.num_outputs(); }
  Term input(int i) const { return {scope_, node_.input(i)}; }
  Term output(int i = 0) const { return {scope_, Endpoint{&node_, i}}; }

  // A gradient function may give its node more inputs and outputs, which have no gradients.
  bool has_grad(int output) const { return output < std::ssize(arrived_) && arrived_[output].node; }
  // The gradient of an output. If none arrived, this builds zeros.
  Term grad(int output = 0) const;

  // Whether the input leads to a tensor whose gradient was asked for.
  bool wants(int input) const { return input < std::ssize(wanted_) && wanted_[input]; }
  // An input that is not set, or is set to an empty term, has no gradient.
  void Set(int input, Term gradient) { results_[input] = gradient.endpoint(); }
  // Fails the differentiation. The framework adds the node.
  void Fail(const absl::Status& status) { status_.Update(status); }

  // As Op, with the node's attrs of the same names.
  Term OpWithAttrs(const char* op, OpArguments inputs, AttrViews attrs = {}) const {
    return Op(scope_, op, inputs, attrs, &node_);
  }

  absl::Status status() const { return scope_.ok() ? status_ : scope_.status(); }
  const std::vector<Endpoint>& results() const { return results_; }

 private:
  const Scope& scope_;
  Node& node_;
  std::vector<Endpoint> arrived_;
  std::vector<bool> wanted_;
  std::vector<Endpoint> results_;
  absl::Status status_;
};

using GradientFunction = void (*)(GradientContext& c);

// Says one of three things of each built-in op. `ops` is one name, or several between spaces.
class GradientTable {
 public:
  struct Entry {
    GradientFunction function = nullptr;
    bool is_lacking = false;
  };

  void Add(absl::string_view ops, GradientFunction function) { Enter(ops, {function}); }
  // No gradient flows through these ops: their results are constant almost everywhere, or do not
  // depend on their inputs' values.
  void AddZero(absl::string_view ops) { Enter(ops, {}); }
  // A gradient would flow, but there is no function for it. To need one is an error.
  void AddLacking(absl::string_view ops) { Enter(ops, {.is_lacking = true}); }

  // Null if absent.
  const Entry* Find(absl::string_view op) const;
  std::vector<std::string> Names() const;

 private:
  void Enter(absl::string_view ops, Entry entry);

  HashMap<std::string, Entry> entries_;
};

const GradientTable& BuiltInGradients();

// Whether the op can have both an input and an output of a differentiable type. If not, no gradient
// flows through it, and it needs no entry.
bool MayBeDifferentiable(const OpSchema& schema);

// The function to call for an op: the user's, or else the built-in one. Null if no gradient flows
// through it, and nothing if it lacks a gradient.
std::optional<GradientFunction> FindGradient(const OpSchema& schema);

}  // namespace runnel::internal
