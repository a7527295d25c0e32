#include "runnel/cc_api/models/object_functions.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/models/function_interface.h"
#include "runnel/cc_api/models/object_paths.h"
#include "runnel/cc_api/models/restore_plan.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/io/saved_model/saved_model_assets.h"

namespace runnel::internal {
namespace {

// Any number of names may lead to one function, and each gets a call of its own.
constexpr int64_t kMaxBoundTensors = 1 << 18;
// So many bytes of Python values count as one of those.
constexpr size_t kBytesPerTensor = 256;

// "score#1" gives "score" and 1.
std::pair<std::string, size_t> SplitVersion(const std::string& key) {
  const size_t mark = key.rfind('#');
  size_t version = 0;
  if (mark == std::string::npos || !absl::SimpleAtoi(key.substr(mark + 1), &version))
    return {key, 0};
  return {key.substr(0, mark), version};
}

// "score(k=3)#1" gives "score".
std::string PathOf(const std::string& key) {
  const std::string name = SplitVersion(key).first;
  return name.ends_with(')') ? name.substr(0, name.find('(')) : name;
}

using VersionsByKey = std::map<std::string, absl::StatusOr<std::vector<Signature>>>;

class FunctionBinder {
 public:
  explicit FunctionBinder(MetaGraphDef& meta_graph)
      : meta_graph_(meta_graph),
        objects_(meta_graph.object_graph_def()),
        graph_(*meta_graph.mutable_graph_def()) {
    for (NodeDef& node : *graph_.mutable_node()) nodes_.emplace(node.name(), &node);
    for (const FunctionDef& function : graph_.library().function()) {
      functions_.emplace(function.signature().name(), &function);
    }
    FindVariables();
  }

  // Versions share a key only if they have the same Python values, so that the inputs never
  // choose one that computes something else. `path` itself is always among the keys.
  VersionsByKey Bind(const std::string& path, const SavedObject& function) {
    std::vector<std::string> names(function.function().concrete_functions().begin(),
                                   function.function().concrete_functions().end());
    if (names.empty()) names = {function.bare_concrete_function().concrete_function_name()};
    std::vector<FunctionVersion> found;
    for (const std::string& name : names) {
      const absl::StatusOr<FunctionVersion> version = FindVersion(name, function);
      if (!version.ok()) return {{path, CannotBeCalled(path, version.status())}};
      found.push_back(*version);
    }
    const bool only_trains = std::ranges::all_of(found, IsTracedForTraining);
    std::map<std::string, std::vector<FunctionVersion>> groups;
    bool overrides_a_default = false;
    for (const FunctionVersion& version : found) {
      if (!only_trains && IsTracedForTraining(version)) continue;
      const FixedArguments fixed = FixedArgumentsOf(version);
      groups[fixed.text].push_back(version);
      overrides_a_default |= fixed.overrides_a_default;
    }
    VersionsByKey bound;
    std::vector<std::string> keys;
    for (const auto& [values, versions] : groups) {
      const bool is_plain = values.empty() || (groups.size() == 1 && !overrides_a_default);
      keys.push_back(is_plain ? path : Text(path, "(", values, ")"));
      bound.emplace(keys.back(), BindVersions(keys.back(), versions));
    }
    bound.emplace(path, InvalidArgument("function \"", path, "\" was saved only for some values ",
                                        "of its Python arguments; name one of \"",
                                        absl::StrJoin(keys, "\", \""), "\""));
    return bound;
  }

 private:
  static absl::Status CannotBeCalled(const std::string& key, const absl::Status& reason) {
    return WithContext(reason, Text("function \"", key, "\" cannot be called"));
  }

  // Fails only if none can be bound.
  absl::StatusOr<std::vector<Signature>> BindVersions(
      const std::string& key, const std::vector<FunctionVersion>& versions) {
    absl::Status fault;
    std::vector<Signature> signatures;
    for (const FunctionVersion& version : versions) {
      absl::StatusOr<Signature> bound = BindVersion(PathOf(key), version);
      fault.Update(bound.status());
      if (bound.ok()) signatures.push_back(*std::move(bound));
    }
    if (signatures.empty()) return CannotBeCalled(key, fault);
    return signatures;
  }

