#include "runnel/testing/expect_status.h"

#include "absl/strings/match.h"

namespace runnel {

::testing::AssertionResult test::IsOk(const absl::Status& status) {
  if (status.ok()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << status;
}

::testing::AssertionResult internal::IsErrorWith(const absl::Status& status,
                                                 std::initializer_list<absl::string_view> parts) {
  if (status.ok()) return ::testing::AssertionFailure() << "there is no error";
  const std::string text = status.ToString();
  for (const absl::string_view part : parts) {
    if (absl::StrContains(text, part)) continue;
    return ::testing::AssertionFailure() << "\"" << part << "\" is not in: " << text;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace runnel
