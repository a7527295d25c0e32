#include "wrapper_code.h"

#include <cmath>
#include <stdexcept>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace runnel::internal {
namespace {

using absl::Substitute;
using Strings = std::vector<std::string>;

constexpr char kNotice[] = "// Generated from the op registry by cc_api/generator. Do not edit.\n";

// Names are qualified because a setter or an op may be called DataType or Tensor.
struct CppType {
  std::string parameter;
  std::string field;  // Owns its value, so that Attrs can be kept.
  bool is_list = false;
  std::string converter;  // What makes the attr, if no constructor of Attribute does.
};

CppType TypeOf(const AttrSchema& attr) {
  const auto scalar = [](const char* type) { return CppType{type, type}; };
  const auto list = [](const char* element) {
    return CppType{Text("absl::Span<const ", element, ">"), Text("std::vector<", element, ">"),
                   true};
  };
  switch (attr.kind) {
    case AttrKind::kString:
      return {"absl::string_view", "std::string"};
    case AttrKind::kInt:
      return scalar("int64_t");
    case AttrKind::kFloat:
      return scalar("float");
    case AttrKind::kBool:
      return scalar("bool");
    case AttrKind::kType:
      return scalar("runnel::DataType");
    case AttrKind::kShape:
      return {"const runnel::PartialTensorShape&", "runnel::PartialTensorShape"};
    case AttrKind::kStringList:
      return list("std::string");
    case AttrKind::kIntList:
      return list("int");
    case AttrKind::kFloatList:
      return list("float");
    case AttrKind::kBoolList:
      return list("bool");
    case AttrKind::kTypeList:
      return list("runnel::DataType");
    case AttrKind::kShapeList:
      return list("runnel::PartialTensorShape");
    case AttrKind::kFunc:
      return {"absl::string_view", "std::string", false, "internal::FunctionAttr"};
    case AttrKind::kFuncList:
      return {"const std::vector<std::string>&", "std::vector<std::string>", true,
              "internal::FunctionListAttr"};
    default:
      return {"const runnel::Attribute&", "runnel::Attribute"};
  }
}

std::string FloatLiteral(float value) {
  if (std::isfinite(value)) return absl::StrFormat("%#.9gf", value);
  return Text(value < 0 ? "-" : "",
              "std::numeric_limits<float>::", std::isnan(value) ? "quiet_NaN()" : "infinity()");
}

std::string Literal(const Attribute& value);

template <typename T>
std::string ListLiteral(const std::vector<T>& values) {
  Strings items;
  for (const T& value : values) items.push_back(Literal(value));
  return "{" + absl::StrJoin(items, ", ") + "}";
}

std::string Literal(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kString:
    case AttrKind::kInt:
    case AttrKind::kBool:
    case AttrKind::kType:
      return value.DebugString();
    case AttrKind::kFloat:
      return FloatLiteral(value.Float());
    case AttrKind::kShape:
      if (value.Shape().rank() == 0) return "runnel::PartialTensorShape::Scalar()";
      return "runnel::PartialTensorShape{" + absl::StrJoin(value.Shape().dim_sizes(), ", ") + "}";
    case AttrKind::kStringList:
      return ListLiteral(value.Strings());
    case AttrKind::kIntList:
      return ListLiteral(value.Ints());
    case AttrKind::kFloatList:
      return ListLiteral(value.Floats());
    case AttrKind::kBoolList:
      return ListLiteral(value.Bools());
    case AttrKind::kTypeList:
      return ListLiteral(value.Types());
    case AttrKind::kShapeList:
      return ListLiteral(value.Shapes());
    default:
      if (value.list_size() == 0) return "{}";
      throw std::invalid_argument("no C++ literal for the default " + value.DebugString());
  }
}

// It stands outside the wrapper, because only a complete struct can be a default argument.
std::string AttrsStruct(const Wrapper& wrapper) {
  if (wrapper.optional_attrs.empty()) return "";
  std::string setters, fields;
  for (const Wrapper::Attr& attr : wrapper.optional_attrs) {
    const CppType type = TypeOf(*attr.schema);
    setters += Substitute(
        "  [[nodiscard]] $0Attrs $1($2 x) const { auto copy = *this; copy.$3_ = $4($5); return "
        "copy; }\n",
        wrapper.name, attr.setter, type.parameter, attr.name, type.field,
        type.is_list ? "x.begin(), x.end()" : "x");
    fields +=
        Substitute("  $0 $1_ = $2;\n", type.field, attr.name, Literal(attr.schema->default_value));
  }
  return Substitute("struct $0Attrs {\n$1\n$2};\n\n", wrapper.name, setters, fields);
}

