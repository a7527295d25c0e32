#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {

void RegisterImageGradients(GradientTable&) {}

}  // namespace runnel::internal
