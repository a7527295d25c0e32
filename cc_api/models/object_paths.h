// The Python objects of a TensorFlow 2 model, by the attributes that lead to them from its root.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runnel/proto/object_graph.pb.h"

namespace runnel::internal {

// Null if there is none with this number.
const SavedObject* ObjectAt(const SavedObjectGraph& objects, int number);
// What `path`, such as "encoder.call", leads to from `object`. Null if nothing.
const SavedObject* FindObject(const SavedObjectGraph& objects, const SavedObject* object,
                              absl::string_view path);
// The function at `path` from the root, or the `__call__` of the object there. Null if neither.
const SavedObject* FindFunction(const SavedObjectGraph& objects, absl::string_view path);

// The paths of the functions that the model's author named, nearest to the root first. Those that
// are private, or that TensorFlow and Keras add for their own use, are left out.
std::vector<std::string> PublicFunctions(const SavedObjectGraph& objects);

// By each object's number, the key that TensorFlow would save it under if it were a variable.
std::vector<std::string> UsualCheckpointKeys(const SavedObjectGraph& objects);

}  // namespace runnel::internal
