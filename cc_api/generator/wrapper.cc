#include "wrapper.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {
namespace {

using Names = std::map<std::string, std::string>;

// The ops whose class TensorFlow calls otherwise. The op's own name is an alias.
const Names& ClassNames() {
  static const Names* const names = [] {
    auto* renamed = new Names{
        {"BroadcastArgs", "BroadcastDynamicShape"},
        {"ListDiff", "SetDiff1D"},
        {"Mul", "Multiply"},
        {"Neg", "Negate"},
        {"Pack", "Stack"},
        {"RandomStandardNormal", "RandomNormal"},
        {"Select", "Where3"},
        {"Sub", "Subtract"},
        {"Unpack", "Unstack"},
    };
    // The newest version takes the plain name.
    for (const std::string op : {"ConcatV2",
                                 "HashTableV2",
                                 "InitializeTableFromTextFileV2",
                                 "InitializeTableV2",
                                 "LookupTableExportV2",
                                 "LookupTableFindV2",
                                 "LookupTableImportV2",
                                 "LookupTableInsertV2",
                                 "LookupTableRemoveV2",
                                 "LookupTableSizeV2",
                                 "MutableHashTableV2",
                                 "ReverseV2",
                                 "TensorArrayCloseV3",
                                 "TensorArrayConcatV3",
                                 "TensorArrayGatherV3",
                                 "TensorArrayGradV3",
                                 "TensorArrayReadV3",
                                 "TensorArrayScatterV3",
                                 "TensorArraySizeV3",
                                 "TensorArraySplitV3",
                                 "TensorArrayV3",
                                 "TensorArrayWriteV3",
                                 "TopKV2",
                                 "VariableV2"}) {
      renamed->emplace(op, op.substr(0, op.size() - 2));
    }
    return renamed;
  }();
  return *names;
}

bool IsReduction(const std::string& op) {
  return std::set<std::string>{"All", "Any", "Max", "Mean", "Min", "Prod", "Sum"}.contains(op);
}

// What TensorFlow calls an argument or attr in C++, kept clear of keywords and of our own names.
std::string MemberName(const std::string& op, const std::string& name) {
  if (name == "reduction_indices" || name == "split_dim" || name == "squeeze_dims" ||
      (op == "ExpandDims" && name == "dim")) {
    return "axis";
  }
  if (op == "Where" && name == "input") return "condition";
  if (op == "Select" && (name == "t" || name == "e")) return name == "t" ? "x" : "y";
  const std::set<std::string> taken = {
      "and", "attrs", "auto",      "bool", "case",   "class", "const",  "default",  "delete",
      "do",  "else",  "float",     "for",  "if",     "int",   "new",    "node",     "not",
      "or",  "scope", "operation", "this", "signed", "union", "switch", "template", "where"};
  return taken.contains(name) ? name + "_" : name;
}

std::string CamelCase(const std::string& name) {
  std::string joined;
  for (const absl::string_view word : absl::StrSplit(name, '_', absl::SkipEmpty())) {
    joined += absl::ascii_toupper(word[0]) + std::string(word.substr(1));
  }
  return joined;
}

bool FollowsFromInputs(const OpSchema& op, const std::string& attr) {
  return std::ranges::any_of(op.inputs, [&](const ArgSchema& arg) {
    return attr == arg.type_attr || attr == arg.number_attr || attr == arg.type_list_attr;
  });
}

void NameClass(Wrapper& wrapper) {
  const std::string& op = wrapper.op->name;
  const auto takes_its_name = [&](const auto& entry) { return entry.second == op; };
  if (op == "While") {
    // A program that uses both namespaces must still find runnel::While, which takes lambdas.
    wrapper.name = "FunctionalWhile";
  } else if (ClassNames().contains(op)) {
    wrapper.name = ClassNames().at(op);
    wrapper.aliases.push_back(op);
  } else {
    wrapper.name = std::ranges::any_of(ClassNames(), takes_its_name) ? op + "V1" : op;
  }
  if (IsReduction(op)) wrapper.aliases.push_back("Reduce" + op);
}

Wrapper Describe(const OpSchema& op) {
  Wrapper wrapper{.op = &op};
  NameClass(wrapper);
  for (const ArgSchema& arg : op.inputs) {
    wrapper.inputs.push_back({MemberName(op.name, arg.name), &arg});
  }
  for (const ArgSchema& arg : op.outputs) {
    wrapper.outputs.push_back({MemberName(op.name, arg.name), &arg});
  }
  for (const AttrSchema& attr : op.attrs) {
    if (FollowsFromInputs(op, attr.name)) continue;
    const std::string name = MemberName(op.name, attr.name);
    std::string setter = CamelCase(name);
    if (setter == wrapper.name || setter == "Attrs") setter += '_';
    const bool is_required = attr.default_value.kind() == AttrKind::kNone;
    (is_required ? wrapper.required_attrs : wrapper.optional_attrs)
        .push_back({name, setter, &attr});
  }
  return wrapper;
}

}  // namespace

std::vector<Wrapper> DescribeWrappers(const OpRegistry& registry) {
  std::vector<Wrapper> wrappers;
  for (const OpSchema* op : registry.List()) {
    if (op->name != "Const") wrappers.push_back(Describe(*op));
  }
  return wrappers;
}

}  // namespace runnel::internal
