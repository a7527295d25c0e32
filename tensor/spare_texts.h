// Reusing the memory of strings that are a little too long to lie inside a std::string, such as two
// joined words. For those, malloc and free take twice as long as making the text.
#pragma once

#include <cstddef>
#include <string>

namespace runnel::internal {

// One thread's way to the process's store of such memory, which holds up to 5 MB. It goes to the
// store once for each batch of strings, so it is for loops over many.
class SpareTexts {
 public:
  // Of every string in the store. With its terminator, it fills one of malloc's sizes.
  static constexpr size_t kCapacity = 39;
  // Fewer strings than this are quicker without the store.
  static constexpr size_t kWorthwhile = 128;

  SpareTexts() = default;
  SpareTexts(const SpareTexts&) = delete;
  ~SpareTexts() { Deposit(); }

  // Makes the empty `text` so long, which is at most kCapacity, with any bytes in it.
  void Take(size_t size, std::string& text);
  // May take the memory of a string that is about to be destroyed.
  void Give(std::string& text) noexcept {
    if (text.capacity() == kCapacity && !is_exhausted_) Keep(text);
  }

 private:
  struct Batch;

  void Keep(std::string& text) noexcept;
  void Deposit() noexcept;

  Batch* batch_ = nullptr;
  bool is_exhausted_ = false;  // The store was found empty by Take, or full by Give.
};

}  // namespace runnel::internal
