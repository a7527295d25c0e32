// What loading a .meta file takes beyond what a SavedModel does. Such a file holds a whole training
// program, and need not say how it is restored or what it gives.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runnel/cc_api/models/restore_plan.h"
#include "runnel/graph/graph.h"

namespace runnel::internal {

// As for a SavedModel, with guesses for the variables and tables that its saver leaves out. With no
// saver that is all of them, and they go by their names, as TensorFlow's default saver has it.
RestorePlan PlanForMetaFile(MetaGraphDef& meta_graph);

// The paths of vocabularies are those of the machine that trained the model. Points each at the
// file under `folder` or its assets/ whose path ends most like it, if there is one.
void FindMovedAssets(const std::filesystem::path& folder, MetaGraphDef& meta_graph);

// A guess at the model's predictions: the last tensors that need no labels. If no labels are found,
// those that nothing reads but gradients and summaries; or else the harmless sinks.
std::vector<std::string> InferenceOutputs(const Graph& graph);

}  // namespace runnel::internal
