// What a SavedModel's graph says about restoring it, so that the loader can do so directly: with no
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
    std::string variable;  // A node.
    std::string key;
    std::string slice;
  };
  // A variable that a function takes, and its number in the model's object graph.
  struct Capture {
    std::string variable;
    int object;
  };

  explicit RestorePlan(const MetaGraphDef& meta_graph);

  // All that the restore op does. Nothing if it does more than assign, so that it has to run.
  std::optional<std::vector<Assignment>> assignments;
  // The restore op of a Keras 3 model fills copies of these, which its signatures do not read.
  std::vector<Capture> captures;
  // Whether a function may reach a variable by its name, rather than as an argument.
  bool functions_name_variables = false;
};

// The checkpoint's key for each variable of `objects`, by its number. The two graphs are matched by
// the names on the way from their roots.
HashMap<int, std::string> VariableKeys(const SavedObjectGraph& objects,
                                       const TrackableObjectGraph& checkpoint);

}  // namespace runnel::internal
