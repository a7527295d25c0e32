// The `convert` command.

#include "runnel/cli/commands.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/saved_model_file.h"

namespace runnel::cli {

absl::Status Convert(const Arguments& arguments) {
  if (!IsSavedModel(arguments.model)) {
    GraphDef graph;
    RUNNEL_RETURN_IF_ERROR(ReadGraph(arguments.model, &graph));
    return WriteGraph(arguments.out, graph);
  }
  SavedModel model;
  RUNNEL_RETURN_IF_ERROR(ReadSavedModel(arguments.model, &model));
  return WriteSavedModel(arguments.out, model);
}

}  // namespace runnel::cli
