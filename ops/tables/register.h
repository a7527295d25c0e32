#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterTableOps(OpRegistry&) {}

}  // namespace runnel::internal
