// Parsing the specs of an op's arguments and attrs. docs/adding-ops.md gives the grammar.
#pragma once

#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {

// "x: T", "values: N * T", "size: int32", "ref: Ref(T)". A name that is not a type's is left in
// `type_attr`, for ResolveArgs.
absl::Status ParseArgSpec(absl::string_view spec, ArgSchema& arg);

// "N: int >= 2", "T: {float, double} = DT_FLOAT", "padding: {'SAME', 'VALID'}".
absl::Status ParseAttrSpec(absl::string_view spec, AttrSchema& attr);

// Ties the arguments to the attrs that they name, once all are known.
absl::Status ResolveArgs(OpSchema& schema);

}  // namespace runnel::internal
