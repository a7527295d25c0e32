// Row splits cut a list into rows: row i is the elements [splits[i], splits[i + 1]).
#pragma once

#include <cstdint>

#include "runnel/base/interrupt_watch.h"
#include "runnel/base/status.h"
#include "runnel/ops/compute/integer_view.h"

namespace runnel::internal {

// An error unless the `count` splits rise from 0 to `elements`.
inline absl::Status CheckRowSplits(IntegerView splits, int64_t count, int64_t elements,
                                   absl::string_view name) {
  if (count == 0) return InvalidArgument(name, " must not be empty");
  if (splits[0] != 0) return InvalidArgument(name, " must begin with 0, got ", splits[0]);
  for (const int64_t i : Watched(1, count, kStepNanoseconds)) {
    if (splits[i] >= splits[i - 1]) continue;
    return InvalidArgument(name, " must not decrease, got ", splits[i], " after ", splits[i - 1],
                           " at position ", i);
  }
  if (splits[count - 1] == elements) return absl::OkStatus();
  return InvalidArgument(name, " must end with the number of values, ", elements, ", got ",
                         splits[count - 1]);
}

// An error if splits of this type cannot count so many elements.
inline absl::Status CheckSplitsHold(int64_t elements, DataType type) {
  if (elements <= LargestIndex(type)) return absl::OkStatus();
  return InvalidArgument("row splits of type ", type, " cannot count ", elements, " values");
}

}  // namespace runnel::internal
