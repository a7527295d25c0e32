#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterTableOps(OpRegistry& registry);

}  // namespace runnel::internal
