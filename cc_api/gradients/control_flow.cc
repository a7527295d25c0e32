// Gradients of branches, loops and calls. The forward node hands out what its stateful nodes gave,
// and the gradient's functions compute again whatever else they need from the inside of its own.
//
// Differentiate leads back here for each level of nesting. So that a hundred levels fit a small
// stack, the builders lie on the heap, and the work before and after that call is done out of line.

#include <algorithm>
#include <memory>

#include "runnel/cc_api/functional_ops.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/forward_function.h"
#include "runnel/cc_api/gradients/kept_values.h"
#include "runnel/cc_api/gradients/register.h"
#include "runnel/cc_api/gradients/shapes.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/functions/called_functions.h"
#include "runnel/graph/lowering/role.h"

namespace runnel::internal {
namespace {

using Marks = std::vector<bool>;

// Returns whether `marks` gained any.
bool Include(Marks& marks, const Marks& more) {
  const Marks before = marks;
  for (size_t i = 0; i < marks.size(); ++i) marks[i] = marks[i] || more[i];
  return marks != before;
}

std::vector<int> MarkedInBoth(const Marks& a, const Marks& b) {
  std::vector<int> indices;
  for (int i = 0; i < std::ssize(a); ++i) {
    if (a[i] && b[i]) indices.push_back(i);
  }
  return indices;
}

Marks WantedInputs(const GradientContext& c, int first) {
  Marks wanted;
  for (int i = first; i < c.num_inputs(); ++i) wanted.push_back(c.wants(i));
  return wanted;
}

Marks OutputsWithGradients(const GradientContext& c) {
  Marks arrived;
  for (int i = 0; i < c.num_outputs(); ++i) arrived.push_back(c.has_grad(i));
  return arrived;
}

// What is read again must wait for whatever the forward node waited for.
Scope WaitingScope(const GradientContext& c) {
  const std::vector<Node*>& waits = c.node().control_inputs();
  return c.scope().WithControlDependencies(std::vector<Operation>(waits.begin(), waits.end()));
}

// A tensor of its own in `scope`, so that two arguments with one value have a gradient each.
Output Own(const Scope& scope, const Output& value) {
  return Op("Identity", {Term(scope, value)}).output();
}

// The forward node's functions, once it keeps what cannot be computed again. None after an error.
[[gnu::noinline]] std::vector<ForwardFunction> FunctionsOf(GradientContext& c) {
  Graph& graph = *c.scope().graph();
  c.Fail(KeepUnrepeatableValues(graph, c.node()));
  if (!c.status().ok()) return {};
  absl::StatusOr<std::vector<ForwardFunction>> functions = ForwardFunction::AllOf(graph, c.node());
  c.Fail(functions.status());
  return functions.ok() ? *std::move(functions) : std::vector<ForwardFunction>();
}

// A copy of a forward function, and what to differentiate in it.
struct Replayed {
  OutputList inputs;
  OutputList results;
  OutputList weights;  // For the results.
};

OutputList Picked(const OutputList& arguments, const std::vector<int>& indices) {
  OutputList picked;
  for (const int i : indices) picked.push_back(arguments[i]);
  return picked;
}

[[gnu::noinline]] void FillWithZeros(const Scope& scope, const OutputList& inputs,
                                     OutputList& gradients) {
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].node()) gradients[i] = ZerosFor({scope, inputs[i]}).output();
  }
}

OutputList Differentiate(const Scope& scope, const Replayed& copy) {
  OutputList gradients;
  if (!scope.ok()) return gradients;
  const absl::Status status =
      AddSymbolicGradients(scope, copy.results, copy.inputs, copy.weights, &gradients);
  if (!status.ok()) ScopeAccess::Finish(scope, status);
  FillWithZeros(scope, copy.inputs, gradients);
  return gradients;
}

// The gradient takes the same branch as the forward node.
class BranchGradient {
 public:
  [[gnu::noinline]] explicit BranchGradient(GradientContext& c)
      : c_(c), scope_(WaitingScope(c)), branches_(FunctionsOf(c)), first_(NumSelectors(c.node())) {
    const Marks wanted = WantedInputs(c, first_);
    Marks reached(wanted.size());
    for (const ForwardFunction& branch : branches_) {
      Include(reached, branch.ArgumentsFor(OutputsWithGradients(c)));
      tracers_.emplace_back([this, &branch](FunctionBuilder& function) {
        return Differentiate(function.scope(), Replay(branch, function));
      });
    }
    picked_ = MarkedInBoth(wanted, reached);
    if (first_ > 0) selector_ = OutputList{c.input(0).output()};
  }

