#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// A kernel that sets each element of the output to `function` of that string of input 0. It takes
// about `nanoseconds_each`, and `nanoseconds_per_byte` more for each byte of the string.
template <typename Function>
Kernel MapStrings(const KernelSetup& s, double nanoseconds_each, double nanoseconds_per_byte,
                  Function function) {
  return [=, count = s.input(0).num_elements(), function = std::move(function)](KernelContext& c) {
    const std::string* input = c.input<std::string>(0);
    auto* output = c.output<decltype(function(*input))>();
    const auto typical_bytes = static_cast<double>(input[count / 2].size());
    c.ParallelFor(count, nanoseconds_each + nanoseconds_per_byte * typical_bytes,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      output[i] = function(input[i]);
                      NoteText(input[i], nanoseconds_per_byte);
                    }
                  });
  };
}

}  // namespace runnel::internal
