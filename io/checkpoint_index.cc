#include "runnel/io/checkpoint_index.h"

#include <bit>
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
constexpr size_t kBlockTrailerBytes = 5;

class TableSource : public leveldb::RandomAccessFile {
 public:
  explicit TableSource(absl::string_view bytes) : bytes_(bytes) {}

  leveldb::Status Read(uint64_t offset, size_t count, leveldb::Slice* result,
                       char*) const override {
    // LevelDB adds the trailer to a stored size without checking that the sum does not wrap.
    if (count < kBlockTrailerBytes || offset > bytes_.size() || count > bytes_.size() - offset) {
      return leveldb::Status::Corruption("a block lies outside the file");
    }
    *result = {bytes_.data() + offset, count};
    return leveldb::Status::OK();
  }

 private:
  absl::string_view bytes_;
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
  for (row.Next(); row.Valid(); row.Next()) {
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
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  CheckpointIndex index;
  RUNNEL_RETURN_IF_ERROR(WithContext(ParseTable(bytes, index), path));
  return index;
}

std::string CheckpointIndex::Serialize() const {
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
  return std::move(sink.bytes);
}

uint32_t ExtendWithLength(uint32_t crc, uint64_t length) {
  return Crc32c({reinterpret_cast<const char*>(&length), length <= UINT32_MAX ? 4u : 8u}, crc);
}

}  // namespace runnel::internal
