#include "runnel/graph/graphdef/node_importer.h"

#include <algorithm>
#include <new>

#include "runnel/base/errors.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/graphdef/diagnoses.h"
#include "runnel/graph/graphdef/versions.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/graph/schema/op_spec.h"

namespace runnel::internal {
namespace {

// These bound what a node that is never run can cost. Each call of a function gets a copy of its
// attrs. A node of a few bytes may have many outputs, so those past the usual number are rationed.
constexpr size_t kMaxAttrs = 1024;
constexpr int kMaxFunctionAttrs = 64;
constexpr size_t kMaxFunctionAttrNameBytes = 128;
constexpr int64_t kMaxOutputsTypedOnImport = 1024;
constexpr int64_t kUsualOutputs = 8;
constexpr int64_t kMaxUnusualOutputs = 1 << 20;

ArgSchema ArgFromProto(const OpDef::ArgDef& arg) {
  return {.name = arg.name(),
          .type = BaseType(arg.type()),
          .type_attr = arg.type_attr(),
          .type_list_attr = arg.type_list_attr(),
          .number_attr = arg.number_attr()};
}

absl::Status CheckAttrsOfFunction(const OpDef& signature) {
  if (signature.attr_size() > kMaxFunctionAttrs) {
    return InvalidArgument("the function has ", signature.attr_size(), " attrs; the limit is ",
                           kMaxFunctionAttrs);
  }
  for (const OpDef::AttrDef& attr : signature.attr()) {
    if (attr.name().size() <= kMaxFunctionAttrNameBytes) continue;
    return InvalidArgument("the name of one of the function's attrs has ", attr.name().size(),
                           " bytes; the limit is ", kMaxFunctionAttrNameBytes);
  }
  return absl::OkStatus();
}

// A list's length and types are looked up in attrs, which must be of the right kinds.
absl::Status CheckListArgument(const OpDef::ArgDef& arg, const OpDef& signature) {
  const bool has_types = !arg.type_list_attr().empty();
  const std::string& name = has_types ? arg.type_list_attr() : arg.number_attr();
  const char* const kind = has_types ? "list(type)" : "int";
  const auto declares = [&](const OpDef::AttrDef& attr) {
    return attr.name() == name && attr.type() == kind;
  };
  if (has_types && !(arg.number_attr().empty() && arg.type_attr().empty())) {
    return InvalidArgument("argument \"", arg.name(), "\" has both a list of types and one type");
  }
  if (name.empty() || std::ranges::any_of(signature.attr(), declares)) return absl::OkStatus();
  return InvalidArgument("argument \"", arg.name(), "\" needs the attr \"", name, ": ", kind,
                         "\", which the function lacks");
}

// A node may name a function as its op.
OpSchema CallSchema(const OpDef& signature) {
  OpSchema schema{.name = signature.name(),
                  .traits = {.stateful = true, .takes_handles = true, .structural = true}};
  for (const auto& arg : signature.input_arg()) schema.inputs.push_back(ArgFromProto(arg));
  for (const auto& arg : signature.output_arg()) schema.outputs.push_back(ArgFromProto(arg));
  schema.status = CheckAttrsOfFunction(signature);
  for (const auto* args : {&signature.input_arg(), &signature.output_arg()}) {
    for (const OpDef::ArgDef& arg : *args) {
      if (schema.status.ok()) schema.status = CheckListArgument(arg, signature);
    }
  }
  if (!schema.status.ok()) return schema;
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
  return AddNode({.name = std::move(*def.mutable_name()),
                  .schema = Schema(def.op()),
                  .device = std::move(*def.mutable_device())},
                 *def.mutable_attr());
}

Node& NodeImporter::AddCopy(const NodeDef& def) {
  return AddNode({.name = def.name(), .schema = Schema(def.op()), .device = def.device()},
                 def.attr());
}

Node& NodeImporter::AddPlaceholder(const std::string& name, DataType type) {
  return AddNode({.name = name, .schema = Schema("Placeholder"), .attrs = {{"dtype", type}}},
                 NodeDef::default_instance().attr());
}

template <typename Attrs>
Node& NodeImporter::AddNode(NodeSpec spec, Attrs& attrs) {
  Node& node = *GraphEditor::Append(graph_, std::move(spec));
  MakeRoom(GraphEditor::storage(graph_).named);
  const auto [twin, is_first] = GraphEditor::storage(graph_).named.emplace(&node);
  if (!is_first) GraphEditor::NoteError(*twin->node, InvalidArgument("two nodes have this name"));
  GraphEditor::NoteError(node, ReadAttrs(attrs, GraphEditor::spec(node)));
  // Whatever else is wrong is found again when a run needs the node.
  const std::vector<ArgSchema>& outputs = node.schema().outputs;
  const int64_t allowed =
      std::min(kMaxOutputsTypedOnImport, kUsualOutputs + kMaxUnusualOutputs - unusual_outputs_);
  if (std::ssize(outputs) <= kMaxOutputsTypedOnImport && CheckAttrs(SpecOf(node)).ok() &&
      CountTensors(outputs, node.attrs()) <= allowed) {
    GraphEditor::MakePorts(node);
    unusual_outputs_ += std::max<int64_t>(node.num_outputs() - kUsualOutputs, 0);
  }
  if (absl::IsNotFound(node.schema().status)) {
    for (const DataType type : PipelineOutputTypes(node)) {
      GraphEditor::ports(node).push_back({.type = BaseType(type)});
    }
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

template <typename Attrs>
absl::Status NodeImporter::ReadAttrs(Attrs& attrs, NodeSpec& spec) const {
  if (attrs.size() > kMaxAttrs) {
    return InvalidArgument("has ", attrs.size(), " attrs; the limit is ", kMaxAttrs);
  }
  spec.attrs.reserve(std::max(attrs.size(), spec.schema->attrs.size()));
  absl::Status status;
  for (auto& [name, proto] : attrs) {
    const Attribute* bound =
        proto.has_placeholder() ? bindings_.Find(proto.placeholder()) : nullptr;
    if (bound && !FunctionsIn(*bound).empty()) {
      return absl::UnimplementedError("a function cannot be given a function as an attr");
    }
    absl::StatusOr<Attribute> value = bound ? *bound : AttributeFromProto(std::move(proto));
    if (value.ok()) {
      spec.attrs.Set(name, *std::move(value));
    } else if (absl::IsResourceExhausted(value.status())) {
      throw std::bad_alloc();  // It is no fault of the node, so the import fails as a whole.
    } else {
      status.Update(WithContext(value.status(), Text("attr \"", name, "\"")));
    }
  }
  FillDefaultAttrs(spec);
  if (producer_ <= kLastVersionWithoutScalarPlaceholders && spec.schema->name == "Placeholder" &&
      spec.attrs["shape"].Shape().rank() == 0) {
    spec.attrs.Set("shape", PartialShape());
  }
  return status;
}

}  // namespace runnel::internal
