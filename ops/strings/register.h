#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterStringOps(OpRegistry&) {}

}  // namespace runnel::internal
