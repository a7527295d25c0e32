// Gradients of branches, loops and calls. A graph only grows, so the forward node stays as it is,
// and the gradient's functions compute again what they need from the inside of its functions.

#include <algorithm>

#include "runnel/cc_api/called_functions.h"
#include "runnel/cc_api/functional_ops.h"
#include "runnel/cc_api/gradients.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/forward_function.h"
#include "runnel/cc_api/gradients/register.h"
#include "runnel/cc_api/gradients/shapes.h"
#include "runnel/cc_api/scope_state.h"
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

// The gradients for the `picked` arguments, given `weights` for the results.
OutputList Differentiate(const Scope& scope, const OutputList& arguments,
                         const std::vector<int>& picked, const OutputList& results,
                         const OutputList& weights) {
  if (!scope.ok()) return {};
  OutputList inputs, gradients;
  for (const int i : picked) inputs.push_back(arguments[i]);
  const absl::Status status = AddSymbolicGradients(scope, results, inputs, weights, &gradients);
  if (!status.ok()) ScopeAccess::Finish(scope, status);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].node()) gradients[i] = ZerosFor({scope, inputs[i]}).output();
  }
  return gradients;
}

// The gradient takes the same branch as the forward node.
void BranchGradient(GradientContext& c) {
  const auto branches = ForwardFunction::AllOf(*c.scope().graph(), c.node());
  if (!branches.ok()) return c.Fail(branches.status());
  const Role role = RoleOf(c.node());
  const int first = NumSelectors(c.node());
  const Marks wanted = WantedInputs(c, first);
  Marks reached(wanted.size());
  for (const ForwardFunction& branch : *branches) {
    Include(reached, branch.ArgumentsFor(OutputsWithGradients(c)));
  }
  const std::vector<int> picked = MarkedInBoth(wanted, reached);
  if (picked.empty()) return;

  OutputList weights;
  for (int i = 0; i < c.num_outputs(); ++i) {
    weights.push_back(c.has_grad(i) ? c.grad(i).output() : NoGradient());
  }
  std::vector<BranchTracer> tracers;
  for (const ForwardFunction& branch : *branches) {
    tracers.emplace_back([&](FunctionBuilder& function) {
      const Scope& scope = function.scope();
      OutputList arguments;
      for (int i = first; i < c.num_inputs(); ++i) {
        arguments.push_back(Own(scope, c.input(i).output()));
      }
      const OutputList results = branch.Replay(
          function, arguments, [&](int i, const Endpoint&) { return c.output(i).output(); });
      return Differentiate(scope, arguments, picked, results, weights);
    });
  }
  const char* op = role == Role::kIf ? "If" : role == Role::kCase ? "Case" : "PartitionedCall";
  const OutputList selector = first > 0 ? OutputList{c.input(0).output()} : OutputList();
  const FlowResults gradients =
      BuildBranches(WaitingScope(c), op, selector, tracers, Purpose::kGradient);
  for (size_t i = 0; i < picked.size(); ++i) c.Set(first + picked[i], {c.scope(), gradients[i]});
}

// One loop runs the forward iterations again, and records the variables with which each began. A
// second goes through them from the last to the first, and carries the gradients.
class LoopGradient {
 public:
  LoopGradient(GradientContext& c, const ForwardFunction& body, const ForwardFunction& condition)
      : c_(c), scope_(WaitingScope(c)), body_(body), condition_(condition) {}

  void Build() {
    Marks from_inputs = WantedInputs(c_, 0), to_outputs = OutputsWithGradients(c_);
    while (Include(from_inputs, body_.ResultsFrom(from_inputs))) continue;
    while (Include(to_outputs, body_.ArgumentsFor(to_outputs))) continue;
    carried_ = MarkedInBoth(from_inputs, to_outputs);
    if (carried_.empty()) return;
    for (int i = 0; i < c_.num_inputs(); ++i) {
      if (body_.PassesThrough(i)) continue;
      changing_.push_back(i);
      if (c_.input(i).type() != DT_RESOURCE) continue;
      return c_.Fail(
          absl::UnimplementedError(Text("loop variable ", i, " is a handle that changes")));
    }
    const FlowResults recorded = Record();
    if (!scope_.ok()) return;
    const FlowResults gradients = GoBack(recorded);
    for (size_t i = 0; i < carried_.size(); ++i)
      c_.Set(carried_[i], {c_.scope(), gradients[1 + i]});
  }

