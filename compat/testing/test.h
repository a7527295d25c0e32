// GoogleTest, with TensorFlow's assertions on a status.
#pragma once

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runnel/compat/status.h"
#include "runnel/testing/expect_status.h"

#define TF_EXPECT_OK RUNNEL_EXPECT_OK
#define TF_ASSERT_OK RUNNEL_ASSERT_OK
#define TF_ASSERT_OK_AND_ASSIGN RUNNEL_ASSERT_OK_AND_ASSIGN

namespace tensorflow::testing {

inline std::string TmpDir() { return ::testing::TempDir(); }

}  // namespace tensorflow::testing
