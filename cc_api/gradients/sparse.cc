// Gradients of the ops on sparse and ragged tensors.

#include <algorithm>
#include <utility>

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/indexing.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

void SparseSegmentGradient(GradientContext& c) {
  const std::string& op = c.node().type_string();
  const Term ids = c.input(2);
  Term g = c.grad();
  if (!op.starts_with("SparseSegmentSum")) {
    Term counts = SumIntoRows(OnesFor(ids), ids, g);
    counts = CastTo(Op("Maximum", {counts, 1}), g.type());
    if (op.starts_with("SparseSegmentSqrtN")) counts = Op("Sqrt", {counts});
    const Term ones = Op("OnesLike", {Tail(ShapeOf(g), 1)});
    g = g / Op("Reshape", {counts, Joined({ShapeOf(counts), ones})});
  }
  c.Set(0, SumIntoRows(Rows(g, ids), c.input(1), c.input(0)));
}

void SparseProductGradient(GradientContext& c) {
  const bool adjoint_a = c.attr("adjoint_a").Bool(), adjoint_b = c.attr("adjoint_b").Bool();
  const Term g = c.grad(), indices = c.input(0);
  const auto adjoint_if_b = [&](Term x) {
    return adjoint_b ? Op("ConjugateTranspose", {x, Dims{1, 0}}) : x;
  };
  if (c.wants(1)) {
    const Term rows = Op("GatherV2", {indices, adjoint_a ? 1 : 0, 1});
    const Term columns = Op("GatherV2", {indices, adjoint_a ? 0 : 1, 1});
    const Term dots =
        Op("Sum", {Rows(g, rows) * Conjugate(Rows(adjoint_if_b(c.input(3)), columns)), 1});
    c.Set(1, adjoint_a ? Conjugate(dots) : dots);
  }
  if (c.wants(3)) {
    c.Set(3, adjoint_if_b(Op("SparseTensorDenseMatMul", {indices, c.input(1), c.input(2), g},
                             {{"adjoint_a", !adjoint_a}})));
  }
}

void ToDenseGradient(GradientContext& c) {
  const Term indices = Op("Reshape", {c.input(0), Packed({-1, SizeOf(c.input(1))})});
  const Term picked = Op("GatherNd", {c.grad(), indices});
  if (c.wants(2)) c.Set(2, SumLike(picked, c.input(2)));
  if (c.wants(3)) c.Set(3, Total(c.grad()) - Total(picked));
}

void FillEmptyRowsGradient(GradientContext& c) {
  const Term g = c.grad(1), picked = Rows(g, c.output(3));
  c.Set(1, picked);
  if (!c.wants(3)) return;
  const Term places = Op("ExpandDims", {c.output(3), 1});
  c.Set(3, Total(Op("TensorScatterUpdate", {g, places, ZerosFor(picked)})));
}

Term PositionsIn(Term x) { return Op("Range", {0, DimOf(x, 0), 1}); }

// The node's op on its own inputs, but with `values` at input `at`. Given positions, an op that
// only moves values says where each came from.
Term WithValues(const GradientContext& c, int at, Term values) {
  Terms inputs;
  for (int i = 0; i < c.num_inputs(); ++i) inputs.push_back(i == at ? values : c.input(i));
  return c.OpWithAttrs(c.node().type_string().c_str(), {inputs});
}

void MovedValuesGradient(GradientContext& c) {
  const Term origins = WithValues(c, 1, PositionsIn(c.input(1)))[1];
  c.Set(1, SumIntoRows(c.grad(1), origins, c.input(1)));
}

void ConcatGradient(GradientContext& c) {
  const int count = c.num_inputs() / 3;
  Terms indices, positions, shapes;
  Term end = IntConstant(c.input(0), 0);
  for (int i = 0; i < count; ++i) {
    const Term begin = std::exchange(end, end + SizeOf(c.input(count + i)));
    indices.push_back(c.input(i));
    positions.push_back(Op("Range", {begin, end, 1}));
    shapes.push_back(c.input(2 * count + i));
  }
  const Term origins = c.OpWithAttrs("SparseConcat", {indices, positions, shapes})[1];
  const Term places = Op("InvertPermutation", {origins});
  for (int i = 0; i < count; ++i) {
    const Term values = c.input(count + i);
    if (!c.wants(count + i)) continue;
    c.Set(count + i, ReshapeLike(Rows(c.grad(1), Rows(places, positions[i])), values));
  }
}

