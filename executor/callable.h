#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/executor/options.h"
#include "runnel/executor/profile.h"
#include "runnel/tensor/tensor.h"

namespace runnel {

namespace internal {
class Program;
}

// The names that a Callable is prepared for.
struct CallableOptions {
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;  // Nodes that run for their effects.
  // Prepare calls Callable::WarmUp with each of these.
  std::vector<std::vector<TensorShape>> warm_shapes = {};
};

// A graph prepared for one list of feeds, fetches and targets: the cheapest way to run it. Copies
// share the preparation. It may outlive its session.
class Callable {
 public:
  Callable() = default;
  explicit Callable(std::shared_ptr<const internal::Program> program)
      : program_(std::move(program)) {}

  // Runs with a tensor for each feed, in order. Safe to call from many threads. The feeds are never
  // written, and the outputs share memory with nothing. On failure `outputs` is left empty; it may
  // be null if the results are not wanted.
  absl::Status Run(absl::Span<const Tensor> feeds, std::vector<Tensor>* outputs,
                   const RunOptions& options = {}, Profile* profile = nullptr) const;

  // Plans for feeds of these shapes, in order, and packs the weights, so that the first run with
  // them need not. It runs nothing. The bodies of branches and loops still wait for a run.
  absl::Status WarmUp(const std::vector<TensorShape>& shapes, const RunOptions& options = {}) const;

 private:
  std::shared_ptr<const internal::Program> program_;
};

}  // namespace runnel
