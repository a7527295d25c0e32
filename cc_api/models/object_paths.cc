#include "runnel/cc_api/models/object_paths.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "runnel/base/status.h"

namespace runnel::internal {
namespace {

// Each object's path repeats its parent's, so those of a long chain would fill the memory.
constexpr size_t kMaxPathBytes = 512;

bool IsFunction(const SavedObject& object) {
  return !object.function().concrete_functions().empty() || object.has_bare_concrete_function();
}

bool IsPublic(absl::string_view name) {
  constexpr absl::string_view kOwnPrefixes[] = {"_",
                                                "signatures",
                                                "keras_api",
                                                "layer-",
                                                "layer_with_weights-",
                                                "regularization_losses",
                                                "call_and_return_"};
  return name == "__call__" || std::ranges::none_of(kOwnPrefixes, [&](absl::string_view prefix) {
           return absl::StartsWith(name, prefix);
         });
}

std::string Escaped(absl::string_view name) {
  return absl::StrReplaceAll(name, {{".", ".."}, {"/", ".S"}});
}

}  // namespace

const SavedObject* ObjectAt(const SavedObjectGraph& objects, int number) {
  return number >= 0 && number < objects.nodes_size() ? &objects.nodes(number) : nullptr;
}

const SavedObject* FindObject(const SavedObjectGraph& objects, const SavedObject* object,
                              absl::string_view path) {
  while (object && !path.empty()) {
    // A name may itself hold dots, so the longest that fits is taken.
    const ObjectReference* best = nullptr;
    for (const ObjectReference& child : object->children()) {
      const std::string& name = child.local_name();
      if (absl::StartsWith(path, name) &&
          (path.size() == name.size() || path[name.size()] == '.') &&
          (!best || name.size() > best->local_name().size())) {
        best = &child;
      }
    }
    if (!best) return nullptr;
    path.remove_prefix(std::min(path.size(), best->local_name().size() + 1));
    object = ObjectAt(objects, best->node_id());
  }
  return object;
}

const SavedObject* FindFunction(const SavedObjectGraph& objects, absl::string_view path) {
  if (path.empty()) return nullptr;
  const SavedObject* object = FindObject(objects, ObjectAt(objects, 0), path);
  if (object && !IsFunction(*object)) object = FindObject(objects, object, "__call__");
  return object && IsFunction(*object) ? object : nullptr;
}

std::vector<std::string> PublicFunctions(const SavedObjectGraph& objects) {
  std::vector<std::string> functions;
  if (objects.nodes().empty()) return functions;
  std::vector<bool> is_seen(objects.nodes_size());
  is_seen[0] = true;
  std::vector<std::pair<int, std::string>> found = {{0, ""}};  // With a path that ends in a dot.
  for (size_t next = 0; next < found.size(); ++next) {
    const auto [number, start] = found[next];
    for (const ObjectReference& child : objects.nodes(number).children()) {
      const SavedObject* object = ObjectAt(objects, child.node_id());
      const std::string path = start + child.local_name();
      if (!object || !IsPublic(child.local_name()) || path.size() > kMaxPathBytes) continue;
      if (IsFunction(*object)) {
        functions.push_back(path);
      } else if (!is_seen[child.node_id()]) {
        is_seen[child.node_id()] = true;
        found.emplace_back(child.node_id(), path + ".");
      }
    }
  }
  return functions;
}

std::vector<std::string> UsualCheckpointKeys(const SavedObjectGraph& objects) {
  // TensorFlow takes the first of the shortest paths. Each of these ends in a slash.
  std::vector<std::string> paths(objects.nodes_size());
  std::vector<int> order(objects.nodes().empty() ? 0 : 1);
  const auto set_once = [&](int number, std::string path) {
    if (number == 0 || !ObjectAt(objects, number) || !paths[number].empty() ||
        path.size() > kMaxPathBytes) {
      return false;
    }
    paths[number] = std::move(path);
    return true;
  };
  for (size_t next = 0; next < order.size(); ++next) {
    const int parent = order[next];
    for (const ObjectReference& child : objects.nodes(parent).children()) {
      if (set_once(child.node_id(), Text(paths[parent], Escaped(child.local_name()), "/"))) {
        order.push_back(child.node_id());
      }
    }
  }
  for (const int optimizer : order) {
    for (const SavedObject::SlotVariable& slot : objects.nodes(optimizer).slot_variables()) {
      if (!ObjectAt(objects, slot.original_variable_node_id())) continue;
      set_once(slot.slot_variable_node_id(),
               Text(paths[slot.original_variable_node_id()], ".OPTIMIZER_SLOT/", paths[optimizer],
                    Escaped(slot.slot_name()), "/"));
    }
  }
  for (std::string& path : paths) {
    if (!path.empty()) path += ".ATTRIBUTES/VARIABLE_VALUE";
  }
  return paths;
}

}  // namespace runnel::internal
