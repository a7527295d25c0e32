// Gradients of the ops that gather, scatter, partition and stitch.

#include "runnel/cc_api/gradients/indexing.h"

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Not every op takes 16-bit indices.
Term WideIndices(Term indices) {
  return IsIndex(indices.type()) ? indices : CastTo(indices, DT_INT32);
}

// The adjoint of GatherV2. Both counts are int32 scalars that are not negative. Seen as
// [batch, outer, length, inner], `x` has a row of `inner` elements for each index.
Term Ungather(Term g, Term x, Term indices, Term batch_dims, Term axis) {
  const Term shape = CastTo(ShapeOf(x), DT_INT64);
  const Term batch = ProductOf(Head(shape, batch_dims));
  const Term outer = ProductOf(Tail(Head(shape, axis), batch_dims));
  const Term length = Rows(shape, axis);
  const Term inner = ProductOf(Tail(shape, axis + 1));
  const Term picks = ProductOf(Tail(CastTo(ShapeOf(indices), DT_INT64), batch_dims));
  const Term starts = Op("Range", {0, batch * outer, 1}) * length;
  const Term ids = Op("Reshape", {CastTo(indices, DT_INT64), Packed({batch, 1, picks})}) +
                   Op("Reshape", {starts, Packed({batch, outer, 1})});
  const Term rows = Op("Reshape", {g, Packed({batch, outer, picks, inner})});
  return ReshapeLike(Op("UnsortedSegmentSum", {rows, ids, batch * outer * length}), x);
}

// Gather, GatherV2 and ResourceGather.
void GatherGradient(GradientContext& c) {
  const Term x = c.input(0), indices = WideIndices(c.input(1));
  const int64_t count = c.attr("batch_dims").Int();
  const bool has_axis = c.num_inputs() > 2;
  const Term given_axis = has_axis ? FromFront(c.input(2), x) : Term();
  if (count == 0 && (!has_axis || StaticInt(given_axis) == 0)) {
    return c.Set(0, SumIntoRows(c.grad(), indices, x));
  }
  const Term batch_dims = count < 0 ? RankOf(indices) + count : IntConstant(x, count);
  const Term axis = has_axis ? Op("Reshape", {given_axis, Dims{}}) : batch_dims;
  c.Set(0, Ungather(c.grad(), x, indices, batch_dims, axis));
}

void GatherNdGradient(GradientContext& c) {
  const Term indices = WideIndices(c.input(1));
  c.Set(0, Op("ScatterNd", {indices, c.grad(), CastTo(ShapeOf(c.input(0)), indices.type())}));
}

void TopKGradient(GradientContext& c) {
  const Term last = RankOf(c.input(0)) - 1;
  c.Set(0, Ungather(c.grad(), c.input(0), c.output(1), last, last));
}

// Seen as [outer, length, inner], the indices pick along the middle axis.
void ApproxTopKGradient(GradientContext& c) {
  const Term x = c.input(0), shape = CastTo(ShapeOf(x), DT_INT64);
  const Term axis = FromFront(IntConstant(x, c.attr("reduction_dimension").Int()), x);
  const Term outer = ProductOf(Head(shape, axis)), inner = ProductOf(Tail(shape, axis + 1));
  const Term length = Rows(shape, axis), picks = Rows(CastTo(ShapeOf(c.output(1)), DT_INT64), axis);
  const Term box = Packed({outer, picks, inner});
  const Term starts = Op("Reshape", {Op("Range", {0, outer, 1}) * length, Packed({outer, 1, 1})});
  const Term ids = (Op("Reshape", {CastTo(c.output(1), DT_INT64), box}) + starts) * inner +
                   Op("Range", {0, inner, 1});
  const Term g = Op("Reshape", {c.grad(), box});
  c.Set(0, ReshapeLike(Op("UnsortedSegmentSum", {g, ids, outer * length * inner}), x));
}

void ScatterGradient(GradientContext& c) {
  const std::string& op = c.node().type_string();
  const Term g = c.grad(), indices = c.input(1);
  if (c.wants(0)) {
    const bool replaces = op == "TensorScatterUpdate";
    c.Set(0, replaces ? Op("TensorScatterUpdate", {g, indices, ZerosFor(c.input(2))}) : g);
  }
  if (!c.wants(2)) return;
  const Term picked = Op("GatherNd", {g, indices});
  c.Set(2, op == "TensorScatterSub" ? -picked : picked);
}

