// Checkpoints whose names differ only in their last number, such as "step-100" and "step-200".
#pragma once

#include <optional>
#include <string>
#include <utility>

namespace runnel::internal {

// The file that lists a folder's checkpoints.
inline constexpr char kCheckpointListName[] = "checkpoint";

// What stands before and after a name's last number. A name with none is a series by itself.
inline std::pair<std::string, std::optional<std::string>> SeriesOf(const std::string& name) {
  constexpr char kDigits[] = "0123456789";
  const size_t last = name.find_last_of(kDigits);
  if (last == std::string::npos) return {name, std::nullopt};
  return {name.substr(0, name.find_last_not_of(kDigits, last) + 1), name.substr(last + 1)};
}

}  // namespace runnel::internal
