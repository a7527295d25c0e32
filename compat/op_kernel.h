// Custom ops under TensorFlow's names.
#pragma once

#include "runnel/compat/env.h"
#include "runnel/compat/graph.h"
#include "runnel/ops/custom/register_op.h"

namespace tensorflow {

using runnel::DEVICE_CPU, runnel::DEVICE_GPU;
using runnel::OpInputList, runnel::OpOutputList;
using runnel::OpKernel, runnel::OpKernelConstruction, runnel::OpKernelContext;

namespace shape_inference {
using namespace ::runnel::shape_inference;
}

}  // namespace tensorflow
