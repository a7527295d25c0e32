#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterSparseOps(OpRegistry&) {}

}  // namespace runnel::internal