  void Build() {
    if (picked_.empty()) return;
    const Role role = RoleOf(c_.node());
    const char* op = role == Role::kIf ? "If" : role == Role::kCase ? "Case" : "PartitionedCall";
    const FlowResults gradients =
        BuildBranches(scope_, op, selector_, tracers_, Purpose::kGradient);
    for (size_t i = 0; i < picked_.size(); ++i) {
      c_.Set(first_ + picked_[i], {c_.scope(), gradients[i]});
    }
  }

 private:
  [[gnu::noinline]] Replayed Replay(const ForwardFunction& branch,
                                    FunctionBuilder& function) const {
    OutputList arguments, weights;
    for (int i = first_; i < c_.num_inputs(); ++i) {
      arguments.push_back(Own(function.scope(), c_.input(i).output()));
    }
    for (int i = 0; i < c_.num_outputs(); ++i) {
      weights.push_back(c_.has_grad(i) ? c_.grad(i).output() : NoGradient());
    }
    const auto kept = [&](int i, const Endpoint&) { return c_.output(i).output(); };
    return {Picked(arguments, picked_), branch.Replay(function, arguments, kept), weights};
  }

  GradientContext& c_;
  const Scope scope_;
  const std::vector<ForwardFunction> branches_;
  const int first_;          // The first input that is an argument.
  std::vector<int> picked_;  // The arguments that get a gradient.
  InputList selector_ = OutputList();
  std::vector<BranchTracer> tracers_;
};

// One loop runs the forward iterations again, and records the variables with which each began. A
// second goes through them from the last to the first, and carries the gradients.
class LoopGradient {
 public:
  [[gnu::noinline]] explicit LoopGradient(GradientContext& c)
      : c_(c), scope_(WaitingScope(c)), functions_(FunctionsOf(c)) {}

  void Build() {
    if (functions_.empty() || !FindVariables() || !Record()) return;
    const auto goes_on = [](FunctionBuilder& function, const OutputList& variables) -> OutputList {
      return {Op("Greater", {Term(function.scope(), variables[0]), 0}).output()};
    };
    const auto step = [this](FunctionBuilder& function, const OutputList& variables) {
      OutputList next = Differentiate(function.scope(), ReplayIteration(function, variables));
      next.insert(next.begin(), iteration_);
      return next;
    };
    const FlowResults gradients = BuildLoop(scope_, at_end_, goes_on, step, Purpose::kGradient);
    for (size_t i = 0; i < carried_.size(); ++i) {
      c_.Set(carried_[i], {c_.scope(), gradients[1 + i]});
    }
  }

 private:
  const ForwardFunction& body() const { return functions_[0]; }
  const ForwardFunction& condition() const { return functions_[1]; }

  // Returns whether any gets a gradient.
  [[gnu::noinline]] bool FindVariables() {
    Marks from_inputs = WantedInputs(c_, 0), to_outputs = OutputsWithGradients(c_);
    while (Include(from_inputs, body().ResultsFrom(from_inputs))) continue;
    while (Include(to_outputs, body().ArgumentsFor(to_outputs))) continue;
    carried_ = MarkedInBoth(from_inputs, to_outputs);
    if (carried_.empty()) return false;
    for (int i = 0; i < c_.num_inputs(); ++i) {
      if (body().PassesThrough(i)) continue;
      changing_.push_back(i);
      if (c_.input(i).type() != DT_RESOURCE) continue;
      c_.Fail(absl::UnimplementedError(Text("loop variable ", i, " is a handle that changes")));
      return false;
    }
    return true;
  }

  // Both loops have the iteration's number as their first variable. The recording loop goes on with
  // the variables that change, and then their records.
  size_t ValueAt(size_t changing) const { return 1 + changing; }
  size_t RecordAt(size_t changing) const { return 1 + changing_.size() + changing; }

  // The forward functions' arguments, given the values of those that change.
  OutputList Arguments(const Scope& scope, absl::FunctionRef<Output(size_t)> value) const {
    OutputList arguments;
    for (int i = 0; i < c_.num_inputs(); ++i) arguments.push_back(c_.input(i).output());
    for (size_t k = 0; k < changing_.size(); ++k) arguments[changing_[k]] = value(k);
    for (Output& argument : arguments) argument = Own(scope, argument);
    return arguments;
  }

  static Output Item(Term list, Term index, DataType type, const PartialShape& shape) {
    const Term declared =
        shape.unknown_rank() ? IntConstant(list, -1) : IntConstant(list, shape.dim_sizes());
    return Op("TensorListGetItem", {list, index, declared}, {{"element_dtype", type}}).output();
  }

