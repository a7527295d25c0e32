#include "runnel/graph/attr.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "runnel/graph/graphdef/message_bytes.h"
#include "runnel/graph/graphdef/protobuf_messages.h"
#include "runnel/proto/attr_value.pb.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace {

using internal::SameBits;
using internal::Text;

template <typename T>
std::string ListText(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text += (text.empty() ? "" : ", ") + Attribute(value).DebugString();
  return "[" + text + "]";
}

bool SameBytes(const AttrValue& a, const AttrValue& b) {
  const internal::ProtobufSilencer silencer;  // It would log a name that is not UTF-8.
  const std::optional<std::string> bytes = internal::CanonicalBytes(a);
  return bytes && bytes == internal::CanonicalBytes(b);
}

}  // namespace

absl::string_view AttrKindString(AttrKind kind) {
  constexpr absl::string_view kNames[] = {
      "nothing",    "string",     "int",         "float",        "bool",      "type",
      "shape",      "tensor",     "func",        "list(string)", "list(int)", "list(float)",
      "list(bool)", "list(type)", "list(shape)", "list(tensor)", "list(func)"};
  return kNames[static_cast<int>(kind)];
}

template <typename T>
const T& Attribute::Object(AttrKind kind) const {
  static const T* const empty = new T();
  return kind == kind_ && !is_stored_ ? *static_cast<const T*>(object_.get()) : *empty;
}

template <typename T>
void Attribute::SetList(AttrKind kind, std::vector<T> values) {
  kind_ = kind;
  number_ = static_cast<int64_t>(values.size());
  object_ = std::make_shared<std::vector<T>>(std::move(values));
}

Attribute::Attribute(std::string value)
    : kind_(AttrKind::kString), object_(std::make_shared<std::string>(std::move(value))) {}
Attribute::Attribute(PartialShape value)
    : kind_(AttrKind::kShape), object_(std::make_shared<PartialShape>(std::move(value))) {}
Attribute::Attribute(Tensor value)
    : kind_(AttrKind::kTensor), object_(std::make_shared<Tensor>(std::move(value))) {}

const std::string& Attribute::String() const { return Object<std::string>(AttrKind::kString); }
const PartialShape& Attribute::Shape() const { return Object<PartialShape>(AttrKind::kShape); }
const Tensor& Attribute::TensorValue() const { return Object<Tensor>(AttrKind::kTensor); }

#define RUNNEL_LIST(T, Getter, kind)                                                          \
  Attribute::Attribute(std::vector<T> values) { SetList(AttrKind::kind, std::move(values)); } \
  const std::vector<T>& Attribute::Getter() const { return Object<std::vector<T>>(AttrKind::kind); }
RUNNEL_LIST(std::string, Strings, kStringList)
RUNNEL_LIST(int64_t, Ints, kIntList)
RUNNEL_LIST(float, Floats, kFloatList)
RUNNEL_LIST(bool, Bools, kBoolList)
RUNNEL_LIST(DataType, Types, kTypeList)
RUNNEL_LIST(PartialShape, Shapes, kShapeList)
RUNNEL_LIST(Tensor, Tensors, kTensorList)
#undef RUNNEL_LIST

Attribute Attribute::Stored(AttrKind kind, std::shared_ptr<const AttrValue> proto) {
  Attribute attribute;
  attribute.kind_ = kind;
  attribute.is_stored_ = true;
  attribute.number_ = proto->list().func_size() + proto->list().tensor_size();
  attribute.object_ = std::move(proto);
  return attribute;
}

const AttrValue* Attribute::stored() const {
  return is_stored_ ? static_cast<const AttrValue*>(object_.get()) : nullptr;
}

bool Attribute::Is(AttrKind kind) const {
  return kind == kind_ || (list_size() == 0 && kind >= AttrKind::kStringList);
}

bool Attribute::operator==(const Attribute& other) const {
  if (list_size() == 0 && other.list_size() == 0) return true;
  if (kind_ != other.kind_ || number_ != other.number_) return false;
  if (object_ == other.object_) return true;
  if (is_stored_ || other.is_stored_) {
    return is_stored_ && other.is_stored_ && SameBytes(*stored(), *other.stored());
  }
  const auto same_float = [](float a, float b) { return Attribute(a) == Attribute(b); };
  return String() == other.String() && Shape() == other.Shape() &&
         SameBits(TensorValue(), other.TensorValue()) && Strings() == other.Strings() &&
         Ints() == other.Ints() && std::ranges::equal(Floats(), other.Floats(), same_float) &&
         Bools() == other.Bools() && Types() == other.Types() && Shapes() == other.Shapes() &&
         std::ranges::equal(Tensors(), other.Tensors(), SameBits);
}

std::string Attribute::DebugString() const {
  if (is_stored_) return stored()->ShortDebugString();
  switch (kind_) {
    case AttrKind::kString:
      return Text("\"", absl::CEscape(String()), "\"");
    case AttrKind::kInt:
      return Text(Int());
    case AttrKind::kFloat:
      return Text(Float());
    case AttrKind::kBool:
      return Bool() ? "true" : "false";
    case AttrKind::kType:
      return "DT_" + absl::AsciiStrToUpper(DataTypeString(Type()));
    case AttrKind::kShape:
      return Shape().DebugString();
    case AttrKind::kTensor:
      return TensorValue().DebugString();
    case AttrKind::kStringList:
      return ListText(Strings());
    case AttrKind::kIntList:
      return ListText(Ints());
    case AttrKind::kFloatList:
      return ListText(Floats());
    case AttrKind::kBoolList:
      return ListText(Bools());
    case AttrKind::kTypeList:
      return ListText(Types());
    case AttrKind::kShapeList:
      return ListText(Shapes());
    case AttrKind::kTensorList:
      return ListText(Tensors());
    default:
      return "nothing";
  }
}

AttrMap::AttrMap() = default;
AttrMap::AttrMap(const AttrMap& other) = default;
AttrMap::AttrMap(AttrMap&& other) noexcept = default;
AttrMap& AttrMap::operator=(const AttrMap& other) = default;
AttrMap& AttrMap::operator=(AttrMap&& other) noexcept = default;
AttrMap::~AttrMap() = default;

AttrMap::AttrMap(std::initializer_list<Entry> entries) {
  reserve(entries.size());
  for (const auto& [name, value] : entries) Set(name, value);
}

void AttrMap::Set(absl::string_view name, Attribute value) {
  if (const Attribute* present = Find(name)) {
    *const_cast<Attribute*>(present) = std::move(value);
  } else {
    entries_.emplace_back(name, std::move(value));
  }
}

const Attribute* AttrMap::Find(absl::string_view name) const {
  for (const Entry& entry : entries_) {
    // Names of one length seldom end alike, so most need no call of memcmp.
    const std::string& own = entry.first;
    if (own.size() == name.size() && (own.empty() || own.back() == name.back()) && own == name)
      return &entry.second;
  }
  return nullptr;
}

const Attribute& AttrMap::operator[](absl::string_view name) const {
  if (const Attribute* found = Find(name)) return *found;
  static const Attribute* const absent = new Attribute();
  return *absent;
}

}  // namespace runnel
