#include "runnel/tensor/tensor_memory.h"

#include "runnel/base/memory_budget.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {

size_t TextBytes(const Tensor& tensor) {
  if (tensor.dtype() != DT_STRING) return 0;
  size_t bytes = 0;
  for (const std::string& text : tensor.flat<std::string>()) bytes += text.size();
  return bytes;
}

absl::Status CountText(const Tensor& output) {
  ForgetAnnouncedText();
  if (!MemoryBudget::Current() || !TensorAccess::IsSoleOwner(output)) return absl::OkStatus();
  const size_t bytes = TextBytes(output);
  if (TensorAccess::allocation(output)->CountOwnedBytes(bytes)) return absl::OkStatus();
  return OutOfMemory(Text("the text in a tensor of string", output.shape()), bytes);
}

Footprint::Piece PieceOf(const Tensor& tensor) {
  Allocation* const allocation = TensorAccess::allocation(tensor);
  if (!allocation) return {};
  return {allocation->Id(), allocation->bytes + TextBytes(tensor)};
}

}  // namespace runnel::internal
