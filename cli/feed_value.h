// The tensors that the command feeds.
#pragma once

#include <string>

#include "runnel/tensor/tensor.h"

namespace runnel::cli {

// The file that the VALUE of --feed NAME=VALUE names; empty if it names none.
std::string FeedFile(const std::string& value);

// Reads the VALUE of --feed NAME=VALUE for an input of `type`, which is DT_INVALID if unknown.
absl::StatusOr<Tensor> ReadFeed(const std::string& value, DataType type);

// The same values for the same arguments: floats in [0, 1), integers and booleans 0 or 1, and empty
// strings. Unknown dimensions are 1.
absl::StatusOr<Tensor> InventFeed(DataType type, const PartialShape& shape, uint32_t seed);

}  // namespace runnel::cli
