#include "runnel/executor/passes/attention_masks.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runnel/executor/passes/canonical.h"
#include "runnel/ops/elementwise/rule.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {
namespace {

using Band = AttentionForm::Band;

// Keras's masks take a dozen. The bound ends the search in a graph that branches again and again.
constexpr int kMaxNodes = 64;
// Floats hold every sum of a few such numbers exactly.
constexpr double kMaxPosition = 1 << 21;

// An operand of an element-wise node, whose result is `view`.
ScoreView Operand(const ScoreView& view, const Endpoint& operand) {
  ScoreView result = {operand, view.axes};
  const int missing = view.value.shape().rank() - operand.shape().rank();
  for (int64_t& axis : result.axes) {
    axis = axis < missing || operand.shape().dim(static_cast<int>(axis) - missing) == 1
               ? -1
               : axis - missing;
  }
  return result;
}

Dims LongAxes(const PartialShape& shape) {
  Dims axes;
  for (int i = 0; i < shape.rank(); ++i) {
    if (shape.dim(i) != 1) axes.push_back(i);
  }
  return axes;
}

// The input of a node that only adds or removes axes of size 1, or repeats along such axes.
std::optional<ScoreView> BeforeMove(const ScoreView& view) {
  const Node& node = *view.value.node;
  const PartialShape &from = node.input(0).shape(), &to = view.value.shape();
  if (KindOf(node) == OpKind::kRepeat) {
    for (int back = 1; back <= from.rank(); ++back) {
      if (from.dim(-back) != 1 && from.dim(-back) != to.dim(-back)) return std::nullopt;
    }
    return Operand(view, node.input(0));
  }
  const auto is_forward = [&] {
    const std::optional<Dims> steps =
        ConstantInts(node.input(3), node.input(3).shape().num_elements());
    return steps && std::ranges::count(*steps, 1) == std::ssize(*steps) &&
           ConstantOf(node.input(1)) && ConstantOf(node.input(2));
  };
  if (!OnlyReshapes(node) && !(node.type_string() == "StridedSlice" && is_forward()))
    return std::nullopt;
  const Dims before = LongAxes(from), after = LongAxes(to);
  const auto is_as_long = [&](int64_t a, int64_t b) { return from.dim(a) == to.dim(b); };
  if (!std::ranges::equal(before, after, is_as_long)) return std::nullopt;
  ScoreView result = {node.input(0), view.axes};
  for (int64_t& axis : result.axes) {
    if (axis >= 0) axis = before[std::ranges::find(after, axis) - after.begin()];
  }
  return result;
}

Tensor ElementOf(const Tensor& tensor, int64_t i) {
  return TensorAccess::Alias(tensor, i * ElementBytes(tensor.dtype()), tensor.dtype(), {});
}

// For a matrix that is not uniform: whether it has one value on some adjacent diagonals, and
// another on the rest.
std::optional<Choice> OfBandedConstant(const Tensor& matrix) {
  const int64_t rows = matrix.dim_size(matrix.dims() - 2),
                columns = matrix.dim_size(matrix.dims() - 1);
  if (matrix.NumElements() != rows * columns) return std::nullopt;
  const auto are_equal = [&, each = ElementBytes(matrix.dtype())](int64_t a, int64_t b,
                                                                  int64_t count) {
    const auto* const bytes = static_cast<const char*>(matrix.data());
    return std::memcmp(bytes + a * each, bytes + b * each, count * each) == 0;
  };
  for (int64_t i = 1; i < rows; ++i) {
    if (!are_equal((i - 1) * columns, i * columns + 1, columns - 1)) return std::nullopt;
  }
  const auto start = [&](int64_t diagonal) {
    return diagonal < 0 ? -diagonal * columns : diagonal;
  };
  Dims changes;  // The diagonals that differ from the one before.
  for (int64_t diagonal = 2 - rows; diagonal < columns && changes.size() <= 2; ++diagonal) {
    if (!are_equal(start(diagonal - 1), start(diagonal), 1)) changes.push_back(diagonal);
  }
  if (changes.size() > 2 ||
      (changes.size() == 2 && !are_equal(start(1 - rows), start(changes[1]), 1)))
    return std::nullopt;
  Band band = {.lowest = changes[0]};
  if (changes.size() == 2) band.highest = changes[1] - 1;
  return Choice{{band}, ElementOf(matrix, start(changes[0])), ElementOf(matrix, start(1 - rows))};
}

// row * i + column * j + offset, for the score of query i and key j.
struct Position {
  double row = 0;
  double column = 0;
  double offset = 0;
};

class Reader {
 public:
  std::optional<Choice> ChoiceOf(const ScoreView& view) {
    std::optional<Choice> choice = Open(view);
    if (choice || view.value.type() != DT_BOOL) return choice;
    return Choice{{.terms = {{view}}}, Tensor(true), Tensor(false)};
  }

