#include "runnel/io/checkpoint/checkpoint_index.h"

#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/input_file.h"
#include "runnel/graph/graphdef/protobuf_messages.h"
#include "runnel/io/checkpoint/sorted_table.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/messages/file_kind.h"

namespace runnel::internal {
namespace {

constexpr int kBundleVersion = 1;
// Keys have a limit of their own because a key is stored as its difference from the one before, so
// a small file can stand for any amount of them. So do entries, which take 50 times the room in
// memory that they may in the file.
constexpr size_t kMaxIndexBytes = 256 << 20;
constexpr size_t kMaxKeyBytes = 256 << 20;
constexpr size_t kMaxEntries = 1 << 21;

// Adds up a table's rows, of which the first is the header.
class RowLimits {
 public:
  absl::Status Count(absl::string_view key, absl::string_view value) {
    value_bytes_ += value.size();
    if (value_bytes_ > kMaxIndexBytes) {
      return InvalidArgument("the index takes at least ", value_bytes_, " bytes, but the limit is ",
                             kMaxIndexBytes);
    }
    if (rows_++ > kMaxEntries) {
      return InvalidArgument("has more tensors and slices than the limit of ", kMaxEntries);
    }
    key_bytes_ += key.size();
    if (key_bytes_ <= kMaxKeyBytes) return absl::OkStatus();
    return InvalidArgument("the tensors' names take at least ", key_bytes_,
                           " bytes, but the limit is ", kMaxKeyBytes);
  }

 private:
  size_t rows_ = 0;
  size_t key_bytes_ = 0;
  size_t value_bytes_ = 0;  // More than the file has, if it is compressed.
};

bool ParseValue(absl::string_view value, google::protobuf::Message& message) {
  static_assert(kMaxIndexBytes <= INT32_MAX);
  return message.ParseFromArray(value.data(), static_cast<int>(value.size()));
}

absl::Status ParseHeader(absl::string_view key, absl::string_view value, CheckpointIndex& index) {
  BundleHeaderProto header;
  if (!key.empty() || !ParseValue(value, header)) return absl::DataLossError("no header");
  if (header.version().min_consumer() > kBundleVersion) {
    return InvalidArgument("needs a reader of version ", header.version().min_consumer(),
                           "; Runnel reads up to ", kBundleVersion);
  }
  if (header.endianness() != BundleHeaderProto::LITTLE) {
    return absl::UnimplementedError("was written on a big-endian machine, which is not supported");
  }
  index.num_shards = header.num_shards();
  return absl::OkStatus();
}

absl::Status ParseEntry(absl::string_view key, absl::string_view value, CheckpointIndex& index) {
  auto& entries = index.entries;
  if (key.empty() || (!entries.empty() && key <= entries.rbegin()->first)) {
    return absl::DataLossError("keys out of order");
  }
  BundleEntryProto& entry = entries.try_emplace(entries.end(), std::string(key))->second;
  if (!ParseValue(value, entry) || entry.shard_id() < 0 || entry.shard_id() >= index.num_shards ||
      entry.offset() < 0 || entry.size() < 0) {
    return absl::DataLossError("a bad entry");
  }
  return absl::OkStatus();
}

// A first pass, which keeps nothing, refuses what is past a limit.
absl::Status ParseTable(absl::string_view table, CheckpointIndex& index) {
  RowLimits limits;
  RUNNEL_RETURN_IF_ERROR(ForEachRow(table, [&](absl::string_view key, absl::string_view value) {
    return limits.Count(key, value);
  }));
  const ProtobufSilencer silencer;
  bool has_header = false;
  RUNNEL_RETURN_IF_ERROR(ForEachRow(table, [&](absl::string_view key, absl::string_view value) {
    return (std::exchange(has_header, true) ? ParseEntry : ParseHeader)(key, value, index);
  }));
  return has_header ? absl::OkStatus() : absl::DataLossError("no header");
}

absl::Status Explained(const absl::Status& status, absl::string_view table,
                       const std::string& path) {
  if (!absl::IsDataLoss(status)) return status;
  const std::string kind = ForeignKind(table, path);
  if (!kind.empty()) return InvalidArgument("is ", kind);
  return Error(status.code(), "is damaged, or is no checkpoint's index (", status.message(), ")");
}

}  // namespace

std::string ShardPath(const std::string& prefix, int shard, int num_shards) {
  return absl::StrFormat("%s.data-%05d-of-%05d", prefix, shard, num_shards);
}

bool IsOneOfShards(const std::string& path, int num_shards) {
  const std::string first = ShardPath("", 0, num_shards);
  return path.ends_with(first.substr(first.rfind('-')));
}

absl::StatusOr<CheckpointIndex> CheckpointIndex::Read(const std::string& prefix) {
  RUNNEL_ASSIGN_OR_RETURN(const Descriptor file, OpenPlainFile(IndexPath(prefix)));
  return Read(file, IndexPath(prefix));
}

absl::StatusOr<CheckpointIndex> CheckpointIndex::Read(const Descriptor& file,
                                                      const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadToEnd(file, path, kMaxIndexBytes));
  CheckpointIndex index;
  RUNNEL_RETURN_IF_ERROR(WithContext(Explained(ParseTable(bytes, index), bytes, path), path));
  return index;
}

absl::Status CheckpointIndex::Add(const std::string& key, const BundleEntryProto& entry) {
  const auto [place, is_new] = entries.emplace(key, entry);
  if (is_new) return absl::OkStatus();
  BundleEntryProto& first = place->second;
  if (first.slices().empty() || entry.slices().empty()) {
    return key.front() == '\0' ? InvalidArgument("a slice is saved twice")
                               : InvalidArgument("two tensors are called \"", key, "\"");
  }
  const TensorShape first_shape(first.shape()), shape(entry.shape());
  if (first.dtype() != entry.dtype() || first_shape != shape) {
    return InvalidArgument("the slices of \"", key, "\" are parts of both ", first.dtype(),
                           first_shape, " and ", entry.dtype(), shape);
  }
  first.mutable_slices()->MergeFrom(entry.slices());
  return absl::OkStatus();
}

absl::StatusOr<std::string> CheckpointIndex::Serialize() const {
  BundleHeaderProto header;
  header.set_num_shards(num_shards);
  header.mutable_version()->set_producer(kBundleVersion);
  std::vector<std::pair<absl::string_view, std::string>> rows = {{"", header.SerializeAsString()}};
  for (const auto& [key, entry] : entries) rows.emplace_back(key, entry.SerializeAsString());
  RowLimits limits;
  for (const auto& [key, value] : rows) RUNNEL_RETURN_IF_ERROR(limits.Count(key, value));
  std::string table = BuildTable(rows);
  if (table.size() <= kMaxIndexBytes) return table;
  return InvalidArgument("the index takes ", table.size(), " bytes, but the limit is ",
                         kMaxIndexBytes);
}

uint32_t ExtendWithLength(uint32_t crc, uint64_t length) {
  return Crc32c({reinterpret_cast<const char*>(&length), length <= UINT32_MAX ? 4u : 8u}, crc);
}

}  // namespace runnel::internal
