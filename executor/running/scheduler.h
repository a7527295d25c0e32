#pragma once

#include "runnel/executor/running/plan_runner.h"

namespace runnel::internal {

// Runs the plan's tasks in the pool's arena, each once its predecessors have ended. After the first
// error no task begins, and that error is returned. If other runs fill the arena, the calling
// thread runs the steps in order instead.
absl::Status RunTasks(const Plan& plan, PlanRunner& runner, RunContext& context);

}  // namespace runnel::internal
