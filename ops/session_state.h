#pragma once

#include "runnel/ops/file_rules.h"
#include "runnel/ops/named_resources.h"
#include "runnel/ops/node_states.h"
#include "runnel/ops/weight_cache.h"

namespace runnel::internal {

// What the kernels of one session share.
struct SessionState {
  bool optimize = true;  // SessionOptions::optimize, set before any run.
  FileRules files;
  WeightCache weights;
  NodeStates node_states;
  NamedResources resources;
};

}  // namespace runnel::internal
