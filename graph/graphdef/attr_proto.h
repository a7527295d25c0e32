// Attribute to and from AttrValue.
#pragma once

#include "runnel/graph/attr.h"
#include "runnel/proto/attr_value.pb.h"

namespace runnel::internal {

// Takes over large tensor contents. A tensor much larger than its stored form stays stored.
absl::StatusOr<Attribute> AttributeFromProto(AttrValue proto);
// `attribute`, with a stored tensor expanded.
absl::StatusOr<Attribute> Expanded(const Attribute& attribute);

void AttributeToProto(const Attribute& attribute, AttrValue* proto);

}  // namespace runnel::internal
