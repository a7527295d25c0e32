#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "runnel/base/interrupt_watch.h"

namespace runnel::internal {

class ByteSet {
 public:
  ByteSet() = default;
  explicit ByteSet(absl::string_view bytes) {
    for (const int64_t i : Watched(bytes.size(), 1)) Add(bytes[i]);
  }

  void Add(char byte) { has_[static_cast<uint8_t>(byte)] = true; }
  bool Has(char byte) const { return has_[static_cast<uint8_t>(byte)]; }

  // Calls visit(position) for each byte of `text` that is in the set. They are first marked in a
  // word, without a branch, because where a token ends cannot be predicted.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachIn(absl::string_view text, Visit visit) const {
    for (size_t at = 0; at < text.size(); at += 64) {
      if (at % 4096 == 4032) NoteWork(4096 * kStepNanoseconds);
      uint64_t marks = Marks(text.data() + at, std::min<size_t>(64, text.size() - at));
      for (; marks != 0; marks &= marks - 1) visit(at + std::countr_zero(marks));
    }
  }

 private:
  // Bit i tells of bytes[i].
  [[gnu::noinline]] uint64_t Marks(const char* bytes, size_t count) const {
    uint64_t marks = 0;
    for (; count % 8 != 0; --count) marks = 2 * marks + Has(bytes[count - 1]);
    for (; count > 0; count -= 8) {
      unsigned eight = 0;
#pragma GCC unroll 8
      for (size_t i = 1; i <= 8; ++i) eight = 2 * eight + Has(bytes[count - i]);
      marks = marks << 8 | eight;
    }
    return marks;
  }

  std::array<bool, 256> has_ = {};
};

}  // namespace runnel::internal
