#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {

void RegisterRecurrentGradients(GradientTable&) {}

}  // namespace runnel::internal
