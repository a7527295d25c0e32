// The shapes of recurrent cells' tensors, which all follow from four sizes.
#pragma once

#include "runnel/graph/inference/shape_context.h"
#include "runnel/graph/schema/op_builder.h"

namespace runnel::internal {

// A tensor, with a letter for each dimension: t for the time steps, b for the batch, i for the
// inputs, c for the cells, 2 and 4 for so many times the cells, j for the inputs and the cells
// together, and ? for any size.
struct CellTensor {
  const char* name;
  const char* dims;
};

class CellSizes {
 public:
  // Learns the sizes from the inputs from `first` on, and checks that those agree. Unless the op
  // `has_time`, the letter t stands for no dimension.
  static absl::StatusOr<CellSizes> Of(const ShapeContext& c, int first, bool has_time,
                                      absl::Span<const CellTensor> inputs);

  PartialShape Shape(absl::string_view dims) const;
  void SetOutputs(ShapeContext& c, absl::Span<const CellTensor> outputs) const;

 private:
  int64_t Size(char letter) const;
  void Learn(char letter, int64_t size);

  bool has_time_ = false;
  int64_t time_ = kUnknownDim;
  int64_t batch_ = kUnknownDim;
  int64_t inputs_ = kUnknownDim;
  int64_t cells_ = kUnknownDim;
  int64_t joined_ = kUnknownDim;
};

// Declares them all with the type T.
void AddCellTensors(OpBuilder& op, absl::Span<const CellTensor> inputs,
                    absl::Span<const CellTensor> outputs);

}  // namespace runnel::internal
