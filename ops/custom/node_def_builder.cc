#include "runnel/ops/custom/node_def_builder.h"

#include "runnel/base/errors.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel {

using internal::ArgSchema;
using internal::Text;

FakeInputSpec FakeInput(absl::Span<const DataType> types) {
  return {static_cast<int>(types.size()), DataTypeVector(types.begin(), types.end())};
}

NodeDefBuilder::NodeDefBuilder(absl::string_view name, absl::string_view op_name,
                               const OpRegistry* registry)
    : name_(name),
      op_name_(op_name),
      schema_((registry ? *registry : GlobalOpRegistry()).Find(op_name)) {
  status_ = schema_ ? schema_->status : absl::NotFoundError("Runnel has no such op");
}

const ArgSchema* NodeDefBuilder::NextArg() {
  if (!status_.ok()) return nullptr;
  if (num_args_ < schema_->inputs.size()) return &schema_->inputs[num_args_++];
  status_ = InvalidArgument("takes ", num_args_, " input arguments, got more");
  return nullptr;
}

Attribute NodeDefBuilder::AttrOrDefault(const std::string& name) const {
  const Attribute* value = attrs_.Find(name);
  return value ? *value : schema_->FindAttr(name)->default_value;
}

void NodeDefBuilder::AddInputs(const ArgSchema& arg, absl::Span<const NodeOut> sources) {
  if (!arg.is_list() && sources.size() != 1) {
    return status_.Update(
        InvalidArgument("input ", arg.name, " takes one tensor, got ", sources.size()));
  }
  DataTypeVector types;
  for (const NodeOut& source : sources) {
    inputs_.push_back(source.index == 0 ? source.node : Text(source.node, ":", source.index));
    const DataType type = types.emplace_back(BaseType(source.data_type));
    if (!arg.type_attr.empty()) Attr(arg.type_attr, type);
    if (arg.type != DT_INVALID && type != arg.type) {
      status_.Update(InvalidArgument("input ", arg.name, " is ", type, ", but must be ", arg.type));
    }
  }
  if (!arg.number_attr.empty()) Attr(arg.number_attr, sources.size());
  if (!arg.type_list_attr.empty()) Attr(arg.type_list_attr, types);
}

NodeDefBuilder& NodeDefBuilder::Input(const FakeInputSpec& fake) {
  const ArgSchema* arg = NextArg();
  if (!arg) return *this;
  DataTypeVector types = fake.types;
  if (types.empty() && !arg->type_list_attr.empty()) {
    types = AttrOrDefault(arg->type_list_attr).Types();
  } else if (types.empty()) {
    types = {arg->type_attr.empty() ? arg->type : AttrOrDefault(arg->type_attr).Type()};
  }
  int64_t count = fake.count;
  if (count < 0) {
    count = arg->number_attr.empty() ? std::ssize(types) : AttrOrDefault(arg->number_attr).Int();
  }
  if (count < 0 || count > internal::kMaxNodeArity ||
      (count > 0 && (types.empty() || types[0] == DT_INVALID))) {
    status_ = InvalidArgument("FakeInput cannot tell the type and length of input ", arg->name);
    return *this;
  }
  std::vector<NodeOut> sources;
  for (int i = 0; i < count; ++i) sources.emplace_back(arg->name, i, types[i % types.size()]);
  AddInputs(*arg, sources);
  return *this;
}

NodeDefBuilder& NodeDefBuilder::Input(absl::string_view node, int index, DataType type) {
  return Input(NodeOut(node, index, type));
}

NodeDefBuilder& NodeDefBuilder::Input(const NodeOut& source) {
  return Input(absl::MakeConstSpan(&source, 1));
}

NodeDefBuilder& NodeDefBuilder::Input(absl::Span<const NodeOut> list) {
  if (const ArgSchema* arg = NextArg()) AddInputs(*arg, list);
  return *this;
}

NodeDefBuilder& NodeDefBuilder::ControlInput(absl::string_view node) {
  control_inputs_.push_back(Text("^", node));
  return *this;
}

NodeDefBuilder& NodeDefBuilder::Device(absl::string_view device) {
  device_ = std::string(device);
  return *this;
}

NodeDefBuilder& NodeDefBuilder::Attr(absl::string_view name, Attribute value) {
  if (const Attribute* present = attrs_.Find(name); present && *present != value) {
    status_.Update(
        InvalidArgument("attr \"", name, "\" is given as both ", *present, " and ", value));
  }
  attrs_.Set(name, std::move(value));
  return *this;
}

absl::Status NodeDefBuilder::Finalize(NodeDef* node_def, bool /*consume*/) const {
  return internal::Guarded([&]() -> absl::Status {
    absl::Status status = status_;
    if (status.ok() && num_args_ < schema_->inputs.size()) {
      status =
          InvalidArgument("takes ", schema_->inputs.size(), " input arguments, got ", num_args_);
    }
    RUNNEL_RETURN_IF_ERROR(internal::WithContext(status, internal::NodeLabel(name_, op_name_, {})));
    if (!node_def) return absl::OkStatus();

    internal::NodeSpec spec{.schema = schema_, .attrs = attrs_};
    internal::FillDefaultAttrs(spec);
    node_def->Clear();
    node_def->set_name(name_);
    node_def->set_op(op_name_);
    node_def->set_device(device_);
    for (const std::string& input : inputs_) node_def->add_input(input);
    for (const std::string& input : control_inputs_) node_def->add_input(input);
    for (const auto& [name, value] : spec.attrs) {
      internal::AttributeToProto(value, &(*node_def->mutable_attr())[name]);
    }
    return absl::OkStatus();
  });
}

}  // namespace runnel
