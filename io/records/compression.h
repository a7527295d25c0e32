#pragma once

#include "absl/strings/string_view.h"

namespace runnel {

enum class Compression { kNone, kGzip, kZlib };

// Gzip for .gz, zlib for .zlib and .zz, in any letter case; otherwise none.
Compression CompressionOf(absl::string_view path);

}  // namespace runnel
