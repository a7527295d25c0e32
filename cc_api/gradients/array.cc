// Gradients of the ops that reshape, join, slice, pad and rearrange.

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

// The gradient is `op` of the output's gradient and the node's other inputs, with its attrs.
void Undo(GradientContext& c, const char* op) {
  Terms others;
  for (int i = 1; i < c.num_inputs(); ++i) others.push_back(c.input(i));
  c.Set(0, c.OpWithAttrs(op, {c.grad(), others}));
}

Terms AllGradients(const GradientContext& c) {
  Terms gradients;
  for (int i = 0; i < c.num_outputs(); ++i) gradients.push_back(c.grad(i));
  return gradients;
}

void ConcatGradient(GradientContext& c, int first, int axis_input) {
  const int count = c.num_inputs() - 1;
  const Term axis = Op("Reshape", {FromFront(c.input(axis_input), c.output()), Dims{}});
  const std::optional<int64_t> known_axis = StaticInt(c.input(axis_input));
  Terms sizes;
  for (int i = first; i < first + count; ++i) {
    const Term x = c.input(i);
    sizes.push_back(known_axis ? DimOf(x, static_cast<int>(*known_axis))
                               : Op("GatherV2", {ShapeOf(x), axis, 0}));
  }
  const Term parts = Op("SplitV", {c.grad(), Packed({sizes}), axis}, {{"num_split", count}});
  for (int i = 0; i < count; ++i) c.Set(first + i, parts[i]);
}

void SplitGradient(GradientContext& c, int value, int axis) {
  if (c.num_outputs() == 1) return c.Set(value, c.grad());
  c.Set(value, Op("ConcatV2", {AllGradients(c), Op("Reshape", {c.input(axis), Dims{}})}));
}

void PackGradient(GradientContext& c) {
  const Term parts = c.OpWithAttrs("Unpack", {c.grad()}, {{"num", c.num_inputs()}});
  for (int i = 0; i < c.num_inputs(); ++i) c.Set(i, parts[i]);
}

void SliceGradient(GradientContext& c) {
  const Term before = CastTo(c.input(1), DT_INT32);
  const Term after = ShapeOf(c.input(0)) - ShapeOf(c.output()) - before;
  c.Set(0, Op("Pad", {c.grad(), Op("Pack", {before, after}, {{"axis", 1}})}));
}

// The inputs begin, end and strides, as int32 or int64.
Terms SliceBounds(const GradientContext& c) {
  const DataType type = c.input(1).type() == DT_INT64 ? DT_INT64 : DT_INT32;
  return {CastTo(c.input(1), type), CastTo(c.input(2), type), CastTo(c.input(3), type)};
}

void StridedSliceGradient(GradientContext& c) {
  const Terms bounds = SliceBounds(c);
  const Term shape = CastTo(ShapeOf(c.input(0)), bounds[0].type());
  c.Set(0, c.OpWithAttrs("StridedSliceGrad", {shape, bounds, c.grad()}));
}

void SliceUpdateGradient(GradientContext& c) {
  const Term g = c.grad(), value = c.input(4);
  const Terms bounds = SliceBounds(c);
  Term slice = c.OpWithAttrs("StridedSlice", {g, bounds});
  if (c.wants(0)) c.Set(0, c.OpWithAttrs("TensorStridedSliceUpdate", {g, bounds, ZerosFor(slice)}));
  if (!c.wants(4)) return;
  // The value may have more dimensions than the slice, of size 1.
  if (value.rank() < 0 || value.rank() > slice.rank()) slice = slice + ZerosFor(value);
  c.Set(4, SumLike(slice, value));
}

void DynamicUpdateGradient(GradientContext& c) {
  const Term g = c.grad(), update = c.input(1), start = c.input(2);
  if (c.wants(0)) c.Set(0, Op("XlaDynamicUpdateSlice", {g, ZerosFor(update), start}));
  if (c.wants(1))
    c.Set(1, Op("XlaDynamicSlice", {g, start, CastTo(ShapeOf(update), start.type())}));
}

