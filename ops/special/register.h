#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterSpecialOps(OpRegistry&) {}

}  // namespace runnel::internal
