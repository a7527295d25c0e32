// A model of any format, read but not loaded.
#pragma once

#include <optional>
#include <string>

#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/models/model.h"
#include "runnel/cc_api/models/object_functions.h"

namespace runnel::internal {

enum class ModelFormat { kGraphDef, kSavedModel, kMetaGraph, kTfLite };

// What a file says of its tensors that a MetaGraphDef has no place for.
struct TensorNotes {
  // The graph's name for what the file calls `name`, or null.
  const std::string* FindName(absl::string_view name) const;
  // As runnel::FindSignature, with the entries' scales and zero points. It also finds functions.
  absl::StatusOr<Signature> FindSignature(const SignatureDefs& signatures,
                                          const std::string& key) const;
  std::optional<Quantization> QuantizationOf(absl::string_view tensor) const;

  HashMap<std::string, std::string> names;
  HashMap<std::string, Quantization> quantization;  // By "node:index".
  ObjectFunctions functions;
};

struct StoredModel {
  ModelFormat format = ModelFormat::kGraphDef;
  std::string source;       // What errors begin with.
  std::string path;         // Of a .meta file or a SavedModel, unless it came from memory.
  MetaGraphDef meta_graph;  // Of a GraphDef, only the graph is set.
  TensorNotes notes;

  // What a caller may know of its runs, beyond LoadOptions.
  std::vector<std::string> feeds;
  bool will_initialize = false;       // With nodes of its own, so a checkpoint may be missing.
  bool runs_default_outputs = false;  // Unless LoadOptions::only_for names others.
};

// Goes by a file's first bytes, and by its name only if those tell nothing. A pipe, which can be
// read only once, counts as a GraphDef.
ModelFormat ModelFormatOf(const std::string& path);

// Of `options`, these take `tags` and `keep_state`.
absl::StatusOr<StoredModel> ReadModel(const std::string& path, const LoadOptions& options = {});
absl::StatusOr<StoredModel> ParseModel(absl::string_view bytes, const std::string& source,
                                       const LoadOptions& options = {});

// Whether the model's format, or this file of it, has no place that says what to run.
bool IsBareGraph(const StoredModel& model);
// The tensors to fetch from such a model's graph, when the user names none.
std::vector<std::string> DefaultOutputs(ModelFormat format, const Graph& graph);

// "a GraphDef", and so on.
absl::string_view Describe(ModelFormat format);

}  // namespace runnel::internal
