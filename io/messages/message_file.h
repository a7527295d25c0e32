// Any Protocol Buffers message to and from bytes, with errors returned and nothing logged.
#pragma once

#include <string>

#include "google/protobuf/message.h"
#include "runnel/base/status.h"
#include "runnel/io/messages/message_format.h"

namespace runnel::internal {

// Errors begin with `source`, and for text with the line and column. They leave `message` empty.
absl::Status ParseMessage(absl::string_view bytes, MessageFormat format, absl::string_view source,
                          google::protobuf::Message& message);

// The same for a file, whose name gives the format.
absl::Status ReadMessage(const std::string& path, google::protobuf::Message& message,
                         UnknownFields unknown = UnknownFields::kDrop);
absl::Status ReadMessage(const std::string& path, MessageFormat format,
                         google::protobuf::Message& message, UnknownFields unknown);

// Equal messages give equal bytes.
absl::StatusOr<std::string> SerializeMessage(const google::protobuf::Message& message,
                                             MessageFormat format,
                                             UnknownFields unknown = UnknownFields::kRefuse);

}  // namespace runnel::internal
