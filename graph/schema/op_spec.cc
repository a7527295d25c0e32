#include "runnel/graph/schema/op_spec.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/text_format.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/graphdef/protobuf_messages.h"

namespace runnel::internal {
namespace {

constexpr int kListKindOffset =
    static_cast<int>(AttrKind::kStringList) - static_cast<int>(AttrKind::kString);

// Reads tokens, skipping white space.
class Scanner {
 public:
  explicit Scanner(absl::string_view text) : text_(text) {}

  absl::string_view rest() { return text_ = absl::StripLeadingAsciiWhitespace(text_); }
  bool done() { return rest().empty(); }
  bool Take(absl::string_view token) { return !done() && absl::ConsumePrefix(&text_, token); }

  // A name or a number.
  absl::string_view Word() {
    const auto in_word = [](char c) {
      return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-' || c == '+';
    };
    const absl::string_view text = rest();
    const size_t length = std::find_if_not(text.begin(), text.end(), in_word) - text.begin();
    text_.remove_prefix(length);
    return text.substr(0, length);
  }

  bool AtQuote() { return !done() && (text_[0] == '\'' || text_[0] == '"'); }

  bool Read(std::string& value) {
    if (!AtQuote()) return false;
    size_t end = 1;
    while (end < text_.size() && text_[end] != text_[0]) end += text_[end] == '\\' ? 2 : 1;
    if (end >= text_.size() || !absl::CUnescape(text_.substr(1, end - 1), &value)) return false;
    text_.remove_prefix(end + 1);
    return true;
  }
  bool Read(int64_t& value) { return absl::SimpleAtoi(Word(), &value); }
  bool Read(float& value) { return absl::SimpleAtof(Word(), &value); }
  bool Read(bool& value) { return absl::SimpleAtob(Word(), &value); }
  bool Read(DataType& value) {
    absl::string_view word = Word();
    return absl::ConsumePrefix(&word, "DT_") &&
           DataTypeFromString(absl::AsciiStrToLower(word), &value);
  }

