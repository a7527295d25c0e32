// Protocol Buffers' varints, in which checkpoints store lengths, on strings.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "google/protobuf/io/coded_stream.h"

namespace runnel::internal {

// The most bytes of one.
inline constexpr int kMaxVarintBytes = 10;

// False if the bytes end first, or hold no number.
inline bool ConsumeVarint(absl::string_view& bytes, uint64_t& value) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                std::min<size_t>(bytes.size(), kMaxVarintBytes));
  if (!stream.ReadVarint64(&value)) return false;
  bytes.remove_prefix(stream.CurrentPosition());
  return true;
}

inline void AppendVarint(uint64_t value, std::string& bytes) {
  uint8_t encoded[kMaxVarintBytes];
  bytes.append(encoded,
               google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, encoded));
}

}  // namespace runnel::internal
