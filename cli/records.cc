// The `records` command, and record files as feeds.

#include "runnel/cli/records.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "runnel/base/files/file.h"
#include "runnel/cli/commands.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/records/compressed_file.h"
#include "runnel/io/records/record_file.h"
#include "runnel/proto/example.pb.h"

namespace runnel::cli {
namespace {

using internal::Text;

// A line on a terminal's standard error that first appears after half a second.
class Progress {
 public:
  explicit Progress(const std::string& path) {
    std::error_code error;
    const uint64_t bytes = std::filesystem::file_size(path, error);
    if (!error) file_bytes_ = bytes;
  }
  ~Progress() { Erase(); }

  void Update(uint64_t records, uint64_t bytes_read) {
    if (!on_terminal_ || Clock::now() < next_update_) return;
    next_update_ = Clock::now() + std::chrono::milliseconds(100);
    std::cerr << Text(kEraseLine, records, " records",
                      file_bytes_ > 0 ? Text(", ", 100 * bytes_read / file_bytes_, "%") : "");
    shown_ = true;
  }

  void Erase() {
    if (shown_) std::cerr << kEraseLine;
    shown_ = false;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* kEraseLine = "\r\033[K";

  const bool on_terminal_ = isatty(STDERR_FILENO);
  uint64_t file_bytes_ = 0;  // 0 for a pipe.
  Clock::time_point next_update_ = Clock::now() + std::chrono::milliseconds(500);
  bool shown_ = false;
};

// `visit` may take the record's bytes.
absl::Status ForEachRecord(const std::string& path, const RecordReaderOptions& options,
                           Progress& progress, absl::FunctionRef<void(std::string&)> visit) {
  RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path, options));
  uint64_t count = 0;
  for (std::string record; reader.Next(&record);) {
    visit(record);
    progress.Update(++count, reader.file_bytes_read());
  }
  return reader.status();
}

constexpr int kShownValues = 8;
constexpr size_t kShownBytes = 48;

// Binary data, such as an image, is escaped, and text is not.
std::string ValueText(const std::string& bytes) {
  const std::string start = bytes.substr(0, kShownBytes);
  const bool is_text = std::ranges::none_of(
      start, [](char byte) { return absl::ascii_iscntrl(byte) && !absl::ascii_isspace(byte); });
  return Text("\"", is_text ? absl::Utf8SafeCHexEscape(start) : absl::CHexEscape(start), "\"",
              start.size() < bytes.size() ? Text("... (", bytes.size(), " bytes)") : "");
}
std::string ValueText(float value) { return Tensor(value).SummarizeValue(1); }
std::string ValueText(int64_t value) { return Text(value); }

template <typename List>
std::string ListText(const char* kind, const List& values) {
  std::vector<std::string> shown;
  for (int i = 0; i < std::min(values.size(), kShownValues); ++i) {
    shown.push_back(ValueText(values[i]));
  }
  if (values.size() > kShownValues) shown.emplace_back("...");
  return Text(kind, "[", values.size(), "] [", absl::StrJoin(shown, ", "), "]");
}

std::string FeatureText(const Feature& feature) {
  if (feature.has_bytes_list()) return ListText("bytes", feature.bytes_list().value());
  if (feature.has_float_list()) return ListText("float", feature.float_list().value());
  if (feature.has_int64_list()) return ListText("int64", feature.int64_list().value());
  return "unset";
}

template <typename Value>
std::map<std::string, const Value*> ByName(const google::protobuf::Map<std::string, Value>& map) {
  std::map<std::string, const Value*> sorted;
  for (const auto& [name, value] : map) sorted[absl::Utf8SafeCHexEscape(name)] = &value;
  return sorted;
}

void PrintRecord(uint64_t number, const std::string& record) {
  // On the wire, an Example is a SequenceExample with only a context.
  SequenceExample example;
  std::cout << "record " << number << ": ";
  if (!internal::ParseMessage(record, MessageFormat::kBinary, "", example).ok() ||
      !(example.has_context() || example.has_feature_lists())) {
    std::cout << ValueText(record) << '\n';
    return;
  }
  std::cout << (example.has_feature_lists() ? "SequenceExample\n" : "Example\n");
  for (const auto& [name, feature] : ByName(example.context().feature())) {
    std::cout << "  " << name << ": " << FeatureText(*feature) << '\n';
  }
  for (const auto& [name, list] : ByName(example.feature_lists().feature_list())) {
    const int steps = list->feature_size();
    std::cout << "  " << name << ": " << steps << (steps == 1 ? " step\n" : " steps\n");
    for (int i = 0; i < std::min(steps, kShownValues); ++i) {
      std::cout << "    " << FeatureText(list->feature(i)) << '\n';
    }
    if (steps > kShownValues) std::cout << "    ...\n";
  }
}

}  // namespace

bool IsRecordFileName(absl::string_view path) {
  if (CompressionOf(path) != Compression::kNone) path = path.substr(0, path.rfind('.'));
  return HasExtension(path, ".tfrecord") || HasExtension(path, ".tfrecords");
}

absl::StatusOr<Tensor> ReadRecordFeed(const std::string& path) {
  std::vector<std::string> records;
  Progress progress(path);
  RUNNEL_RETURN_IF_ERROR(ForEachRecord(
      path, {}, progress, [&](std::string& record) { records.push_back(std::move(record)); }));
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DT_STRING, {std::ssize(records)}));
  std::ranges::move(records, tensor.flat<std::string>().data());
  return tensor;
}

absl::Status ShowRecords(const Arguments& arguments) {
  RecordReaderOptions options;
  for (const Compression kind : {Compression::kNone, Compression::kGzip, Compression::kZlib}) {
    if (arguments.compression == internal::CompressionName(kind)) options.compression = kind;
  }
  int64_t count = 0;
  Progress progress(arguments.model);
  RUNNEL_RETURN_IF_ERROR(
      ForEachRecord(arguments.model, options, progress, [&](std::string& record) {
        if (count < arguments.head) {
          progress.Erase();
          PrintRecord(count, record);
        }
        ++count;
      }));
  progress.Erase();
  std::cout << count << (count == 1 ? " record\n" : " records\n");
  return absl::OkStatus();
}

}  // namespace runnel::cli
