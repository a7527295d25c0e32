#pragma once

#include "absl/strings/string_view.h"

namespace runnel {

// The two encodings of a Protocol Buffers message.
enum class MessageFormat { kBinary, kText };

// What to do with fields that Runnel's .proto files lack, such as a newer TensorFlow's. Binary
// keeps them, but they can be neither read from text nor written as text.
enum class UnknownFields { kRefuse, kDrop };

// Text for .pbtxt, .prototxt, .pbtext, .textproto and .txtpb, in any letter case; otherwise binary.
MessageFormat MessageFormatOf(absl::string_view path);

}  // namespace runnel
