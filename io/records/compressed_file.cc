#include "runnel/io/records/compressed_file.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"

namespace runnel {

Compression CompressionOf(absl::string_view path) {
  if (HasExtension(path, ".gz")) return Compression::kGzip;
  if (HasExtension(path, ".zlib") || HasExtension(path, ".zz")) return Compression::kZlib;
  return Compression::kNone;
}

namespace internal {
namespace {

// Large enough to hide a system call, and small enough to stay in the L2 cache.
constexpr size_t kBlockBytes = 128 << 10;

// zlib takes the choice of its own header or gzip's as a part of this number.
int WindowBits(Compression compression) {
  return compression == Compression::kGzip ? MAX_WBITS + 16 : MAX_WBITS;
}

void SetInput(z_stream& stream, absl::string_view bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

void SetOutput(z_stream& stream, std::vector<char>& block) {
  stream.next_out = reinterpret_cast<Bytef*>(block.data());
  stream.avail_out = static_cast<uInt>(block.size());
}

// "a.tfrecord.unfinished", then "a.tfrecord.unfinished-2". An ending that tells the compression
// stays last, so that the file can be read under this name.
std::string UnfinishedName(const std::string& name, int number) {
  const size_t stem = CompressionOf(name) == Compression::kNone ? name.size() : name.rfind('.');
  const std::string ending =
      Text(".unfinished", number > 1 ? Text("-", number) : "", name.substr(stem));
  return name.substr(0, std::min(stem, NAME_MAX - ending.size())) + ending;
}

}  // namespace

Compression CompressionOfBytes(absl::string_view start) {
  if (start.size() < 2) return Compression::kNone;
  const int header = static_cast<uint8_t>(start[0]) << 8 | static_cast<uint8_t>(start[1]);
  if (header == 0x1f8b) return Compression::kGzip;
  return header >> 8 == 0x78 && header % 31 == 0 ? Compression::kZlib : Compression::kNone;
}

absl::string_view CompressionName(Compression compression) {
  if (compression == Compression::kNone) return "none";
  return compression == Compression::kGzip ? "gzip" : "zlib";
}

DecompressingReader::DecompressingReader(const std::string& path, Compression compression)
    : file_(path), compression_(compression), file_block_(kBlockBytes) {
  if (compression == Compression::kNone) return;
  inflated_block_.resize(kBlockBytes);
  stream_ = std::make_unique<z_stream>();
  if (inflateInit2(stream_.get(), WindowBits(compression)) != Z_OK) {
    damage_ = absl::ResourceExhaustedError("out of memory");
  }
}

DecompressingReader::~DecompressingReader() {
  if (stream_) inflateEnd(stream_.get());
}

size_t DecompressingReader::Read(char* bytes, size_t count) {
  size_t done = 0;
  while (done < count) {
    if (unread_.empty()) unread_ = stream_ ? InflateBlock() : ReadFileBlock();
    if (unread_.empty()) break;
    const size_t taken = unread_.copy(bytes + done, count - done);
    unread_.remove_prefix(taken);
    done += taken;
  }
  return done;
}

absl::string_view DecompressingReader::ReadFileBlock() {
  const size_t count = file_.Read(file_block_.data(), file_block_.size());
  file_bytes_read_ += count;
  return {file_block_.data(), count};
}

absl::string_view DecompressingReader::InflateBlock() {
  z_stream& stream = *stream_;
  const absl::string_view name = CompressionName(compression_);
  SetOutput(stream, inflated_block_);
  while (damage_.ok() && stream.avail_out == kBlockBytes) {
    if (stream.avail_in == 0) SetInput(stream, ReadFileBlock());
    if (stream.avail_in == 0 && !inside_stream_) break;
    const int result = inflate(&stream, Z_NO_FLUSH);
    inside_stream_ = result != Z_STREAM_END;
    if (result == Z_STREAM_END) {
      inflateReset(&stream);  // Files that were joined with cat hold a stream each.
    } else if (result == Z_BUF_ERROR) {
      damage_ = Error(absl::StatusCode::kDataLoss, "the ", name, " data is truncated");
    } else if (result == Z_MEM_ERROR) {
      damage_ = absl::ResourceExhaustedError("out of memory");  // The window is made on first use.
    } else if (result != Z_OK) {
      // Only a header can be wrong within two bytes.
      const bool at_start =
          stream.total_in <= 2 && file_bytes_read_ == stream.total_in + stream.avail_in;
      damage_ = at_start
                    ? Error(absl::StatusCode::kDataLoss, "the file is not compressed with ", name)
                    : Error(absl::StatusCode::kDataLoss, "the ", name,
                            " data is damaged: ", stream.msg ? stream.msg : zError(result));
    }
  }
  return {inflated_block_.data(), kBlockBytes - stream.avail_out};
}

CompressingWriter::CompressingWriter(std::string path, Compression compression)
    : path_(std::move(path)), file_(path_), status_(file_->status()) {
  if (compression != Compression::kNone) StartDeflating(compression);
  if (!status_.ok()) file_.reset();
}

void CompressingWriter::StartDeflating(Compression compression) {
  block_.resize(kBlockBytes);
  stream_ = std::make_unique<z_stream>();
  constexpr int kDefaultMemoryLevel = 8;
  if (deflateInit2(stream_.get(), Z_DEFAULT_COMPRESSION, Z_DEFLATED, WindowBits(compression),
                   kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    status_ = Error(absl::StatusCode::kResourceExhausted, path_, ": out of memory");
  }
}

CompressingWriter::~CompressingWriter() {
  try {
    if (file_) KeepUnclosed();
  } catch (...) {
    // There is no memory even for a name, and no way to say so.
  }
  if (stream_) deflateEnd(stream_.get());
}

void CompressingWriter::Write(absl::string_view bytes) {
  if (!file_) {
    return status_.Update(Error(absl::StatusCode::kFailedPrecondition, path_, ": is closed"));
  }
  is_empty_ = false;
  if (stream_) {
    // zlib counts in 32 bits.
    for (size_t at = 0; at < bytes.size(); at += kBlockBytes) {
      Deflate(bytes.substr(at, kBlockBytes), Z_NO_FLUSH);
    }
  } else {
    file_->Append(bytes);
  }
  status_ = file_->status();
  if (!status_.ok()) file_.reset();
}

void CompressingWriter::Close() {
  if (!file_) return;
  if (stream_) Deflate("", Z_FINISH);
  status_ = file_->Commit();
  file_.reset();
}

void CompressingWriter::KeepUnclosed() {
  if (stream_) Deflate("", Z_FINISH);
  const std::string name = file_->name();
  // No caller hears of an error here, so what did reach the disk is kept, though not as a whole
  // file.
  if ((file_->Finish().ok() && file_->KeepAs(name).ok()) || is_empty_) return;
  int number = 1;
  while (absl::IsAlreadyExists(file_->KeepAs(UnfinishedName(name, number)))) ++number;
}

void CompressingWriter::Deflate(absl::string_view bytes, int flush) {
  SetInput(*stream_, bytes);
  do {
    SetOutput(*stream_, block_);
    deflate(stream_.get(), flush);
    file_->Append({block_.data(), block_.size() - stream_->avail_out});
  } while (stream_->avail_out == 0);
}

}  // namespace internal
}  // namespace runnel