  // The graph has a node for most variables. Sharing it lets a function see what a signature
  // writes.
  void FindVariables() {
    const RestorePlan plan(meta_graph_);
    for (const auto& [variable, object] : plan.captures) captured_.emplace(object, variable);
    if (!plan.assignments) return;
    HashMap<absl::string_view, const std::string*> by_key;
    for (const RestorePlan::Assignment& assignment : *plan.assignments) {
      if (assignment.slice.empty()) by_key.emplace(assignment.key, &assignment.resource);
    }
    const std::vector<std::string> keys = UsualCheckpointKeys(objects_);
    for (int i = 0; i < objects_.nodes_size(); ++i) {
      const auto found = by_key.find(keys[i]);
      if (found != by_key.end() && objects_.nodes(i).has_variable()) {
        captured_.emplace(i, *found->second);
      }
    }
  }

  absl::StatusOr<FunctionVersion> FindVersion(const std::string& name, const SavedObject& object) {
    const auto def = functions_.find(name);
    const auto saved = objects_.concrete_functions().find(name);
    if (def == functions_.end() || saved == objects_.concrete_functions().end()) {
      return InvalidArgument("the model lacks its definition, \"", name, "\"");
    }
    const OpDef& signature = def->second->signature();
    spent_ += 1 + signature.input_arg_size() + signature.output_arg_size();
    if (spent_ <= kMaxBoundTensors) {
      const size_t bytes = saved->second.ByteSizeLong() +
                           object.function().function_spec().ByteSizeLong() +
                           object.bare_concrete_function().function_spec().ByteSizeLong();
      spent_ += static_cast<int64_t>(bytes / kBytesPerTensor);
    }
    if (spent_ > kMaxBoundTensors) {
      return InvalidArgument("the model's functions take and give more than ", kMaxBoundTensors,
                             " tensors; load it only for this one");
    }
    return FunctionVersion{signature, saved->second, object};
  }

  absl::StatusOr<Signature> BindVersion(const std::string& key, const FunctionVersion& version) {
    RUNNEL_ASSIGN_OR_RETURN(Signature signature, InterfaceOf(version));
    std::vector<std::string> inputs(signature.inputs.size());
    for (const int object : version.saved.bound_inputs()) {
      RUNNEL_ASSIGN_OR_RETURN(inputs.emplace_back(), Capture(object));
    }
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      TensorSummary& tensor = signature.inputs[i].tensor;
      NodeDef& node = AddNode(Text(key, "/", signature.inputs[i].key), "Placeholder");
      (*node.mutable_attr())["dtype"].set_type(tensor.dtype);
      // An old graph takes a placeholder's empty shape for an unknown one, which does no harm.
      tensor.shape.AsProto((*node.mutable_attr())["shape"].mutable_shape());
      inputs[i] = node.name();
      tensor.name = node.name() + ":0";
    }
    const std::string call = AddCall(key, version.signature, inputs);
    for (size_t i = 0; i < signature.outputs.size(); ++i) {
      signature.outputs[i].tensor.name = Text(call, ":", i);
    }
    std::ranges::sort(signature.inputs, {}, &Signature::Entry::key);
    std::ranges::sort(signature.outputs, {}, &Signature::Entry::key);
    return signature;
  }

  // The tensor that a function is given for this object.
  absl::StatusOr<std::string> Capture(int number) {
    if (const auto known = captured_.find(number); known != captured_.end()) return known->second;
    const SavedObject* object = ObjectAt(objects_, number);
    std::optional<std::string> tensor;
    if (object && object->has_variable()) tensor = AddVariable(number, object->variable());
    if (object && object->has_constant()) tensor = object->constant().operation();
    if (object && object->has_asset()) tensor = FindAsset(object->asset().asset_file_def_index());
    if (object && object->has_resource()) tensor = AddResource(number, *object);
    if (tensor) return captured_[number] = *tensor;
    return InvalidArgument("it captures object ", number,
                           ", which is no variable, constant, asset or named resource");
  }

  // The loader finds its value through the checkpoint's object graph.
  std::string AddVariable(int number, const SavedObject::Variable& variable) {
    NodeDef& node = AddNode(Text("variable_", number), "VarHandleOp");
    auto& attrs = *node.mutable_attr();
    attrs["dtype"].set_type(variable.dtype());
    *attrs["shape"].mutable_shape() = variable.shape();
    attrs["shared_name"].set_s(node.name());
    return node.name();
  }

  std::optional<std::string> FindAsset(int index) {
    if (index < 0 || index >= meta_graph_.asset_file_def_size()) return std::nullopt;
    const AssetFileDef& asset = meta_graph_.asset_file_def(index);
    const auto node = nodes_.find(ParseTensorName(asset.tensor_info().name()).node);
    if (node == nodes_.end()) return std::nullopt;
    // The loader gives it the whole path. Until then it must not look like an input.
    SetAssetPath(asset.filename(), *node->second);
    return node->second->name();
  }