// All that equal an element's extreme share its gradient.
void ScatterExtremeGradient(GradientContext& c) {
  const Term y = c.output(), indices = c.input(1);
  const Term kept = CastTo(Op("Equal", {c.input(0), y}), y.type());
  const Term taken = CastTo(Op("Equal", {c.input(2), Op("GatherNd", {y, indices})}), y.type());
  const Term share = c.grad() / Op("TensorScatterAdd", {kept, indices, taken});
  if (c.wants(0)) c.Set(0, share * kept);
  if (c.wants(2)) c.Set(2, Op("GatherNd", {share, indices}) * taken);
}

// `first`, `first` + 1 and so on, in the shape of `x`.
Term Positions(Term x, Term first) {
  return ReshapeLike(Op("Range", {first, first + SizeOf(x), 1}), x);
}

void PartitionGradient(GradientContext& c) {
  const Term partitions = c.input(1);
  const Term origins = c.OpWithAttrs(
      "DynamicPartition", {Positions(partitions, IntConstant(partitions, 0)), partitions});
  Terms indices, parts;
  for (int i = 0; i < c.num_outputs(); ++i) {
    indices.push_back(origins[i]);
    parts.push_back(c.grad(i));
  }
  c.Set(0, ReshapeLike(Op("DynamicStitch", {indices, parts}), c.input(0)));
}

// A row that a later one with the same index overwrites has no part in the result. Stitching the
// rows' positions shows which those are.
void StitchGradient(GradientContext& c) {
  const int count = c.num_inputs() / 2;
  Terms indices, positions;
  Term first = IntConstant(c.input(0), 0);
  for (int i = 0; i < count; ++i) {
    if (i > 0) first = first + SizeOf(indices.back());
    indices.push_back(c.input(i));
    positions.push_back(Positions(indices.back(), first));
  }
  const Term survivors = Op("DynamicStitch", {indices, positions});
  for (int i = 0; i < count; ++i) {
    if (!c.wants(count + i)) continue;
    const Term survives = Op("Equal", {Rows(survivors, indices[i]), positions[i]});
    c.Set(count + i, RowsOrZeros(c.grad(), Op("SelectV2", {survives, indices[i], -1})));
  }
}

}  // namespace

Term Rows(Term x, Term indices) { return Op("GatherV2", {x, indices, 0}); }

Term RowsOrZeros(Term x, Term indices) {
  const Term zeros = Op("Fill", {Joined({Dims{1}, Tail(ShapeOf(x), 1)}), Constant(x, 0)});
  return Rows(Joined({zeros, x}), Op("Maximum", {WideIndices(indices), -1}) + 1);
}

Term SumIntoRows(Term rows, Term indices, Term x) {
  return Op("UnsortedSegmentSum", {rows, indices, DimOf(x, 0)});
}

void RegisterIndexingGradients(GradientTable& table) {
  table.Add("Gather GatherV2 ResourceGather", GatherGradient);
  table.Add("GatherNd ResourceGatherNd", GatherNdGradient);
  table.Add("TopK TopKV2", TopKGradient);
  table.Add("ApproxTopK", ApproxTopKGradient);
  table.Add("ListDiff",
            [](GradientContext& c) { c.Set(0, SumIntoRows(c.grad(), c.output(1), c.input(0))); });
  table.Add("ScatterNd",
            [](GradientContext& c) { c.Set(1, Op("GatherNd", {c.grad(), c.input(0)})); });
  table.Add("TensorScatterUpdate TensorScatterAdd TensorScatterSub ScatterNdNonAliasingAdd",
            ScatterGradient);
  table.Add("TensorScatterMax TensorScatterMin", ScatterExtremeGradient);
  table.Add("DynamicPartition", PartitionGradient);
  table.Add("DynamicStitch ParallelDynamicStitch", StitchGradient);
  table.AddLacking("Unique UniqueWithCounts Bincount DenseBincount");
  table.AddLacking("UniqueV2 UniqueWithCountsV2 InplaceUpdate InplaceAdd InplaceSub");
}

}  // namespace runnel::internal
