// GraphDefs in files and in memory, binary or text, as TensorFlow reads and writes them.
#pragma once

#include <string>

#include "runnel/base/status.h"
#include "runnel/io/messages/message_format.h"
#include "runnel/proto/graph.pb.h"

namespace runnel {

// Reads a file in the format that MessageFormatOf gives for its name. Fields from newer writers are
// kept in binary, and in text are skipped unless `unknown` refuses them. An error gives the file,
// and for text the line and column; it leaves `graph` empty.
absl::Status ReadGraph(const std::string& path, GraphDef* graph,
                       UnknownFields unknown = UnknownFields::kDrop);
// The same from memory.
absl::Status ParseGraph(absl::string_view bytes, MessageFormat format, GraphDef* graph);

// Equal graphs give equal bytes. A failed write leaves the old file whole; see WriteFile. Text
// cannot hold fields from newer writers, so a graph with one is refused unless `unknown` drops
// them.
absl::Status WriteGraph(const std::string& path, const GraphDef& graph,
                        UnknownFields unknown = UnknownFields::kRefuse);
absl::StatusOr<std::string> SerializeGraph(const GraphDef& graph, MessageFormat format,
                                           UnknownFields unknown = UnknownFields::kRefuse);

}  // namespace runnel
