#include "runnel/io/messages/message_format.h"

#include "runnel/base/files/file.h"

namespace runnel {

MessageFormat MessageFormatOf(absl::string_view path) {
  for (const char* extension : {".pbtxt", ".prototxt", ".pbtext", ".textproto", ".txtpb"}) {
    if (HasExtension(path, extension)) return MessageFormat::kText;
  }
  return MessageFormat::kBinary;
}

}  // namespace runnel
