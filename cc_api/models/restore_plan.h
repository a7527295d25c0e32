// What a model's graph says about restoring it, so that the loader can do so directly: with no
// plan to make, no second copy of the weights, and no reading of those that are not needed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel::internal {

struct RestorePlan {
  struct Assignment {
    std::string resource;  // The node of a variable, or of a mutable table.
    std::string key;       // Of a table, that of its keys.
    std::string slice;
    std::string values_key;  // Only of a table.
  };
  // For a resource that the restore op leaves out. The first whose key the checkpoint has is taken.
  struct Guess {
    std::vector<Assignment> candidates;
    bool is_expected = false;  // Whether it is an error if the checkpoint has none.
  };
  // A variable that a function takes, and its number in the model's object graph.
  struct Capture {
    std::string variable;
    int object;
  };

  explicit RestorePlan(const MetaGraphDef& meta_graph);

  // What the restore op assigns. Nothing if that cannot be told, so that it has to run.
  std::optional<std::vector<Assignment>> assignments;
  // The nodes of the resources that it restores in some other way, such as an iterator.
  std::vector<std::string> opaque;
  std::vector<Guess> guesses;
  // The restore op of a Keras 3 model fills copies of these, which its signatures do not read.
  std::vector<Capture> captures;
};

// What the restore op of `saver` is known to assign.
std::vector<RestorePlan::Assignment> AssignmentsOf(const GraphDef& graph, const SaverDef& saver);

// Whether an Assignment can fill a table of this op.
inline bool IsRestorableTableOp(const std::string& op) {
  return op.starts_with("MutableHashTable");
}

// The checkpoint's key for each variable of `objects`, by its number. The two graphs are matched by
// the names on the way from their roots.
HashMap<int, std::string> VariableKeys(const SavedObjectGraph& objects,
                                       const TrackableObjectGraph& checkpoint);

}  // namespace runnel::internal
