// LevelDB's table format, without compression: rows of a key and a value, sorted by key.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/base/status.h"

namespace runnel::internal {

using RowVisitor = absl::FunctionRef<absl::Status(absl::string_view key, absl::string_view value)>;

// Visits the rows as they are stored, until a visit fails. Takes time in proportion to the table's
// size. DATA_LOSS, with a few words on the fault, if the table is not sound.
absl::Status ForEachRow(absl::string_view table, RowVisitor visit);

// The keys must rise.
std::string BuildTable(const std::vector<std::pair<absl::string_view, std::string>>& rows);

}  // namespace runnel::internal
