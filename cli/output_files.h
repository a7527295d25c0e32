// Keeping a command from writing over its own inputs or results.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runnel/cli/command_line.h"

namespace runnel {
class GraphDef;
}

namespace runnel::cli {

// The files that the command is to write. The session keeps the graph from opening them.
std::vector<std::string> OutputPaths(const Arguments& arguments);

// An error if a file that the command would write is the model, a part of a SavedModel, a feed, or
// another output; or if its name promises a .tflite file.
absl::Status CheckOutputFiles(const Arguments& arguments);

// An error if a constant of `graph` is a path to the file `arguments.out`. This is for a graph that
// is written without being run, and would read that file later.
absl::Status CheckIsNotNamedBy(const GraphDef& graph, const Arguments& arguments);

}  // namespace runnel::cli
