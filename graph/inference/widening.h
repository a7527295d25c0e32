// What inference knows of a tensor that several values may stand for, as after a branch or a loop.
#pragma once

#include "runnel/graph/node_spec.h"

namespace runnel::internal {

// What inference knows of a tensor that exists, apart from its value.
Port PortWithoutValue(const Endpoint& tensor);

// Makes `port` hold for `other` as well. Returns whether it had to change.
bool Widen(Port& port, const Port& other);

// One step towards the shapes that hold for every iteration of a loop: widens each variable for the
// body's result in its place. Returns whether any changed, so that the body needs inferring again.
bool WidenLoopVariables(absl::Span<Port> variables, absl::Span<const Endpoint> results);

// Makes `port` hold for any tensor of its type, for a loop that does not settle.
void WidenFully(Port& port);

}  // namespace runnel::internal
