// Ready-made arguments for SetShapeFn.
#pragma once

#include "runnel/ops/custom/inference_context.h"

namespace runnel::shape_inference {

// Output 0 has the shape of input 0.
absl::Status UnchangedShape(InferenceContext* c);
absl::Status UnchangedShapeWithRank(InferenceContext* c, int32_t rank);
absl::Status UnchangedShapeWithRankAtLeast(InferenceContext* c, int32_t rank);
absl::Status UnchangedShapeWithRankAtMost(InferenceContext* c, int32_t rank);

// Output 0 is a scalar.
absl::Status ScalarShape(InferenceContext* c);
// Output 0 has the shape in the attr "shape".
absl::Status ExplicitShape(InferenceContext* c);
// Inputs 0 and 1 must have the same shape, and output 0 has it too.
absl::Status MergeBothInputsShapeFn(InferenceContext* c);
// Output 0 has the shape to which inputs 0 and 1 broadcast.
absl::Status BroadcastBinaryOpShapeFn(InferenceContext* c);
// Output 0 is the product of inputs 0 and 1, after the attrs "transpose_a" and "transpose_b".
absl::Status MatMulShape(InferenceContext* c);

// These state nothing.
inline absl::Status UnknownShape(InferenceContext*) { return absl::OkStatus(); }
inline absl::Status NoOutputs(InferenceContext*) { return absl::OkStatus(); }

}  // namespace runnel::shape_inference
