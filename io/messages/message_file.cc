#include "runnel/io/messages/message_file.h"

#include <sys/resource.h>

#include <algorithm>
#include <limits>
#include <new>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "runnel/base/address_space.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/input_file.h"
#include "runnel/base/utf8.h"
#include "runnel/graph/graphdef/protobuf_messages.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/io/messages/unknown_fields.h"

namespace runnel::internal {
namespace {

namespace protobuf = google::protobuf;

constexpr size_t kMaxMessageBytes = std::numeric_limits<int>::max();
constexpr int kMaxDepth = 100;  // The binary parser's limit.
constexpr size_t kHeadBytes = 1024;
// Stays in the L2 cache between the kernel's copy and the parser's.
constexpr int kBlockBytes = 64 << 10;

// A message whose map has failed to grow crashes when it is freed. So where the address space is
// limited, a parser gets no block for which there may be no room.
class GuardedStream final : public protobuf::io::ZeroCopyInputStream {
 public:
  explicit GuardedStream(ZeroCopyInputStream& blocks) : blocks_(blocks) {}

  // For bytes that are in memory, which parse faster as one block.
  static int ArrayBlockBytes() { return IsLimited() ? kBlockBytes : -1; }

  bool Next(const void** data, int* size) override {
    constexpr size_t kMaxGrowth = 256;  // From two bytes that stand for a whole empty message.
    if (is_limited_ && !HasAddressSpaceFor(kMaxGrowth * kBlockBytes)) throw std::bad_alloc();
    return blocks_.Next(data, size);
  }
  void BackUp(int count) override { blocks_.BackUp(count); }
  bool Skip(int count) override { return blocks_.Skip(count); }
  int64_t ByteCount() const override { return blocks_.ByteCount(); }

 private:
  static bool IsLimited() {
    rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  }

  ZeroCopyInputStream& blocks_;
  const bool is_limited_ = IsLimited();
};

// A parser skips the fields that it does not know, so a message of another type may well parse.
bool HasKnownField(const protobuf::Message& message) {
  std::vector<const protobuf::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return !fields.empty();
}

// Whether at most one letter was added, dropped or changed, or two were swapped.
bool IsSlipOf(absl::string_view typed, absl::string_view known) {
  const size_t start = std::ranges::mismatch(typed, known).in1 - typed.begin();
  typed.remove_prefix(start);
  known.remove_prefix(start);
  while (!typed.empty() && !known.empty() && typed.back() == known.back()) {
    typed.remove_suffix(1);
    known.remove_suffix(1);
  }
  return (typed.size() <= 1 && known.size() <= 1) ||
         (typed.size() == 2 && std::ranges::is_permutation(typed, known));
}

class TextErrors : public TextErrorSink {
 public:
  explicit TextErrors(absl::string_view source) : source_(source) {}

  const absl::Status& first_error() const { return first_error_; }
  const absl::Status& first_unknown_field() const { return first_unknown_field_; }

  void OnError(int line, int column, absl::string_view message) override {
    if (first_error_.ok()) first_error_ = At(line, column, message);
  }

  // An unknown field is taken to come from a newer writer, unless it is nearly a known one: to skip
  // a mistyped `float_val` would turn a tensor into zeros.
  void OnWarning(int line, int column, absl::string_view message) override {
    // Message type "runnel.NodeDef" has no field named "inptu".
    const std::vector<std::string> parts = absl::StrSplit(message, '"');
    const auto* pool = protobuf::DescriptorPool::generated_pool();
    const auto* type = parts.size() == 5 ? pool->FindMessageTypeByName(parts[1]) : nullptr;
    // The only other warning is of an extension that is skipped.
    if (!type) return first_unknown_field_.Update(At(line, column, message));
    const std::string problem = Text(type->name(), " has no field \"", parts[3], "\"");
    for (int i = 0; i < type->field_count(); ++i) {
      const absl::string_view known = type->field(i)->name();
      if (!IsSlipOf(absl::AsciiStrToLower(parts[3]), known)) continue;
      return OnError(line, column, Text(problem, "; did you mean \"", known, "\"?"));
    }
    first_unknown_field_.Update(At(line, column, problem));
  }

 private:
  absl::Status At(int line, int column, absl::string_view message) const {
    return InvalidArgument(source_, ":", line + 1, ":", column + 1, ": ", message);
  }