void SplitGradient(GradientContext& c) {
  const int pieces = c.num_outputs() / 3;
  const Term moved = WithValues(c, 2, PositionsIn(c.input(2)));
  Terms origins, gradients;
  for (int i = pieces; i < 2 * pieces; ++i) {
    origins.push_back(moved[i]);
    gradients.push_back(c.grad(i));
  }
  c.Set(2, pieces == 1 ? gradients[0]
                       : SumIntoRows(Joined({gradients}), Joined({origins}), c.input(2)));
}

void AddGradient(GradientContext& c) {
  const Term both = Op("SparseAddGrad", {c.grad(1), c.input(0), c.input(3), c.output(0)});
  c.Set(1, both[0]);
  c.Set(4, both[1]);
}

void AddGradGradient(GradientContext& c) {
  const Term sum = c.input(0);
  // An entry that was dropped gets 0, and so the origin -1.
  const Term origins = WithValues(c, 0, PositionsIn(sum) + 1);
  c.Set(0,
        SumIntoRows(c.grad(0), origins[0] - 1, sum) + SumIntoRows(c.grad(1), origins[1] - 1, sum));
}

// The elements of `dense`, broadcast to the sparse tensor of inputs 0 to 2, at its entries.
Term AtEntries(const GradientContext& c, Term dense) {
  const Term ones = CastTo(OnesFor(c.input(1)), dense.type());
  return Op("SparseDenseCwiseMul", {c.input(0), ones, c.input(2), dense});
}

void CwiseGradient(GradientContext& c) {
  const std::string& op = c.node().type_string();
  const Term g = c.grad(), x = c.input(1), dense = c.input(3);
  const Term flat = Op("Reshape", {dense, Dims{-1}});
  const Term places = AtEntries(c, ReshapeLike(PositionsIn(flat), dense));
  const Term y = Rows(flat, places);
  Term dx = g, dy = g;
  if (op.ends_with("Mul")) {
    dx = g * Conjugate(y);
    dy = g * Conjugate(x);
  } else if (op.ends_with("Div")) {
    dx = g / Conjugate(y);
    dy = g * Conjugate(-x / Squared(y));
  }
  c.Set(1, dx);
  if (c.wants(3)) c.Set(3, ReshapeLike(SumIntoRows(dy, places, flat), dense));
}

void ReduceSumGradient(GradientContext& c) {
  const Term shape = c.input(2);
  const Term axes = Op("FloorMod", {Op("Reshape", {c.input(3), Dims{-1}}), SizeOf(shape)});
  const Term kept = Op("TensorScatterUpdate",
                       {shape, Op("ExpandDims", {axes, 1}), CastTo(OnesFor(axes), DT_INT64)});
  c.Set(1, AtEntries(c, Op("Reshape", {c.grad(), kept})));
}

// The results are in row-major order, whatever that of the entries.
void SoftmaxGradient(GradientContext& c) {
  const Term y = c.output(), g = c.grad(), shape = c.input(2);
  const Term sorted = Op("SparseReorder", {c.input(0), PositionsIn(c.input(1)), shape});
  const Term totals = Op("SparseReduceSum", {sorted, y * g, shape, -1}, {{"keep_dims", true}});
  const Term dx = Op("SparseDenseCwiseAdd", {sorted, g, shape, -totals}) * y;
  c.Set(1, Rows(dx, Op("InvertPermutation", {sorted[1]})));
}

void RaggedGatherGradient(GradientContext& c) {
  const int at = c.num_inputs() - 2, result = c.num_outputs() - 1;
  const Term origins = WithValues(c, at, PositionsIn(c.input(at)))[result];
  c.Set(at, SumIntoRows(c.grad(result), origins, c.input(at)));
}

