#include "runnel/graph/inference/widening.h"

#include "runnel/graph/graph_editor.h"

namespace runnel::internal {

Port PortWithoutValue(const Endpoint& tensor) {
  const Port& port = GraphEditor::port(tensor);
  return {.type = port.type, .shape = port.shape, .contents = port.contents};
}

bool Widen(Port& port, const Port& other) {
  const Port before = port;
  port.shape = JoinShapes(port.shape, other.shape);
  if (port.contents && other.contents && port.contents->type == other.contents->type) {
    const Contents joined = JoinContents(*port.contents, *other.contents);
    if (joined != *port.contents) port.contents = std::make_shared<Contents>(joined);
  } else {
    port.contents = nullptr;
  }
  return port.shape != before.shape || port.contents != before.contents;
}

bool WidenLoopVariables(absl::Span<Port> variables, absl::Span<const Endpoint> results) {
  bool changed = false;
  for (size_t i = 0; i < variables.size(); ++i) {
    changed |= Widen(variables[i], GraphEditor::port(results[i]));
  }
  return changed;
}

void WidenFully(Port& port) { port = {.type = port.type}; }

}  // namespace runnel::internal
