#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {

void RegisterLinearAlgebraGradients(GradientTable&) {}

}  // namespace runnel::internal
