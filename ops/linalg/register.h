#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterLinearAlgebraOps(OpRegistry&) {}

}  // namespace runnel::internal
