// The whole test kit.
#pragma once

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/ops_test_base.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_images.h"
#include "runnel/testing/test_tensors.h"
