// Only the forms that need no copy are lowered, so a product that stays in float is as quick as the
// Einsum was.

#include <algorithm>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/products/einsum_equation.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

bool IsNarrow(const Endpoint& value) {
  const Node& node = *value.node;
  return node.type_string() == "Cast" && node.control_inputs().empty() &&
         (node.input_type(0) == DT_BFLOAT16 || node.input_type(0) == DT_INT8);
}

Dims Joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// c = a * b, where every label is on two or all of them, once each.
class Contraction {
 public:
  Contraction(Rewriter& rewriter, Node& node, const EinsumEquation& equation, int left)
      : rewriter_(rewriter),
        node_(node),
        sizes_(equation.sizes),
        left_(left),
        a_(equation.operands[left]),
        b_(equation.operands[1 - left]),
        c_(equation.output) {
    const auto has = [](const Dims& labels, int64_t label) {
      return std::ranges::count(labels, label) > 0;
    };
    for (const int64_t label : c_) {
      (!has(a_, label) ? columns_ : !has(b_, label) ? rows_ : batch_).push_back(label);
    }
    for (const int64_t label : a_) {
      if (!has(c_, label)) depth_.push_back(label);
    }
  }

  // Each operand is a matrix as it lies, as in a dense layer.
  std::optional<Endpoint> AsOneProduct() const {
    const bool transposed = b_ != Joined(depth_, columns_);
    if (a_ != Joined(rows_, depth_) || c_ != Joined(rows_, columns_) ||
        (transposed && b_ != Joined(columns_, depth_))) {
      return std::nullopt;
    }
    const int64_t m = Count(rows_), k = Count(depth_), n = Count(columns_);
    const Endpoint a = AsMatrix(node_.input(left_), m, k);
    const Endpoint b = AsMatrix(node_.input(1 - left_), transposed ? n : k, transposed ? k : n);
    Node* const product = rewriter_.Add(node_, "MatMul", {a, b}, {{"transpose_b", transposed}});
    if (!product) return std::nullopt;
    return Reshaped(rewriter_, node_, {product, 0}, node_.output_shape(0));
  }

  // The matrices have one axis each way, and strides can reach them, as in attention.
  std::optional<Endpoint> AsBatch() const {
    if (rows_.size() != 1 || depth_.size() != 1 || columns_.size() != 1 || a_.back() != depth_[0] ||
        c_.back() != columns_[0] || (b_.back() != depth_[0] && b_.back() != columns_[0])) {
      return std::nullopt;
    }
    const Dims a = Joined(batch_, {rows_[0], depth_[0]}),
               b = Joined(batch_, {depth_[0], columns_[0]});
    if (!std::ranges::is_permutation(a, a_) || !std::ranges::is_permutation(b, b_))
      return std::nullopt;
    Node* const product = rewriter_.Add(
        node_, "BatchMatMulV2",
        {Arranged(node_.input(left_), a_, a), Arranged(node_.input(1 - left_), b_, b)});
    if (!product) return std::nullopt;
    return Arranged({product, 0}, Joined(batch_, {rows_[0], columns_[0]}), c_);
  }

 private:
  int64_t Count(const Dims& labels) const {
    int64_t count = 1;
    for (const int64_t label : labels) count *= sizes_[label];
    return count;
  }

  // A constant stays one, and a Cast from a narrow type stays next to the product.
  Endpoint AsMatrix(const Endpoint& value, int64_t rows, int64_t columns) const {
    const bool is_cast = IsNarrow(value);
    Endpoint source = is_cast ? value.node->input(0) : value;
    if (const Tensor* constant = Rewriter::Constant(source)) {
      source = rewriter_.AddConstant(node_, *constant->Reshaped({rows, columns}));
    } else {
      source = Reshaped(rewriter_, node_, source, {rows, columns});
    }
    if (is_cast) source = {rewriter_.Add(node_, "Cast", {source}, {{"DstT", DT_FLOAT}}), 0};
    return source;
  }

  Endpoint Arranged(const Endpoint& value, const Dims& from, const Dims& to) const {
    if (from == to) return value;
    Dims axes;
    for (const int64_t label : to) axes.push_back(std::ranges::find(from, label) - from.begin());
    const Endpoint order =
        rewriter_.AddConstant(node_, MakeInts(DT_INT32, {std::ssize(axes)}, axes));
    return {rewriter_.Add(node_, "Transpose", {value, order}), 0};
  }

  Rewriter& rewriter_;
  Node& node_;
  Dims sizes_;
  int left_;
  Dims a_, b_, c_;
  Dims batch_, rows_, depth_, columns_;
};

// Whether no label is repeated, and no axis is broadcast or empty.
bool IsPlain(const Dims& labels, const PartialShape& shape, const Dims& sizes) {
  if (shape.num_elements() <= 0 || shape.rank() != std::ssize(labels)) return false;
  for (int i = 0; i < shape.rank(); ++i) {
    if (std::ranges::count(labels, labels[i]) > 1 || shape.dim(i) != sizes[labels[i]]) return false;
  }
  return true;
}

void Lower(Rewriter& rewriter, Node& node) {
  const PartialShape shapes[] = {node.input(0).shape(), node.input(1).shape()};
  const auto equation = EinsumEquation::Parse(node.attrs()["equation"].String(), shapes);
  if (!equation.ok() || !equation->output_rank_known || equation->operands.size() != 2 ||
      !IsPlain(equation->operands[0], shapes[0], equation->sizes) ||
      !IsPlain(equation->operands[1], shapes[1], equation->sizes) ||
      !IsPlain(equation->output, node.output_shape(0), equation->sizes)) {
    return;
  }
  for (const int left : {0, 1}) {
    const Contraction contraction(rewriter, node, *equation, left);
    std::optional<Endpoint> result = contraction.AsOneProduct();
    if (!result) result = contraction.AsBatch();
    if (result) return rewriter.Replace(node, *result);
  }
}

}  // namespace

void LowerEinsums(Rewriter& rewriter, bool may_round) {
  rewriter.ForEachNode([&](Node& node) {
    if (node.type_string() != "Einsum" || node.num_inputs() != 2 || node.output_type(0) != DT_FLOAT)
      return;
    if (may_round || std::ranges::any_of(node.inputs(), IsNarrow)) Lower(rewriter, node);
  });
}

}  // namespace runnel::internal
