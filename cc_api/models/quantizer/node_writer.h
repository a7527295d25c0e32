#pragma once

#include <string>

#include "runnel/graph/lowering/sketch.h"
#include "runnel/io/quantization.h"

namespace runnel::internal::quantizer {

// Adds standard ops to a subgraph. The first error sticks, and Finish gives it.
class NodeWriter {
 public:
  explicit NodeWriter(Subgraph& subgraph) : subgraph_(subgraph), editor_(subgraph) {}

  // Type attrs and defaults may be left out. The result has the first input's type, but for a Cast.
  Endpoint Op(std::string name, absl::string_view op, Endpoints inputs, AttrMap attrs = {});
  Endpoint Constant(std::string name, const Tensor& value);

  // These two write the formulas of docs/precision.md, which the optimiser recognises. Their nodes
  // lie in a scope under `name`.
  Endpoint Quantize(const std::string& name, const Endpoint& real, const Quantization& form);
  Endpoint Dequantize(const std::string& name, const Endpoint& integers, const Tensor& scale,
                      int64_t zero_point = 0);

  // Drops the nodes that nothing reads any more, and sorts the rest.
  absl::Status Finish() { return status_.ok() ? editor_.Tidy() : status_; }

 private:
  Endpoint Number(std::string name, double value) {
    return Constant(std::move(name), Tensor(static_cast<float>(value)));
  }

  Subgraph& subgraph_;
  SketchEditor editor_;
  absl::Status status_;
};

}  // namespace runnel::internal::quantizer