  static Term Length(Term list) { return Op("TensorListLength", {list}); }

  OutputList ReplayBody(FunctionBuilder& function, const OutputList& arguments,
                        const Output& iteration) const {
    const Scope& scope = function.scope();
    return body().Replay(function, arguments, [&](int i, const Endpoint& like) {
      const Term index = Term(scope, iteration) + Length(c_.input(i));
      return Item({scope, c_.output(i).endpoint()}, index, like.type(), like.shape());
    });
  }

  // Returns whether the backward loop can be built.
  [[gnu::noinline]] bool Record() {
    OutputList initial = {IntConstant(c_.input(0), 0).output()};
    for (const int i : changing_) initial.push_back(c_.input(i).output());
    for (const int i : changing_) initial.push_back(NewRecord(scope_, c_.input(i).type()));
    const int counter = body().counting_result();
    const Term count =
        counter < 0 ? Term() : Length(c_.output(counter)) - Length(c_.input(counter));
    const auto arguments = [&](FunctionBuilder& function, const OutputList& variables) {
      return Arguments(function.scope(), [&](size_t k) { return variables[ValueAt(k)]; });
    };
    const auto goes_on = [&](FunctionBuilder& function, const OutputList& variables) -> OutputList {
      if (count) return {Op("Less", {Term(function.scope(), variables[0]), count}).output()};
      return condition().Replay(function, arguments(function, variables),
                                [](int, const Endpoint&) { return Output(); });
    };
    const auto step = [&](FunctionBuilder& function, const OutputList& variables) -> OutputList {
      const Scope& scope = function.scope();
      const OutputList results = ReplayBody(function, arguments(function, variables), variables[0]);
      if (!scope.ok()) return {};
      OutputList next = variables;
      next[0] = (Term(scope, variables[0]) + 1).output();
      for (size_t k = 0; k < changing_.size(); ++k) {
        next[ValueAt(k)] = results[changing_[k]];
        const Term record(scope, variables[RecordAt(k)]), value(scope, variables[ValueAt(k)]);
        next[RecordAt(k)] = Op("TensorListPushBack", {record, value}).output();
      }
      return next;
    };
    recorded_ = BuildLoop(scope_.WithOpName("record"), initial, goes_on, step, Purpose::kGradient);
    if (!scope_.ok()) return false;
    at_end_ = {recorded_[0]};
    for (const int i : carried_) {
      const size_t k = std::ranges::find(changing_, i) - changing_.begin();
      const Term last =
          k < changing_.size() ? Term(c_.scope(), recorded_[ValueAt(k)]) : c_.input(i);
      at_end_.push_back((c_.has_grad(i) ? c_.grad(i) : ZerosFor(last)).output());
    }
    scope_ = scope_.WithOpName("backward");
    return true;
  }

  // The iteration before the one that the backward loop's `variables` have come to.
  [[gnu::noinline]] Replayed ReplayIteration(FunctionBuilder& function,
                                             const OutputList& variables) {
    const Scope& scope = function.scope();
    iteration_ = (Term(scope, variables[0]) - 1).output();
    const OutputList arguments = Arguments(scope, [&](size_t k) {
      const Output& last = recorded_[ValueAt(k)];
      return Item({scope, recorded_[RecordAt(k)]}, {scope, iteration_}, last.type(), last.shape());
    });
    OutputList weights(arguments.size(), NoGradient());
    for (size_t i = 0; i < carried_.size(); ++i) weights[carried_[i]] = variables[1 + i];
    return {Picked(arguments, carried_), ReplayBody(function, arguments, iteration_), weights};
  }

  GradientContext& c_;
  Scope scope_;
  const std::vector<ForwardFunction> functions_;
  OutputList recorded_;        // The recording loop's results.
  OutputList at_end_;          // What the backward loop begins with.
  Output iteration_;           // In its body.
  std::vector<int> changing_;  // The loop variables that the body does not pass through.
  std::vector<int> carried_;   // Those that lie between a wanted input and an output's gradient.
};

template <typename Builder>
void BuildWith(GradientContext& c) {
  std::make_unique<Builder>(c)->Build();
}

}  // namespace

void RegisterControlFlowGradients(GradientTable& table) {
  table.Add("If StatelessIf Case StatelessCase PartitionedCall StatefulPartitionedCall",
            BuildWith<BranchGradient>);
  table.Add("While StatelessWhile", BuildWith<LoopGradient>);
}

}  // namespace runnel::internal
