#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterElementwiseOps(OpRegistry& /*registry*/) {}

}  // namespace runnel::internal
