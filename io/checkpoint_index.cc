#include "runnel/io/checkpoint_index.h"

#include <bit>
#include <cstring>
#include <filesystem>
#include <memory>

#include "absl/strings/str_format.h"
#include "leveldb/env.h"
#include "leveldb/options.h"
#include "leveldb/table.h"
#include "leveldb/table_builder.h"
#include "runnel/graph/protobuf_messages.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/file.h"
#include "runnel/io/file_kind.h"

namespace runnel::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kBundleVersion = 1;
constexpr size_t kBlockTrailerBytes = 5;  // The kind of compression, and a checksum.
// Room for over a million tensors. Keys have a limit of their own because a key is stored as its
// difference from the one before, so a small file can stand for any amount of them.
constexpr size_t kMaxIndexBytes = 256 << 20;
constexpr size_t kMaxKeyBytes = 256 << 20;

absl::Status CheckKeyBytes(size_t bytes) {
  if (bytes <= kMaxKeyBytes) return absl::OkStatus();
  return InvalidArgument("the tensors' names take at least ", bytes, " bytes, but the limit is ",
                         kMaxKeyBytes);
}

// Takes a varint of at most five bytes.
bool ConsumeLength(absl::string_view& bytes, uint64_t& length) {
  length = 0;
  for (int shift = 0; shift < 35 && !bytes.empty(); shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    length |= (byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// A block is its entries, the offsets of the "restarts" among them, and the number of those. An
// entry is three lengths (the part of its key that is shared with the key before, the rest of its
// key, and its value) and then the last two's bytes. A restart shares nothing.
bool IsWellFormed(absl::string_view block) {
  constexpr size_t kWordBytes = sizeof(uint32_t);
  const auto word_at = [&](size_t offset) -> uint64_t {
    uint32_t word;
    std::memcpy(&word, block.data() + offset, kWordBytes);
    return word;
  };
  if (block.size() < kWordBytes) return false;
  const size_t restarts_end = block.size() - kWordBytes;
  const uint64_t restart_bytes = word_at(restarts_end) * kWordBytes;
  if (restart_bytes == 0 || restart_bytes > restarts_end) return false;
  const size_t entries_end = restarts_end - restart_bytes;
  if (word_at(entries_end) != 0) return false;
  size_t next_restart = entries_end + kWordBytes;
  uint64_t key_bytes = 0;
  for (absl::string_view rest = block.substr(0, entries_end); !rest.empty();) {
    if (next_restart < restarts_end && word_at(next_restart) == entries_end - rest.size()) {
      next_restart += kWordBytes;
      key_bytes = 0;
    }
    uint64_t shared, unshared, value;
    if (!ConsumeLength(rest, shared) || !ConsumeLength(rest, unshared) ||
        !ConsumeLength(rest, value) || shared > key_bytes || unshared + value > rest.size()) {
      return false;
    }
    key_bytes = shared + unshared;
    rest.remove_prefix(unshared + value);
  }
  return next_restart == restarts_end;
}

// Serves one pass over a table, and only blocks that are safe to decode: LevelDB adds an entry's
// lengths in 32 bits, and a checksum is no defence against a file that was made to wrap them.
class TableSource : public leveldb::RandomAccessFile {
 public:
  explicit TableSource(absl::string_view bytes) : bytes_(bytes) {}

  leveldb::Status Read(uint64_t offset, size_t count, leveldb::Slice* result,
                       char*) const override {
    // LevelDB adds the trailer to a stored size without checking that the sum does not wrap.
    if (count < kBlockTrailerBytes || offset > bytes_.size() || count > bytes_.size() - offset) {
      return leveldb::Status::Corruption("a block lies outside the file");
    }
    const bool is_footer = bytes_served_ == 0;
    // Listing one block again and again would take time in the square of the file's size.
    if (count > bytes_.size() - bytes_served_) return leveldb::Status::Corruption("blocks overlap");
    bytes_served_ += count;
    if (!is_footer) {
      const absl::string_view block = bytes_.substr(offset, count - kBlockTrailerBytes);
      if (bytes_[offset + block.size()] != leveldb::kNoCompression) {
        return leveldb::Status::NotSupported("a block is compressed");
      }
      if (!IsWellFormed(block)) return leveldb::Status::Corruption("a block is malformed");
    }
    *result = {bytes_.data() + offset, count};
    return leveldb::Status::OK();
  }

 private:
  absl::string_view bytes_;
  mutable size_t bytes_served_ = 0;
};

struct TableSink : leveldb::WritableFile {
  leveldb::Status Append(const leveldb::Slice& data) override {
    bytes.append(data.data(), data.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

  std::string bytes;
};

absl::Status Damaged(absl::string_view how) {
  return Error(absl::StatusCode::kDataLoss, "is damaged, or is no checkpoint's index (", how, ")");
}

bool ParseValue(const leveldb::Iterator& row, google::protobuf::Message& message) {
  const leveldb::Slice value = row.value();
  return value.size() <= INT32_MAX &&
         message.ParseFromArray(value.data(), static_cast<int>(value.size()));
}

absl::Status ParseRows(leveldb::Iterator& row, CheckpointIndex& index) {
  row.SeekToFirst();
  BundleHeaderProto header;
  if (!row.Valid() || !row.key().empty() || !ParseValue(row, header)) return Damaged("no header");
  if (header.version().min_consumer() > kBundleVersion) {
    return InvalidArgument("needs a reader of version ", header.version().min_consumer(),
                           "; Runnel reads up to ", kBundleVersion);
  }
  if (header.endianness() != BundleHeaderProto::LITTLE) {
    return absl::UnimplementedError("was written on a big-endian machine, which is not supported");
  }
  index.num_shards = header.num_shards();
  std::string last_key;
  size_t key_bytes = 0;
  for (row.Next(); row.Valid(); row.Next()) {
    key_bytes += row.key().size();
    RUNNEL_RETURN_IF_ERROR(CheckKeyBytes(key_bytes));
    if (row.key().compare(last_key) <= 0) return Damaged("keys out of order");
    last_key = row.key().ToString();
    BundleEntryProto& entry = index.entries[last_key];
    if (!ParseValue(row, entry) || entry.shard_id() < 0 || entry.shard_id() >= index.num_shards ||
        entry.offset() < 0 || entry.size() < 0) {
      return Damaged("a bad entry");
    }
  }
  return absl::OkStatus();
}

absl::Status ParseTable(absl::string_view bytes, CheckpointIndex& index) try {
  const ProtobufSilencer silencer;
  TableSource source(bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  const leveldb::Status status = leveldb::Table::Open(options, &source, bytes.size(), &opened);
  const std::unique_ptr<leveldb::Table> table(opened);
  if (!status.ok()) {
    const absl::string_view kind = ForeignKind(bytes);
    return kind.empty() ? Damaged(status.ToString()) : InvalidArgument("is ", kind);
  }
  leveldb::ReadOptions verified;
  verified.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> row(table->NewIterator(verified));
  const absl::Status parsed = ParseRows(*row, index);
  return row->status().ok() ? parsed : Damaged(row->status().ToString());
} catch (const std::bad_alloc&) {
  // LevelDB allocates a block's stored size before it reads the block.
  return Damaged("a block does not fit in memory");
}

}  // namespace

std::string ShardPath(const std::string& prefix, int shard, int num_shards) {
  return absl::StrFormat("%s.data-%05d-of-%05d", prefix, shard, num_shards);
}

absl::StatusOr<CheckpointIndex> CheckpointIndex::Read(const std::string& prefix) {
  const std::string path = IndexPath(prefix);
  std::error_code error;
  if (std::filesystem::is_other(path, error)) return InvalidArgument(path, ": is not a plain file");
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, InputFile(path, kMaxIndexBytes).ReadAll());
  CheckpointIndex index;
  RUNNEL_RETURN_IF_ERROR(WithContext(ParseTable(bytes, index), path));
  return index;
}

absl::StatusOr<std::string> CheckpointIndex::Serialize() const {
  size_t key_bytes = 0;
  for (const auto& [key, entry] : entries) key_bytes += key.size();
  RUNNEL_RETURN_IF_ERROR(CheckKeyBytes(key_bytes));
  BundleHeaderProto header;
  header.set_num_shards(num_shards);
  header.mutable_version()->set_producer(kBundleVersion);
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  TableSink sink;
  leveldb::TableBuilder table(options, &sink);
  table.Add("", header.SerializeAsString());
  for (const auto& [key, entry] : entries) table.Add(key, entry.SerializeAsString());
  table.Finish();
  if (sink.bytes.size() > kMaxIndexBytes) {
    return InvalidArgument("the index takes ", sink.bytes.size(), " bytes, but the limit is ",
                           kMaxIndexBytes);
  }
  return std::move(sink.bytes);
}

uint32_t ExtendWithLength(uint32_t crc, uint64_t length) {
  return Crc32c({reinterpret_cast<const char*>(&length), length <= UINT32_MAX ? 4u : 8u}, crc);
}

}  // namespace runnel::internal
