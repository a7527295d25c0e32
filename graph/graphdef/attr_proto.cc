#include "runnel/graph/graphdef/attr_proto.h"

#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel::internal {
namespace {

// A few stored bytes can stand for a vast tensor, which a node that is never run must not cost. No
// tensor that stores all its values grows by as much as kMaxGrowth.
constexpr double kMaxBytesToExpandAtOnce = 4 << 10;
constexpr double kMaxGrowth = 32;

bool IsCompact(const TensorProto& proto) {
  const int strings = proto.string_val_size();
  const double elements = TensorShape(proto.tensor_shape()).num_elements();
  double bytes = elements * ElementBytes(proto.dtype());
  if (strings > 0) bytes += (elements - strings) * proto.string_val(strings - 1).size();
  return bytes > kMaxBytesToExpandAtOnce && bytes > kMaxGrowth * proto.ByteSizeLong();
}

Attribute Keep(AttrKind kind, AttrValue& proto) {
  return Attribute::Stored(kind, std::make_shared<AttrValue>(std::move(proto)));
}

template <typename T, typename List>
Attribute ListOf(const List& list) {
  std::vector<T> values;
  values.reserve(list.size());
  for (const auto& value : list) values.push_back(static_cast<T>(value));
  return values;
}

Attribute ListFromProto(AttrValue& proto) {
  const AttrValue::ListValue& list = proto.list();
  if (list.s_size() > 0) return ListOf<std::string>(list.s());
  if (list.f_size() > 0) return ListOf<float>(list.f());
  if (list.b_size() > 0) return ListOf<bool>(list.b());
  if (list.type_size() > 0) return ListOf<DataType>(list.type());
  if (list.shape_size() > 0) return ListOf<PartialShape>(list.shape());
  if (list.tensor_size() > 0) return Keep(AttrKind::kTensorList, proto);
  if (list.func_size() > 0) return Keep(AttrKind::kFuncList, proto);
  return ListOf<int64_t>(list.i());
}

void TensorToProto(const Tensor& tensor, TensorProto* proto) {
  // As TensorFlow does, which keeps scalars readable in text files.
  tensor.NumElements() > 1 ? tensor.AsProtoTensorContent(proto) : tensor.AsProtoField(proto);
}

void ListToProto(const Attribute& attribute, AttrValue::ListValue& list) {
  for (const std::string& value : attribute.Strings()) list.add_s(value);
  for (const int64_t value : attribute.Ints()) list.add_i(value);
  for (const float value : attribute.Floats()) list.add_f(value);
  for (const bool value : attribute.Bools()) list.add_b(value);
  for (const DataType value : attribute.Types()) list.add_type(value);
  for (const PartialShape& value : attribute.Shapes()) value.AsProto(list.add_shape());
  for (const Tensor& value : attribute.Tensors()) TensorToProto(value, list.add_tensor());
}

}  // namespace

absl::StatusOr<Attribute> AttributeFromProto(AttrValue proto) {
  switch (proto.value_case()) {
    case AttrValue::kS:
      return Attribute(std::move(*proto.mutable_s()));
    case AttrValue::kI:
      return Attribute(proto.i());
    case AttrValue::kF:
      return Attribute(proto.f());
    case AttrValue::kB:
      return Attribute(proto.b());
    case AttrValue::kType:
      return Attribute(proto.type());
    case AttrValue::kShape:
      return Attribute(PartialShape(proto.shape()));
    case AttrValue::kTensor: {
      if (IsCompact(proto.tensor())) return Keep(AttrKind::kTensor, proto);
      RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, TensorFromProto(std::move(*proto.mutable_tensor())));
      return Attribute(std::move(tensor));
    }
    case AttrValue::kFunc:
      return Keep(AttrKind::kFunc, proto);
    case AttrValue::kList:
      return ListFromProto(proto);
    case AttrValue::kPlaceholder:
      return Keep(AttrKind::kNone, proto);
    default:
      // Very old writers left an empty list with no value at all.
      return Attribute(std::vector<int64_t>());
  }
}

absl::StatusOr<Attribute> Expanded(const Attribute& attribute) {
  const AttrValue* stored = attribute.stored();
  if (stored && stored->has_tensor()) {
    RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, TensorFromProto(stored->tensor()));
    return Attribute(std::move(tensor));
  }
  if (!stored || attribute.kind() != AttrKind::kTensorList) return attribute;
  std::vector<Tensor> tensors;
  for (const TensorProto& proto : stored->list().tensor()) {
    RUNNEL_ASSIGN_OR_RETURN(tensors.emplace_back(), TensorFromProto(proto));
  }
  return Attribute(std::move(tensors));
}

void AttributeToProto(const Attribute& attribute, AttrValue* proto) {
  if (attribute.stored()) return proto->CopyFrom(*attribute.stored());
  switch (attribute.kind()) {
    case AttrKind::kNone:
      return proto->Clear();
    case AttrKind::kString:
      return proto->set_s(attribute.String());
    case AttrKind::kInt:
      return proto->set_i(attribute.Int());
    case AttrKind::kFloat:
      return proto->set_f(attribute.Float());
    case AttrKind::kBool:
      return proto->set_b(attribute.Bool());
    case AttrKind::kType:
      return proto->set_type(attribute.Type());
    case AttrKind::kShape:
      return attribute.Shape().AsProto(proto->mutable_shape());
    case AttrKind::kTensor:
      return TensorToProto(attribute.TensorValue(), proto->mutable_tensor());
    default:
      proto->Clear();
      return ListToProto(attribute, *proto->mutable_list());
  }
}

}  // namespace runnel::internal
