// Reading the Protocol Buffers wire format in place.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace runnel::internal {

enum WireType : uint32_t {
  kVarint = 0,
  kFixed64 = 1,
  kDelimited = 2,
  kGroupStart = 3,
  kGroupEnd = 4,
  kFixed32 = 5,
};

constexpr uint32_t WireTag(uint32_t field, WireType type) { return field << 3 | type; }

// A call that returns false has met bytes that are cut short or malformed.
class WireReader {
 public:
  explicit WireReader(absl::string_view bytes) : next_(bytes.data()), end_(next_ + bytes.size()) {}

  bool done() const { return next_ == end_; }

  [[gnu::always_inline]] bool ReadVarint(uint64_t& value) {
    if (!done() && static_cast<int8_t>(*next_) >= 0) [[likely]] {
      value = static_cast<uint8_t>(*next_++);
      return true;
    }
    value = 0;
    for (int shift = 0; shift < 64 && !done(); shift += 7) {
      const auto byte = static_cast<uint8_t>(*next_++);
      value |= uint64_t{byte & 0x7fu} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  [[gnu::always_inline]] bool ReadBytes(uint64_t count, absl::string_view& bytes) {
    if (count > static_cast<size_t>(end_ - next_)) return false;
    bytes = absl::string_view(next_, count);
    next_ += count;
    return true;
  }

  // Reads a field's tag, and its value as it is encoded, less any length.
  [[gnu::always_inline]] bool ReadField(uint64_t& tag, absl::string_view& value) {
    if (!ReadVarint(tag)) return false;
    tag = static_cast<uint32_t>(tag);  // Protocol Buffers drops the other bits too.
    if (tag < 8) return false;
    if ((tag & 7) == kDelimited) [[likely]] {
      uint64_t length;
      return ReadVarint(length) && ReadBytes(length, value);
    }
    const char* end = SkipValue(tag, next_, end_);
    return end && ReadBytes(end - next_, value);
  }

 private:
  // The end of the value that begins at `next`, or null. It is given no `this`, so that readers
  // stay in registers.
  static const char* SkipValue(uint64_t tag, const char* next, const char* end);

  const char* next_;
  const char* end_;
};

}  // namespace runnel::internal
