#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterArrayOps(OpRegistry& /*registry*/) {}

}  // namespace runnel::internal
