#include "runnel/io/crc32c.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace runnel::internal {

uint32_t Crc32c(absl::string_view bytes, uint32_t before) {
  constexpr size_t kMaxPiece = size_t{1} << 30;  // ISA-L counts bytes in an int.
  uint32_t state = ~before;
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), kMaxPiece);
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
    state = crc32_iscsi(data, static_cast<int>(count), state);
    bytes.remove_prefix(count);
  }
  return ~state;
}

}  // namespace runnel::internal
