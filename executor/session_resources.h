// Reaching the variables and tables of a session without adding nodes to its graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/executor/session.h"
#include "runnel/graph/node_spec.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"

namespace runnel::internal {

class Runtime;
class MemoryBudget;
class Variable;

// Whether a checkpoint holds the node's state: it is a variable or a mutable table.
bool IsSaved(const Node& node);
// What a checkpoint calls the tensors of such a node, as TensorFlow's Saver does: a variable has
// its node's name, and a table has "name-keys" and "name-values".
std::vector<std::string> SavedNames(const Node& node);
DataTypeVector SavedTypes(const Node& node);

// Every node is one of graph(), for which IsSaved holds.
class SessionResources {
 public:
  static absl::StatusOr<SessionResources> Of(const Session& session);

  const Graph& graph() const { return *graph_; }
  // Null if the session has no memory limit. Read the values to store within its scope.
  MemoryBudget* budget() const;

  // The bytes of a file that the graph's ops may read.
  absl::StatusOr<std::string> ReadAllowedFile(const std::string& path) const;
  // Lets those ops read the checkpoint of the SavedModel in `model_file`. Call it before any run.
  void AllowOwnCheckpoint(const std::string& model_file, const std::string& prefix) const;
  // Has those ops go on reading the file that is at `path` now. Call it before any run.
  void HoldFile(const std::string& path) const;
  // Opens a checkpoint as the graph's own ops would.
  absl::StatusOr<CheckpointReader> OpenAllowedCheckpoint(const std::string& prefix) const;

  // It lives as long as this object.
  absl::StatusOr<Variable*> VariableOf(const Node& node) const;
  // Whether the node is a variable that has a value.
  bool IsInitialized(const Node& node) const;
  // If the node is an empty table of any kind, has its ops fail with `reason` until it is filled.
  // Call it while no run is under way.
  void MarkUnfilled(const Node& node, const absl::Status& reason) const;

  // The present values, which later writes do not change. Only stored values are copied.
  absl::StatusOr<std::vector<CheckpointTensor>> Snapshot(absl::Span<Node* const> nodes) const;
  // `values` has one for each of SavedNames. Store takes only those that Check has passed.
  absl::Status Check(const Node& node, absl::Span<const Tensor> values) const;
  absl::Status Store(const Node& node, absl::Span<const Tensor> values) const;

 private:
  absl::StatusOr<std::vector<Tensor>> RunKernel(const NodeSpec& spec,
                                                absl::Span<const Tensor> inputs,
                                                const DataTypeVector& output_types) const;
  absl::StatusOr<Tensor> HandleOf(const Node& node) const;
  absl::StatusOr<std::vector<Tensor>> ValuesOf(const Node& node) const;

  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<Runtime> runtime_;
};

}  // namespace runnel::internal
