#include "runnel/ops/tables/vocabulary.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/utf8.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

absl::Status CheckField(const VocabularyField& field) {
  const bool is_number = IsIndex(field.type) || field.type == DT_FLOAT || field.type == DT_DOUBLE;
  if (field.source == kLineNumber && field.type != DT_INT64) {
    return InvalidArgument("line numbers are int64, but the table needs ", field.type);
  }
  if (is_number || field.type == DT_STRING) return absl::OkStatus();
  return InvalidArgument("a text file cannot give type ", field.type);
}

absl::StatusOr<absl::string_view> Column(absl::string_view line, int64_t column, char delimiter) {
  for (int64_t i = 0; i < column; ++i) {
    const size_t end = line.find(delimiter);
    if (end == line.npos)
      return InvalidArgument("needs at least ", column + uint64_t{1}, " columns, but has ", i + 1);
    line.remove_prefix(end + 1);
  }
  return line.substr(0, line.find(delimiter));
}

bool ParseElement(absl::string_view text, Tensor& tensor, int64_t i) {
  void* data = tensor.data();
  switch (tensor.dtype()) {
    case DT_INT32:
      return absl::SimpleAtoi(text, static_cast<int32_t*>(data) + i);
    case DT_INT64:
      return absl::SimpleAtoi(text, static_cast<int64_t*>(data) + i);
    case DT_FLOAT:
      return absl::SimpleAtof(text, static_cast<float*>(data) + i);
    case DT_DOUBLE:
      return absl::SimpleAtod(text, static_cast<double*>(data) + i);
    default:
      static_cast<std::string*>(data)[i].assign(text.data(), text.size());
      return true;
  }
}

absl::Status ReadField(absl::string_view line, int64_t i, int64_t source,
                       const VocabularyFormat& format, Tensor& tensor) {
  if (source == kLineNumber) {
    static_cast<uint64_t*>(tensor.data())[i] = static_cast<uint64_t>(format.offset) + i;
    return absl::OkStatus();
  }
  if (source != kWholeLine) {
    RUNNEL_ASSIGN_OR_RETURN(line, Column(line, source, format.delimiter));
  }
  if (ParseElement(line, tensor, i)) {
    if (tensor.dtype() == DT_INT32) {
      static_cast<uint32_t*>(tensor.data())[i] += static_cast<uint32_t>(format.offset);
    }
    return absl::OkStatus();
  }
  return InvalidArgument("has \"", absl::Utf8SafeCHexEscape(line.substr(0, 100)),
                         "\", which is no ", tensor.dtype());
}

}  // namespace

absl::StatusOr<std::string> TidyVocabulary(std::string text) {
  absl::string_view rest = text;
  while (WithoutByteOrderMark(rest).size() < rest.size()) rest = WithoutByteOrderMark(rest);
  text.erase(0, text.size() - rest.size());
  RUNNEL_RETURN_IF_ERROR(CheckNotUtf16(text));
  if (text.find('\n') == text.npos) std::ranges::replace(text, '\r', '\n');
  while (text.ends_with("\n\n") || text.ends_with("\n\r\n") || text.ends_with("\n\r"))
    text.pop_back();
  return text;
}

absl::Status ParseVocabulary(std::string text, const VocabularyFormat& format, Tensor& keys,
                             Tensor& values) {
  RUNNEL_RETURN_IF_ERROR(CheckField(format.key));
  RUNNEL_RETURN_IF_ERROR(CheckField(format.value));
  if (!format.is_verbatim) {
    RUNNEL_ASSIGN_OR_RETURN(text, TidyVocabulary(std::move(text)));
  }
  absl::string_view rest = text;
  // A CR alone after the last LF is no line.
  if (rest == "\r" || text.ends_with("\n\r")) rest.remove_suffix(1);
  if (rest.empty()) return InvalidArgument("the file is empty");
  const int64_t present = std::ranges::count(rest, '\n') + (rest.back() != '\n');
  const int64_t lines = format.lines < 0 ? present : format.lines;
  if (lines > present)
    return InvalidArgument("vocab_size is ", lines, ", but there are only ", present, " lines");
  RUNNEL_ASSIGN_OR_RETURN(keys, Tensor::Allocate(format.key.type, {lines}));
  RUNNEL_ASSIGN_OR_RETURN(values, Tensor::Allocate(format.value.type, {lines}));
  for (const int64_t i : Watched(lines, 40)) {
    absl::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    absl::ConsumeSuffix(&line, "\r");
    absl::Status status = line.empty() ? InvalidArgument("is empty")
                                       : ReadField(line, i, format.key.source, format, keys);
    if (status.ok()) status = ReadField(line, i, format.value.source, format, values);
    if (!status.ok()) return InvalidArgument("line ", i + 1, " ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
