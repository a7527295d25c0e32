#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterBackwardOps(OpRegistry&) {}

}  // namespace runnel::internal
