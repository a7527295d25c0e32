#include "runnel/tensor/tensor_view.h"

#include <stdexcept>

#include "runnel/base/status.h"

namespace runnel::internal {

void CheckViewsMatch(absl::Span<const int64_t> target, absl::Span<const int64_t> source) {
  if (target == source) return;
  throw std::invalid_argument(
      Text("a view of shape ", source, " cannot be assigned to one of shape ", target));
}

}  // namespace runnel::internal