  // The function that makes a resource gives it the name by which the init op fills it.
  std::optional<std::string> AddResource(int number, const SavedObject& resource) {
    const SavedObject* maker = FindObject(objects_, &resource, "_create_resource");
    if (!maker || maker->function().concrete_functions().empty()) return std::nullopt;
    const auto found = functions_.find(maker->function().concrete_functions(0));
    if (found == functions_.end() || !found->second->signature().input_arg().empty()) {
      return std::nullopt;
    }
    for (const NodeDef& node : found->second->node_def()) {
      const auto shared = node.attr().find("shared_name");
      if (node.op().starts_with("Anonymous") ||
          (shared != node.attr().end() && shared->second.s().empty())) {
        return std::nullopt;
      }
    }
    return AddCall(Text("resource_", number), found->second->signature(), {});
  }

  std::string AddCall(const std::string& name, const OpDef& function,
                      const std::vector<std::string>& inputs) {
    NodeDef& node = AddNode(name, "StatefulPartitionedCall");
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    auto& attrs = *node.mutable_attr();
    attrs["f"].mutable_func()->set_name(function.name());
    AttrValue::ListValue& given = *attrs["Tin"].mutable_list();
    for (const OpDef::ArgDef& arg : function.input_arg()) given.add_type(arg.type());
    AttrValue::ListValue& returned = *attrs["Tout"].mutable_list();
    for (const OpDef::ArgDef& arg : function.output_arg()) returned.add_type(arg.type());
    return node.name();
  }

  NodeDef& AddNode(absl::string_view wanted, const char* op) {
    std::string stem = Text("function/", wanted);
    std::ranges::replace_if(
        stem, [](char c) { return !absl::ascii_isalnum(c) && c != '/' && c != '.'; }, '_');
    std::string name = stem;
    while (nodes_.contains(name)) name = Text(stem, "_", ++suffixes_[stem]);
    NodeDef& node = *graph_.add_node();
    node.set_name(name);
    node.set_op(op);
    nodes_.emplace(node.name(), &node);
    return node;
  }

  const MetaGraphDef& meta_graph_;
  const SavedObjectGraph& objects_;
  GraphDef& graph_;
  HashMap<absl::string_view, NodeDef*> nodes_;
  HashMap<absl::string_view, const FunctionDef*> functions_;
  HashMap<int, std::string> captured_;  // By the object's number.
  HashMap<std::string, int> suffixes_;
  int64_t spent_ = 0;
};

}  // namespace

void ObjectFunctions::Bind(const std::vector<std::string>& keys, MetaGraphDef& meta_graph) {
  std::optional<FunctionBinder> binder;
  for (const std::string& given : keys) {
    const std::string key = PathOf(given);
    if (versions_.contains(key) || meta_graph.signature_def().contains(key)) continue;
    const SavedObject* function = FindFunction(meta_graph.object_graph_def(), key);
    if (!function) continue;
    if (!binder) binder.emplace(meta_graph);
    versions_.merge(binder->Bind(key, *function));
  }
}

std::vector<std::string> ObjectFunctions::Keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, versions] : versions_) {
    if (versions.ok()) keys.push_back(key);
  }
  return keys;
}

bool ObjectFunctions::Contains(const std::string& key) const {
  return versions_.contains(SplitVersion(key).first);
}

absl::StatusOr<Signature> ObjectFunctions::Find(const std::string& key) const {
  const auto [name, version] = SplitVersion(key);
  const auto found = versions_.find(name);
  if (found == versions_.end()) {
    return Error(absl::StatusCode::kNotFound, "the model has no function \"", name, "\"");
  }
  RUNNEL_RETURN_IF_ERROR(found->second.status());
  if (version >= found->second->size()) {
    return Error(absl::StatusCode::kNotFound, "function \"", name, "\" has no version ", version,
                 "; its last is ", VersionKey(name, found->second->size() - 1));
  }
  Signature signature = (*found->second)[version];
  signature.key = key;
  return signature;
}

std::vector<Signature> ObjectFunctions::Versions(const std::string& key) const {
  const absl::StatusOr<Signature> first = Find(key);
  if (!first.ok()) return {};
  if (!versions_.contains(key) || versions_.at(key)->size() == 1) return {*first};
  std::vector<Signature> versions = *versions_.at(key);
  for (size_t i = 0; i < versions.size(); ++i) versions[i].key = VersionKey(key, i);
  return versions;
}

std::string VersionKey(const std::string& key, size_t version) { return Text(key, "#", version); }

}  // namespace runnel::internal
