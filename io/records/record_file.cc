// A record is its length in 8 bytes, their checksum in 4, its data, and their checksum in 4.
// Numbers are little-endian.

#include "runnel/io/records/record_file.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "runnel/base/errors.h"
#include "runnel/base/utf8.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/records/compressed_file.h"
#include "runnel/proto/example.pb.h"

namespace runnel {
namespace {

using internal::Error;
using internal::MaskedCrc32c;
using internal::Text;

constexpr size_t kLengthBytes = 8;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kHeaderBytes = kLengthBytes + kChecksumBytes;
// Past this, memory is taken only as data arrives, so a file that is cut short costs little.
constexpr uint64_t kTrustedBytes = 1 << 20;

uint64_t DecodeNumber(absl::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  }
  return number;
}

std::string EncodeNumber(uint64_t number, size_t bytes) {
  std::string encoded;
  for (size_t i = 0; i < bytes; ++i) encoded += static_cast<char>(number >> (8 * i));
  return encoded;
}

// Protocol Buffers writes a key that is not UTF-8, and then refuses to read the message.
template <typename Map>
absl::Status CheckKeys(const Map& features) {
  for (const auto& [key, value] : features) {
    if (internal::ValidUtf8(key) == key) continue;
    return InvalidArgument("a feature's key must be UTF-8, got \"", absl::CHexEscape(key), "\"");
  }
  return absl::OkStatus();
}

absl::Status CheckKeysOfExample(const google::protobuf::Message& message) {
  if (const auto* example = dynamic_cast<const Example*>(&message)) {
    return CheckKeys(example->features().feature());
  }
  const auto* sequence = dynamic_cast<const SequenceExample*>(&message);
  if (!sequence) return absl::OkStatus();
  RUNNEL_RETURN_IF_ERROR(CheckKeys(sequence->context().feature()));
  return CheckKeys(sequence->feature_lists().feature_list());
}

absl::Status MovedFrom() { return absl::FailedPreconditionError("the writer has been moved from"); }

}  // namespace

RecordReader::RecordReader(const std::string& path, const RecordReaderOptions& options)
    : path_(path),
      compression_(options.compression.value_or(CompressionOf(path))),
      max_record_bytes_(options.max_record_bytes),
      input_(std::make_unique<internal::DecompressingReader>(path, compression_)) {}

RecordReader::RecordReader(RecordReader&& other) noexcept = default;
RecordReader& RecordReader::operator=(RecordReader&& other) noexcept = default;
RecordReader::~RecordReader() = default;

uint64_t RecordReader::file_bytes_read() const { return input_->file_bytes_read(); }

absl::StatusOr<RecordReader> RecordReader::Open(const std::string& path,
                                                const RecordReaderOptions& options) {
  return internal::Guarded(
      [&]() -> absl::StatusOr<RecordReader> {
        RecordReader reader(path, options);
        RUNNEL_RETURN_IF_ERROR(reader.input_->file_status());
        return reader;
      },
      path);
}

bool RecordReader::Next(std::string* record) {
  if (status_.ok()) {
    const absl::StatusOr<bool> found = ReadRecord(*record);
    if (found.value_or(false)) return true;
    status_ = input_->file_status();
    status_.Update(internal::WithContext(
        found.status(),
        Text(path_, ": record ", records_, " at offset ", offset_,
             compression_ == Compression::kNone ? "" : " of the uncompressed data")));
  }
  record->clear();
  return false;
}

absl::StatusOr<bool> RecordReader::ReadRecord(std::string& record) {
  return internal::Guarded([&]() -> absl::StatusOr<bool> {
    char header_bytes[kHeaderBytes];
    const absl::string_view header(header_bytes, input_->Read(header_bytes, kHeaderBytes));
    if (header.empty() && input_->damage().ok()) return false;
    if (header.size() < kHeaderBytes ||
        DecodeNumber(header.substr(kLengthBytes)) != MaskedCrc32c(header.substr(0, kLengthBytes))) {
      return BadHeader(header);
    }
    const uint64_t length = DecodeNumber(header.substr(0, kLengthBytes));
    if (length > max_record_bytes_) {
      return Error(absl::StatusCode::kResourceExhausted, "it claims ", length,
                   " bytes, but the limit is ", max_record_bytes_);
    }

    record.clear();
    while (record.size() < length) {
      const size_t have = record.size();
      record.resize(std::min<uint64_t>(length, 2 * have + kTrustedBytes));
      const size_t total = have + input_->Read(record.data() + have, record.size() - have);
      if (total < record.size())
        return EndedEarly(Text("after ", total, " of its ", length, " bytes"));
    }
    char checksum[kChecksumBytes];
    if (input_->Read(checksum, kChecksumBytes) < kChecksumBytes)
      return EndedEarly("in its checksum");
    if (DecodeNumber({checksum, kChecksumBytes}) != MaskedCrc32c(record)) {
      return absl::DataLossError("it is damaged: its data does not match its checksum");
    }
    ++records_;
    offset_ += kHeaderBytes + length + kChecksumBytes;
    return true;
  });
}

absl::Status RecordReader::BadHeader(absl::string_view header) const {
  const Compression seen = internal::CompressionOfBytes(header);
  if (records_ == 0 && seen != Compression::kNone) {
    return Error(absl::StatusCode::kDataLoss, "the data looks compressed with ",
                 internal::CompressionName(seen), ", but is read as ",
                 compression_ == Compression::kNone ? "plain" : "compressed only once");
  }
  if (header.size() < kHeaderBytes) return EndedEarly("in its header");
  return Error(absl::StatusCode::kDataLoss,
               records_ == 0 ? "this is not a TFRecord file, or it is damaged" : "it is damaged",
               ": its length does not match its checksum");
}

absl::Status RecordReader::EndedEarly(absl::string_view where) const {
  RUNNEL_RETURN_IF_ERROR(input_->damage());
  return Error(absl::StatusCode::kDataLoss, "it is truncated ", where);
}

RecordWriter::RecordWriter() = default;
RecordWriter::RecordWriter(RecordWriter&& other) noexcept = default;
RecordWriter& RecordWriter::operator=(RecordWriter&& other) noexcept = default;
RecordWriter::~RecordWriter() = default;

absl::StatusOr<RecordWriter> RecordWriter::Open(const std::string& path,
                                                std::optional<Compression> compression) {
  return internal::Guarded(
      [&]() -> absl::StatusOr<RecordWriter> {
        RecordWriter writer;
        writer.output_ = std::make_unique<internal::CompressingWriter>(
            path, compression.value_or(CompressionOf(path)));
        RUNNEL_RETURN_IF_ERROR(writer.output_->status());
        return writer;
      },
      path);
}

absl::Status RecordWriter::Write(absl::string_view record) {
  if (!output_) return MovedFrom();
  const std::string length = EncodeNumber(record.size(), kLengthBytes);
  output_->Write(length + EncodeNumber(MaskedCrc32c(length), kChecksumBytes));
  output_->Write(record);
  output_->Write(EncodeNumber(MaskedCrc32c(record), kChecksumBytes));
  return output_->status();
}

absl::Status RecordWriter::Write(const google::protobuf::Message& message) {
  return internal::Guarded([&]() -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(CheckKeysOfExample(message));
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes,
                            internal::SerializeMessage(message, MessageFormat::kBinary));
    return Write(bytes);
  });
}

absl::Status RecordWriter::Close() {
  if (!output_) return MovedFrom();
  output_->Close();
  return output_->status();
}

}  // namespace runnel