 private:
  // Whether the node can be left out: it has passed its checks, and waits for nothing.
  bool CanOpen(const ScoreView& view) {
    const Node& node = *view.value.node;
    return --nodes_left_ >= 0 && node.control_inputs().empty() && node.num_outputs() == 1 &&
           IsPlain(view.value.type()) && view.value.shape().num_elements() > 0 &&
           FusesIfShapesAreKnown(node, nullptr);
  }

  static Choice Uniform(const Tensor& scalar) { return {{}, scalar, scalar}; }

  std::optional<Tensor> UniformOf(const ScoreView& view) {
    const std::optional<Choice> choice = Open(view);
    return choice && choice->is_uniform() ? std::optional(choice->if_true) : std::nullopt;
  }

  std::optional<Choice> Open(const ScoreView& view) {
    if (!CanOpen(view)) return std::nullopt;
    const Node& node = *view.value.node;
    if (const Tensor* constant = ConstantOf(view.value)) {
      const auto* const bytes = static_cast<const char*>(constant->data());
      const size_t each = ElementBytes(constant->dtype());
      if (std::memcmp(bytes, bytes + each, constant->TotalBytes() - each) != 0)
        return IsMatrix(view) ? OfBandedConstant(*constant) : std::nullopt;
      return Uniform(ElementOf(*constant, 0));
    }
    if (node.num_inputs() == 0) return std::nullopt;
    const std::string& op = node.type_string();
    if (op == "Fill")
      return ConstantOf(node.input(0)) ? Open(Operand(view, node.input(1))) : std::nullopt;
    if (op == "MatrixBandPart") return OfBandPart(view);
    if (const std::optional<ScoreView> moved = BeforeMove(view)) return ChoiceOf(*moved);
    if (op.starts_with("Greater") || op.starts_with("Less")) {
      if (std::optional<Choice> band = OfComparison(view)) return band;
    }
    return FusableFormula(node, nullptr).empty() ? std::nullopt : OfElementwise(view);
  }

  // Whether the last two axes of the value are the rows and the columns of the scores.
  static bool IsMatrix(const ScoreView& view) {
    const int rank = view.value.shape().rank();
    return rank >= 2 && view.axes.end()[-2] == rank - 2 && view.axes.back() == rank - 1;
  }

  std::optional<Choice> OfBandPart(const ScoreView& view) {
    const Node& node = *view.value.node;
    const std::optional<Dims> below = ConstantInts(node.input(1), 1);
    const std::optional<Dims> above = ConstantInts(node.input(2), 1);
    const std::optional<Tensor> inside = UniformOf(Operand(view, node.input(0)));
    if (!below || !above || !inside || !IsMatrix(view)) return std::nullopt;
    Band band;
    if (below->front() >= 0) band.lowest = -below->front();
    if (above->front() >= 0) band.highest = above->front();
    Tensor zero(inside->dtype(), {});
    std::memset(zero.data(), 0, zero.TotalBytes());
    return Choice{{band}, *inside, zero};
  }