// A scalar that fills all that input 0 does not gets the rest of the gradient. The same op, on
// zeros and with a filler of one, shows where that is.
void SetWithFiller(GradientContext& c, Term for_input, int filler) {
  c.Set(0, for_input);
  if (filler >= c.num_inputs() || !c.wants(filler)) return;
  Terms inputs = {ZerosFor(c.input(0))};
  for (int i = 1; i < filler; ++i) inputs.push_back(c.input(i));
  const Term one = Constant(c.input(filler), 1);
  const Term marks = c.OpWithAttrs(c.node().type_string().c_str(), {inputs, one});
  c.Set(filler, ReshapeLike(Total(Masked(Op("Equal", {marks, one}), c.grad())), c.input(filler)));
}

void PadGradient(GradientContext& c) {
  const Term before = Op("GatherV2", {CastTo(c.input(1), DT_INT32), 0, 1});
  SetWithFiller(c, Op("Slice", {c.grad(), before, ShapeOf(c.input(0))}), 2);
}

void TileGradient(GradientContext& c) {
  const Term x = c.input(0);
  const Term pairs = Op("Pack", {CastTo(c.input(1), DT_INT32), ShapeOf(x)}, {{"axis", 1}});
  const Term split = Op("Reshape", {c.grad(), Op("Reshape", {pairs, Dims{-1}})});
  c.Set(0, Op("Sum", {split, Op("Range", {0, RankOf(x) * 2, 2})}));
}

void TransposeGradient(GradientContext& c) {
  const Term inverse = Op("InvertPermutation", {FromFront(c.input(1), c.input(0))});
  c.Set(0, Op(c.node().type_string().c_str(), {c.grad(), inverse}));
}

void OneHotGradient(GradientContext& c) {
  const Term g = c.grad();
  const Term hot =
      c.OpWithAttrs("OneHot", {c.input(0), c.input(1), Constant(g, 1), Constant(g, 0)});
  if (c.wants(2)) c.Set(2, Total(Op("MulNoNan", {g, hot})));
  if (c.wants(3)) c.Set(3, Total(Op("MulNoNan", {g, 1 - hot})));
}

// The sum of the gradient's elements, each times its position.
Term Moment(Term g) { return Total(g * CastTo(Op("Range", {0, SizeOf(g), 1}), g.type())); }

void LinSpaceGradient(GradientContext& c) {
  const Term g = c.grad();
  const Term for_stop = Moment(g) / CastTo(Op("Maximum", {SizeOf(g) - 1, 1}), g.type());
  if (c.wants(0)) c.Set(0, Total(g) - for_stop);
  c.Set(1, for_stop);
}

// The node's own version of a family of ops on diagonals, applied to `first` and its diagonals.
Term OnDiagonals(const GradientContext& c, absl::string_view family, Terms first, int k) {
  const std::string& op = c.node().type_string();
  const bool has_version = k < c.num_inputs();
  if (has_version) first.push_back(c.input(k));
  if (has_version && family == "MatrixDiagPart") first.push_back(Constant(first[0], 0));
  return c.OpWithAttrs(Text(family, has_version ? op.substr(op.size() - 2) : "").c_str(), {first});
}

void RegisterDiagonals(GradientTable& table) {
  table.Add("Diag", [](GradientContext& c) { Undo(c, "DiagPart"); });
  table.Add("DiagPart", [](GradientContext& c) { Undo(c, "Diag"); });
  table.Add("BatchMatrixDiag MatrixDiag MatrixDiagV2 MatrixDiagV3", [](GradientContext& c) {
    SetWithFiller(c, OnDiagonals(c, "MatrixDiagPart", {c.grad()}, 1), 4);
  });
  table.Add("BatchMatrixDiagPart MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3",
            [](GradientContext& c) {
              SetWithFiller(c, OnDiagonals(c, "MatrixSetDiag", {ZerosFor(c.input(0)), c.grad()}, 1),
                            2);
            });
  table.Add("BatchMatrixSetDiag MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3",
            [](GradientContext& c) {
              if (c.wants(0))
                c.Set(0, OnDiagonals(c, "MatrixSetDiag", {c.grad(), ZerosFor(c.input(1))}, 2));
              if (c.wants(1)) c.Set(1, OnDiagonals(c, "MatrixDiagPart", {c.grad()}, 2));
            });
}

