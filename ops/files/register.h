#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterFileOps(OpRegistry& registry);

}  // namespace runnel::internal
