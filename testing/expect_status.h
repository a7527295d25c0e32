// GoogleTest assertions on an absl::Status or an absl::StatusOr.
#pragma once

#include "gtest/gtest.h"
#include "runnel/base/status.h"

#define RUNNEL_EXPECT_OK(...) EXPECT_TRUE(::runnel::test::IsOk(__VA_ARGS__))
#define RUNNEL_ASSERT_OK(...) ASSERT_TRUE(::runnel::test::IsOk(__VA_ARGS__))

// RUNNEL_EXPECT_ERROR(result, "rank 2", "[3]") expects an error whose message has all those parts.
#define RUNNEL_EXPECT_ERROR(...) EXPECT_TRUE(::runnel::test::IsError(__VA_ARGS__))

// Assigns the value of `...`, an absl::StatusOr, to `target` (which may be a declaration), or ends
// the test.
#define RUNNEL_ASSERT_OK_AND_ASSIGN(target, ...) \
  RUNNEL_INTERNAL_ASSERT_ASSIGN(RUNNEL_INTERNAL_JOIN(runnel_result_, __LINE__), target, __VA_ARGS__)
#define RUNNEL_INTERNAL_ASSERT_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                             \
  RUNNEL_ASSERT_OK(result);                                \
  target = *std::move(result)

namespace runnel {
namespace internal {

::testing::AssertionResult IsErrorWith(const absl::Status& status,
                                       std::initializer_list<absl::string_view> parts);

}  // namespace internal

namespace test {

::testing::AssertionResult IsOk(const absl::Status& status);
template <typename T>
::testing::AssertionResult IsOk(const absl::StatusOr<T>& result) {
  return IsOk(result.status());
}

// Whether it is an error, and each of `parts` is in its code's name or its message.
template <typename... Parts>
::testing::AssertionResult IsError(const absl::Status& status, const Parts&... parts) {
  return internal::IsErrorWith(status, {parts...});
}
template <typename T, typename... Parts>
::testing::AssertionResult IsError(const absl::StatusOr<T>& result, const Parts&... parts) {
  return internal::IsErrorWith(result.status(), {parts...});
}

}  // namespace test
}  // namespace runnel
