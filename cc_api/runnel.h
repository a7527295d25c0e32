// All of Runnel's API. docs/guide.md walks through it.
#pragma once

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/grad_op_registry.h"
#include "runnel/cc_api/gradients.h"
#include "runnel/cc_api/op_wrappers.h"
#include "runnel/cc_api/operators.h"
#include "runnel/cc_api/optimizers.h"
#include "runnel/cc_api/scope.h"
#include "runnel/cc_api/variables.h"
#include "runnel/executor/session.h"
#include "runnel/graph/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/ops/custom/register_op.h"
#include "runnel/tensor/tensor_proto.h"
