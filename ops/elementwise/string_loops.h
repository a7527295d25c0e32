// Element-wise kernels on two tensors of strings.
#pragma once

#include <string>

#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/elementwise/traversal.h"

namespace runnel::internal {

template <typename Function>
Kernel StringPairKernel(KernelSetup& setup, Function function) {
  using Result = std::invoke_result_t<Function, const std::string&, const std::string&>;
  Traversal traversal(setup, 20);
  const uint32_t scalars = traversal.scalar_inputs();
  return std::move(traversal).Bind(
      setup, [=](const void* const* inputs, void* output, size_t count) {
        const auto* a = static_cast<const std::string*>(inputs[0]);
        const auto* b = static_cast<const std::string*>(inputs[1]);
        for (size_t i = 0; i < count; ++i) {
          const std::string& x = a[scalars & 1 ? 0 : i];
          static_cast<Result*>(output)[i] = function(x, b[scalars & 2 ? 0 : i]);
          NoteText(x, 0.1);
        }
      });
}

}  // namespace runnel::internal
