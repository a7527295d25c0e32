#include "runnel/cc_api/models/function_interface.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel::internal {
namespace {

using Values = google::protobuf::RepeatedPtrField<StructuredValue>;

constexpr size_t kMaxKeyBytes = 512;
constexpr size_t kMaxValuesBytes = 16 << 10;

const StructuredValue& Nothing() { return StructuredValue::default_instance(); }

const Values& ElementsOf(const StructuredValue& value) {
  return (value.has_list_value() ? value.list_value() : value.tuple_value()).values();
}

const StructuredValue& ElementOf(const StructuredValue& value, int index) {
  return index >= 0 && index < ElementsOf(value).size() ? ElementsOf(value)[index] : Nothing();
}

const StructuredValue& FieldOf(const StructuredValue& value, const std::string& key) {
  for (const StructuredValue::Pair& pair : value.named_tuple_value().values()) {
    if (pair.key() == key) return pair.value();
  }
  const auto found = value.dict_value().fields().find(key);
  return found == value.dict_value().fields().end() ? Nothing() : found->second;
}

// Sorted by key, as TensorFlow flattens a dict.
std::map<absl::string_view, const StructuredValue*> SortedFields(const StructuredValue& dict) {
  std::map<absl::string_view, const StructuredValue*> fields;
  for (const auto& [key, field] : dict.dict_value().fields()) fields.emplace(key, &field);
  return fields;
}

struct Argument {
  std::string name;
  const StructuredValue* value;
  const StructuredValue* default_value;
};

std::vector<Argument> ArgumentsOf(const FunctionVersion& version) {
  const SavedObject::FunctionSpec& spec =
      version.object.has_function() ? version.object.function().function_spec()
                                    : version.object.bare_concrete_function().function_spec();
  const StructuredValue& names = FieldOf(spec.fullargspec(), "args");
  const StructuredValue& defaults = FieldOf(spec.fullargspec(), "defaults");
  const StructuredValue& keyword_defaults = FieldOf(spec.fullargspec(), "kwonlydefaults");
  const std::string& rest = FieldOf(spec.fullargspec(), "varargs").string_value();
  const int count = ElementsOf(names).size(), first_default = count - ElementsOf(defaults).size();
  const StructuredValue& traced = version.saved.canonicalized_input_signature();
  std::vector<Argument> arguments;
  int place = spec.is_method();  // The first name is then "self".
  for (const StructuredValue& value : ElementsOf(ElementOf(traced, 0))) {
    arguments.push_back({place < count ? ElementOf(names, place).string_value()
                                       : Text(rest.empty() ? "args" : rest.substr(0, kMaxKeyBytes),
                                              "_", place - count),
                         &value, &ElementOf(defaults, place - first_default)});
    ++place;
  }
  for (const auto& [key, value] : SortedFields(ElementOf(traced, 1))) {
    arguments.push_back({std::string(key), value, &FieldOf(keyword_defaults, std::string(key))});
  }
  return arguments;
}

// A tensor within a Python value.
struct Leaf {
  std::string path;
  std::string part;  // Of a sparse or a ragged tensor, such as "/values".
  bool is_first_part = true;
  PartialShape shape;
  const StructuredValue* default_value = &Nothing();
};

int64_t CountParts(const TypeSpecProto& type) {
  if (type.type_spec_class() == TypeSpecProto::SPARSE_TENSOR_SPEC) return 3;
  // Its values, and the row splits of each ragged dimension.
  if (type.type_spec_class() == TypeSpecProto::RAGGED_TENSOR_SPEC) {
    return 1 + std::clamp<int64_t>(ElementOf(type.type_state(), 2).int64_value(), 0, kMaxRank);
  }
  return type.num_flat_components();
}

// Calls `visit` with the key or the index of each part of a list, a tuple or a dict.
void ForEachPart(const StructuredValue& value,
                 absl::FunctionRef<void(absl::string_view, const StructuredValue&)> visit) {
  for (int i = 0; i < ElementsOf(value).size(); ++i) visit(Text(i), ElementsOf(value)[i]);
  for (const auto& pair : value.named_tuple_value().values()) visit(pair.key(), pair.value());
  for (const auto& [key, field] : SortedFields(value)) visit(key, *field);
}

// Stops once there are more than `most`.
void Flatten(const StructuredValue& value, const std::string& path, size_t most,
             std::vector<Leaf>& leaves) {
  if (leaves.size() > most || path.size() > kMaxKeyBytes) return;
  const auto enter = [&](absl::string_view key, const StructuredValue& inner) {
    Flatten(inner, Text(path, path.empty() ? "" : "/", key), most, leaves);
  };
  if (value.has_tensor_spec_value() || value.has_bounded_tensor_spec_value()) {
    const StructuredValue::TensorSpec& spec = value.has_tensor_spec_value()
                                                  ? value.tensor_spec_value()
                                                  : value.bounded_tensor_spec_value();
    leaves.push_back({.path = path, .shape = spec.shape()});
  }
  const TypeSpecProto& type = value.type_spec_value();
  for (int64_t i = 0; i < CountParts(type) && leaves.size() <= most; ++i) {
    constexpr const char* kSparseParts[] = {"indices", "values", "dense_shape"};
    const bool is_sparse = type.type_spec_class() == TypeSpecProto::SPARSE_TENSOR_SPEC;
    leaves.push_back({path, is_sparse ? Text("/", kSparseParts[i]) : Text("/", i), i == 0});
  }
  ForEachPart(value, enter);
}

// Whether they name `count` tensors, each differently.
bool AreUsable(const std::vector<Leaf>& leaves, size_t count) {
  std::set<std::string> keys;
  for (const Leaf& leaf : leaves) keys.insert(leaf.path + leaf.part);
  return leaves.size() == count && keys.size() == count && !keys.contains("");
}

std::vector<Leaf> InputLeaves(const FunctionVersion& version, int count) {
  std::vector<Leaf> leaves;
  for (const Argument& argument : ArgumentsOf(version)) {
    const size_t before = leaves.size();
    Flatten(*argument.value, argument.name, count, leaves);
    if (argument.value->has_tensor_spec_value() && leaves.size() > before) {
      leaves.back().default_value = argument.default_value;
    }
  }
  const SavedObject::BareConcreteFunction& bare = version.object.bare_concrete_function();
  const bool has_keywords = bare.argument_keywords_size() == count;
  if (AreUsable(leaves, count) && (bare.has_function_spec() || !has_keywords)) return leaves;
  if (std::ssize(leaves) != count) leaves.assign(count, {});
  for (int i = 0; i < count; ++i) {
    leaves[i].path =
        has_keywords ? bare.argument_keywords(i) : version.signature.input_arg(i).name();
    leaves[i].part.clear();
  }
  return leaves;
}

std::vector<Leaf> OutputLeaves(const FunctionVersion& version) {
  const int count = version.signature.output_arg_size();
  const StructuredValue& result = version.saved.output_signature();
  std::vector<Leaf> leaves;
  Flatten(result, "", count, leaves);
  if ((result.has_dict_value() || result.has_named_tuple_value()) && AreUsable(leaves, count)) {
    return leaves;
  }
  if (std::ssize(leaves) != count) leaves.assign(count, {});
  int number = -1;
  for (Leaf& leaf : leaves) leaf.path = Text("output_", number += leaf.is_first_part);
  return leaves;
}

// Holds nothing unless `value` is a tensor, or a Python scalar, that suits `type`.
Tensor DefaultOf(const StructuredValue& value, DataType type) {
  const TensorProto& proto = value.has_numpy_value() ? value.numpy_value() : value.tensor_value();
  const bool is_integer = value.has_int64_value();
  const double number =
      is_integer ? static_cast<double>(value.int64_value()) : value.float64_value();
  if ((is_integer || value.has_float64_value()) && (type == DT_FLOAT || type == DT_DOUBLE)) {
    return type == DT_FLOAT ? Tensor(static_cast<float>(number)) : Tensor(number);
  }
  if (is_integer && type == DT_INT64) return Tensor(int64_t{value.int64_value()});
  if (is_integer && type == DT_INT32 && std::in_range<int32_t>(value.int64_value())) {
    return Tensor(static_cast<int32_t>(value.int64_value()));
  }
  if (value.has_bool_value() && type == DT_BOOL) return Tensor(value.bool_value());
  if (value.has_string_value() && type == DT_STRING) return Tensor(value.string_value());
  // A few bytes could stand for a tensor of any size.
  constexpr int64_t kMaxElements = 1 << 10;
  if (proto.dtype() != type || TensorShape(proto.tensor_shape()).num_elements() > kMaxElements) {
    return {};
  }
  return TensorFromProto(proto).value_or(Tensor());
}

// Empty for None, a tensor or a container.
std::string Spelled(const StructuredValue& value) {
  if (value.has_bool_value()) return value.bool_value() ? "True" : "False";
  if (value.has_int64_value()) return Text(value.int64_value());
  if (value.has_float64_value()) return absl::StrFormat("%.15g", value.float64_value());
  if (value.has_string_value()) return Text("'", value.string_value(), "'");
  if (value.has_tensor_dtype_value()) return Text(value.tensor_dtype_value());
  return value.has_tensor_shape_value() ? Text(PartialShape(value.tensor_shape_value())) : "";
}

// Appends ",path=value" for each Python value within `value`. Returns whether it holds a tensor.
bool ListValues(const StructuredValue& value, const std::string& path, std::string& text) {
  if (path.size() > kMaxKeyBytes || text.size() > kMaxValuesBytes) return true;
  if (const std::string spelled = Spelled(value); !spelled.empty()) {
    text += Text(",", path, "=", spelled);
  }
  bool has_tensor = value.has_tensor_spec_value() || value.has_bounded_tensor_spec_value() ||
                    value.has_type_spec_value();
  ForEachPart(value, [&](absl::string_view key, const StructuredValue& part) {
    has_tensor |= ListValues(part, Text(path, "/", key), text);
  });
  return has_tensor;
}

bool SwitchesTraining(const Argument& argument) {
  return argument.name == "training" || argument.name == "is_training";
}

absl::Status AddEntries(const std::vector<Leaf>& leaves,
                        const google::protobuf::RepeatedPtrField<OpDef::ArgDef>& args,
                        std::vector<Signature::Entry>& entries) {
  for (int i = 0; i < std::ssize(leaves); ++i) {
    const Leaf& leaf = leaves[i];
    const DataType type = args[i].type();
    if (type == DT_INVALID || IsHandle(type)) {
      return InvalidArgument("\"", leaf.path, "\" is not a tensor of values, but of type ", type);
    }
    entries.push_back(
        {leaf.path + leaf.part, {"", type, leaf.shape}, DefaultOf(*leaf.default_value, type)});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Signature> InterfaceOf(const FunctionVersion& version) {
  const OpDef& def = version.signature;
  const int count = def.input_arg_size() - version.saved.bound_inputs_size();
  if (count < 0) return InvalidArgument("it captures more objects than it has arguments");
  if (def.output_arg().empty()) return InvalidArgument("it returns no tensor");
  Signature signature;
  RUNNEL_RETURN_IF_ERROR(
      AddEntries(InputLeaves(version, count), def.input_arg(), signature.inputs));
  RUNNEL_RETURN_IF_ERROR(AddEntries(OutputLeaves(version), def.output_arg(), signature.outputs));
  return signature;
}

bool IsTracedForTraining(const FunctionVersion& version) {
  return std::ranges::any_of(ArgumentsOf(version), [](const Argument& argument) {
    return SwitchesTraining(argument) && argument.value->bool_value();
  });
}

FixedArguments FixedArgumentsOf(const FunctionVersion& version) {
  FixedArguments fixed;
  for (const Argument& argument : ArgumentsOf(version)) {
    // Inference is what is wanted, whatever the default is.
    if (SwitchesTraining(argument) && !argument.value->bool_value()) continue;
    std::string traced, usual;
    const bool has_tensor = ListValues(*argument.value, argument.name, traced);
    ListValues(*argument.default_value, argument.name, usual);
    // The list is then cut short, so only the version's own name tells it from the others.
    if (traced.size() > kMaxValuesBytes) return {version.signature.name()};
    if (traced == usual || (traced.empty() && has_tensor)) continue;
    fixed.text += traced.empty() ? Text(",", argument.name, "=None") : traced;
    // A concrete function has its values built in.
    if (version.object.has_function() && !has_tensor &&
        argument.default_value->kind_case() != StructuredValue::KIND_NOT_SET) {
      fixed.overrides_a_default = true;
    }
  }
  fixed.text.erase(0, 1);
  return fixed;
}

}  // namespace runnel::internal
