// The `ops` command.

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runnel/base/files/file.h"
#include "runnel/cli/commands.h"
#include "runnel/graph/schema/op_def.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel::cli {
namespace {

absl::StatusOr<std::vector<const OpSchema*>> SelectOps(const std::string& name) {
  const std::vector<const OpSchema*> all = GlobalOpRegistry().List();
  if (name.empty()) return all;
  std::vector<absl::string_view> names;
  for (const OpSchema* op : all) {
    if (op->name == name) return std::vector{op};
    names.push_back(op->name);
  }
  return InvalidArgument("Runnel has no op \"", name, "\"", internal::Suggestion(name, names));
}

std::string Describe(const internal::ArgSchema& arg) {
  const std::string type =
      arg.type != DT_INVALID ? DataTypeString(arg.type) : arg.type_attr + arg.type_list_attr;
  return absl::StrCat(arg.name, ": ", arg.number_attr, arg.number_attr.empty() ? "" : " * ", type);
}

std::string Describe(const internal::AttrSchema& attr) {
  std::string text = absl::StrCat(attr.name, ": ", AttrKindString(attr.kind));
  if (attr.minimum) absl::StrAppend(&text, " >= ", *attr.minimum);
  if (attr.default_value.kind() != AttrKind::kNone)
    text += " = " + attr.default_value.DebugString();
  if (attr.allowed_values.kind() != AttrKind::kNone) {
    text += ", from " + attr.allowed_values.DebugString();
  }
  return text;
}

void PrintSignature(const OpSchema& op) {
  std::cout << op.name << ": " << op.doc << "\n\n";
  for (const internal::ArgSchema& input : op.inputs)
    std::cout << "  input   " << Describe(input) << '\n';
  for (const internal::ArgSchema& output : op.outputs)
    std::cout << "  output  " << Describe(output) << '\n';
  for (const internal::AttrSchema& attr : op.attrs)
    std::cout << "  attr    " << Describe(attr) << '\n';
}

absl::Status WriteOpList(const std::string& path, const std::vector<const OpSchema*>& ops) {
  OpList list;
  for (const OpSchema* op : ops) *list.add_op() = ToOpDef(*op);
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes,
                          internal::SerializeMessage(list, MessageFormatOf(path)));
  return WriteFile(path, bytes);
}

}  // namespace

absl::Status ShowOps(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const OpSchema*> ops, SelectOps(arguments.op));
  if (!arguments.out.empty()) return WriteOpList(arguments.out, ops);
  for (const OpSchema* op : ops) {
    if (arguments.op.empty()) {
      std::cout << absl::StreamFormat("%-32s %s\n", op->name, op->doc);
    } else {
      PrintSignature(*op);
    }
  }
  return absl::OkStatus();
}

}  // namespace runnel::cli
