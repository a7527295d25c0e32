#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterStateOps(OpRegistry&) {}

}  // namespace runnel::internal
