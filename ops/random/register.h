#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterRandomOps(OpRegistry& registry);

}  // namespace runnel::internal
