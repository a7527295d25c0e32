// A .meta file: the MetaGraphDef that TensorFlow 1 writes beside a checkpoint.
#pragma once

#include <string>

#include "runnel/base/status.h"
#include "runnel/io/messages/message_format.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel::internal {

// Goes by the file's first bytes, and by its name if those tell nothing.
bool IsMetaGraphFile(const std::string& path);

// The file may be binary or text, since TensorFlow calls both ".meta".
absl::Status ReadMetaGraphFile(const std::string& path, MetaGraphDef& meta_graph,
                               UnknownFields unknown = UnknownFields::kDrop);

}  // namespace runnel::internal
