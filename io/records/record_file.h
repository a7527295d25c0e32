// TFRecord files, read and written a record at a time. Every error begins with the file's path.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "runnel/base/status.h"
#include "runnel/io/records/compression.h"

namespace google::protobuf {
class Message;
}

namespace runnel {

namespace internal {
class CompressingWriter;
class DecompressingReader;
}  // namespace internal

struct RecordReaderOptions {
  // By default, CompressionOf the path.
  std::optional<Compression> compression;
  // A record whose header claims more is refused before any memory is taken for it.
  uint64_t max_record_bytes = uint64_t{256} << 20;
};

// For one thread at a time. The file may be a pipe.
class RecordReader {
 public:
  static absl::StatusOr<RecordReader> Open(const std::string& path,
                                           const RecordReaderOptions& options = {});
  RecordReader(RecordReader&& other) noexcept;
  RecordReader& operator=(RecordReader&& other) noexcept;
  ~RecordReader();

  // Sets `record` to the next one, once its checksums are verified. False at the end, and at an
  // error, which status() then gives with the record's number and offset:
  //
  //   for (std::string record; reader.Next(&record);) Use(record);
  //   RUNNEL_RETURN_IF_ERROR(reader.status());
  [[nodiscard]] bool Next(std::string* record);
  const absl::Status& status() const { return status_; }

  // How far the file has been read, for showing progress.
  uint64_t file_bytes_read() const;

 private:
  RecordReader(const std::string& path, const RecordReaderOptions& options);

  absl::StatusOr<bool> ReadRecord(std::string& record);
  absl::Status BadHeader(absl::string_view header) const;
  absl::Status EndedEarly(absl::string_view where) const;

  std::string path_;
  Compression compression_;
  uint64_t max_record_bytes_;
  std::unique_ptr<internal::DecompressingReader> input_;
  uint64_t records_ = 0;
  uint64_t offset_ = 0;  // Of the next record, in the uncompressed data.
  absl::Status status_;
};

// For one thread at a time. After an error, every call gives that error.
//
// Only Close replaces a file. If a writer is destroyed or assigned to without it, its records take
// the path if no file is there, and otherwise stay beside that file: those for "a.tfrecord.gz" as
// "a.tfrecord.unfinished.gz". A writer that has reported an error in writing leaves nothing.
class RecordWriter {
 public:
  // By default the compression is CompressionOf the path.
  static absl::StatusOr<RecordWriter> Open(const std::string& path,
                                           std::optional<Compression> compression = std::nullopt);
  RecordWriter(RecordWriter&& other) noexcept;
  RecordWriter& operator=(RecordWriter&& other) noexcept;
  ~RecordWriter();

  absl::Status Write(absl::string_view record);
  // Writes a message, such as an Example. Equal messages give equal bytes. An Example with a key
  // that is not UTF-8 is refused, and the writer stays usable.
  absl::Status Write(const google::protobuf::Message& message);

  // Puts the file in its place, as WriteFile does: until then, and after an error in writing, an
  // old file stays whole.
  absl::Status Close();

 private:
  RecordWriter();

  std::unique_ptr<internal::CompressingWriter> output_;
};

}  // namespace runnel
