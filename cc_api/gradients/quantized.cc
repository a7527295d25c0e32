#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {

void RegisterQuantizedGradients(GradientTable&) {}

}  // namespace runnel::internal
