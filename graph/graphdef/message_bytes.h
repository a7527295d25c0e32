#pragma once

#include <optional>
#include <string>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/message_lite.h"

namespace runnel::internal {

// Equal messages give equal bytes, whereas Protocol Buffers by itself writes a map in any order.
// Nothing for a message past 2 GB.
inline std::optional<std::string> CanonicalBytes(const google::protobuf::MessageLite& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream output(&bytes);
    google::protobuf::io::CodedOutputStream stream(&output);
    stream.SetSerializationDeterministic(true);
    if (!message.SerializeToCodedStream(&stream)) return std::nullopt;
  }
  return bytes;
}

}  // namespace runnel::internal
