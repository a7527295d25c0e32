#include "runnel/graph/schema/op_def.h"

#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel {
namespace {

using internal::ArgSchema;
using internal::AttrSchema;

void ArgToProto(const ArgSchema& arg, OpDef::ArgDef& proto) {
  proto.set_name(arg.name);
  proto.set_type(arg.type);
  proto.set_type_attr(arg.type_attr);
  proto.set_type_list_attr(arg.type_list_attr);
  proto.set_number_attr(arg.number_attr);
  proto.set_is_ref(arg.is_ref);
}

void AttrToProto(const AttrSchema& attr, OpDef::AttrDef& proto) {
  proto.set_name(attr.name);
  proto.set_type(std::string(AttrKindString(attr.kind)));
  if (attr.default_value.kind() != AttrKind::kNone) {
    internal::AttributeToProto(attr.default_value, proto.mutable_default_value());
  }
  if (attr.allowed_values.kind() != AttrKind::kNone) {
    internal::AttributeToProto(attr.allowed_values, proto.mutable_allowed_values());
  }
  proto.set_has_minimum(attr.minimum.has_value());
  proto.set_minimum(attr.minimum.value_or(0));
}

}  // namespace

OpDef ToOpDef(const OpSchema& schema) {
  OpDef proto;
  proto.set_name(schema.name);
  proto.set_summary(schema.doc);
  for (const ArgSchema& arg : schema.inputs) ArgToProto(arg, *proto.add_input_arg());
  for (const ArgSchema& arg : schema.outputs) ArgToProto(arg, *proto.add_output_arg());
  for (const AttrSchema& attr : schema.attrs) AttrToProto(attr, *proto.add_attr());
  proto.set_is_stateful(schema.traits.stateful);
  proto.set_is_commutative(schema.traits.commutative);
  return proto;
}

}  // namespace runnel
