// The way out of libpng and libjpeg, whose error handlers must not return.
#pragma once

#include <csetjmp>

#include "runnel/ops/image/codecs.h"

namespace runnel::internal {

class ErrorTrap {
 public:
  explicit ErrorTrap(InterruptCheck check) : check_(check) {}

  // Runs `body`, and returns false if it ended in Leave. A jump runs no destructors, so neither
  // `body` nor what it calls may hold an object that has one. The setjmp has a frame to itself, so
  // no local that `body` changes needs to be volatile.
  template <typename Body>
  [[gnu::noinline]] bool RunsToEnd(const Body& body) {
    if (setjmp(target_) != 0) return false;
    body();
    return true;
  }

  [[noreturn]] void Leave() { std::longjmp(target_, 1); }
  void LeaveIfInterrupted() {
    obstacle.Update(check_());
    if (!obstacle.ok()) Leave();
  }

  char message[200] = "";  // The library's.
  absl::Status obstacle;   // What is no fault of the image: an interrupt, or a lack of memory.

 private:
  InterruptCheck check_;
  std::jmp_buf target_;
};

}  // namespace runnel::internal
