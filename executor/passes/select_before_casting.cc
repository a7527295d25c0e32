#include "absl/strings/strip.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/kernel/narrow_floats.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Casting fewer elements takes about a microsecond, and a float copy of them under 64 KB.
constexpr int64_t kSmallestTable = 1 << 14;

bool IsLargeTable(const Endpoint& value) { return value.shape().num_elements() >= kSmallestTable; }

// These take some of the elements of input 0, whatever its type.
bool Selects(const std::string& op) {
  return op == "Gather" || op == "GatherV2" || op == "GatherNd" || op == "Slice" ||
         op == "StridedSlice";
}

// Other ops have names that begin alike, such as SparseSegmentSumGrad.
bool CombinesRows(absl::string_view op) {
  absl::ConsumeSuffix(&op, "WithNumSegments");
  return op == "SparseSegmentSum" || op == "SparseSegmentMean" || op == "SparseSegmentSqrtN";
}

// Select(Cast(table)) becomes Cast(Select(table)). A result of unknown size is taken to be small.
void MoveCastAfter(Node& node, Rewriter& rewriter) {
  const Node& cast = *node.input(0).node;
  if (cast.type_string() != "Cast" || !cast.control_inputs().empty()) return;
  const Endpoint table = cast.input(0);
  if (!(IsNarrowFloat(table.type()) || IsNarrowFloat(cast.output_type(0))) ||
      node.output_shape(0).num_elements() >= table.shape().num_elements()) {
    return;
  }
  Endpoints inputs(node.inputs().begin(), node.inputs().end());
  inputs[0] = table;
  AttrMap attrs = node.attrs();
  attrs.Set(attrs.Find("Tparams") ? "Tparams" : "T", table.type());
  Node* const part = rewriter.Add(node, node.type_string(), std::move(inputs), std::move(attrs));
  Node* const result = part ? rewriter.Add(node, "Cast", {{part, 0}}, cast.attrs()) : nullptr;
  if (result) rewriter.Replace(node, {result, 0});
}

// A SparseSegment op computes in float, so it would widen all its table. It gets just the rows that
// it reads, and the indices 0, 1, 2, ...
void GatherRowsFirst(Node& node, Rewriter& rewriter) {
  const Endpoint table = node.input(0), indices = node.input(1);
  const Node& source = *table.node;
  const bool is_cast = source.type_string() == "Cast" && IsNarrowFloat(source.input(0).type());
  if (!(is_cast || IsNarrowFloat(table.type())) || indices.shape().rank() != 1 ||
      indices.shape().dim(0) >= table.shape().dim(0)) {
    return;
  }
  const DataType type = indices.type();
  const auto number = [&](int64_t n) {
    return rewriter.AddConstant(node, MakeInts(type, {}, {n}));
  };
  Node* const rows = rewriter.Add(node, "Gather", {table, indices});
  Node* const count = rewriter.Add(node, "Size", {indices}, {{"out_type", type}});
  Node* const order =
      count ? rewriter.Add(node, "Range", {number(0), {count, 0}, number(1)}) : nullptr;
  if (!rows || !order) return;
  Endpoints inputs(node.inputs().begin(), node.inputs().end());
  inputs[0] = {rows, 0};
  inputs[1] = {order, 0};
  Node* const sums = rewriter.Add(node, node.type_string(), std::move(inputs), node.attrs());
  if (!sums) return;
  rewriter.Replace(node, {sums, 0});
  MoveCastAfter(*rows, rewriter);
}

}  // namespace

void SelectBeforeCasting(Rewriter& rewriter) {
  rewriter.ForEachNode({OpKind::kSlice, OpKind::kOther}, [&](Node& node) {
    if (node.num_inputs() < 2 || !IsLargeTable(node.input(0))) return;
    if (Selects(node.type_string())) MoveCastAfter(node, rewriter);
    if (CombinesRows(node.type_string())) GatherRowsFirst(node, rewriter);
  });
}

}  // namespace runnel::internal
