// The test kit under TensorFlow's names.
#pragma once

#include "runnel/compat/op_kernel.h"
#include "runnel/compat/testing/test.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/ops_test_base.h"

namespace tensorflow {

using runnel::OpsTestBase;

namespace test {
using namespace ::runnel::test;
}

}  // namespace tensorflow
