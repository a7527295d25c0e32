#include "runnel/io/graph_file.h"

#include "absl/strings/escaping.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/utf8.h"
#include "runnel/io/messages/message_file.h"

namespace runnel {
namespace {

// Protocol Buffers writes a string that is not UTF-8, and then refuses to read the file.
absl::Status CheckNames(const NodeDef& node) {
  absl::Status status;
  const auto check = [&](const std::string& name) {
    if (internal::ValidUtf8(name) == name) return;
    status.Update(InvalidArgument("node \"", absl::CHexEscape(node.name()),
                                  "\": names must be UTF-8, got \"", absl::CHexEscape(name), "\""));
  };
  check(node.name());
  check(node.op());
  check(node.device());
  for (const std::string& input : node.input()) check(input);
  for (const auto& [name, value] : node.attr()) check(name);
  return status;
}

}  // namespace

absl::Status ReadGraph(const std::string& path, GraphDef* graph, UnknownFields unknown) {
  return internal::ReadMessage(path, *graph, unknown);
}

absl::Status ParseGraph(absl::string_view bytes, MessageFormat format, GraphDef* graph) {
  return internal::ParseMessage(bytes, format, "<memory>", *graph);
}

absl::Status WriteGraph(const std::string& path, const GraphDef& graph, UnknownFields unknown) {
  return internal::Guarded([&]() -> absl::Status {
    const absl::StatusOr<std::string> bytes = SerializeGraph(graph, MessageFormatOf(path), unknown);
    return bytes.ok() ? WriteFile(path, *bytes) : internal::WithContext(bytes.status(), path);
  });
}

absl::StatusOr<std::string> SerializeGraph(const GraphDef& graph, MessageFormat format,
                                           UnknownFields unknown) {
  return internal::Guarded([&]() -> absl::StatusOr<std::string> {
    for (const NodeDef& node : graph.node()) RUNNEL_RETURN_IF_ERROR(CheckNames(node));
    return internal::SerializeMessage(graph, format, unknown);
  });
}

}  // namespace runnel
