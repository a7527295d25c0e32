#pragma once

#include <chrono>

namespace runnel::internal {

// Waits until the caller is the only thread of the process that is running or ready to run, for at
// most `patience`, and says whether it is. Without /proc it does not wait.
bool WaitUntilOthersSleep(std::chrono::milliseconds patience) noexcept;

}  // namespace runnel::internal
