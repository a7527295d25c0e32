// Refusing to lose the fields of a message that Runnel's .proto files lack.
#pragma once

#include "google/protobuf/message.h"
#include "runnel/base/status.h"

namespace runnel::internal {

// FAILED_PRECONDITION, which adds the remedy to a description of the field.
absl::Status WouldBeLost(absl::string_view field);

// That error for the first such field, at any depth.
absl::Status CheckAllFieldsKnown(const google::protobuf::Message& message);

}  // namespace runnel::internal
