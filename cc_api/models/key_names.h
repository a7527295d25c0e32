#pragma once

#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel::internal {

// Makes the signature's tensors in `frozen` answer to their keys too, as FreezeSignature describes.
// `source` is the graph that it was made from.
absl::Status NameByKeys(const Signature& signature, const Graph& source, GraphDef& frozen);

}  // namespace runnel::internal
