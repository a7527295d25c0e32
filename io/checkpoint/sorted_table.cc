// A table is its blocks of rows, a block that lists their places, and a footer with the place of
// that list. LevelDB writes it, but does not read it here, because its reader trusts any file whose
// checksums are right: it allocates a block's stated size before looking at the file's, and adds a
// row's lengths in 32 bits.

#include "runnel/io/checkpoint/sorted_table.h"

#include <bit>
#include <cstring>

#include "absl/strings/strip.h"
#include "leveldb/env.h"
#include "leveldb/options.h"
#include "leveldb/table_builder.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/crc32c.h"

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

class BlockSource {
 public:
  explicit BlockSource(absl::string_view table) : table_(table), unread_(table.size()) {}

  // `place` begins with the block's offset and size.
  absl::StatusOr<absl::string_view> Read(absl::string_view place) {
    uint64_t offset, size;
    if (!ConsumeVarint(place, offset) || !ConsumeVarint(place, size) || offset > table_.size() ||
        size > table_.size() || offset + size + kTrailerBytes > table_.size()) {
      return absl::DataLossError("a block lies outside the file");
    }
    // Listing one block again and again would take time in the square of the file's size.
    if (size + kTrailerBytes > unread_) return absl::DataLossError("blocks overlap");
    unread_ -= size + kTrailerBytes;
    if (MaskedCrc32c(table_.substr(offset, size + 1)) != WordAt(table_, offset + size + 1)) {
      return absl::DataLossError("a block does not match its checksum");
    }
    if (table_[offset + size] != leveldb::kNoCompression) {
      return absl::DataLossError("a block is compressed");
    }
    return table_.substr(offset, size);
  }

 private:
  const absl::string_view table_;
  size_t unread_;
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

}  // namespace

absl::Status ForEachRow(absl::string_view table, RowVisitor visit) {
  if (table.size() < kFooterBytes) return absl::DataLossError("too short for a table");
  absl::string_view footer = table.substr(table.size() - kFooterBytes);
  // The footer first gives the place of the filters, which a scan does not need.
  uint64_t skipped;
  if (!absl::ConsumeSuffix(&footer, kMagic) || !ConsumeVarint(footer, skipped) ||
      !ConsumeVarint(footer, skipped)) {
    return absl::DataLossError("it does not end as a table does");
  }
  BlockSource blocks(table.substr(0, table.size() - kFooterBytes));
  RUNNEL_ASSIGN_OR_RETURN(const absl::string_view list, blocks.Read(footer));
  return ForEachRowOfBlock(list, [&](absl::string_view, absl::string_view place) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const absl::string_view block, blocks.Read(place));
    return ForEachRowOfBlock(block, visit);
  });
}

std::string BuildTable(const std::vector<std::pair<absl::string_view, std::string>>& rows) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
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
