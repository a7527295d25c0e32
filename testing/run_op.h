// Running one op, or inferring its shapes, in one call. Lists of inputs are given flattened, and
// the attrs that follow from the inputs may be left out:
//
//   ExpectEqual(RunOp("Pack", {x, y}, {{"axis", 1}}), AsTensor<float>({1, 3, 2, 4}, {2, 2}));
//   ExpectShapes(InferShapes("Pack", {{DT_FLOAT, {2, -1}}, y}), "[2,2,3]");
//   RUNNEL_EXPECT_ERROR(RunOp("Pack", {x, y}, {{"axis", 5}}), "axis", "got 5");
#pragma once

#include <source_location>
#include <vector>

#include "runnel/graph/attr.h"

namespace runnel::test {

// What the op knows of its inputs when its kernel is made. A kernel may prepare for constants.
enum class Inputs {
  kConstant,
  kFed,  // Only the values of Parameter inputs.
};

// The op's first output, computed on the calling thread.
absl::StatusOr<Tensor> RunOp(absl::string_view op, const std::vector<Tensor>& inputs,
                             const AttrMap& attrs = {}, Inputs given = Inputs::kConstant);
// All its outputs.
absl::StatusOr<std::vector<Tensor>> RunOpOutputs(absl::string_view op,
                                                 const std::vector<Tensor>& inputs,
                                                 const AttrMap& attrs = {},
                                                 Inputs given = Inputs::kConstant);

// An input of a graph under construction: a constant, or a placeholder.
struct KnownInput {
  KnownInput(const Tensor& constant)
      : type(constant.dtype()), shape(constant.shape()), value(constant) {}
  // -1 is an unknown dimension. With no shape, or with {}, the rank is unknown.
  KnownInput(DataType type, PartialShape shape = {}) : type(type), shape(std::move(shape)) {}

  DataType type;
  PartialShape shape;
  Tensor value;
};

// The shapes that the op's outputs get as it is added to a graph.
absl::StatusOr<std::vector<PartialShape>> InferShapes(absl::string_view op,
                                                      const std::vector<KnownInput>& inputs,
                                                      const AttrMap& attrs = {});

// `expected` has a space between shapes: "[2,?] [] <unknown>".
void ExpectShapes(const absl::StatusOr<std::vector<PartialShape>>& shapes,
                  absl::string_view expected,
                  std::source_location where = std::source_location::current());

}  // namespace runnel::test