  std::optional<Choice> OfComparison(const ScoreView& view) {
    const Node& node = *view.value.node;
    const bool is_less = node.type_string().starts_with("Less");
    const std::optional<Position> large = PositionOf(Operand(view, node.input(is_less)));
    const std::optional<Position> small = PositionOf(Operand(view, node.input(!is_less)));
    if (!large || !small) return std::nullopt;
    // It holds where slope * (j - i) is at least `least`.
    const double slope = large->column - small->column;
    if (std::abs(slope) != 1 || large->row - small->row != -slope) return std::nullopt;
    const auto least = static_cast<int64_t>(small->offset - large->offset) +
                       (node.type_string().ends_with("Equal") ? 0 : 1);
    return Choice{
        {slope > 0 ? Band{.lowest = least} : Band{.highest = -least}}, Tensor(true), Tensor(false)};
  }

  static std::optional<double> WholeNumberIn(const Tensor& scalar) {
    const std::optional<double> number = NumberIn(scalar);
    return number && *number == std::floor(*number) && std::abs(*number) <= kMaxPosition
               ? number
               : std::nullopt;
  }

  // `first`, and one more with each step along `axis` of the value.
  static std::optional<Position> Counting(const ScoreView& view, int64_t axis, double first) {
    if (static_cast<double>(view.value.shape().dim(static_cast<int>(axis))) > kMaxPosition)
      return std::nullopt;
    if (axis == view.axes.end()[-2]) return Position{.row = 1, .offset = first};
    return axis == view.axes.back() ? std::optional(Position{.column = 1, .offset = first})
                                    : std::nullopt;
  }

  std::optional<Position> PositionOf(const ScoreView& view) {
    if (view.value.type() == DT_BOOL || !CanOpen(view)) return std::nullopt;
    const Node& node = *view.value.node;
    if (const Tensor* constant = ConstantOf(view.value)) {
      const Dims axes = LongAxes(constant->shape());
      const std::optional<double> first = WholeNumberIn(ElementOf(*constant, 0));
      if (!first || axes.size() > 1) return std::nullopt;
      for (int64_t i = 1; i < constant->NumElements(); ++i) {
        if (NumberIn(ElementOf(*constant, i)) != *first + static_cast<double>(i))
          return std::nullopt;
      }
      return axes.empty() ? Position{.offset = *first} : Counting(view, axes[0], *first);
    }
    if (node.num_inputs() == 0) return std::nullopt;
    if (node.type_string() == "Cumsum") {
      const std::optional<Dims> axis = ConstantInts(node.input(1), 1);
      const std::optional<Tensor> step = UniformOf(Operand(view, node.input(0)));
      const int rank = view.value.shape().rank();
      if (!axis || !step || NumberIn(*step) != 1 || node.attrs()["reverse"].Bool())
        return std::nullopt;
      return Counting(view, (axis->front() + rank) % rank,
                      node.attrs()["exclusive"].Bool() ? 0 : 1);
    }
    if (const std::optional<ScoreView> moved = BeforeMove(view)) return PositionOf(*moved);
    const OpKind op = KindOf(node);
    if (op != OpKind::kAdd && op != OpKind::kSubtract) return std::nullopt;
    const std::optional<Position> a = PositionOf(Operand(view, node.input(0)));
    const std::optional<Position> b = PositionOf(Operand(view, node.input(1)));
    if (!a || !b) return std::nullopt;
    const double sign = op == OpKind::kAdd ? 1 : -1;
    const Position sum = {a->row + sign * b->row, a->column + sign * b->column,
                          a->offset + sign * b->offset};
    const bool is_small =
        std::abs(sum.row) <= 1 && std::abs(sum.column) <= 1 && std::abs(sum.offset) <= kMaxPosition;
    return is_small ? std::optional(sum) : std::nullopt;
  }

