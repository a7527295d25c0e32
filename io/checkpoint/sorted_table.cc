// A table is its blocks of rows, a block that lists their places, and a footer with the place of
// that list. LevelDB writes it, but does not read it here, because its reader trusts any file whose
// checksums are right: it allocates a block's stated size before looking at the file's, and adds a
// row's lengths in 32 bits.

#include "runnel/io/checkpoint/sorted_table.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include "absl/strings/strip.h"
#include "leveldb/env.h"
#include "leveldb/options.h"
#include "leveldb/table_builder.h"
#include "runnel/base/memory_budget.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/crc32c.h"
#include "snappy.h"

namespace runnel::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kWordBytes = sizeof(uint32_t);
constexpr size_t kTrailerBytes = 1 + kWordBytes;  // A block's kind of compression, and a checksum.
constexpr size_t kFooterBytes = 48;
constexpr absl::string_view kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

uint64_t WordAt(absl::string_view bytes, size_t offset) {
  uint32_t word;
  std::memcpy(&word, bytes.data() + offset, kWordBytes);
  return word;
}

// A block is its rows, the offsets of the "restarts" among them, and the number of those. A row is
// three lengths (the part of its key that is shared with the key before, the rest of its key, and
// its value) and then the last two's bytes. A restart shares nothing.
absl::Status ForEachRowOfBlock(absl::string_view block, RowVisitor visit) {
  const auto malformed = [] { return absl::DataLossError("a block is malformed"); };
  if (block.size() < kWordBytes) return malformed();
  const size_t restarts_end = block.size() - kWordBytes;
  const uint64_t restart_bytes = WordAt(block, restarts_end) * kWordBytes;
  if (restart_bytes == 0 || restart_bytes > restarts_end) return malformed();
  const size_t rows_end = restarts_end - restart_bytes;
  if (WordAt(block, rows_end) != 0) return malformed();
  size_t next_restart = rows_end + kWordBytes;
  std::string key;
  for (absl::string_view rest = block.substr(0, rows_end); !rest.empty();) {
    if (next_restart < restarts_end && WordAt(block, next_restart) == rows_end - rest.size()) {
      next_restart += kWordBytes;
      key.clear();
    }
    uint64_t shared, unshared, value;
    if (!ConsumeVarint(rest, shared) || !ConsumeVarint(rest, unshared) ||
        !ConsumeVarint(rest, value) || shared > key.size() || unshared > rest.size() ||
        value > rest.size() - unshared) {
      return malformed();
    }
    key.resize(shared);
    key.append(rest.data(), unshared);
    RUNNEL_RETURN_IF_ERROR(visit(key, rest.substr(unshared, value)));
    rest.remove_prefix(unshared + value);
  }
  return next_restart == restarts_end ? absl::OkStatus() : malformed();
}

struct Extent {
  uint64_t offset;
  uint64_t size;  // With the trailer.
};

// `place` begins with a block's offset and size. The blocks take the file's first `limit` bytes.
absl::StatusOr<Extent> ExtentAt(absl::string_view place, uint64_t limit) {
  uint64_t offset, size;
  if (!ConsumeVarint(place, offset) || !ConsumeVarint(place, size) || offset > limit ||
      size > limit || offset + size + kTrailerBytes > limit) {
    return absl::DataLossError("a block lies outside the file");
  }
  return Extent{offset, size + kTrailerBytes};
}

// For a block as it is stored, with its trailer.
absl::Status ForEachRowOfStored(absl::string_view stored, RowVisitor visit) {
  const absl::string_view block = stored.substr(0, stored.size() - kTrailerBytes);
  if (MaskedCrc32c(stored.substr(0, block.size() + 1)) != WordAt(stored, block.size() + 1)) {
    return absl::DataLossError("a block does not match its checksum");
  }
  if (stored[block.size()] == leveldb::kNoCompression) return ForEachRowOfBlock(block, visit);
  if (stored[block.size()] != leveldb::kSnappyCompression) {
    return absl::DataLossError("a block is compressed, but not with Snappy");
  }
  const auto malformed = [] { return absl::DataLossError("a compressed block is malformed"); };
  size_t size = 0;
  if (!snappy::GetUncompressedLength(block.data(), block.size(), &size) ||
      size > block.size() * kMaxExpansion) {
    return malformed();
  }
  RUNNEL_RETURN_IF_ERROR(CheckRoomFor("a block", size));
  std::string plain(size, '\0');
  if (!snappy::RawUncompress(block.data(), block.size(), plain.data())) return malformed();
  return ForEachRowOfBlock(plain, visit);
}

// The place of the list of blocks. `end` is a table's last bytes.
absl::StatusOr<absl::string_view> PlaceOfList(absl::string_view end) {
  if (end.size() < kFooterBytes) return absl::DataLossError("too short for a table");
  absl::string_view footer = end.substr(end.size() - kFooterBytes);
  // The footer first gives the place of the filters, which a scan does not need.
  uint64_t skipped;
  if (!absl::ConsumeSuffix(&footer, kMagic) || !ConsumeVarint(footer, skipped) ||
      !ConsumeVarint(footer, skipped)) {
    return absl::DataLossError("it does not end as a table does");
  }
  return footer;
}

