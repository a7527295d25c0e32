// Calling the functions of a TensorFlow 2 model's objects as if they were signatures.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel::internal {

class ObjectFunctions {
 public:
  // Adds nodes to the graph that call the functions with these keys, on the variables, constants,
  // tables and assets that they capture. A key that names no function is passed over.
  void Bind(const std::vector<std::string>& keys, MetaGraphDef& meta_graph);

  // Sorted, and without those that could not be bound.
  std::vector<std::string> Keys() const;
  // Whether Bind was given the function of this key.
  bool Contains(const std::string& key) const;
  // For "score", its first version; for "score#1", its second. Those that were traced with other
  // Python values than the defaults have keys of their own, such as "score(k=3)". One for training
  // is left out, unless all are.
  absl::StatusOr<Signature> Find(const std::string& key) const;
  // Those that `key` may mean, under keys that name each. None if Find fails.
  std::vector<Signature> Versions(const std::string& key) const;

 private:
  std::map<std::string, absl::StatusOr<std::vector<Signature>>> versions_;
};

// The key of one version of a function.
std::string VersionKey(const std::string& key, size_t version);

}  // namespace runnel::internal
