#pragma once

#include "absl/strings/string_view.h"

namespace runnel {

// The two encodings of a Protocol Buffers message.
enum class MessageFormat { kBinary, kText };

// Text for .pbtxt, .prototxt, .pbtext, .textproto and .txtpb, in any letter case; otherwise binary.
MessageFormat MessageFormatOf(absl::string_view path);

}  // namespace runnel