  // Runs the node on the scalars of its operands. With two conditions, one of the four cases must
  // stand against the other three.
  std::optional<Choice> OfElementwise(const ScoreView& view) {
    const Node& node = *view.value.node;
    std::vector<Choice> operands;
    std::vector<size_t> varying;
    for (const Endpoint& input : node.inputs()) {
      std::optional<Choice> operand = ChoiceOf(Operand(view, input));
      if (!operand) return std::nullopt;
      if (!operand->is_uniform()) varying.push_back(operands.size());
      operands.push_back(*std::move(operand));
    }
    if (varying.size() > 2 || node.type_string().starts_with("BiasAdd")) return std::nullopt;
    // Bit k of a case is set if the k-th condition fails.
    std::vector<Tensor> results;
    for (size_t failing = 0; failing < size_t{1} << varying.size(); ++failing) {
      std::vector<Tensor> scalars;
      for (const Choice& operand : operands) scalars.push_back(operand.if_true);
      for (size_t k = 0; k < varying.size(); ++k) {
        if (failing >> k & 1) scalars[varying[k]] = operands[varying[k]].if_false;
      }
      const absl::StatusOr<std::vector<Tensor>> result = EvaluateNode(node, scalars);
      if (!result.ok()) return std::nullopt;
      results.push_back(result->front());
    }
    if (varying.empty()) return Uniform(results[0]);
    if (varying.size() == 1) return Choice{operands[varying[0]].condition, results[0], results[1]};
    for (size_t odd = 0; odd < 4; ++odd) {
      const Tensor& usual = results[odd ^ 1];
      if (!SameBits(usual, results[odd ^ 2]) || !SameBits(usual, results[odd ^ 3])) continue;
      Condition both;
      for (size_t k = 0; k < 2; ++k) {
        const Condition& given = operands[varying[k]].condition;
        const std::optional<Condition> part = odd >> k & 1 ? given.Negated() : given;
        if (!part) return std::nullopt;
        both.band = {std::max(both.band.lowest, part->band.lowest),
                     std::min(both.band.highest, part->band.highest)};
        both.terms.insert(both.terms.end(), part->terms.begin(), part->terms.end());
      }
      return Choice{both, results[odd], usual};
    }
    return std::nullopt;
  }

  int nodes_left_ = kMaxNodes;
};

}  // namespace

ScoreView ScoreView::Broadcasting(const Endpoint& value, int score_rank, bool has_rows) {
  ScoreView view = {value};
  const PartialShape& shape = value.shape();
  for (int back = score_rank; back > 0; --back) {
    if (back == 1 && !has_rows) view.axes.push_back(-1);
    view.axes.push_back(back > shape.rank() || shape.dim(-back) == 1 ? -1 : shape.rank() - back);
  }
  return view;
}

std::optional<Condition> Condition::Negated() const {
  constexpr Band kAll;
  if (terms.size() == 1 && band == kAll)
    return Condition{kAll, {{terms[0].booleans, !terms[0].is_negated}}};
  if (!terms.empty() || band == kAll) return std::nullopt;
  if (band.lowest == kAll.lowest) return Condition{{.lowest = band.highest + 1}};
  if (band.highest == kAll.highest) return Condition{{.highest = band.lowest - 1}};
  return std::nullopt;
}

std::optional<Choice> Choice::Of(const ScoreView& view) { return Reader().ChoiceOf(view); }

std::optional<double> NumberIn(const Tensor& scalar) {
  switch (scalar.dtype()) {
    case DT_BOOL:
      return scalar.scalar<bool>()();
    case DT_INT32:
      return scalar.scalar<int32_t>()();
    case DT_INT64:
      return static_cast<double>(scalar.scalar<int64_t>()());
    case DT_FLOAT:
      return scalar.scalar<float>()();
    case DT_DOUBLE:
      return scalar.scalar<double>()();
    default:
      return std::nullopt;
  }
}

}  // namespace runnel::internal
