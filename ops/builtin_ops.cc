#include "runnel/ops/builtin_ops.h"

#include "runnel/base/fork_gate.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/control/register.h"
#include "runnel/ops/convolution/register.h"
#include "runnel/ops/core/register.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/files/register.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/linalg/register.h"
#include "runnel/ops/lists/register.h"
#include "runnel/ops/nn/register.h"
#include "runnel/ops/parsing/register.h"
#include "runnel/ops/products/register.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/random/register.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/ops/sequences/register.h"
#include "runnel/ops/signal/register.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/special/register.h"
#include "runnel/ops/state/register.h"
#include "runnel/ops/strings/register.h"
#include "runnel/ops/tables/register.h"

namespace runnel {

OpRegistry& GlobalOpRegistry() {
  const internal::ForkDelay delay;  // A child would wait for ever for a half-made static.
  // Explicit calls, unlike static initialisers, survive a static link.
  static OpRegistry* const registry = [] {
    auto* ops = new OpRegistry();
    internal::RegisterCoreOps(*ops);
    internal::RegisterArrayOps(*ops);
    internal::RegisterElementwiseOps(*ops);
    internal::RegisterReductionOps(*ops);
    internal::RegisterProductOps(*ops);
    internal::RegisterConvolutionOps(*ops);
    internal::RegisterQuantizedOps(*ops);
    internal::RegisterNnOps(*ops);
    internal::RegisterStateOps(*ops);
    internal::RegisterControlOps(*ops);
    internal::RegisterListOps(*ops);
    internal::RegisterRandomOps(*ops);
    internal::RegisterTableOps(*ops);
    internal::RegisterFileOps(*ops);
    internal::RegisterImageOps(*ops);
    internal::RegisterSignalOps(*ops);
    internal::RegisterParsingOps(*ops);
    internal::RegisterStringOps(*ops);
    internal::RegisterSparseOps(*ops);
    internal::RegisterLinearAlgebraOps(*ops);
    internal::RegisterSpecialOps(*ops);
    internal::RegisterRecurrentOps(*ops);
    return ops;
  }();
  return *registry;
}

std::unique_ptr<Graph> NewGraph() {
  return std::make_unique<Graph>(GlobalOpRegistry(), internal::EvaluateNode);
}

}  // namespace runnel
