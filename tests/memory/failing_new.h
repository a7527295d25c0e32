// This test program's operator new can be made to fail.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace runnel::test {

struct Failure {
  int64_t which = 0;     // The number of the allocation that fails,
  size_t min_bytes = 0;  // among those of at least this size.
  // Protocol Buffers loses a message that it fails to finish copying, which is then no test's
  // fault.
  bool copies_messages = false;
};

// Expects `work` to succeed or to run out of memory. Null if it never came to that allocation.
std::optional<absl::Status> WithFailure(const Failure& failure,
                                        absl::FunctionRef<absl::Status()> work);

int64_t CountAllocations(absl::FunctionRef<absl::Status()> work);

}  // namespace runnel::test