 private:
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
    return body_.Replay(function, arguments, [&](int i, const Endpoint& like) {
      const Term index = Term(scope, iteration) + Length(c_.input(i));
      return Item({scope, c_.output(i).endpoint()}, index, like.type(), like.shape());
    });
  }

  FlowResults Record() const {
    OutputList initial = {IntConstant(c_.input(0), 0).output()};
    for (const int i : changing_) initial.push_back(c_.input(i).output());
    for (const int i : changing_) initial.push_back(NewRecord(scope_, c_.input(i).type()));
    const int counter = body_.counting_result();
    const Term count =
        counter < 0 ? Term() : Length(c_.output(counter)) - Length(c_.input(counter));
    const auto arguments = [&](FunctionBuilder& function, const OutputList& variables) {
      return Arguments(function.scope(), [&](size_t k) { return variables[ValueAt(k)]; });
    };
    const auto goes_on = [&](FunctionBuilder& function, const OutputList& variables) -> OutputList {
      if (count) return {Op("Less", {Term(function.scope(), variables[0]), count}).output()};
      return condition_.Replay(function, arguments(function, variables),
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
    return BuildLoop(scope_.WithOpName("record"), initial, goes_on, step, Purpose::kGradient);
  }

  FlowResults GoBack(const FlowResults& recorded) const {
    OutputList initial = {recorded[0]};
    for (const int i : carried_) {
      const size_t k = std::ranges::find(changing_, i) - changing_.begin();
      const Term last = k < changing_.size() ? Term(c_.scope(), recorded[ValueAt(k)]) : c_.input(i);
      initial.push_back((c_.has_grad(i) ? c_.grad(i) : ZerosFor(last)).output());
    }
    const auto goes_on = [](FunctionBuilder& function, const OutputList& variables) -> OutputList {
      return {Op("Greater", {Term(function.scope(), variables[0]), 0}).output()};
    };
    const auto step = [&](FunctionBuilder& function, const OutputList& variables) {
      const Scope& scope = function.scope();
      const Term iteration = Term(scope, variables[0]) - 1;
      const OutputList arguments = Arguments(scope, [&](size_t k) {
        const Output& last = recorded[ValueAt(k)];
        return Item({scope, recorded[RecordAt(k)]}, iteration, last.type(), last.shape());
      });
      const OutputList results = ReplayBody(function, arguments, iteration.output());
      OutputList weights(results.size(), NoGradient());
      for (size_t i = 0; i < carried_.size() && scope.ok(); ++i) {
        weights[carried_[i]] = variables[1 + i];
      }
      OutputList next = Differentiate(scope, arguments, carried_, results, weights);
      next.insert(next.begin(), iteration.output());
      return next;
    };
    return BuildLoop(scope_.WithOpName("backward"), initial, goes_on, step, Purpose::kGradient);
  }

  GradientContext& c_;
  const Scope scope_;
  const ForwardFunction& body_;
  const ForwardFunction& condition_;
  std::vector<int> changing_;  // The loop variables that the body does not pass through.
  std::vector<int> carried_;   // Those that lie between a wanted input and an output's gradient.
};

void WhileGradient(GradientContext& c) {
  const auto functions = ForwardFunction::AllOf(*c.scope().graph(), c.node());
  if (!functions.ok()) return c.Fail(functions.status());
  LoopGradient(c, (*functions)[0], (*functions)[1]).Build();
}

}  // namespace

void RegisterControlFlowGradients(GradientTable& table) {
  table.Add("If StatelessIf Case StatelessCase PartitionedCall StatefulPartitionedCall",
            BranchGradient);
  table.Add("While StatelessWhile", WhileGradient);
}

}  // namespace runnel::internal
