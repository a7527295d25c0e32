#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterReductionOps(OpRegistry& /*registry*/) {}

}  // namespace runnel::internal