// The file's size, and its footer; or all of a file that is shorter than one.
std::pair<int64_t, std::string> EndOf(const Descriptor& file) {
  struct stat facts;
  if (fstat(file.get(), &facts) != 0) return {};
  std::string end(std::min<size_t>(facts.st_size, kFooterBytes), '\0');
  end.resize(std::max<ssize_t>(file.ReadAt(facts.st_size - end.size(), end.data(), end.size()), 0));
  return {facts.st_size, std::move(end)};
}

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

}  // namespace

absl::Status ForEachRow(absl::string_view table, RowVisitor visit) {
  RUNNEL_ASSIGN_OR_RETURN(const absl::string_view list, PlaceOfList(table));
  const size_t limit = table.size() - kFooterBytes;
  size_t unread = limit;
  const auto scan = [&](absl::string_view place, RowVisitor visit_row) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Extent extent, ExtentAt(place, limit));
    // Listing one block again and again would take time in the square of the file's size.
    if (extent.size > unread) return absl::DataLossError("blocks overlap");
    unread -= extent.size;
    return ForEachRowOfStored(table.substr(extent.offset, extent.size), visit_row);
  };
  return scan(list, [&](absl::string_view, absl::string_view place) { return scan(place, visit); });
}

bool EndsAsTable(const Descriptor& file) { return PlaceOfList(EndOf(file).second).ok(); }

absl::StatusOr<TableFile> TableFile::Open(Descriptor file) {
  const auto [size, end] = EndOf(file);
  RUNNEL_ASSIGN_OR_RETURN(const absl::string_view list, PlaceOfList(end));
  TableFile table;
  table.file_ = std::move(file);
  table.size_ = size;
  // A key is stored as its difference from the one before, so a few bytes can stand for a long one.
  int64_t room = size * kMaxExpansion;
  RUNNEL_RETURN_IF_ERROR(
      table.ForEachRowAt(list, [&](absl::string_view key, absl::string_view place) {
        auto& blocks = table.blocks_;
        if (!blocks.empty() && key <= blocks.back().first) {
          return absl::DataLossError("keys out of order");
        }
        room -= static_cast<int64_t>(key.size() + sizeof(blocks[0]));
        if (room < 0) return absl::DataLossError("it lists more blocks than it can hold");
        blocks.emplace_back(key, place);
        return absl::OkStatus();
      }));
  return table;
}

absl::Status TableFile::VisitRow(absl::string_view key, RowVisitor visit) const {
  std::unique_lock lock(neighbours_->mutex);
  const auto kept = neighbours_->rows.extract(std::string(key));
  lock.unlock();
  if (kept) return visit(key, kept.mapped());

  const auto block =
      std::ranges::partition_point(blocks_, [&](const auto& listed) { return listed.first < key; });
  bool is_found = false;
  int64_t room = size_ * kMaxExpansion;
  const auto visit_or_keep = [&](absl::string_view present, absl::string_view value) {
    if (present == key) {
      return std::exchange(is_found, true) ? absl::OkStatus() : visit(key, value);
    }
    // Reading a block again for so large a row takes little longer than the row itself.
    constexpr size_t kMaxKeptBytes = 1 << 20;
    if (value.size() > kMaxKeptBytes) return absl::OkStatus();
    room -= std::ssize(present);
    if (room < 0) return absl::DataLossError("its keys are longer than it can hold");
    const std::lock_guard keeping(neighbours_->mutex);
    neighbours_->rows.try_emplace(std::string(present), value);
    return absl::OkStatus();
  };
  if (block != blocks_.end()) RUNNEL_RETURN_IF_ERROR(ForEachRowAt(block->second, visit_or_keep));
  return is_found ? absl::OkStatus() : absl::DataLossError("a row is missing");
}

absl::Status TableFile::ForEachRowAt(absl::string_view place, RowVisitor visit) const {
  RUNNEL_ASSIGN_OR_RETURN(const Extent extent, ExtentAt(place, size_ - kFooterBytes));
  RUNNEL_RETURN_IF_ERROR(CheckRoomFor("a block", extent.size));
  std::string stored(extent.size, '\0');
  const ssize_t count = file_.ReadAt(extent.offset, stored.data(), stored.size());
  if (count < 0) return SystemError("a block", "read");
  if (count < std::ssize(stored)) return absl::DataLossError("it was cut short while it was read");
  return ForEachRowOfStored(stored, visit);
}

std::string BuildTable(const std::vector<std::pair<absl::string_view, std::string>>& rows,
                       BlockCompression compression) {
  leveldb::Options options;
  options.compression = compression == BlockCompression::kSnappy ? leveldb::kSnappyCompression
                                                                 : leveldb::kNoCompression;
  TableSink sink;
  leveldb::TableBuilder table(options, &sink);
  try {
    for (const auto& [key, value] : rows) table.Add({key.data(), key.size()}, value);
  } catch (...) {
    table.Abandon();  // Its destructor asserts that it was finished or abandoned.
    throw;
  }
  table.Finish();  // Only the sink could make it fail.
  return std::move(sink.bytes);
}

}  // namespace runnel::internal
