#include "runnel/graph/node_importer.h"

#include "runnel/graph/attr_proto.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/node_check.h"
#include "runnel/graph/op_spec.h"
#include "runnel/graph/versions.h"

namespace runnel::internal {
namespace {

// Both bound what a node that is never run can cost.
constexpr int kMaxAttrs = 1024;
constexpr int64_t kMaxOutputsTypedOnImport = 1024;

ArgSchema ArgFromProto(const OpDef::ArgDef& arg) {
  return {.name = arg.name(), .type = BaseType(arg.type()), .type_attr = arg.type_attr()};
}

// A node may name a function as its op.
OpSchema CallSchema(const OpDef& signature) {
  OpSchema schema{.name = signature.name(),
                  .traits = {.stateful = true, .takes_handles = true, .structural = true}};
  for (const auto& arg : signature.input_arg()) schema.inputs.push_back(ArgFromProto(arg));
  for (const auto& arg : signature.output_arg()) schema.outputs.push_back(ArgFromProto(arg));
  for (const OpDef::AttrDef& def : signature.attr()) {
    AttrSchema& attr = schema.attrs.emplace_back();
    schema.status.Update(ParseAttrSpec(Text(def.name(), ": ", def.type()), attr));
    if (def.has_default_value()) {
      attr.default_value = AttributeFromProto(def.default_value()).value_or(Attribute());
    }
  }
  return schema;
}

}  // namespace

Node& NodeImporter::Add(NodeDef& def) {
  Node& node = *GraphEditor::Append(graph_, {.name = std::move(*def.mutable_name()),
                                             .schema = Schema(def.op()),
                                             .device = std::move(*def.mutable_device())});
  MakeRoom(GraphEditor::storage(graph_).named);
  const auto [twin, is_first] = GraphEditor::storage(graph_).named.emplace(&node);
  if (!is_first) GraphEditor::NoteError(*twin->node, InvalidArgument("two nodes have this name"));
  GraphEditor::NoteError(node, ReadAttrs(def, GraphEditor::spec(node)));
  // Whatever else is wrong is found again when a run needs the node.
  if (CheckAttrs(node.spec()).ok() &&
      CountTensors(node.schema().outputs, node.attrs()) <= kMaxOutputsTypedOnImport) {
    GraphEditor::MakePorts(node);
  }
  return node;
}

const OpSchema* NodeImporter::Schema(const std::string& op) {
  const OpSchema*& schema = schemas_[op];
  if (schema) return schema;
  schema = graph_.registry().Find(op);
  if (schema && !schema->is_internal()) return schema;
  const FunctionDef* function = schema ? nullptr : library_.Find(op);
  return schema = &GraphEditor::storage(graph_).own_schemas.emplace_back(
             function
                 ? CallSchema(function->signature())
                 : OpSchema{.name = op, .status = absl::NotFoundError("Runnel has no such op")});
}

absl::Status NodeImporter::ReadAttrs(NodeDef& def, NodeSpec& spec) const {
  if (def.attr_size() > kMaxAttrs) {
    return InvalidArgument("has ", def.attr_size(), " attrs; the limit is ", kMaxAttrs);
  }
  spec.attrs.reserve(std::max<size_t>(def.attr_size(), spec.schema->attrs.size()));
  absl::Status status;
  for (auto& [name, proto] : *def.mutable_attr()) {
    const Attribute* bound =
        proto.has_placeholder() ? bindings_.Find(proto.placeholder()) : nullptr;
    if (bound && !FunctionsIn(*bound).empty()) {
      return absl::UnimplementedError("a function cannot be given a function as an attr");
    }
    absl::StatusOr<Attribute> value = bound ? *bound : AttributeFromProto(std::move(proto));
    if (value.ok()) {
      spec.attrs.Set(name, *std::move(value));
    } else {
      status.Update(WithContext(value.status(), Text("attr \"", name, "\"")));
    }
  }
  FillDefaultAttrs(spec);
  if (producer_ <= kLastVersionWithoutScalarPlaceholders && def.op() == "Placeholder" &&
      spec.attrs["shape"].Shape().rank() == 0) {
    spec.attrs.Set("shape", PartialShape());
  }
  return status;
}

}  // namespace runnel::internal
