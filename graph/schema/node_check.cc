#include "runnel/graph/schema/node_check.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

std::string TypeNames(const std::vector<DataType>& types) {
  return absl::StrJoin(types, ", ",
                       [](std::string* text, DataType type) { AppendName(*text, type); });
}

absl::Status CheckAllowed(const AttrSchema& attr, DataType type) {
  const std::vector<DataType>& allowed = attr.allowed_values.Types();
  if (allowed.empty() || std::ranges::count(allowed, BaseType(type)) > 0) return absl::OkStatus();
  return InvalidArgument("type ", type, " is not supported: ", attr.name, " must be one of ",
                         TypeNames(allowed));
}

absl::Status CheckAllowed(const AttrSchema& attr, const std::string& value) {
  const std::vector<std::string>& allowed = attr.allowed_values.Strings();
  if (allowed.empty() || std::ranges::count(allowed, value) > 0) return absl::OkStatus();
  return InvalidArgument("attr \"", attr.name, "\" must be one of ", attr.allowed_values, ", got ",
                         Attribute(value));
}

absl::Status CheckAttr(const AttrSchema& attr, const Attribute& value) {
  if (!value.Is(attr.kind)) {
    return InvalidArgument("attr \"", attr.name, "\" must hold ", AttrKindString(attr.kind),
                           ", got ", AttrKindString(value.kind()));
  }
  const bool is_int = attr.kind == AttrKind::kInt;
  const int64_t size = is_int ? value.Int() : value.list_size();
  if (attr.minimum && size < *attr.minimum) {
    return InvalidArgument(is_int ? "" : "the length of ", "attr \"", attr.name,
                           "\" must be at least ", *attr.minimum, ", got ", size);
  }
  switch (attr.kind) {
    case AttrKind::kType:
      return CheckAllowed(attr, value.Type());
    case AttrKind::kString:
      return CheckAllowed(attr, value.String());
    case AttrKind::kShape:
      return value.Shape().Validate();
    case AttrKind::kTensor:
      if (value.stored() || value.TensorValue().IsInitialized()) break;
      return InvalidArgument("the tensor in attr \"", attr.name, "\" is not initialised");
    case AttrKind::kTypeList:
      for (const DataType type : value.Types()) RUNNEL_RETURN_IF_ERROR(CheckAllowed(attr, type));
      break;
    case AttrKind::kStringList:
      for (const auto& text : value.Strings()) RUNNEL_RETURN_IF_ERROR(CheckAllowed(attr, text));
      break;
    case AttrKind::kShapeList:
      for (const PartialShape& shape : value.Shapes()) RUNNEL_RETURN_IF_ERROR(shape.Validate());
      break;
    default:
      break;
  }
  return absl::OkStatus();
}

const std::string& LengthAttr(const ArgSchema& arg) {
  return arg.number_attr.empty() ? arg.type_list_attr : arg.number_attr;
}

// Lists whose length is not given share the inputs that the other arguments leave. If that guess
// is wrong, CheckInputs says so.
void InferAttrsFromInputs(NodeSpec& spec) {
  const auto given_length = [&](const ArgSchema& arg) {
    return std::clamp<int64_t>(ArgLength(arg, spec.attrs), 0, kMaxNodeArity + 1);
  };
  const auto is_open = [&](const ArgSchema& arg) {
    return arg.is_list() && !spec.attrs.Find(LengthAttr(arg));
  };
  int64_t spare = static_cast<int64_t>(spec.inputs.size());
  int open_lists = 0;
  for (const ArgSchema& arg : spec.schema->inputs) {
    is_open(arg) ? void(++open_lists) : void(spare -= given_length(arg));
  }
  absl::Span<const Endpoint> rest = spec.inputs;
  for (const ArgSchema& arg : spec.schema->inputs) {
    const bool open = is_open(arg);
    const auto inputs =
        rest.subspan(0, open ? std::max<int64_t>(spare, 0) / open_lists : given_length(arg));
    rest.remove_prefix(inputs.size());
    if (open && arg.type_list_attr.empty()) {
      spec.attrs.Set(arg.number_attr, inputs.size());
    } else if (open) {
      std::vector<DataType> types;
      for (const Endpoint& input : inputs) types.push_back(input.type());
      spec.attrs.Set(arg.type_list_attr, std::move(types));
    }
    if (!arg.type_attr.empty() && !inputs.empty() && !spec.attrs.Find(arg.type_attr)) {
      spec.attrs.Set(arg.type_attr, inputs[0].type());
    }
  }
}

