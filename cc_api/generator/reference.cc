#include "reference.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {
namespace {

using Strings = std::vector<std::string>;

constexpr char kIntroduction[] = R"(# Ops

Generated from the op registry by `scripts/refresh-ops-doc`. Each heading is an op's name in a
GraphDef. Under it stands the constructor of its class in `runnel::ops`, whose outputs are members
of the same names. The options are the setters of its `Attrs`, with their defaults.

`Const` is a function; see [the guide](guide.md#constants).
)";

std::string Code(const std::string& text) { return "`" + text + "`"; }

std::string Line(absl::string_view title, const Strings& items,
                 absl::string_view separator = ", ") {
  return items.empty() ? "" : Text("- ", title, ": ", absl::StrJoin(items, separator), "\n");
}

Strings Arguments(const std::vector<Wrapper::Arg>& args) {
  Strings items;
  for (const auto& [name, arg] : args) {
    const std::string type =
        arg->type != DT_INVALID ? DataTypeString(arg->type) : arg->type_attr + arg->type_list_attr;
    items.push_back(Code(Text(name, ": ", arg->number_attr.empty() ? "" : arg->number_attr + " * ",
                              arg->is_ref ? "Ref(" + type + ")" : type)));
  }
  return items;
}

// " (one of "SAME", "VALID")", where only some strings are allowed.
std::string Choices(const AttrSchema& attr) {
  const Strings& allowed = attr.allowed_values.Strings();
  return allowed.empty() ? "" : " (one of `" + absl::StrJoin(allowed, "`, `") + "`)";
}

Strings TypeLimits(const OpSchema& op) {
  Strings limits;
  for (const AttrSchema& attr : op.attrs) {
    DataTypeVector types = attr.allowed_values.Types();
    std::ranges::sort(types);
    Strings names;
    for (const DataType type : types) names.push_back(DataTypeString(type));
    if (!names.empty()) limits.push_back(Code(attr.name) + " is " + absl::StrJoin(names, ", "));
  }
  return limits;
}

std::string Section(const Wrapper& wrapper) {
  Strings parameters = {"scope"}, attrs, options, aliases;
  for (const Wrapper::Arg& arg : wrapper.inputs) parameters.push_back(arg.name);
  for (const auto& [name, setter, attr] : wrapper.required_attrs) {
    parameters.push_back(name);
    attrs.push_back(Code(Text(name, ": ", AttrKindString(attr->kind))) + Choices(*attr));
  }
  for (const auto& [name, setter, attr] : wrapper.optional_attrs) {
    options.push_back(Code(Text(setter, "(", attr->default_value, ")")) + Choices(*attr));
  }
  for (const std::string& alias : wrapper.aliases) aliases.push_back(Code(alias));
  const std::string call = Text(wrapper.name, "(", absl::StrJoin(parameters, ", "),
                                options.empty() ? ")" : "[, attrs])");
  return Text("\n## ", wrapper.op->name, "\n\n", Code(call), " ", wrapper.op->doc, "\n\n",
              Line("Inputs", Arguments(wrapper.inputs)), Line("Attrs", attrs),
              Line("Options", options), Line("Outputs", Arguments(wrapper.outputs)),
              Line("Types", TypeLimits(*wrapper.op), "; "), Line("Also called", aliases));
}

}  // namespace

std::string OpReference(const std::vector<Wrapper>& wrappers) {
  std::string text = kIntroduction;
  for (const Wrapper& wrapper : wrappers) text += Section(wrapper);
  return text;
}

}  // namespace runnel::internal