std::string Parameters(const Wrapper& wrapper, bool with_defaults) {
  Strings parameters = {"const runnel::Scope& scope"};
  for (const Wrapper::Arg& arg : wrapper.inputs) {
    parameters.push_back(
        Text("const runnel::Input", arg.schema->is_list() ? "List& " : "& ", arg.name));
  }
  for (const Wrapper::Attr& attr : wrapper.required_attrs) {
    parameters.push_back(Text(TypeOf(*attr.schema).parameter, " ", attr.name));
  }
  if (!wrapper.optional_attrs.empty()) {
    parameters.push_back(Text("const Attrs& attrs", with_defaults ? " = {}" : ""));
  }
  parameters.push_back(Text("std::source_location where",
                            with_defaults ? " = std::source_location::current()" : ""));
  return absl::StrJoin(parameters, ", ");
}

// What lets a wrapper stand for its result.
std::string Conversions(const Wrapper& wrapper) {
  if (wrapper.outputs.empty())
    return "  operator runnel::Operation() const { return operation; }\n";
  if (wrapper.outputs.size() > 1) return "";
  const Wrapper::Arg& output = wrapper.outputs[0];
  if (output.schema->is_list()) {
    return Substitute("  runnel::Output operator[](size_t i) const { return $0[i]; }\n",
                      output.name);
  }
  return Substitute(
      "  operator runnel::Output() const { return $0; }\n"
      "  operator runnel::Input() const { return $0; }\n"
      "  runnel::Node* node() const { return $0.node(); }\n",
      output.name);
}

std::string Class(const Wrapper& wrapper) {
  std::string text = Substitute("// $0\nclass $1 {\n public:\n", wrapper.op->doc, wrapper.name);
  if (!wrapper.optional_attrs.empty()) {
    text += Substitute("  using Attrs = runnel::internal::$0Attrs;\n", wrapper.name);
  }
  text +=
      Substitute("  $0($1);\n$2", wrapper.name, Parameters(wrapper, true), Conversions(wrapper));
  for (const Wrapper::Attr& attr : wrapper.optional_attrs) {
    text += Substitute("  static Attrs $0($1 x) { return Attrs().$0(x); }\n", attr.setter,
                       TypeOf(*attr.schema).parameter);
  }
  text += "\n  runnel::Operation operation;\n";
  for (const Wrapper::Arg& arg : wrapper.outputs) {
    text += Text("  runnel::", arg.schema->is_list() ? "OpOutputs " : "Output ", arg.name, ";\n");
  }
  text += "};\n";
  for (const std::string& alias : wrapper.aliases) {
    text += Substitute("using $0 = $1;\n", alias, wrapper.name);
  }
  return text + "\n";
}

std::string AttrEntry(const AttrSchema& attr, const std::string& value) {
  const std::string converter = TypeOf(attr).converter;
  return Substitute(converter.empty() ? "{\"$0\", $2}" : "{\"$0\", $1($2)}", attr.name, converter,
                    value);
}

std::string Constructor(const Wrapper& wrapper) {
  Strings inputs, attrs;
  for (const Wrapper::Arg& arg : wrapper.inputs) inputs.push_back(arg.name);
  for (const Wrapper::Attr& attr : wrapper.required_attrs) {
    attrs.push_back(AttrEntry(*attr.schema, attr.name));
  }
  for (const Wrapper::Attr& attr : wrapper.optional_attrs) {
    attrs.push_back(AttrEntry(*attr.schema, Text("attrs.", attr.name, "_")));
  }
  std::string text = Substitute(
      "$0::$0($1)\n    : operation(internal::BuildOp(scope, \"$2\", \"$0\", {$3}, {$4}, where))",
      wrapper.name, Parameters(wrapper, false), wrapper.op->name, absl::StrJoin(inputs, ", "),
      absl::StrJoin(attrs, ", "));
  for (size_t i = 0; i < wrapper.outputs.size(); ++i) {
    const Wrapper::Arg& arg = wrapper.outputs[i];
    text += Substitute(arg.schema->is_list() ? ",\n      $0(operation, $1)"
                                             : ",\n      $0(internal::ArgOutput(operation, $1))",
                       arg.name, i);
  }
  return text + " {}\n\n";
}

}  // namespace

std::string WrapperHeader(const std::vector<Wrapper>& wrappers) {
  std::string structs, classes;
  for (const Wrapper& wrapper : wrappers) {
    structs += AttrsStruct(wrapper);
    classes += Class(wrapper);
  }
  return Text(kNotice,
              "#pragma once\n\n#include <limits>\n\n#include \"runnel/cc_api/scope.h\"\n\n"
              "namespace runnel::internal {\n\n",
              structs, "}  // namespace runnel::internal\n\nnamespace runnel::ops {\n\n", classes,
              "}  // namespace runnel::ops\n");
}

std::string WrapperSource(const std::vector<Wrapper>& wrappers) {
  std::string constructors;
  for (const Wrapper& wrapper : wrappers) constructors += Constructor(wrapper);
  return Text(kNotice,
              "#include \"runnel/cc_api/op_wrappers.h\"\n\n#include \"runnel/cc_api/build_op.h\"\n"
              "#include \"runnel/graph/functions/function_library.h\"\n\n"

#include "runnel/graph/schema/op_schema.h"
              "namespace runnel::ops {\n\n",
              constructors, "}  // namespace runnel::ops\n");
}

}  // namespace runnel::internal
