#include "runnel/base/interrupt_watch.h"

#include "runnel/base/interruption.h"

namespace runnel::internal {

void LookAtInterruption() {
  // A look reads the clock, which takes a thousandth of this.
  constexpr double kNanosecondsBetweenLooks = 5e4;
  nanoseconds_to_next_look = kNanosecondsBetweenLooks;
  StopIfInterrupted();
}

}  // namespace runnel::internal
