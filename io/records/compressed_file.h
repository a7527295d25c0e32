// Files that are read or written as a stream, through zlib or as they are.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/base/files/input_file.h"
#include "runnel/base/files/pending_file.h"
#include "runnel/io/records/compression.h"

struct z_stream_s;

namespace runnel::internal {

// How a file that begins with these bytes seems to be compressed.
Compression CompressionOfBytes(absl::string_view start);

// "gzip", "zlib" or "none".
absl::string_view CompressionName(Compression compression);

class DecompressingReader {
 public:
  DecompressingReader(const std::string& path, Compression compression);
  ~DecompressingReader();

  // Gives fewer than `count` bytes only at the end, or where all that precedes an error is read.
  size_t Read(char* bytes, size_t count);

  // Of opening or reading the file, with its path.
  const absl::Status& file_status() const { return file_.status(); }
  // What is wrong with the compressed data that follows what has been read, without the path.
  const absl::Status& damage() const { return damage_; }
  uint64_t file_bytes_read() const { return file_bytes_read_; }

 private:
  absl::string_view ReadFileBlock();
  absl::string_view InflateBlock();

  InputFile file_;
  const Compression compression_;
  std::unique_ptr<z_stream_s> stream_;  // Null without compression.
  std::vector<char> file_block_;
  std::vector<char> inflated_block_;
  absl::string_view unread_;
  uint64_t file_bytes_read_ = 0;
  bool inside_stream_ = false;
  absl::Status damage_;
};

// Replaces the file as WriteFile does, once it is closed with no error. The first error is kept,
// and nothing is written after it. See RecordWriter for one that is destroyed without Close.
class CompressingWriter {
 public:
  CompressingWriter(std::string path, Compression compression);
  ~CompressingWriter();

  const absl::Status& status() const { return status_; }
  void Write(absl::string_view bytes);
  void Close();

 private:
  void StartDeflating(Compression compression);
  void Deflate(absl::string_view bytes, int flush);
  void KeepUnclosed();

  const std::string path_;
  std::optional<PendingFile> file_;  // Nothing once it is closed, or has failed.
  bool is_empty_ = true;
  std::unique_ptr<z_stream_s> stream_;  // Null without compression.
  std::vector<char> block_;
  absl::Status status_;
};

}  // namespace runnel::internal
