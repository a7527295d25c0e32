// Storing a model's weights in 8 bits, and computing its layers in them. See docs/precision.md.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runnel/cc_api/models/model.h"

namespace runnel {

struct QuantizeOptions {
  // Each sample holds the inputs of one call, by the signature's keys.
  using Samples = std::vector<Session::NamedTensors>;

  // Typical inputs, which give the activations their ranges. With none, the activations stay float.
  Samples calibration;
  // The inputs on which the error is measured. By default those of `calibration`.
  Samples validation;
  // For the runs that calibrate and measure.
  SessionOptions session;
  RunOptions run;
};

// How far one output of the quantised graph is from the model's, over all elements of all samples.
struct OutputError {
  std::string key;
  double max_error = 0;
  double rms_error = 0;  // The root of the mean square.
  double rms_value = 0;  // The same of the model's own output, which gives the errors a scale.
  // The samples that these figures leave out, because the two results differ in shape, or differ
  // and are not real numbers.
  int unlike_samples = 0;
};

struct QuantizedModel {
  GraphDef
      graph;  // Frozen, and named as by FreezeSignature. Its inputs and outputs keep their types.
  int weights = 0;           // How many tensors became 8-bit.
  int integer_layers = 0;    // How many products and convolutions have 8-bit activations too.
  int64_t bytes_before = 0;  // Of the frozen float graph, as a binary file.
  int64_t bytes_after = 0;
  std::vector<OutputError> errors;  // For each output, if there were samples.
};

// Freezes a signature, folds batch norms and scales into the weights, and stores the large weights
// of products, convolutions and gathers as int8, with a scale for each channel. The model is not
// changed. The result has only standard ops, so TensorFlow runs it too.
absl::StatusOr<QuantizedModel> QuantizeModel(const ModelInterface& model,
                                             const QuantizeOptions& options = {},
                                             const std::string& signature = "");
// The same for any tensors of a session.
absl::StatusOr<QuantizedModel> QuantizeSignature(const Session& session, const Signature& signature,
                                                 const QuantizeOptions& options = {});

}  // namespace runnel
