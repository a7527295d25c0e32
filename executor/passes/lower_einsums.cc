// Only the forms that need no copy are lowered, so the product is as quick as the Einsum was. It
// can then absorb its neighbours, and get narrower arithmetic, as other products do.

#include <algorithm>

#include "runnel/executor/passes/contraction.h"
#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

bool IsNarrow(const Endpoint& value) {
  const Node& node = *value.node;
  return KindOf(node) == OpKind::kCast && node.control_inputs().empty() &&
         (node.input_type(0) == DT_BFLOAT16 || node.input_type(0) == DT_INT8);
}

// A constant stays one, and a Cast from a narrow type stays next to the product.
Endpoint AsMatrix(Rewriter& rewriter, const Node& like, const Endpoint& value, int64_t rows,
                  int64_t columns) {
  const bool is_cast = IsNarrow(value);
  Endpoint source = is_cast ? value.node->input(0) : value;
  if (const Tensor* constant = ConstantOf(source)) {
    source = rewriter.AddConstant(like, *constant->Reshaped({rows, columns}));
  } else {
    source = Reshaped(rewriter, like, source, {rows, columns});
  }
  if (is_cast) source = {rewriter.Add(like, "Cast", {source}, {{"DstT", value.type()}}), 0};
  return source;
}

Endpoint Arranged(Rewriter& rewriter, const Node& like, const Endpoint& value, const Dims& from,
                  const Dims& to) {
  Dims axes;
  for (const int64_t label : to) axes.push_back(AxisOf(from, label));
  return Transposed(rewriter, like, value, axes);
}

std::optional<Endpoint> AsOneProduct(Rewriter& rewriter, const Node& node, const Contraction& p,
                                     const Endpoint& a, const Endpoint& b) {
  const std::optional<bool> transposed = p.AsOneProduct();
  if (!transposed) return std::nullopt;
  const int64_t m = p.Count(p.rows), k = p.Count(p.depth), n = p.Count(p.columns);
  Node* const product =
      rewriter.Add(node, "MatMul",
                   {AsMatrix(rewriter, node, a, m, k),
                    AsMatrix(rewriter, node, b, *transposed ? n : k, *transposed ? k : n)},
                   {{"transpose_b", *transposed}});
  if (!product) return std::nullopt;
  return Reshaped(rewriter, node, {product, 0}, node.output_shape(0));
}

// The matrices have one axis each way, and strides can reach them, as in attention.
std::optional<Endpoint> AsBatch(Rewriter& rewriter, const Node& node, const Contraction& p,
                                const Endpoint& a, const Endpoint& b) {
  if (p.rows.size() != 1 || p.depth.size() != 1 || p.columns.size() != 1 ||
      p.a.back() != p.depth[0] || p.c.back() != p.columns[0] ||
      (p.b.back() != p.depth[0] && p.b.back() != p.columns[0])) {
    return std::nullopt;
  }
  Node* const product =
      rewriter.Add(node, "BatchMatMulV2",
                   {Arranged(rewriter, node, a, p.a, Joined(p.batch, {p.rows[0], p.depth[0]})),
                    Arranged(rewriter, node, b, p.b, Joined(p.batch, {p.depth[0], p.columns[0]}))});
  if (!product) return std::nullopt;
  return Arranged(rewriter, node, {product, 0}, Joined(p.batch, {p.rows[0], p.columns[0]}), p.c);
}

// Whether no axis is unknown, empty or broadcast.
bool IsWhole(const Contraction& p, const Dims& labels, const Endpoint& value) {
  return value.shape().num_elements() > 0 && value.shape().num_elements() == p.Count(labels);
}

}  // namespace

void LowerEinsums(Rewriter& rewriter, bool may_round) {
  rewriter.ForEachNode(OpKind::kEinsum, [&](Node& node) {
    const DataType type = node.output_type(0);
    std::optional<Contraction> p = Contraction::Of(node);
    if (!p || (type != DT_FLOAT && type != DT_DOUBLE) || !IsWhole(*p, p->a, node.input(0)) ||
        !IsWhole(*p, p->b, node.input(1))) {
      return;
    }
    // A batch in plain floats would only turn into the same product again.
    const bool is_narrow =
        type == DT_FLOAT && (may_round || std::ranges::any_of(node.inputs(), IsNarrow));
    for (const int left : {0, 1}) {
      const Endpoint a = node.input(left), b = node.input(1 - left);
      std::optional<Endpoint> result = AsOneProduct(rewriter, node, *p, a, b);
      if (!result && is_narrow) result = AsBatch(rewriter, node, *p, a, b);
      if (result) return rewriter.Replace(node, *result);
      p = p->Swapped();
    }
  });
}

}  // namespace runnel::internal
