#include "runnel/cc_api/gradients/shapes.h"

#include <algorithm>

#include "runnel/graph/graph_editor.h"

namespace runnel::internal {
namespace {

const Contents* VariableBehind(Term x) {
  return x.type() == DT_RESOURCE ? GraphEditor::port(x.endpoint()).contents.get() : nullptr;
}

PartialShape ValueShape(Term x) {
  if (x.type() != DT_RESOURCE) return x.shape();
  const Contents* variable = VariableBehind(x);
  return variable ? variable->shape : PartialShape();
}

bool HaveOneShape(Term a, Term b) {
  return a.shape().IsFullyDefined() && a.shape() == ValueShape(b);
}

Term Filled(Term x, Term scalar) {
  return ValueShape(x).rank() == 0 ? scalar : Op("Fill", {ShapeOf(x), scalar});
}

// The axes of `value` along which `x` was repeated; nothing if only a run can tell.
std::optional<Dims> RepeatedAxes(Term value, Term x, Term other) {
  const int rank = std::max({value.rank(), x.rank(), other.rank()});
  if (x.rank() < 0 || (value.rank() < 0 && other.rank() < 0)) return std::nullopt;
  Dims axes;
  for (int back = -rank; back < 0; ++back) {
    const bool other_is_thin = other.rank() >= 0 && (-back > other.rank() || other.dim(back) == 1);
    if (-back > x.rank()) {
      axes.push_back(rank + back);
    } else if (other_is_thin || value.dim(back) == 1) {
      continue;
    } else if (x.dim(back) == 1) {
      axes.push_back(rank + back);
    } else if (x.dim(back) == kUnknownDim) {
      return std::nullopt;
    }
  }
  return axes;
}

}  // namespace

Term ShapeOf(Term x) {
  const PartialShape shape = ValueShape(x);
  if (shape.IsFullyDefined()) return IntConstant(x, shape.dim_sizes());
  return Op(x.type() == DT_RESOURCE ? "VariableShape" : "Shape", {x});
}

Term RankOf(Term x) {
  const int rank = ValueShape(x).rank();
  if (rank >= 0) return IntConstant(x, rank);
  return x.type() == DT_RESOURCE ? Op("Size", {ShapeOf(x)}) : Op("Rank", {x});
}

Term SizeOf(Term x) {
  const int64_t size = ValueShape(x).num_elements();
  if (size >= 0) return IntConstant(x, size);
  return x.type() == DT_RESOURCE ? ProductOf(ShapeOf(x)) : Op("Size", {x});
}

Term DimOf(Term x, int axis) {
  const int64_t size = ValueShape(x).dim(axis);
  if (size != kUnknownDim) return IntConstant(x, size);
  const int end = axis == INT32_MAX ? axis : axis + 1;  // Such an axis fails when it is run.
  return Op("StridedSlice", {ShapeOf(x), Dims{axis}, Dims{end}, Dims{1}},
            {{"shrink_axis_mask", 1}});
}

Term Head(Term vector, OpArgument end) {
  if (!vector) return vector;
  return Op("StridedSlice", {vector, Dims{0}, Op(*vector.scope(), "Pack", {end}), Dims{1}});
}

Term Tail(Term vector, OpArgument begin) {
  if (!vector) return vector;
  return Op("StridedSlice", {vector, Op(*vector.scope(), "Pack", {begin}), Dims{0}, Dims{1}},
            {{"end_mask", 1}});
}

Term Joined(OpArguments vectors) {
  const OpArgument* first = std::ranges::find_if(vectors, &OpArgument::scope);
  if (first == vectors.end()) return {};
  std::vector<Input> inputs;
  for (const OpArgument& vector : vectors) vector.AppendTo(inputs);
  inputs.emplace_back(0);
  return {*first->scope(), AddOp(*first->scope(), "ConcatV2", inputs).output(0)};
}

Term Packed(OpArguments scalars) { return Op("Pack", scalars); }

Term ProductOf(Term vector) { return Op("Prod", {vector, 0}); }

Term Total(Term x) { return Op("Sum", {Op("Reshape", {x, Dims{-1}}), 0}); }

Term FromFront(Term axes, Term x) {
  const int rank = ValueShape(x).rank();
  std::optional<Dims> known = StaticInts(axes);
  if (known && axes.rank() <= 1 &&
      (rank >= 0 || std::ranges::all_of(*known, [](int64_t axis) { return axis >= 0; }))) {
    for (int64_t& axis : *known) axis += axis < 0 ? rank : 0;
    return axes.rank() == 0 ? IntConstant(x, known->front()) : IntConstant(x, *known);
  }
  return Op("FloorMod", {CastTo(axes, DT_INT32), Op("Maximum", {RankOf(x), 1})});
}

Term ZerosFor(Term x) {
  if (x.type() == DT_RESOURCE) {
    const Contents* variable = VariableBehind(x);
    if (variable && variable->type != DT_INVALID) {
      return Filled(x, CastTo(IntConstant(x, 0), variable->type));
    }
    x.scope()->UpdateStatus(InvalidArgument("the type of the variable behind \"",
                                            x.endpoint().name(), "\" is unknown"));
    return {*x.scope(), Endpoint()};
  }
  const bool is_simple = DataTypeIsFloating(x.type()) && x.shape().IsFullyDefined();
  return is_simple ? Filled(x, Constant(x, 0)) : Op("ZerosLike", {x});
}

Term OnesFor(Term x) { return Filled(x, Constant(x, 1)); }

Term ReshapeLike(Term value, Term x) {
  return HaveOneShape(value, x) ? value : Op("Reshape", {value, ShapeOf(x)});
}

Term BroadcastLike(Term value, Term x) {
  return HaveOneShape(value, x) ? value : Op("BroadcastTo", {value, ShapeOf(x)});
}

Term SumLike(Term value, Term x, Term other) {
  if (other.rank() == 0 || other.endpoint() == x.endpoint()) return value;
  const std::optional<Dims> axes = RepeatedAxes(value, x, other);
  if (!axes) {
    const Term shape = ShapeOf(x);
    const Term repeated = Op("BroadcastGradientArgs", {shape, ShapeOf(other ? other : value)});
    return Op("Reshape", {Op("Sum", {value, repeated}), shape});
  }
  if (axes->empty()) return value;
  const int added = std::max({value.rank(), x.rank(), other.rank()}) - x.rank();
  const Term sum = Op("Sum", {value, *axes}, {{"keep_dims", added == 0}});
  return added == 0 || std::ssize(*axes) == added ? sum : ReshapeLike(sum, x);
}

}  // namespace runnel::internal
