#include "runnel/cc_api/models/saver_nodes.h"

#include <algorithm>
#include <string>
#include <vector>

#include "runnel/executor/session_resources.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/variable_node.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/io/saved_model/saved_model_layout.h"

namespace runnel::internal {
namespace {

using Names = std::vector<std::string>;

class SaverWriter {
 public:
  explicit SaverWriter(MetaGraphDef& meta_graph) : meta_graph_(meta_graph) {
    const auto is_inside = [&](const NodeDef& node) { return node.name().starts_with(scope_); };
    for (int i = 1; std::ranges::any_of(meta_graph.graph_def().node(), is_inside); ++i) {
      scope_ = Text("save_", i, "/");
    }
  }

  void AddSaver(absl::Span<Node* const> saved) {
    Names keys;
    DataTypeVector types;
    for (const Node* node : saved) {
      std::ranges::copy(SavedNames(*node), std::back_inserter(keys));
      std::ranges::copy(SavedTypes(*node), std::back_inserter(types));
    }
    Tensor key_list(DT_STRING, {std::ssize(keys)});
    std::ranges::copy(keys, key_list.flat<std::string>().begin());
    Names inputs = {Constant("Const", Tensor("model")), Constant("tensor_names", key_list),
                    Constant("shape_and_slices", Tensor(DT_STRING, key_list.shape()))};
    restore_ = Add("RestoreV2", "RestoreV2", inputs, {{"dtypes", types}});
    for (const Node* node : saved) {
      NamesVariable(*node) ? AddVariable(*node) : AddTable(*node);
    }
    inputs.insert(inputs.end(), values_.begin(), values_.end());
    const std::string save = Add("SaveV2", "SaveV2", inputs, {{"dtypes", types}});

    SaverDef& saver = *meta_graph_.mutable_saver_def();
    saver.set_version(SaverDef::V2);
    saver.set_filename_tensor_name(inputs[0] + ":0");
    saver.set_save_tensor_name(
        Add("saved", "Identity", {inputs[0], "^" + save}, {{"T", DT_STRING}}) + ":0");
    saver.set_restore_op_name(Add("restore_all", "NoOp", assignments_));
  }

  void AddInitOp(absl::Span<Node* const> initializers) {
    Names inputs;
    for (const Node* node : initializers) inputs.push_back("^" + node->name());
    Collection(kMainOpCollection).mutable_node_list()->add_value(Add("init", "NoOp", inputs));
  }

 private:
  CollectionDef& Collection(const char* key) {
    return (*meta_graph_.mutable_collection_def())[key];
  }

  // Returns the node's whole name.
  std::string Add(absl::string_view name, const char* op, const Names& inputs,
                  const AttrMap& attrs = {}) {
    NodeDef& node = *meta_graph_.mutable_graph_def()->add_node();
    node.set_name(Text(scope_, name));
    node.set_op(op);
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    for (const auto& [key, value] : attrs) AttributeToProto(value, &(*node.mutable_attr())[key]);
    return node.name();
  }

  std::string Constant(const char* name, const Tensor& value) {
    return Add(name, "Const", {}, {{"dtype", value.dtype()}, {"value", value}});
  }

  void AddVariable(const Node& node) {
    const bool is_resource = node.type_string() == "VarHandleOp";
    const size_t at = values_.size();
    const AttrMap attrs = {{is_resource ? "dtype" : "T", SavedTypes(node)[0]}};
    const std::string assign = Add(Text("assign_", at), is_resource ? "AssignVariableOp" : "Assign",
                                   {node.name(), Text(restore_, ":", at)}, attrs);
    assignments_.push_back("^" + assign);
    values_.push_back(
        Add(Text("read_", at), is_resource ? "ReadVariableOp" : "Identity", {node.name()}, attrs));

    // From these Python makes its variable objects.
    VariableDef def;
    def.set_variable_name(node.name() + ":0");
    def.set_initializer_name(assign);
    def.set_snapshot_name(values_.back() + ":0");
    def.set_is_resource(is_resource);
    def.set_trainable(DataTypeIsFloating(SavedTypes(node)[0]));
    Collection("variables").mutable_bytes_list()->add_value(def.SerializeAsString());
  }

  void AddTable(const Node& node) {
    const bool is_resource = node.output_type(0) == DT_RESOURCE;
    const size_t at = values_.size();
    const DataTypeVector types = SavedTypes(node);
    assignments_.push_back(
        "^" + Add(Text("import_", at), is_resource ? "LookupTableImportV2" : "LookupTableImport",
                  {node.name(), Text(restore_, ":", at), Text(restore_, ":", at + 1)},
                  {{"Tin", types[0]}, {"Tout", types[1]}}));
    const std::string contents =
        Add(Text("export_", at), is_resource ? "LookupTableExportV2" : "LookupTableExport",
            {node.name()}, {{"Tkeys", types[0]}, {"Tvalues", types[1]}});
    values_.insert(values_.end(), {contents, contents + ":1"});
  }

  MetaGraphDef& meta_graph_;
  std::string scope_ = "save/";
  std::string restore_;
  Names values_;       // One for each tensor of the checkpoint.
  Names assignments_;  // As control inputs.
};

}  // namespace

void AddSaverNodes(absl::Span<Node* const> saved, absl::Span<Node* const> initializers,
                   MetaGraphDef& meta_graph) {
  SaverWriter writer(meta_graph);
  if (!saved.empty()) writer.AddSaver(saved);
  writer.AddInitOp(initializers);
}

}  // namespace runnel::internal
