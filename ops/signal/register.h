#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterSignalOps(OpRegistry&) {}

}  // namespace runnel::internal
