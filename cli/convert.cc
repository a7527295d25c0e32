// The `convert` command.

#include "runnel/cli/commands.h"
#include "runnel/io/graph_file.h"

namespace runnel::cli {

absl::Status Convert(const Arguments& arguments) {
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ReadGraph(arguments.model, &graph));
  return WriteGraph(arguments.out, graph);
}

}  // namespace runnel::cli
