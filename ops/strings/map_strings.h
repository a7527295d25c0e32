#pragma once

#include <cstdint>
#include <string>

#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// A kernel that calls function(text, result) for each string of input 0 and that element of the
// output. It takes about `nanoseconds_each`, and `nanoseconds_per_byte` more for each byte.
template <typename Result, typename Function>
Kernel MapStrings(const KernelSetup& s, double nanoseconds_each, double nanoseconds_per_byte,
                  Function function) {
  return [=, count = s.input(0).num_elements()](KernelContext& c) {
    const auto map = [&](int64_t begin, int64_t end) {
      // Copies of its own stay in registers, where the captures would be read again after each
      // call.
      const Function own_function = function;
      const std::string* const input = c.input<std::string>(0);
      Result* const output = c.output<Result>();
      for (int64_t i = begin; i < end; ++i) {
        const absl::string_view text = input[i];
        own_function(text, output[i]);
        NoteText(text, nanoseconds_per_byte);
      }
    };
    const auto typical_bytes = static_cast<double>(c.input<std::string>(0)[count / 2].size());
    c.ParallelFor(count, nanoseconds_each + nanoseconds_per_byte * typical_bytes, map);
  };
}

}  // namespace runnel::internal