void RaggedToDenseGradient(GradientContext& c) {
  const Term g = c.grad(), values = c.input(1);
  Terms partitions;
  for (int i = 3; i < c.num_inputs(); ++i) partitions.push_back(c.input(i));
  const bool has_count = c.attr("row_partition_types").Strings()[0] == "FIRST_DIM_SIZE";
  const Term outer = Head(ShapeOf(g), std::ssize(partitions) + 1 - has_count);
  // -1 where the default stands.
  const Term origins = c.OpWithAttrs("RaggedTensorToTensor",
                                     {outer, PositionsIn(values), IntConstant(g, -1), partitions});
  if (c.wants(1)) c.Set(1, SumIntoRows(g, origins, values));
  if (!c.wants(2)) return;
  c.Set(2, SumLike(Op("UnsortedSegmentSum", {g, -1.0 - origins, 1}), c.input(2)));
}

void ToVariantGradient(GradientContext& c) {
  const int levels = c.num_inputs() - 1;
  const Term values = c.input(levels);
  // Where each outermost row begins among the values.
  Term splits = levels > 0 ? c.input(0) : IntConstant(values, 0);
  for (int i = 1; i < levels; ++i) splits = Rows(c.input(i), splits);
  c.Set(levels, Op("RaggedTensorToVariantGradient", {c.grad(), splits, ShapeOf(values)},
                   {{"Tvalues", values.type()}}));
}

void FromVariantGradient(GradientContext& c) {
  const int levels = c.num_outputs() - 1;
  int64_t rank = c.input(0).rank();
  if (const int64_t inner = c.attr("input_ragged_rank").Int(); rank < 0) {
    rank = inner >= 0 ? levels - inner : std::min(levels, 1);
  }
  if (rank > 1) {
    return c.Fail(absl::UnimplementedError(
        Text("the gradient needs a scalar or a vector of variants, got rank ", rank)));
  }
  Terms splits;
  for (int i = 0; i < levels; ++i) splits.push_back(c.output(i));
  c.Set(0, Op("RaggedTensorToVariant", {splits, c.grad(levels)}, {{"batched_input", rank == 1}}));
}

}  // namespace

void RegisterSparseGradients(GradientTable& table) {
  for (const char* op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    table.Add(Text(op, " ", op, "WithNumSegments"), SparseSegmentGradient);
  }
  table.Add("SparseTensorDenseMatMul", SparseProductGradient);
  table.Add("SparseToDense", ToDenseGradient);
  table.Add("SparseFillEmptyRows RaggedFillEmptyRows", FillEmptyRowsGradient);
  table.Add("SparseReorder SparseSlice", MovedValuesGradient);
  table.Add("SparseConcat", ConcatGradient);
  table.Add("SparseSplit", SplitGradient);
  table.Add("SparseAdd", AddGradient);
  table.Add("SparseAddGrad", AddGradGradient);
  table.Add("SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul", CwiseGradient);
  table.Add("SparseTensorDenseAdd", [](GradientContext& c) {
    if (c.wants(1)) c.Set(1, Op("GatherNd", {c.grad(), c.input(0)}));
    c.Set(3, c.grad());
  });
  table.Add("SparseReduceSum", ReduceSumGradient);
  table.Add("SparseSoftmax", SoftmaxGradient);
  table.Add("RaggedGather", RaggedGatherGradient);
  table.Add("RaggedTensorToSparse", [](GradientContext& c) {
    const int values = c.num_inputs() - 1;
    c.Set(values, ReshapeLike(c.grad(1), c.input(values)));
  });
  table.Add("RaggedTensorToTensor", RaggedToDenseGradient);
  table.Add("RaggedTensorToVariant", ToVariantGradient);
  table.Add("RaggedTensorFromVariant", FromVariantGradient);
  table.AddZero("EditDistance");
  table.AddLacking(
      "SparseBincount RaggedBincount RaggedRange DenseCountSparseOutput SparseCountSparseOutput "
      "RaggedCountSparseOutput SparseReduceMax SparseReduceMaxSparse SparseReduceSumSparse "
      "SparseSparseMaximum SparseSparseMinimum SerializeSparse SerializeManySparse "
      "DeserializeSparse SparseSliceGrad SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad "
      "RaggedTensorToVariantGradient");
  for (const char* op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    table.AddLacking(Text(op, "Grad ", op, "GradV2"));
  }
}

}  // namespace runnel::internal