  absl::string_view source_;
  absl::Status first_error_;
  absl::Status first_unknown_field_;
};

// Text may spell out the message in an Any, under its name in TensorFlow's package. The fields of
// one that Runnel lacks are all skipped. So are those of an Any directly inside another, since the
// parser does not count that step against its limit on depth.
class AnyTypeFinder : public protobuf::TextFormat::Finder {
 public:
  const protobuf::Descriptor* FindAnyType(const protobuf::Message&, const std::string&,
                                          const std::string& name) const override {
    const auto* type = protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(
        absl::StrReplaceAll(name, {{"tensorflow.", "runnel."}}));
    return type && type->full_name() != "google.protobuf.Any" ? type
                                                              : protobuf::Empty::descriptor();
  }
};

// An error if the bytes that begin with `head` are known to be something other than `message`.
absl::Status CheckKind(bool parsed, absl::string_view head, absl::string_view source,
                       const protobuf::Message& message) {
  const absl::string_view type = message.GetDescriptor()->name();
  if (type == "GraphDef" && BeginsAsSavedModel(head)) {
    return InvalidArgument(source, ": is a SavedModel, not a GraphDef; use LoadSavedModel");
  }
  if (type == "GraphDef" && !parsed && BeginsAsMetaGraph(head)) {
    return InvalidArgument(source, ": is a MetaGraphDef, not a GraphDef; use LoadModel");
  }
  const std::string kind = parsed ? "" : ForeignKind(head, source);
  if (kind.empty()) return absl::OkStatus();
  return InvalidArgument(source, ": is not a ", type, ", but ", kind);
}

absl::Status ParseText(absl::string_view text, absl::string_view source, protobuf::Message& message,
                       UnknownFields unknown) {
  RUNNEL_RETURN_IF_ERROR(WithContext(CheckNotUtf16(text), source));
  text = WithoutByteOrderMark(text);
  if (absl::StrContains(text, '\r') && !absl::StrContains(text, '\n')) {
    // Only a line feed ends a comment.
    return ParseText(absl::StrReplaceAll(text, {{"\r", "\n"}}), source, message, unknown);
  }
  TextErrors errors(source);
  const AnyTypeFinder finder;
  protobuf::TextFormat::Parser parser;
  parser.SetFinder(&finder);
  parser.RecordErrorsTo(&errors);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxDepth);
  protobuf::io::ArrayInputStream blocks(text.data(), static_cast<int>(text.size()),
                                        GuardedStream::ArrayBlockBytes());
  GuardedStream stream(blocks);
  const bool parsed = parser.Parse(&stream, &message) && errors.first_error().ok();
  RUNNEL_RETURN_IF_ERROR(CheckKind(parsed, text, source, message));
  if (parsed) {
    // This builds a graph's maps, which would otherwise happen in some run, under a lock that
    // Protocol Buffers keeps if it finds no memory.
    static_cast<void>(message.ByteSizeLong());
    const absl::Status& skipped = errors.first_unknown_field();
    if (skipped.ok() || !HasKnownField(message)) return skipped;
    return unknown == UnknownFields::kDrop ? absl::OkStatus() : WouldBeLost(skipped.message());
  }
  if (!LooksLikeText(text)) {
    return InvalidArgument(source, ": was read as text, but looks binary; a binary ",
                           message.GetDescriptor()->name(), "'s name ends in .pb");
  }
  RUNNEL_RETURN_IF_ERROR(errors.first_error());
  return InvalidArgument(source, ": is not a text ", message.GetDescriptor()->name());
}

// `head` is the start of the bytes that `message` was parsed from.
absl::Status CheckBinary(bool parsed, absl::string_view head, absl::string_view source,
                         const protobuf::Message& message) {
  parsed = parsed && (head.empty() || HasKnownField(message));
  RUNNEL_RETURN_IF_ERROR(CheckKind(parsed, head, source, message));
  if (parsed) return absl::OkStatus();
  const absl::string_view type = message.GetDescriptor()->name();
  if (LooksLikeText(head) || IsUtf16(head)) {
    return InvalidArgument(source, ": was read as binary, but looks like text; a text ", type,
                           "'s name ends in .pbtxt");
  }
  return InvalidArgument(source, ": is not a binary ", type, ": it is of another kind, cut short, ",
                         "damaged, or nested more than ", kMaxDepth, " deep");
}

// Parsing block by block, unlike from a mapping or a string, never holds the weights twice.
class BlockReader : public protobuf::io::CopyingInputStream {
 public:
  explicit BlockReader(InputFile& file) : file_(file) {}

