#include "runnel/io/saved_model/meta_graph_file.h"

#include <filesystem>

#include "runnel/base/files/file.h"
#include "runnel/base/utf8.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/io/messages/message_file.h"

namespace runnel::internal {

bool IsMetaGraphFile(const std::string& path) {
  const std::string head = HeadOf(path);
  if (BeginsAsMetaGraph(head)) return true;
  std::error_code error;
  return HasExtension(path, ".meta") && !std::filesystem::is_directory(path, error) &&
         !BeginsAsSavedModel(head) && !BeginsAsTfLite(head) &&
         !(LooksLikeText(head) && BeginsAsGraphDef(head));
}

absl::Status ReadMetaGraphFile(const std::string& path, MetaGraphDef& meta_graph,
                               UnknownFields unknown) {
  const std::string head = HeadOf(path);
  const bool is_text = LooksLikeText(head) || IsUtf16(head);
  RUNNEL_RETURN_IF_ERROR(ReadMessage(path, is_text ? MessageFormat::kText : MessageFormat::kBinary,
                                     meta_graph, unknown));
  if (!meta_graph.has_graph_def()) return InvalidArgument(path, ": holds no graph");
  return absl::OkStatus();
}

}  // namespace runnel::internal
