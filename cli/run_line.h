// The `runnel run` line that `inspect` offers.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/models/effects.h"
#include "runnel/cli/command_line.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel::cli {

// A command for a POSIX shell that runs the model on made-up inputs, and then any comments on it.
// Empty if no such command can be written, or if it would save or restore. `effects` and `summary`
// are of `graph`; `signature` may be null.
std::vector<std::string> SuggestRun(const Arguments& arguments, const Graph& graph,
                                    const internal::Effects& effects, const GraphSummary& summary,
                                    const Signature* signature, bool is_graph_def);

// The nodes by which TensorFlow 1 sets a GraphDef's variables and tables.
std::vector<std::string> ConventionalInits(const Graph& graph);

// Whether it has no unsupported op and no problem.
bool IsFaultless(const GraphSummary& summary);

}  // namespace runnel::cli
