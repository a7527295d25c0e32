// Stopping a long loop once its run is cancelled or past its deadline. The loop notes its work as
// it goes, and every so often the note calls StopIfInterrupted, which may throw.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace runnel::internal {

// Only for NoteWork.
inline constinit thread_local double nanoseconds_to_next_look = 0;
[[gnu::cold]] void LookAtInterruption();

// Notes about so much work. A thread's notes add up, so nested loops need not know of each other.
[[gnu::always_inline]] inline void NoteWork(double nanoseconds) {
  if ((nanoseconds_to_next_look -= nanoseconds) < 0) [[unlikely]] {
    LookAtInterruption();
  }
}

// A step of a simple loop, with an allowance for memory that is not in the cache.
inline constexpr double kStepNanoseconds = 4;

// For a loop with no count known beforehand, whose `step` goes up or down by one.
[[gnu::always_inline]] inline void NoteStep(uint64_t step) {
  constexpr uint64_t kSteps = 1024;
  if (step % kSteps == kSteps - 1) [[unlikely]] {
    NoteWork(kSteps * kStepNanoseconds);
  }
}

// Cuts a range into pieces, and notes the work after each:
//   for (const auto [at, size] : Pieces(count)) std::fill_n(data + at, size, 0);
// The cuts depend only on the arguments.
class Pieces {
 public:
  struct Piece {
    int64_t at;
    int64_t size;
  };

  explicit Pieces(int64_t count, double nanoseconds_each = kStepNanoseconds)
      : Pieces(0, count, nanoseconds_each) {}
  [[gnu::always_inline]] Pieces(int64_t begin, int64_t end, double nanoseconds_each)
      : at_(begin), end_(end), size_(end - begin), nanoseconds_each_(nanoseconds_each) {
    constexpr double kPieceNanoseconds = 1 << 16;
    if (static_cast<double>(size_) * nanoseconds_each > kPieceNanoseconds) [[unlikely]] {
      size_ = std::max<int64_t>(static_cast<int64_t>(kPieceNanoseconds / nanoseconds_each), 1);
    }
  }

  Pieces begin() const { return *this; }
  std::default_sentinel_t end() const { return {}; }
  bool operator!=(std::default_sentinel_t) const { return at_ < end_; }
  Piece operator*() const { return {at_, size_}; }
  [[gnu::always_inline]] void operator++() {
    NoteWork(static_cast<double>(size_) * nanoseconds_each_);
    at_ += size_;
    size_ = std::min(size_, end_ - at_);
  }

 private:
  int64_t at_;
  int64_t end_;
  int64_t size_;
  double nanoseconds_each_;
};

// The same for a loop over single indices: for (const int64_t i : Watched(count)) ...
// A step costs no more than in a plain loop, since one comparison serves for both kinds of end.
class Watched {
 public:
  explicit Watched(int64_t count, double nanoseconds_each = kStepNanoseconds)
      : Watched(0, count, nanoseconds_each) {}
  [[gnu::always_inline]] Watched(int64_t begin, int64_t end, double nanoseconds_each)
      : pieces_(begin, end, nanoseconds_each), at_(begin), stop_(begin + (*pieces_).size) {}

  Watched begin() const { return *this; }
  std::default_sentinel_t end() const { return {}; }
  [[gnu::always_inline]] bool operator!=(std::default_sentinel_t sentinel) {
    if (at_ < stop_) [[likely]] {
      return true;
    }
    if (!(pieces_ != sentinel)) return false;
    ++pieces_;
    stop_ += (*pieces_).size;
    return at_ < stop_;
  }
  int64_t operator*() const { return at_; }
  void operator++() { ++at_; }

 private:
  Pieces pieces_;
  int64_t at_;
  int64_t stop_;
};

}  // namespace runnel::internal
