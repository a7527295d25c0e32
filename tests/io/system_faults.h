// This test program has its own fsync, renameat and linkat. Saving passes through the first two
// between any two of its steps, so a test can meet every state. Nothing really is synced.
#pragma once

#include <functional>

#include "absl/status/status.h"

namespace runnel::test {

// Calls `step` before each sync and each rename that `work` makes on this thread. The call then
// fails with the errno that `step` returns, unless that is 0.
absl::Status AtEachStep(const std::function<int()>& step,
                        const std::function<absl::Status()>& work);

// Runs `work` in a child process that is killed before the step with this number. False if it had
// fewer steps.
bool KillAtStep(int number, const std::function<absl::Status()>& work);

// Whether this thread has synced the file since the last AtEachStep began.
bool WasSynced(const char* path);

inline bool has_hard_links = true;

}  // namespace runnel::test