 private:
  absl::string_view text_;
};

// Appends the type called `name`, or the members of the set of types called so.
bool AppendTypes(absl::string_view name, std::vector<DataType>& types) {
  const bool numbers = name == "numbertype";
  const bool reals = numbers || name == "realnumbertype";
  const size_t before = types.size();
  if (reals || name == "floattype") {
    types.insert(types.end(), {DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16});
  }
  if (reals || name == "integertype") {
    types.insert(types.end(), {DT_INT8, DT_INT16, DT_INT32, DT_INT64, DT_UINT8, DT_UINT16,
                               DT_UINT32, DT_UINT64});
  }
  if (numbers || name == "complextype") types.insert(types.end(), {DT_COMPLEX64, DT_COMPLEX128});
  if (name == "quantizedtype")
    types.insert(types.end(), {DT_QINT8, DT_QUINT8, DT_QINT16, DT_QUINT16, DT_QINT32});
  if (DataType type; types.size() == before && DataTypeFromString(name, &type)) {
    types.push_back(type);
  }
  return types.size() > before;
}

bool ParseAllowedValues(Scanner& scanner, AttrSchema& attr) {
  std::vector<std::string> strings;
  std::vector<DataType> types;
  attr.kind = scanner.AtQuote() ? AttrKind::kString : AttrKind::kType;
  while (!scanner.Take("}")) {
    if (attr.kind == AttrKind::kString ? !scanner.Read(strings.emplace_back())
                                       : !AppendTypes(scanner.Word(), types)) {
      return false;
    }
    scanner.Take(",");
  }
  attr.allowed_values = types.empty() ? Attribute(std::move(strings)) : Attribute(std::move(types));
  return true;
}

bool ParseElementKind(Scanner& scanner, AttrSchema& attr) {
  if (scanner.Take("{")) return ParseAllowedValues(scanner, attr);
  const absl::string_view word = scanner.Word();
  for (int kind = 1; kind <= kListKindOffset; ++kind) {
    attr.kind = static_cast<AttrKind>(kind);
    if (word == AttrKindString(attr.kind)) return true;
  }
  std::vector<DataType> types;
  if (!absl::EndsWith(word, "type") || !AppendTypes(word, types)) return false;
  attr.kind = AttrKind::kType;
  attr.allowed_values = std::move(types);
  return true;
}

bool ParseKind(Scanner& scanner, AttrSchema& attr) {
  if (!scanner.Take("list(")) return ParseElementKind(scanner, attr);
  if (!ParseElementKind(scanner, attr)) return false;
  attr.kind = static_cast<AttrKind>(static_cast<int>(attr.kind) + kListKindOffset);
  return scanner.Take(")");
}

template <typename T>
bool ParseSimpleDefault(Scanner& scanner, AttrSchema& attr) {
  T value{};
  if (attr.kind < AttrKind::kStringList) {
    if (!scanner.Read(value)) return false;
    attr.default_value = value;
    return scanner.done();
  }
  std::vector<T> values;
  if (!scanner.Take("[")) return false;
  for (; !scanner.Take("]"); scanner.Take(",")) {
    if (!scanner.Read(value)) return false;
    values.push_back(value);
  }
  attr.default_value = std::move(values);
  return scanner.done();
}

// Shapes, tensors and functions are in protobuf's text format. Its parser takes a millisecond to
// start, so the defaults that built-in ops use are recognised without it.
bool ParseMessageDefault(absl::string_view text, AttrSchema& attr) {
  const bool is_list = attr.kind >= AttrKind::kStringList;
  if (is_list && text == "[]") {
    attr.default_value = std::vector<int64_t>();
    return true;
  }
  if (attr.kind == AttrKind::kShape && text == "{ unknown_rank: true }") {
    attr.default_value = PartialShape();
    return true;
  }
  const absl::string_view field = AttrKindString(
      static_cast<AttrKind>(static_cast<int>(attr.kind) - (is_list ? kListKindOffset : 0)));
  TextErrorSink silence;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&silence);
  // The attrs of a function come from a file, and by default this parser recurses without limit.
  parser.SetRecursionLimit(google::protobuf::io::CodedInputStream::GetDefaultRecursionLimit());
  AttrValue proto;
  if (!parser.ParseFromString(Text(is_list ? "list {" : "", field, ": ", text, is_list ? "}" : ""),
                              &proto)) {
    return false;
  }
  attr.default_value = AttributeFromProto(std::move(proto)).value_or(Attribute());
  return attr.default_value.Is(attr.kind);
}

bool ParseDefault(Scanner& scanner, AttrSchema& attr) {
  switch (attr.kind) {
    case AttrKind::kString:
    case AttrKind::kStringList:
      return ParseSimpleDefault<std::string>(scanner, attr);
    case AttrKind::kInt:
    case AttrKind::kIntList:
      return ParseSimpleDefault<int64_t>(scanner, attr);
    case AttrKind::kFloat:
    case AttrKind::kFloatList:
      return ParseSimpleDefault<float>(scanner, attr);
    case AttrKind::kBool:
    case AttrKind::kBoolList:
      return ParseSimpleDefault<bool>(scanner, attr);
    case AttrKind::kType:
    case AttrKind::kTypeList:
      return ParseSimpleDefault<DataType>(scanner, attr);
    default:
      return ParseMessageDefault(scanner.rest(), attr);
  }
}

absl::Status ResolveArg(OpSchema& schema, ArgSchema& arg) {
  const auto find = [&](const std::string& name) {
    return const_cast<AttrSchema*>(schema.FindAttr(name));
  };
  if (!arg.number_attr.empty()) {
    AttrSchema* number = find(arg.number_attr);
    if (!number || number->kind != AttrKind::kInt) {
      return InvalidArgument("argument \"", arg.name, "\" needs an int attr \"", arg.number_attr,
                             "\"");
    }
    number->minimum = std::max<int64_t>(number->minimum.value_or(1), 0);
  }
  if (arg.type_attr.empty()) return absl::OkStatus();
  AttrSchema* type = find(arg.type_attr);
  if (type && type->kind == AttrKind::kTypeList && arg.number_attr.empty()) {
    arg.type_list_attr = std::exchange(arg.type_attr, "");
    type->minimum = type->minimum.value_or(1);
  } else if (!type || type->kind != AttrKind::kType) {
    return InvalidArgument("argument \"", arg.name, "\" has type \"", arg.type_attr,
                           "\", which is neither a data type nor a type attr");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ParseArgSpec(absl::string_view spec, ArgSchema& arg) {
  Scanner scanner(spec);
  arg.name = std::string(scanner.Word());
  const bool named = !arg.name.empty() && scanner.Take(":");
  arg.is_ref = scanner.Take("Ref(");
  absl::string_view type = scanner.Word();
  if (scanner.Take("*")) arg.number_attr = std::string(std::exchange(type, scanner.Word()));
  if (!named || type.empty() || (arg.is_ref && !scanner.Take(")")) || !scanner.done()) {
    return InvalidArgument("cannot read argument \"", spec,
                           "\": expected \"name: type\" or \"name: N * type\"");
  }
  if (!DataTypeFromString(type, &arg.type)) arg.type_attr = std::string(type);
  return absl::OkStatus();
}

absl::Status ParseAttrSpec(absl::string_view spec, AttrSchema& attr) {
  Scanner scanner(spec);
  attr.name = std::string(scanner.Word());
  const bool valid = !attr.name.empty() && scanner.Take(":") && ParseKind(scanner, attr) &&
                     (!scanner.Take(">=") || scanner.Read(attr.minimum.emplace())) &&
                     (scanner.Take("=") ? ParseDefault(scanner, attr) : scanner.done());
  if (valid) return absl::OkStatus();
  return InvalidArgument(
      "cannot read attr \"", spec,
      "\": expected \"name: kind\", then perhaps \">= minimum\" and \"= default\"");
}

absl::Status ResolveArgs(OpSchema& schema) {
  for (ArgSchema& arg : schema.inputs) RUNNEL_RETURN_IF_ERROR(ResolveArg(schema, arg));
  for (ArgSchema& arg : schema.outputs) RUNNEL_RETURN_IF_ERROR(ResolveArg(schema, arg));
  return absl::OkStatus();
}

}  // namespace runnel::internal
