#include "runnel/executor/passes/contraction.h"

#include <algorithm>

#include "runnel/executor/passes/canonical.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/products/dot_dimensions.h"
#include "runnel/ops/products/einsum_equation.h"

namespace runnel::internal {
namespace {

std::string EquationOf(const Node& node) {
  const AttrMap& attrs = node.attrs();
  if (KindOf(node) == OpKind::kEinsum) return attrs["equation"].String();
  const bool swaps_a = attrs["transpose_a"].Bool() || attrs["adj_x"].Bool();
  const bool swaps_b = attrs["transpose_b"].Bool() || attrs["adj_y"].Bool();
  return Text(swaps_a ? "...km," : "...mk,", swaps_b ? "...nk" : "...kn", "->...mn");
}

bool HasRepeats(const Dims& labels) {
  return std::ranges::any_of(labels,
                             [&](int64_t label) { return std::ranges::count(labels, label) > 1; });
}

}  // namespace

int AxisOf(const Dims& labels, int64_t label) {
  const auto* const found = std::ranges::find(labels, label);
  return found == labels.end() ? -1 : static_cast<int>(found - labels.begin());
}

Dims Joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<Contraction> Contraction::Of(const Node& node) {
  if (!OpKinds{OpKind::kProduct, OpKind::kEinsum}.Meets(KindOf(node)) || node.num_inputs() != 2 ||
      node.type_string().starts_with('_')) {
    return std::nullopt;
  }
  const PartialShape shapes[] = {node.input(0).shape(), node.input(1).shape()};
  if (shapes[0].unknown_rank() || shapes[1].unknown_rank()) return std::nullopt;
  const auto equation =
      node.type_string().starts_with("XlaDot")
          ? DotEquation(node.attrs()["dimension_numbers"].String(), shapes[0], shapes[1])
          : EinsumEquation::Parse(EquationOf(node), shapes);
  if (!equation.ok()) return std::nullopt;
  Contraction p = {equation->operands[0], equation->operands[1], equation->output, equation->sizes};
  if (HasRepeats(p.a) || HasRepeats(p.b) || HasRepeats(p.c)) return std::nullopt;
  for (const int64_t label : p.c) {
    (AxisOf(p.a, label) < 0   ? p.columns
     : AxisOf(p.b, label) < 0 ? p.rows
                              : p.batch)
        .push_back(label);
  }
  for (const int64_t label : p.a) {
    if (AxisOf(p.c, label) < 0 && AxisOf(p.b, label) >= 0) p.depth.push_back(label);
  }
  const size_t shared = p.batch.size() + p.depth.size();
  if (p.a.size() != shared + p.rows.size() || p.b.size() != shared + p.columns.size())
    return std::nullopt;
  return p;
}

std::optional<bool> Contraction::AsOneProduct() const {
  if (a != Joined(rows, depth) || c != Joined(rows, columns) || Count(b) <= 0) return std::nullopt;
  if (b == Joined(depth, columns)) return false;
  return b == Joined(columns, depth) ? std::optional(true) : std::nullopt;
}

int64_t Contraction::Count(const Dims& labels) const {
  int64_t count = 1;
  for (const int64_t label : labels) count = MultiplyDims(count, sizes[label]);
  return count;
}

}  // namespace runnel::internal
