#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterParsingOps(OpRegistry&) {}

}  // namespace runnel::internal
