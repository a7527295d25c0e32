// Pictures of graphs. See docs/drawing.md.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/executor/profile.h"
#include "runnel/graph/graph.h"

namespace runnel {

struct DrawOptions {
  // Only what these tensors need is drawn. With none, the whole graph is.
  std::vector<std::string> fetches;
  // How many levels of scopes are open; each deeper scope is one box. By default, as many as stay
  // readable.
  std::optional<int> depth;
  // If set, boxes show their time, and the slowest are the reddest.
  const Profile* profile = nullptr;
  // What to call placeholders and fetches in place of their names, such as a signature's keys.
  std::map<std::string, std::string> labels;
};

// The picture in Graphviz's DOT language. Unknown ops and broken nodes are drawn, and marked. Fails
// if a fetch is not in the graph, or the depth is negative.
absl::StatusOr<std::string> GraphToDot(const Graph& graph, const DrawOptions& options = {});

// Writes the picture to a .dot or .svg file, as WriteFile does. For SVG it starts Graphviz's `dot`
// from the PATH, and refuses a picture that is too large for that to lay out.
absl::Status DrawGraph(const std::string& path, const Graph& graph,
                       const DrawOptions& options = {});

}  // namespace runnel
