#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterRandomOps(OpRegistry&) {}

}  // namespace runnel::internal
