#pragma once

#include "runnel/ops/kernel/file_rules.h"
#include "runnel/ops/kernel/named_resources.h"
#include "runnel/ops/kernel/node_states.h"
#include "runnel/ops/kernel/weight_cache.h"

namespace runnel::internal {

// What the kernels of one session share.
struct SessionState {
  bool optimize = true;  // SessionOptions::optimize, set before any run.
  FileRules files;
  std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>();  // Replicas share it.
  NodeStates node_states;
  NamedResources resources;
};

}  // namespace runnel::internal
