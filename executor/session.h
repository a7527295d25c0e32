#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runnel/executor/callable.h"
#include "runnel/graph/graph.h"

namespace runnel {

namespace internal {
struct SessionAccess;
}

// Runs a graph. Every method is safe to call from many threads at once. A tensor is named "node"
// or "node:index".
class Session {
 public:
  using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

  // A session with no graph yet.
  explicit Session(const SessionOptions& options = {});
  // A session over a graph that is built elsewhere, and may grow while no call is under way.
  explicit Session(std::shared_ptr<const Graph> graph, const SessionOptions& options = {});
  ~Session();

  // Gives the session its graph. A faulty node fails only the runs that need it. Pass the proto
  // with std::move, and its weights are not copied.
  absl::Status Create(const GraphDef& graph_def);
  absl::Status Create(GraphDef&& graph_def);
  // Adds nodes, which may use those that are there. On failure the graph is unchanged.
  absl::Status Extend(const GraphDef& graph_def);
  absl::Status Extend(GraphDef&& graph_def);

  // Computes `fetches`, and runs `targets` for their effects. Any tensor may be fed. See
  // Callable::Run for the rest.
  absl::Status Run(const NamedTensors& feeds, const std::vector<std::string>& fetches,
                   const std::vector<std::string>& targets, std::vector<Tensor>* outputs) const;
  absl::Status Run(const RunOptions& options, const NamedTensors& feeds,
                   const std::vector<std::string>& fetches, const std::vector<std::string>& targets,
                   std::vector<Tensor>* outputs, Profile* profile = nullptr) const;

  // Checks and prepares what a run needs. Recent preparations are kept, so asking again is cheap.
  // `options` are for the preparing alone.
  absl::StatusOr<Callable> Prepare(const CallableOptions& names,
                                   const RunOptions& options = {}) const;
  absl::StatusOr<Callable> Prepare(absl::Span<const Endpoint> feeds,
                                   absl::Span<const Endpoint> fetches,
                                   absl::Span<Node* const> targets,
                                   const RunOptions& options = {}) const;

  // A graph that computes `names.fetches` with no session state: pruned, with calls inlined and
  // constants folded, in standard ops. Variables become constants of their present values, and
  // tables fill themselves on each run. The feeds become Placeholders, and they and the fetches
  // keep their names. A PlaceholderWithDefault stays one if it is a feed, and otherwise becomes its
  // default. It is an error if computing the fetches may write a variable or a table. Needs
  // runnel/proto/graph.pb.h.
  absl::StatusOr<GraphDef> Freeze(const CallableOptions& names) const;

  // Another session over the same graph, with threads and limits of its own, which holds the
  // weights in the same memory. Its variables begin with the present values, and a later write in
  // either session changes only that one's. Tables are the same objects in both. It may read the
  // folders that this one may. Neither can be extended from then on.
  absl::StatusOr<std::unique_ptr<Session>> Replicate(const SessionOptions& options = {}) const;

  // Null if there is none. Do not read it while Extend is under way.
  std::shared_ptr<const Graph> graph() const;

  // Lets go of the graph; later calls fail. Callables keep what they need, and go on working.
  absl::Status Close();

 private:
  friend struct internal::SessionAccess;
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace runnel
