// A function that has run, and that a gradient computes again in order to differentiate it.
#pragma once

#include <vector>

#include "runnel/cc_api/function_builder.h"
#include "runnel/graph/function_body.h"
#include "runnel/tensor/hash_tables.h"

namespace runnel::internal {

// The values of stateful nodes cannot simply be computed again. Where the function hands them out
// (functional_ops.h), its copy uses those. Otherwise it reads a variable again, unless the function
// also writes it, and refuses any other effect.
class ForwardFunction {
 public:
  // The functions that `caller` runs: its branches, or a loop's body and then its condition.
  static absl::StatusOr<std::vector<ForwardFunction>> AllOf(const Graph& graph, const Node& caller);

  // Whether result `i` is argument `i`.
  bool PassesThrough(int i) const;
  // A result of a loop's body that is argument `i`, a list, with one more element; -1 if none is.
  int counting_result() const { return counting_result_; }

  // Marks the results that gradients from the marked arguments can reach, and the reverse.
  std::vector<bool> ResultsFrom(const std::vector<bool>& arguments) const;
  std::vector<bool> ArgumentsFor(const std::vector<bool>& results) const;

  // Copies the function into `target`, and gives the copy's results. `kept(i, like)` gives the
  // value that the function handed out through result `i`, of which `like` is the copy.
  OutputList Replay(FunctionBuilder& target, const OutputList& arguments,
                    absl::FunctionRef<Output(int result, const Endpoint& like)> kept) const;

 private:
  class Examiner;

  FunctionBody body_;
  std::vector<Node*> order_;     // What the results need, each after its inputs. No arguments.
  HashMap<Endpoint, int> kept_;  // The result that hands out each value.
  int counting_result_ = -1;
  // The nodes that must not run again, and why.
  HashMap<const Node*, absl::Status> refusals_;
  // Those of them whose own gradients would read a variable that has changed.
  std::vector<const Node*> stale_callers_;
};

}  // namespace runnel::internal
