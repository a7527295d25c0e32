// What inference knows of a tensor that several values may stand for, as after a branch or a loop.
#pragma once

#include <memory>

#include "runnel/graph/graph_editor.h"

namespace runnel::internal {

// What inference knows of a tensor that exists, apart from its value.
inline Port PortWithoutValue(const Endpoint& tensor) {
  const Port& port = GraphEditor::port(tensor);
  return {.type = port.type, .shape = port.shape, .contents = port.contents};
}

// Makes `port` hold for `other` as well. Returns whether it had to change.
inline bool Widen(Port& port, const Port& other) {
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

}  // namespace runnel::internal
