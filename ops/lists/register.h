#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterListOps(OpRegistry&) {}

}  // namespace runnel::internal