// Kernels that serve "any type" move numbers and strings, and would take a handle for a string.
absl::Status CheckHandles(const NodeSpec& spec, const std::vector<ArgSchema>& args) {
  for (const ArgSchema& arg : args) {
    const int64_t count = arg.type_list_attr.empty() ? 1 : ArgLength(arg, spec.attrs);
    for (int64_t i = 0; i < count && arg.type == DT_INVALID; ++i) {
      const DataType type = ArgType(arg, spec.attrs, i);
      if (IsHandle(type)) return InvalidArgument(arg.name, " cannot be of type ", type);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckInputs(const NodeSpec& spec) {
  const int64_t wanted = CountTensors(spec.schema->inputs, spec.attrs);
  if (std::max(wanted, CountTensors(spec.schema->outputs, spec.attrs)) > kMaxNodeArity) {
    return InvalidArgument("a node may have at most ", kMaxNodeArity,
                           " inputs and as many outputs");
  }
  if (wanted != static_cast<int64_t>(spec.inputs.size())) {
    return InvalidArgument("takes ", wanted, wanted == 1 ? " input" : " inputs", ", got ",
                           spec.inputs.size());
  }
  const Endpoint* input = spec.inputs.data();
  for (const ArgSchema& arg : spec.schema->inputs) {
    for (int64_t i = 0, length = ArgLength(arg, spec.attrs); i < length; ++i, ++input) {
      const DataType type = ArgType(arg, spec.attrs, i);
      if (input->type() == type) continue;
      return InvalidArgument("input ", arg.name, arg.is_list() ? Text("[", i, "]") : "", " (\"",
                             input->name(), "\") is ", input->type(), ", but must be ", type,
                             arg.type_attr.empty() ? "" : Text(" to match ", arg.type_attr));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void FillDefaultAttrs(NodeSpec& spec) {
  for (const AttrSchema& attr : spec.schema->attrs) {
    if (attr.default_value.kind() != AttrKind::kNone && !spec.attrs.Find(attr.name)) {
      spec.attrs.Set(attr.name, attr.default_value);
    }
  }
}

absl::Status CheckAttrs(const NodeSpec& spec) {
  RUNNEL_RETURN_IF_ERROR(spec.schema->status);
  for (const AttrSchema& attr : spec.schema->attrs) {
    const Attribute* value = spec.attrs.Find(attr.name);
    if (!value) return InvalidArgument("attr \"", attr.name, "\" is missing");
    RUNNEL_RETURN_IF_ERROR(CheckAttr(attr, *value));
  }
  return absl::OkStatus();
}

absl::Status CompleteAndCheck(NodeSpec& spec) {
  for (const Endpoint& input : spec.inputs) {
    if (input.index < 0 || input.index >= input.node->num_outputs()) {
      return InvalidArgument("input \"", input.name(), "\" does not exist: that node has ",
                             input.node->num_outputs(), " outputs");
    }
  }
  spec.attrs.reserve(spec.schema->attrs.size());
  InferAttrsFromInputs(spec);
  FillDefaultAttrs(spec);
  RUNNEL_RETURN_IF_ERROR(CheckAttrs(spec));
  for (const auto& [name, value] : spec.attrs) {
    if (!value.stored() || !spec.schema->FindAttr(name)) continue;
    RUNNEL_ASSIGN_OR_RETURN(Attribute expanded, Expanded(value));
    spec.attrs.Set(name, std::move(expanded));  // Replaces in place, so the loop stays valid.
  }
  if (!spec.schema->traits.takes_handles) {
    RUNNEL_RETURN_IF_ERROR(CheckHandles(spec, spec.schema->inputs));
    RUNNEL_RETURN_IF_ERROR(CheckHandles(spec, spec.schema->outputs));
  }
  return CheckInputs(spec);
}

int64_t CountTensors(const std::vector<ArgSchema>& args, const AttrMap& attrs) {
  int64_t count = 0;
  for (const ArgSchema& arg : args) count += std::min(ArgLength(arg, attrs), kMaxNodeArity + 1);
  return count;
}

}  // namespace runnel::internal
