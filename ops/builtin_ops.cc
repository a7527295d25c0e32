#include "runnel/ops/builtin_ops.h"

#include "runnel/ops/array/register.h"
#include "runnel/ops/convolution/register.h"
#include "runnel/ops/core/register.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/nn/register.h"
#include "runnel/ops/prepared_kernel.h"
#include "runnel/ops/products/register.h"
#include "runnel/ops/reduction/register.h"

namespace runnel {

OpRegistry& GlobalOpRegistry() {
  // Explicit calls, unlike static initialisers, survive a static link.
  static OpRegistry* const registry = [] {
    auto* ops = new OpRegistry();
    internal::RegisterCoreOps(*ops);
    internal::RegisterArrayOps(*ops);
    internal::RegisterElementwiseOps(*ops);
    internal::RegisterReductionOps(*ops);
    internal::RegisterProductOps(*ops);
    internal::RegisterConvolutionOps(*ops);
    internal::RegisterNnOps(*ops);
    return ops;
  }();
  return *registry;
}

std::unique_ptr<Graph> NewGraph() {
  return std::make_unique<Graph>(GlobalOpRegistry(), internal::EvaluateNode);
}

}  // namespace runnel
