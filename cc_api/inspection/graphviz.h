#pragma once

#include <chrono>
#include <string>

#include "runnel/base/status.h"

namespace runnel::internal {

// Runs `dot` from the PATH, with no shell, and ends it if it takes longer than `patience`.
absl::StatusOr<std::string> DotToSvg(absl::string_view dot,
                                     std::chrono::seconds patience = std::chrono::seconds(30));

}  // namespace runnel::internal
