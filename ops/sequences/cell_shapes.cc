#include "runnel/ops/sequences/cell_shapes.h"

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

absl::StatusOr<CellSizes> CellSizes::Of(const ShapeContext& c, int first, bool has_time,
                                        absl::Span<const CellTensor> inputs) {
  CellSizes sizes;
  sizes.has_time_ = has_time;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const PartialShape& shape = c.input(first + i);
    const char* const dims = inputs[i].dims + (!has_time && inputs[i].dims[0] == 't');
    RUNNEL_RETURN_IF_ERROR(CheckRank(shape, sizes.Shape(dims).rank(), inputs[i].name));
    for (int d = 0; d < shape.rank(); ++d) sizes.Learn(dims[d], shape.dim(d));
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const PartialShape wanted = sizes.Shape(inputs[i].dims);
    if (c.input(first + i).IsCompatibleWith(wanted)) continue;
    return InvalidArgument(inputs[i].name, " must have shape ", wanted, ", got ",
                           c.input(first + i), ", where x is ", c.input(first), " and ",
                           inputs[1].name, " is ", c.input(first + 1));
  }
  return sizes;
}

void CellSizes::Learn(char letter, int64_t size) {
  if (size == kUnknownDim) return;
  if (letter == 't') time_ = MergeDims(time_, size);
  if (letter == 'b') batch_ = MergeDims(batch_, size);
  if (letter == 'i') inputs_ = MergeDims(inputs_, size);
  if (letter == 'j') joined_ = MergeDims(joined_, size);
  if (letter == 'c') cells_ = MergeDims(cells_, size);
  if (letter == '2' || letter == '4') cells_ = MergeDims(cells_, size / (letter - '0'));
}

int64_t CellSizes::Size(char letter) const {
  switch (letter) {
    case 't':
      return time_;
    case 'b':
      return batch_;
    case 'i':
      return inputs_;
    case 'c':
      return cells_;
    case 'j':
      return MergeDims(AddDims(inputs_, cells_), joined_);
    case '?':
      return kUnknownDim;
    default:
      return MultiplyDims(cells_, letter - '0');
  }
}

PartialShape CellSizes::Shape(absl::string_view dims) const {
  Dims sizes;
  for (const char letter : dims) {
    if (has_time_ || letter != 't') sizes.push_back(Size(letter));
  }
  return sizes;
}

void CellSizes::SetOutputs(ShapeContext& c, absl::Span<const CellTensor> outputs) const {
  for (int i = 0; i < std::ssize(outputs); ++i) c.set_output(i, Shape(outputs[i].dims));
}

void AddCellTensors(OpBuilder& op, absl::Span<const CellTensor> inputs,
                    absl::Span<const CellTensor> outputs) {
  for (const CellTensor& input : inputs) op.Input(Text(input.name, ": T"));
  for (const CellTensor& output : outputs) op.Output(Text(output.name, ": T"));
}

}  // namespace runnel::internal
