// TFRecord files as the command reads them: with progress on a terminal, where that takes long.
#pragma once

#include <string>

#include "runnel/tensor/tensor.h"

namespace runnel::cli {

// Whether it ends with .tfrecord or .tfrecords, perhaps before the extension of a compression.
bool IsRecordFileName(absl::string_view path);

// A vector of strings.
absl::StatusOr<Tensor> ReadRecordFeed(const std::string& path);

}  // namespace runnel::cli
