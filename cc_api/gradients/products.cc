// Gradients of matrix products and of convolutions.

#include <string>

#include "absl/strings/str_split.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

Term MatMul(Term a, bool transpose_a, Term b, bool transpose_b) {
  return Op("MatMul", {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
}

void MatMulGradient(GradientContext& c) {
  const bool ta = c.attr("transpose_a").Bool(), tb = c.attr("transpose_b").Bool();
  const Term g = c.grad();
  if (c.wants(0)) {
    const Term b = Conjugate(CastTo(c.input(1), g.type()));
    c.Set(0, CastTo(ta ? MatMul(b, tb, g, true) : MatMul(g, false, b, !tb), c.input(0).type()));
  }
  if (c.wants(1)) {
    const Term a = Conjugate(CastTo(c.input(0), g.type()));
    c.Set(1, CastTo(tb ? MatMul(g, true, a, ta) : MatMul(a, !ta, g, false), c.input(1).type()));
  }
}

Term BatchMatMul(Term x, bool adjoint_x, Term y, bool adjoint_y) {
  return Op("BatchMatMulV2", {x, y}, {{"adj_x", adjoint_x}, {"adj_y", adjoint_y}});
}

void BatchMatMulGradient(GradientContext& c) {
  const bool ax = c.attr("adj_x").Bool(), ay = c.attr("adj_y").Bool();
  const Term g = c.grad(), x = CastTo(c.input(0), g.type()), y = CastTo(c.input(1), g.type());
  const bool broadcasts = c.node().type_string() != "BatchMatMul";
  const auto set = [&](int i, Term product, Term other) {
    c.Set(i, broadcasts && other.rank() != 2 ? SumLike(product, c.input(i)) : product);
  };
  if (c.wants(0)) set(0, ax ? BatchMatMul(y, ay, g, true) : BatchMatMul(g, false, y, !ay), y);
  if (!c.wants(1)) return;
  if (y.rank() == 2 && !ax && !ay && y.shape().num_elements() > 0) {
    // One product over all the rows, not one for each matrix and then their sum.
    const Term rows = Op("Reshape", {Conjugate(x), Dims{-1, y.dim(0)}});
    return c.Set(1, MatMul(rows, true, Op("Reshape", {g, Dims{-1, y.dim(1)}}), false));
  }
  set(1, ay ? BatchMatMul(g, true, x, ax) : BatchMatMul(x, !ax, g, false), x);
}

constexpr char kEllipsis[] = "...";

bool Has(const std::string& subscripts, char label) {
  return subscripts.find(label) != std::string::npos;
}

Term Einsum(const std::string& equation, OpArguments operands) {
  return Op("Einsum", operands, {{"equation", equation}});
}

// The dimensions of `x` that `labels` name among its `subscripts`.
Term LabelledDims(Term x, const std::string& subscripts, const std::string& labels) {
  Dims axes;
  for (const char label : labels) {
    const int64_t at = subscripts.find(label);
    const bool follows_ellipsis = subscripts.find('.') < static_cast<size_t>(at);
    axes.push_back(follows_ellipsis ? at - std::ssize(subscripts) : at);
  }
  return Op("GatherV2", {ShapeOf(x), FromFront(IntConstant(x, axes), x), 0});
}

// `operands` are the output's gradient and the other input, if there is one, and `given` their
// subscripts. `own` are those of `x`.
Term EinsumGradient(Term x, const std::string& own, const Terms& operands,
                    const std::string& given) {
  // The labels that the operands have too, and those that were summed within `x` alone.
  std::string shared, lone;
  for (const char label : own) {
    std::string& group = Has(given, label) ? shared : lone;
    if (label != '.' && !Has(group, label)) group += label;
  }
  const std::string dots = Has(given, '.') ? kEllipsis : "";
  Term result = Einsum(given + "->" + dots + shared, {operands});
  const std::string reduced = (Has(own, '.') ? dots : "") + shared;
  if (!dots.empty() && operands.size() == 2) {
    Term model = x;
    if (reduced != own) {
      Term shape = LabelledDims(x, own, shared);
      if (const int64_t at = own.find('.'); Has(own, '.')) {
        const Term end = RankOf(x) - (std::ssize(own) - at - 3);
        shape = Joined({Tail(Head(ShapeOf(x), end), at), shape});
      }
      model = Op("Fill", {shape, Constant(x, 0)});
    }
    result = SumLike(result, model);
  }
  if (reduced == own) return result;
  if (lone.empty()) return Einsum(reduced + "->" + own, {result});
  const Term ones = Op("Fill", {LabelledDims(x, own, lone), Constant(x, 1)});
  return Einsum(reduced + "," + lone + "->" + own, {result, ones});
}

void EinsumGradients(GradientContext& c) {
  std::string equation = c.attr("equation").String();
  // An ellipsis that the output lacks stands for no dimension.
  if (!Has(equation.substr(equation.find("->")), '.')) std::erase(equation, '.');
  const std::pair<std::string, std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> inputs = absl::StrSplit(sides.first, ',');
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.wants(i)) continue;
    Terms operands = {c.grad()};
    std::string given = sides.second;
    if (c.num_inputs() == 2) {
      operands.push_back(Conjugate(c.input(1 - i)));
      given += "," + inputs[1 - i];
    }
    if (!Has(sides.first, '.')) std::erase(given, '.');
    c.Set(i, EinsumGradient(c.input(i), inputs[i], operands, given));
  }
}

// A convolution and its two gradients are the three derivatives of one form that is linear in the
// image, the filter and the output. So the gradients of each are the other two.
struct ConvolutionFamily {
  const char* forward;
  const char* for_image;
  const char* for_filter;
};

constexpr ConvolutionFamily kConvolutions[] = {
    {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"},
    {"Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"},
    {"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
     "DepthwiseConv2dNativeBackpropFilter"}};

void ConvolutionGradient(GradientContext& c) {
  const std::string& op = c.node().type_string();
  for (const ConvolutionFamily& family : kConvolutions) {
    if (!op.starts_with(family.forward)) continue;
    const Term image = op == family.for_image ? c.grad() : c.input(0);
    const Term filter = op == family.for_filter ? c.grad() : c.input(1);
    const Term output = op == family.forward ? c.grad() : c.input(2);
    if (op != family.for_image && c.wants(0)) {
      c.Set(0, c.OpWithAttrs(family.for_image, {ShapeOf(image), filter, output}));
    }
    if (op != family.for_filter && c.wants(1)) {
      c.Set(1, c.OpWithAttrs(family.for_filter, {image, ShapeOf(filter), output}));
    }
    if (op != family.forward && c.wants(2)) {
      c.Set(2, c.OpWithAttrs(family.forward, {image, filter}));
    }
  }
}

}  // namespace

void RegisterProductGradients(GradientTable& table) {
  table.Add("MatMul SparseMatMul", MatMulGradient);
  table.Add("BatchMatMul BatchMatMulV2 BatchMatMulV3", BatchMatMulGradient);
  table.Add("Einsum", EinsumGradients);
  table.AddLacking("XlaDot XlaDotV2");
  for (const auto& [forward, for_image, for_filter] : kConvolutions) {
    for (const char* op : {forward, for_image, for_filter}) table.Add(op, ConvolutionGradient);
  }
}

}  // namespace runnel::internal
