#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterParsingOps(OpRegistry& registry);

}  // namespace runnel::internal
