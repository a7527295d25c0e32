#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterNnOps(OpRegistry& /*registry*/) {}

}  // namespace runnel::internal
