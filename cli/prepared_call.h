// A model that is loaded and ready to call, as `run`, `bench` and `profile` need it.
#pragma once

#include <optional>
#include <vector>

#include "runnel/cli/command_line.h"
#include "runnel/executor/callable.h"
#include "runnel/graph/graph.h"

namespace runnel::cli {

class ModelFile;

class PreparedCall {
 public:
  enum class Unfed { kRefuse, kInvent };

  // Reads the graph and the feeds, runs the --init nodes, and prepares the call. The graph is then
  // let go, so that only the weights that the call needs stay in memory.
  static absl::StatusOr<PreparedCall> Load(const Arguments& arguments, Unfed unfed);

  absl::Status Run(Profile* profile = nullptr) {
    return callable_.Run(feeds_, &results_, Options(), profile);
  }

  // These hand on the last call's results: those that have a file, and those that have none.
  absl::Status WriteResults() const;
  void PrintResults() const;

 private:
  absl::Status ReadFeeds(const Graph& graph, const Arguments& arguments,
                         const CallableOptions& names);
  // Feeds the placeholders that are left with the signature's defaults, or with invented values.
  absl::Status CompleteFeeds(const Graph& graph, const Arguments& arguments, const ModelFile& file,
                             Unfed unfed, CallableOptions& names);

  RunOptions Options() const {
    return timeout_ ? RunOptions{.deadline = RunOptions::Clock::now() + *timeout_} : RunOptions();
  }

  Callable callable_;
  std::optional<RunOptions::Clock::duration> timeout_;
  std::vector<Binding> fetches_;
  std::vector<Tensor> feeds_;
  std::vector<Tensor> results_;
};

}  // namespace runnel::cli
