#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterImageOps(OpRegistry&) {}

}  // namespace runnel::internal
