// Gradients of the ops on sparse tensors.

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

// The same op, on the values' positions, says where each came from.
void MovedValuesGradient(GradientContext& c) {
  Terms inputs;
  for (int i = 0; i < c.num_inputs(); ++i) inputs.push_back(c.input(i));
  inputs[1] = Op("Range", {0, SizeOf(c.input(1)), 1});
  const Term origins = Op(c.node().type_string().c_str(), {inputs})[1];
  c.Set(1, SumIntoRows(c.grad(1), origins, c.input(1)));
}

}  // namespace

void RegisterSparseGradients(GradientTable& table) {
  for (const char* op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    table.Add(Text(op, " ", op, "WithNumSegments"), SparseSegmentGradient);
  }
  table.Add("SparseTensorDenseMatMul", SparseProductGradient);
  table.Add("SparseToDense", ToDenseGradient);
  table.Add("SparseFillEmptyRows", FillEmptyRowsGradient);
  table.Add("SparseReorder SparseSlice", MovedValuesGradient);
  table.AddLacking(
      "SparseBincount RaggedBincount RaggedGather RaggedRange RaggedTensorToSparse "
      "RaggedTensorToTensor");
}

}  // namespace runnel::internal
