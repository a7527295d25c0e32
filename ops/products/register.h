#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterProductOps(OpRegistry& /*registry*/) {}

}  // namespace runnel::internal
