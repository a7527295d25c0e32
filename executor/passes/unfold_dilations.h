#pragma once

#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// For graphs that are written out. TensorFlow's own CPU kernel refuses a dilated depthwise
// convolution, so each becomes a plain one between SpaceToBatchND and BatchToSpaceND, as its Python
// API writes it. One with strides, or on images of unknown size, stays as it is.
void UnfoldDepthwiseDilations(Subgraph& subgraph);

}  // namespace runnel::internal
