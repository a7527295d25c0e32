// Each library has its own classes for TFRecord files, so each defines these two functions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace ways_in {

absl::Status WriteRecords(const std::string& path, bool gzip,
                          const std::vector<std::string>& records);

// Adds the length of each record to `bytes`.
absl::Status ReadRecords(const std::string& path, bool gzip, int64_t& bytes);

}  // namespace ways_in
