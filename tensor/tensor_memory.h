// Accounting for the memory of a tensor, with the text of its strings, which lies outside its
// allocation.
#pragma once

#include "runnel/base/footprint.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// The length of all the strings that a tensor holds, if any.
size_t TextBytes(const Tensor& tensor);
// Counts the text in a kernel's output of strings against the budget, for as long as it lives.
absl::Status CountText(const Tensor& output);

// The whole allocation that the tensor lies in, and its text.
Footprint::Piece PieceOf(const Tensor& tensor);

}  // namespace runnel::internal