void RegisterRearrangements(GradientTable& table) {
  table.Add("Reverse ReverseV2 ReverseSequence BatchMatrixBandPart MatrixBandPart",
            [](GradientContext& c) { Undo(c, c.node().type_string().c_str()); });
  table.Add("Transpose ConjugateTranspose", TransposeGradient);
  table.Add("Roll",
            [](GradientContext& c) { c.Set(0, Op("Roll", {c.grad(), -c.input(1), c.input(2)})); });
  table.Add("SpaceToDepth", [](GradientContext& c) { Undo(c, "DepthToSpace"); });
  table.Add("DepthToSpace", [](GradientContext& c) { Undo(c, "SpaceToDepth"); });
  table.Add("SpaceToBatch", [](GradientContext& c) { Undo(c, "BatchToSpace"); });
  table.Add("BatchToSpace", [](GradientContext& c) { Undo(c, "SpaceToBatch"); });
  table.Add("SpaceToBatchND", [](GradientContext& c) { Undo(c, "BatchToSpaceND"); });
  table.Add("BatchToSpaceND", [](GradientContext& c) { Undo(c, "SpaceToBatchND"); });
}

}  // namespace

void RegisterArrayGradients(GradientTable& table) {
  RegisterDiagonals(table);
  RegisterRearrangements(table);
  table.Add("Reshape ExpandDims Squeeze",
            [](GradientContext& c) { c.Set(0, ReshapeLike(c.grad(), c.input(0))); });
  table.Add("Concat", [](GradientContext& c) { ConcatGradient(c, 1, 0); });
  table.Add("ConcatV2", [](GradientContext& c) { ConcatGradient(c, 0, c.num_inputs() - 1); });
  table.Add("Split", [](GradientContext& c) { SplitGradient(c, 1, 0); });
  table.Add("SplitV", [](GradientContext& c) { SplitGradient(c, 0, 2); });
  table.Add("Pack", PackGradient);
  table.Add("Unpack",
            [](GradientContext& c) { c.Set(0, c.OpWithAttrs("Pack", {AllGradients(c)})); });
  table.Add("Slice", SliceGradient);
  table.Add("StridedSlice", StridedSliceGradient);
  table.Add("StridedSliceGrad", [](GradientContext& c) {
    c.Set(4, c.OpWithAttrs("StridedSlice", {c.grad(), SliceBounds(c)}));
  });
  table.Add("TensorStridedSliceUpdate", SliceUpdateGradient);
  table.Add("XlaDynamicUpdateSlice", DynamicUpdateGradient);
  table.Add("XlaDynamicSlice", [](GradientContext& c) {
    c.Set(0, Op("XlaDynamicUpdateSlice", {ZerosFor(c.input(0)), c.grad(), c.input(1)}));
  });
  table.Add("Pad PadV2", PadGradient);
  table.Add("MirrorPad", [](GradientContext& c) { Undo(c, "MirrorPadGrad"); });
  table.Add("MirrorPadGrad", [](GradientContext& c) { Undo(c, "MirrorPad"); });
  table.Add("Tile", TileGradient);
  table.Add("BroadcastTo", [](GradientContext& c) { c.Set(0, SumLike(c.grad(), c.input(0))); });
  table.Add("Fill", [](GradientContext& c) { c.Set(1, ReshapeLike(Total(c.grad()), c.input(1))); });
  table.Add("OneHot", OneHotGradient);
  table.Add("LinSpace", LinSpaceGradient);
  table.Add("Range", [](GradientContext& c) {
    if (c.wants(0)) c.Set(0, Total(c.grad()));
    if (c.wants(2)) c.Set(2, Moment(c.grad()));
  });
  table.AddLacking("Bitcast Dequantize ParallelConcat");
}

}  // namespace runnel::internal
