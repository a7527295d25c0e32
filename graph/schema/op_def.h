#pragma once

#include "runnel/graph/schema/op_registry.h"
#include "runnel/proto/op_def.pb.h"

namespace runnel {

// The op's signature, with its doc line as the summary.
OpDef ToOpDef(const OpSchema& schema);

}  // namespace runnel
