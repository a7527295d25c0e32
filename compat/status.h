// TensorFlow's spellings of absl::Status, its codes and its macros.
#pragma once

#include "runnel/base/status.h"
#include "runnel/compat/logging.h"
#include "runnel/compat/strings.h"

#define TF_RETURN_IF_ERROR RUNNEL_RETURN_IF_ERROR
#define TF_ASSIGN_OR_RETURN RUNNEL_ASSIGN_OR_RETURN

#define TF_RETURN_WITH_CONTEXT_IF_ERROR(status, ...)                      \
  do {                                                                    \
    if (::absl::Status runnel_status = (status); !runnel_status.ok()) {   \
      ::tensorflow::errors::AppendToMessage(&runnel_status, __VA_ARGS__); \
      return runnel_status;                                               \
    }                                                                     \
  } while (false)

#define TF_CHECK_OK(...)                                                         \
  for (const ::absl::Status runnel_status = (__VA_ARGS__); !runnel_status.ok();) \
  RUNNEL_INTERNAL_LOG_FATAL << #__VA_ARGS__ " failed: " << runnel_status << " "
#define TF_QCHECK_OK TF_CHECK_OK
#define TF_DCHECK_OK RUNNEL_INTERNAL_IN_DEBUG TF_CHECK_OK

// Calls X(name in errors, name in error) for each kind of error.
#define RUNNEL_INTERNAL_FOR_EACH_CODE(X)     \
  X(Cancelled, CANCELLED)                    \
  X(Unknown, UNKNOWN)                        \
  X(InvalidArgument, INVALID_ARGUMENT)       \
  X(DeadlineExceeded, DEADLINE_EXCEEDED)     \
  X(NotFound, NOT_FOUND)                     \
  X(AlreadyExists, ALREADY_EXISTS)           \
  X(PermissionDenied, PERMISSION_DENIED)     \
  X(ResourceExhausted, RESOURCE_EXHAUSTED)   \
  X(FailedPrecondition, FAILED_PRECONDITION) \
  X(Aborted, ABORTED)                        \
  X(OutOfRange, OUT_OF_RANGE)                \
  X(Unimplemented, UNIMPLEMENTED)            \
  X(Internal, INTERNAL)                      \
  X(Unavailable, UNAVAILABLE)                \
  X(DataLoss, DATA_LOSS)                     \
  X(Unauthenticated, UNAUTHENTICATED)

namespace tensorflow {

using absl::OkStatus, absl::Status, absl::StatusOr;

namespace error {

#define RUNNEL_INTERNAL_CODE(Name, NAME) NAME = static_cast<int>(absl::StatusCode::k##Name),
enum Code : int { OK = 0, RUNNEL_INTERNAL_FOR_EACH_CODE(RUNNEL_INTERNAL_CODE) };
#undef RUNNEL_INTERNAL_CODE

inline bool operator==(Code a, absl::StatusCode b) { return static_cast<absl::StatusCode>(a) == b; }

}  // namespace error

namespace errors {

using Code = error::Code;

// errors::NotFound("no ", name) makes an error, and errors::IsNotFound(status) tells one.
#define RUNNEL_INTERNAL_ERROR(Name, NAME)                                 \
  template <typename... Pieces>                                           \
  Status Name(const Pieces&... pieces) {                                  \
    return Status(absl::StatusCode::k##Name, strings::StrCat(pieces...)); \
  }                                                                       \
  using absl::Is##Name;
RUNNEL_INTERNAL_FOR_EACH_CODE(RUNNEL_INTERNAL_ERROR)
#undef RUNNEL_INTERNAL_ERROR

template <typename... Pieces>
void AppendToMessage(Status* status, const Pieces&... pieces) {
  *status = Status(status->code(), strings::StrCat(status->message(), "\n\t", pieces...));
}

}  // namespace errors
}  // namespace tensorflow
