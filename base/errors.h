// How the library makes errors, beyond InvalidArgument.
#pragma once

#include "runnel/base/status.h"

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

// The edge of the API: gives what `work` returns, or the exception that it throws as an error,
// after `context` if there is one. Below the edge, exceptions simply pass. They come from users'
// code, from an interruption, and from failed allocations. The library survives those of tensors,
// and of anything else whose size its input decides; it does not plan for a failure to get a few
// bytes.
template <typename Work>
std::invoke_result_t<Work> Guarded(const Work& work, absl::string_view context = {}) {
  try {
    return work();
  } catch (...) {
    return context.empty() ? CaughtException() : WithContext(CaughtException(), context);
  }
}

}  // namespace runnel::internal
