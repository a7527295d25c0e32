// Where Protocol Buffers reports errors, which changed with its release 22.
#pragma once

#include "absl/strings/string_view.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/stubs/common.h"

namespace runnel::internal {

// Takes the text parser's messages, which would otherwise be printed. Lines count from 0.
class TextErrorSink : public google::protobuf::io::ErrorCollector {
 protected:
  virtual void OnError(int /*line*/, int /*column*/, absl::string_view /*message*/) {}
  virtual void OnWarning(int /*line*/, int /*column*/, absl::string_view /*message*/) {}

 private:
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string& message) final {
    OnError(line, column, message);
  }
  void AddWarning(int line, int column, const std::string& message) final {
    OnWarning(line, column, message);
  }
#else
  void RecordError(int line, int column, absl::string_view message) final {
    OnError(line, column, message);
  }
  void RecordWarning(int line, int column, absl::string_view message) final {
    OnWarning(line, column, message);
  }
#endif
};

// While one lives, the binary parser prints nothing. Later releases log through Abseil, whose
// settings are the program's.
#if GOOGLE_PROTOBUF_VERSION < 4022000
using ProtobufSilencer = google::protobuf::LogSilencer;
#else
struct [[maybe_unused]] ProtobufSilencer {};
#endif

}  // namespace runnel::internal
