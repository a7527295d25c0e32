// The band forms (ops/kernel/band_form.h) of the copies that stand between the layers of a network.
// Call these only where KernelSetup::WantsBands. Each may offer nothing.
#pragma once

#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// For an op whose output has, for each pixel, those of `count` inputs from `first` on.
void OfferToJoinChannels(KernelSetup& s, int first, int count);

// For Pad and PadV2.
void OfferToPad(KernelSetup& s);

}  // namespace runnel::internal
