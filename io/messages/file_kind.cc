#include "runnel/io/messages/file_kind.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runnel/base/files/input_file.h"
#include "runnel/base/utf8.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/tflite/reader.h"

namespace runnel::internal {
namespace {

struct Magic {
  size_t offset;
  absl::string_view bytes;
  absl::string_view kind;
  bool may_be_keras = false;
};

constexpr Magic kMagics[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; run git lfs pull"},
    {0, "\x89HDF\r\n", "an HDF5 file", true},
    {0, "PK\x03\x04", "a zip archive, which must be unpacked unless it is a .keras model", true},
    {0, "\x1f\x8b", "a gzip archive; unpack it"},
    {4, "TFL3", "a TensorFlow Lite (.tflite) model; load it with LoadModel"},
};

// Room for a licence in comments, above a text file's first field.
constexpr size_t kHeadBytes = 4096;

// The first field name of a text message.
absl::string_view FirstWord(absl::string_view text) {
  text = WithoutByteOrderMark(text);
  while (absl::StartsWith(text = absl::StripLeadingAsciiWhitespace(text), "#")) {
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  return text.substr(0, text.find_first_of(" \t\r\n:{<"));
}

}  // namespace

std::string HeadOf(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return "";
  std::string head(kHeadBytes, '\0');
  head.resize(InputFile(path).Read(head.data(), head.size()));
  return head;
}

bool LooksLikeText(absl::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, kHeadBytes), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  });
}

std::string ForeignKind(absl::string_view head, absl::string_view path) {
  for (const auto& [offset, bytes, kind, may_be_keras] : kMagics) {
    if (offset > head.size() || !absl::StartsWith(head.substr(offset), bytes)) continue;
    return may_be_keras ? Text(kind, "; ", KerasAdvice(path)) : Text(kind);
  }
  return "";
}

std::string KerasAdvice(absl::string_view path) {
  return Text("export a Keras model as a SavedModel with this line of Python: import keras; ",
              "keras.models.load_model(\"",
              absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"\"", "\\\""}}),
              "\", compile=False).export(\"exported\")");
}

bool BeginsAsSavedModel(absl::string_view head) {
  const absl::string_view word = FirstWord(head);
  // Schema version 1, and then the tag of a MetaGraphDef.
  return absl::StartsWith(head, "\x08\x01\x12") || word == "saved_model_schema_version" ||
         word == "meta_graphs";
}

bool BeginsAsGraphDef(absl::string_view head) {
  // The tag of a node is also a line feed, with which any text may begin.
  return FirstWord(head) == "node" ||
         (absl::StartsWith(head, "\x0a") && absl::StrContains(head, '\x12'));
}

bool BeginsAsMetaGraph(absl::string_view head) {
  const absl::string_view word = FirstWord(head);
  if (word == "meta_info_def" || word == "graph_def") return true;
  // Its first message has a version, perhaps, and then a list of ops. A node has a name and then
  // its op's name, which cannot begin with the tag of an op.
  uint64_t size = 0;
  const auto enters = [&](absl::string_view tag) {
    return absl::ConsumePrefix(&head, tag) && ConsumeVarint(head, size);
  };
  if (!enters("\x0a")) return false;
  if (enters("\x0a")) head.remove_prefix(std::min<uint64_t>(size, head.size()));
  return enters("\x12") && size > 0 && enters("\x0a") && enters("\x0a");
}

bool BeginsAsTfLite(absl::string_view head) {
  // The name of a GraphDef's first node begins at the same place. But the tag before it is no
  // multiple of 4, as the offset that begins a FlatBuffer is.
  return IsTfLite(head) && head[0] % 4 == 0;
}

}  // namespace runnel::internal
