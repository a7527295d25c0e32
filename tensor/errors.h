// How the library makes errors, beyond InvalidArgument.
#pragma once

#include "runnel/tensor/status.h"

namespace runnel::internal {

// An error whose message is Text(pieces...).
template <typename... Pieces>
absl::Status Error(absl::StatusCode code, const Pieces&... pieces) {
  return MakeError(code, {pieces...});
}

// `status` with `context` and a colon before its message. OK stays OK.
absl::Status WithContext(const absl::Status& status, absl::string_view context);

// The exception that is being handled, as an error. Call it only inside a catch block.
absl::Status CaughtException();

}  // namespace runnel::internal
