// A function that has run, and that a gradient computes again in order to differentiate it.
#pragma once

#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/function_builder.h"
#include "runnel/graph/functions/function_body.h"
#include "runnel/graph/lowering/inlining_budget.h"

namespace runnel::internal {

// The values of stateful nodes cannot be computed again, so the copy uses those that the function
// hands out (functional_ops.h, kept_values.h).
class ForwardFunction {
 public:
  // The functions that `caller` runs: its branches, or a loop's body and then its condition. They
  // are counted against `budget`, if that is not null.
  static absl::StatusOr<std::vector<ForwardFunction>> AllOf(const Graph& graph, const Node& caller,
                                                            InliningBudget* budget = nullptr);

  FunctionBody& body() { return body_; }
  // The nodes whose values the results need, each after its inputs. No arguments.
  const std::vector<Node*>& nodes() const { return order_; }
  // What those give that cannot be computed again, and that the function does not hand out.
  Endpoints LostValues() const;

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
  void FindKeptValues(bool is_loop);

  FunctionBody body_;
  std::vector<Node*> order_;
  HashMap<Endpoint, int> kept_;  // The result that hands out each value.
  int counting_result_ = -1;
};

}  // namespace runnel::internal
