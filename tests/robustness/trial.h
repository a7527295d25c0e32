// A small graph around one node under test, in a form that is easy to change.
#pragma once

#include <string>
#include <vector>

#include "runnel/executor/session.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/proto/graph.pb.h"

namespace runnel::robustness {

// How a tensor reaches the graph.
enum class Supply {
  kConstant,
  kFed,
  kPacked,  // A vector of constants but for its first element, which inference knows in part.
};

// A tensor that is given, or else an op.
struct TrialNode {
  std::string name;

  Tensor value;
  Supply supply = Supply::kConstant;
  PartialShape declared;  // If it is fed.

  std::string op;
  std::vector<std::string> inputs;  // Control inputs aside.
  std::vector<std::string> control_inputs;
  AttrMap attrs;

  bool is_given() const { return value.IsInitialized(); }
};

struct Trial {
  std::vector<TrialNode> nodes;  // The first is the node under test.
  const FunctionDefLibrary* library = nullptr;
  std::vector<std::string> inits;    // Run before it, one by one.
  std::vector<std::string> readers;  // Fetched after it, to use the state that it leaves.
  // The node is, or may lie inside, a branch or a loop, so only `readers` are fetched.
  bool has_control_flow = false;
  // No file is within reach.
  SessionOptions options = {.num_threads = 1, .memory_limit = 16 << 20, .restrict_files = true};

  TrialNode& subject() { return nodes[0]; }
  const TrialNode& subject() const { return nodes[0]; }
  // The node behind "node", "node:index" or "^node"; null if absent.
  TrialNode* Find(absl::string_view tensor);

  // Adds to `feeds` what a run of the graph needs.
  GraphDef ToGraphDef(Session::NamedTensors& feeds) const;
  std::string DebugString() const;
};

// The argument that each of a node's inputs belongs to. Shorter if there are too many inputs.
std::vector<const internal::ArgSchema*> InputArgs(const TrialNode& node);

}  // namespace runnel::robustness
