#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterFileOps(OpRegistry&) {}

}  // namespace runnel::internal
