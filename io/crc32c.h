// CRC-32C, the checksum of checkpoints and of TFRecord files.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace runnel::internal {

// The checksum of the bytes whose checksum is `before`, followed by `bytes`.
uint32_t Crc32c(absl::string_view bytes, uint32_t before = 0);

// Files store a checksum rotated and offset, since that of data which holds its own is weak.
constexpr uint32_t MaskCrc32c(uint32_t crc) { return ((crc >> 15) | (crc << 17)) + 0xa282ead8u; }

inline uint32_t MaskedCrc32c(absl::string_view bytes) { return MaskCrc32c(Crc32c(bytes)); }

}  // namespace runnel::internal
