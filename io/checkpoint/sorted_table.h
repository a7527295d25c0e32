// LevelDB's table format: rows of a key and a value, sorted by key. Its blocks may be compressed
// with Snappy.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/base/files/descriptor.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/status.h"

namespace runnel::internal {

// Snappy makes at most 64 bytes out of 3.
inline constexpr int64_t kMaxExpansion = 22;

using RowVisitor = absl::FunctionRef<absl::Status(absl::string_view key, absl::string_view value)>;

// Visits the rows as they are stored, until a visit fails. Takes time in proportion to the table's
// size. DATA_LOSS, with a few words on the fault, if the table is not sound.
absl::Status ForEachRow(absl::string_view table, RowVisitor visit);

bool EndsAsTable(const Descriptor& file);

// A table that may be too large to hold in memory. Thread-safe. Errors are as for ForEachRow.
class TableFile {
 public:
  static absl::StatusOr<TableFile> Open(Descriptor file);

  // Of the file, in bytes.
  int64_t size() const { return size_; }
  // Visits the row that has this key. DATA_LOSS if there is none.
  absl::Status VisitRow(absl::string_view key, RowVisitor visit) const;

 private:
  // Rows that were read along with another of their block, each kept until it is visited. Without
  // them, a block would be read again for each of its rows.
  struct Neighbours {
    Mutex mutex;
    HashMap<std::string, std::string> rows;
  };

  absl::Status ForEachRowAt(absl::string_view place, RowVisitor visit) const;

  Descriptor file_;
  int64_t size_ = 0;
  // For each block, a key that none of its own is above, and its place.
  std::vector<std::pair<std::string, std::string>> blocks_;
  std::unique_ptr<Neighbours> neighbours_ = std::make_unique<Neighbours>();
};

enum class BlockCompression { kNone, kSnappy };

// The keys must rise.
std::string BuildTable(const std::vector<std::pair<absl::string_view, std::string>>& rows,
                       BlockCompression compression = BlockCompression::kNone);

}  // namespace runnel::internal