  const std::string& head() const { return head_; }

  int Read(void* buffer, int capacity) override {
    const size_t count = file_.Read(buffer, capacity);
    head_.append(static_cast<char*>(buffer), std::min(count, kHeadBytes - head_.size()));
    return static_cast<int>(count);
  }

 private:
  InputFile& file_;
  std::string head_;
};

// Runs `parse` with protobuf's log silenced, and leaves `message` empty if it fails.
template <typename Parse>
absl::Status Quietly(absl::string_view source, protobuf::Message& message, Parse parse) {
  const ProtobufSilencer silencer;
  absl::Status status;
  try {
    status = parse();
  } catch (...) {
    status = WithContext(CaughtException(), source);
  }
  if (!status.ok()) message.Clear();
  return status;
}

absl::Status CheckSize(size_t bytes) {
  if (bytes <= kMaxMessageBytes) return absl::OkStatus();
  return InvalidArgument("has ", bytes, " bytes, but its format's limit is ", kMaxMessageBytes);
}

}  // namespace

absl::Status ParseMessage(absl::string_view bytes, MessageFormat format, absl::string_view source,
                          protobuf::Message& message) {
  return Quietly(source, message, [&] {
    RUNNEL_RETURN_IF_ERROR(WithContext(CheckSize(bytes.size()), source));
    if (format == MessageFormat::kText) {
      return ParseText(bytes, source, message, UnknownFields::kDrop);
    }
    protobuf::io::ArrayInputStream blocks(bytes.data(), static_cast<int>(bytes.size()),
                                          GuardedStream::ArrayBlockBytes());
    GuardedStream stream(blocks);
    const bool parsed = message.ParseFromZeroCopyStream(&stream);
    return CheckBinary(parsed, bytes, source, message);
  });
}

absl::Status ReadMessage(const std::string& path, protobuf::Message& message,
                         UnknownFields unknown) {
  return ReadMessage(path, MessageFormatOf(path), message, unknown);
}

absl::Status ReadMessage(const std::string& path, MessageFormat format, protobuf::Message& message,
                         UnknownFields unknown) {
  return Quietly(path, message, [&]() -> absl::Status {
    InputFile file(path, kMaxMessageBytes);
    if (format == MessageFormat::kText) {
      RUNNEL_ASSIGN_OR_RETURN(const std::string text, file.ReadAll());
      return ParseText(text, path, message, unknown);
    }
    BlockReader reader(file);
    protobuf::io::CopyingInputStreamAdaptor blocks(&reader, kBlockBytes);
    GuardedStream stream(blocks);
    const bool parsed = message.ParseFromZeroCopyStream(&stream);
    RUNNEL_RETURN_IF_ERROR(file.status());
    return CheckBinary(parsed, reader.head(), path, message);
  });
}

absl::StatusOr<std::string> SerializeMessage(const protobuf::Message& message, MessageFormat format,
                                             UnknownFields unknown) {
  const ProtobufSilencer silencer;
  const size_t size = message.ByteSizeLong();
  RUNNEL_RETURN_IF_ERROR(CheckSize(size));
  std::string bytes;
  if (format == MessageFormat::kText) {
    if (unknown == UnknownFields::kRefuse) RUNNEL_RETURN_IF_ERROR(CheckAllFieldsKnown(message));
    protobuf::TextFormat::Printer printer;
    printer.SetHideUnknownFields(true);  // They would be printed by number, which nothing reads.
    if (!printer.PrintToString(message, &bytes)) return absl::InternalError("cannot be printed");
    RUNNEL_RETURN_IF_ERROR(CheckSize(bytes.size()));
  } else {
    bytes.resize(size);
    protobuf::io::ArrayOutputStream array(bytes.data(), static_cast<int>(size));
    protobuf::io::CodedOutputStream stream(&array);
    stream.SetSerializationDeterministic(true);
    message.SerializeWithCachedSizes(&stream);
  }
  return bytes;
}

}  // namespace runnel::internal
