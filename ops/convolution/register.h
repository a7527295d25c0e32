#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

inline void RegisterConvolutionOps(OpRegistry& /*registry*/) {}

}  // namespace runnel::internal
