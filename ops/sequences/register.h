#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterRecurrentOps(OpRegistry&) {}

}  // namespace runnel::internal
