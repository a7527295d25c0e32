#include "runnel/ops/sequences/lstm_form.h"

#include <vector>

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

OpBuilder DefineLstm(OpRegistry& registry, absl::string_view name, LstmForm form) {
  OpBuilder op = registry.Define(name);
  if (form != LstmForm::kCell) op.Parameter("seq_len_max: int64");
  AddCellTensors(op, kLstmInputs, {});
  op.ComputesInFloat();
  return op;
}

absl::StatusOr<CellSizes> CheckLstm(ShapeContext& c, LstmForm form,
                                    absl::Span<const CellTensor> more) {
  const bool is_block = form != LstmForm::kCell;
  std::vector<CellTensor> inputs(std::begin(kLstmInputs), std::end(kLstmInputs));
  inputs.insert(inputs.end(), more.begin(), more.end());
  for (int i = 0; i < 3 && c.attr("use_peephole").Bool(); ++i) {
    inputs[LstmGeometry::kPeepholes + i].dims = "c";
  }
  RUNNEL_ASSIGN_OR_RETURN(const CellSizes sizes, CellSizes::Of(c, is_block, is_block, inputs));
  if (!is_block) return sizes;
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "seq_len_max"));
  const int64_t steps = c.input_int(0).value_or(0), time = c.input(1).dim(0);
  if (steps < 0 || (time != kUnknownDim && steps > time)) {
    return InvalidArgument("seq_len_max must be from 0 to the length of x, which is ", c.input(1),
                           ", got ", steps);
  }
  return sizes;
}

LstmGeometry::LstmGeometry(const KernelSetup& s, LstmForm form)
    : form(form),
      first(form != LstmForm::kCell),
      has_peepholes(s.attr("use_peephole").Bool()),
      time(form == LstmForm::kCell ? 1 : s.input(first).dim(0)),
      batch(s.input(first).dim(-2)),
      inputs(s.input(first).dim(-1)),
      cells(s.input(first + kCsPrev).dim(1)),
      steps(batch == 0 || cells == 0  ? 0
            : form == LstmForm::kCell ? 1
                                      : s.ints(0)[0]) {}

simd::LstmLayout LstmGeometry::Layout(const KernelContext& c) const {
  const auto size = static_cast<size_t>(cells);
  simd::LstmLayout layout{size, size, 2 * size};
  if (form == LstmForm::kBlockV2) std::swap(layout.candidate, layout.forget);
  for (int i = 0; i < 3 && has_peepholes; ++i) layout.peepholes[i] = input(c, kPeepholes + i);
  return layout;
}

}  // namespace runnel::internal
