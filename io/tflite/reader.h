// Translates a .tflite file into an ordinary graph of standard ops. docs/tflite.md has the rules.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/schema/op_registry.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel::internal {

struct TfLiteOptions {
  // Recurrent operators keep their state from one run to the next, in variables, as they do in
  // TensorFlow Lite. Without this each run starts from the zero state, so the graph can be frozen.
  bool keeps_state = true;
};

// Where a tensor of the file is in the graph.
struct TfLiteTensor {
  std::string name;  // "node:index".
  // A stored q stands for (q - zero_point) * scale. The scale is 0 unless the tensor has just one.
  float scale = 0;
  int64_t zero_point = 0;
};

struct TfLiteModel {
  // The graph and its signatures. A file that has none gets "serving_default", whose keys are the
  // tensors' names. What must run once before them is named as a SavedModel's init op is.
  MetaGraphDef meta_graph;
  // By their whole names in the file: the tensors of the first subgraph and of each that has a
  // signature. Weights that the graph holds only in another layout are left out.
  HashMap<std::string, TfLiteTensor> tensors;
};

// Whether `bytes`, which may be just the start of a file, have the format's identifier.
bool IsTfLite(absl::string_view bytes);

// The result does not refer to `bytes`. A damaged file is INVALID_ARGUMENT, and one that needs
// what Runnel lacks is UNIMPLEMENTED. Time and memory are proportional to the size of the file.
absl::StatusOr<TfLiteModel> ParseTfLite(absl::string_view bytes, const OpRegistry& registry,
                                        const TfLiteOptions& options = {});

}  // namespace runnel::internal
