// GELU and swish are x times a gate: Erf, Erfc, Tanh or Sigmoid of a polynomial in x. Programs
// write them in many ways, so the nodes around a gate are multiplied out and the coefficients
// compared.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

// The longest known spelling has five nodes between x and the gate, and three after the gate.
constexpr int kMaxDepth = 6;
constexpr int kMaxStepsAfterGate = 4;
// Leaves room for the rounding of a few float constants, and for little else.
constexpr double kTolerance = 1e-6;

constexpr int kPowers = 4;
// The coefficients of 1, x, x^2 and x^3, and then of the gate times each of those.
using Polynomial = std::array<double, 2 * kPowers>;

struct Form {
  absl::string_view gate;
  Polynomial argument;
  Polynomial result;
  absl::string_view op;
  bool approximate = false;
};

constexpr double kRootHalf = std::numbers::sqrt2 / 2;
constexpr double kRootTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

constexpr Form kForms[] = {
    {"Erf", {0, kRootHalf}, {0, 0.5, 0, 0, 0, 0.5}, "_Gelu"},
    {"Erfc", {0, -kRootHalf}, {0, 0, 0, 0, 0, 0.5}, "_Gelu"},
    {"Tanh",
     {0, kRootTwoOverPi, 0, kRootTwoOverPi * 0.044715},
     {0, 0.5, 0, 0, 0, 0.5},
     "_Gelu",
     true},
    {"Sigmoid", {0, 1}, {0, 0, 0, 0, 0, 1}, "_Swish"},
};

bool Matches(const std::optional<Polynomial>& got, const Polynomial& wanted) {
  return got && std::ranges::equal(*got, wanted, [](double a, double b) {
           return std::abs(a - b) <= kTolerance * std::abs(b);
         });
}

// Nothing if a term is of too high a degree.
std::optional<Polynomial> Multiply(const Polynomial& a, const Polynomial& b) {
  Polynomial product = {};
  for (int i = 0; i < std::ssize(a); ++i) {
    for (int j = 0; j < std::ssize(b); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i % kPowers + j % kPowers >= kPowers || i + j >= std::ssize(product)) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// Reads values as polynomials in x and a gate.
class Expansion {
 public:
  Expansion(const Endpoint& x, const Node& gate) : x_(x), gate_(gate) {}

  // Nothing if the value is no such polynomial, or if a node within it waits for a control edge.
  std::optional<Polynomial> Of(const Endpoint& value, int depth = 0) const {
    if (value == x_) return Polynomial{0, 1};
    if (const std::optional<double> scalar = Scalar(value)) return Polynomial{*scalar};
    const Node& node = *value.node;
    if (depth > kMaxDepth || node.num_inputs() == 0 || !node.control_inputs().empty()) {
      return std::nullopt;
    }
    if (&node == &gate_) return Polynomial{0, 0, 0, 0, 1};

    const std::optional<Polynomial> a = Of(node.input(0), depth + 1);
    if (!a) return std::nullopt;
    const OpKind op = KindOf(node);
    if (op == OpKind::kNegate) return Multiply(*a, {-1});
    if (op == OpKind::kSquare) return Multiply(*a, *a);
    if (node.num_inputs() != 2) return std::nullopt;

    const std::optional<double> scalar = Scalar(node.input(1));
    if (op == OpKind::kDivide && scalar) return Multiply(*a, {1 / *scalar});
    if (op == OpKind::kPower && (scalar == 2 || scalar == 3)) {
      const std::optional<Polynomial> square = Multiply(*a, *a);
      return square && scalar == 3 ? Multiply(*square, *a) : square;
    }
    if (op != OpKind::kMultiply && op != OpKind::kAdd) return std::nullopt;
    std::optional<Polynomial> b = Of(node.input(1), depth + 1);
    if (!b) return std::nullopt;
    if (op == OpKind::kMultiply) return Multiply(*a, *b);
    std::ranges::transform(*a, *b, b->begin(), std::plus());
    return b;
  }

 private:
  // A constant that is one finite number other than zero, and adds no dimension to x.
  std::optional<double> Scalar(const Endpoint& value) const {
    const std::optional<double> number = ConstantScalar(value, x_.shape().rank());
    return number && std::isnormal(static_cast<float>(*number)) ? number : std::nullopt;
  }

  Endpoint x_;
  const Node& gate_;
};

// The node after the gate at which the form is complete, or null.
Node* FindEnd(const Rewriter& rewriter, const Form& form, const Expansion& expansion, Node& gate) {
  Node* node = &gate;
  for (int step = 0; step < kMaxStepsAfterGate && rewriter.IsPrivate({node, 0}); ++step) {
    node = rewriter.Consumers({node, 0}).front();
    if (node->num_outputs() != 1) break;
    if (Matches(expansion.Of({node, 0}), form.result)) return node;
  }
  return nullptr;
}

// tf.custom_gradient, which TensorFlow's swish uses, passes the result through an IdentityN along
// with the operands. That keeps x in use, though it waits for nothing that the result does not.
void BypassGradientMarker(Rewriter& rewriter, const Endpoint& result, const Endpoint& x) {
  if (rewriter.Uses(result) != 1) return;
  Node& marker = *rewriter.Consumers(result).front();
  if (marker.type_string() != "IdentityN" || marker.input(0) != result) return;
  for (int i = 1; i < marker.num_inputs(); ++i) {
    if (rewriter.Uses({&marker, i}) > 0) return;
    if (marker.input(i) != x && ConstantOf(marker.input(i)) == nullptr) return;
  }
  if (!rewriter.HasControlEdges(marker)) rewriter.Replace(marker, result);
}

void Recognize(Rewriter& rewriter, const Form& form, Node& gate) {
  // Every path back from the gate that avoids constants leads to x, so any one will do.
  Endpoint x = gate.input(0);
  for (int depth = 0; depth <= kMaxDepth && x.type() == DT_FLOAT; ++depth) {
    const Expansion expansion(x, gate);
    const bool fits = Matches(expansion.Of(gate.input(0)), form.argument);
    if (Node* end = fits ? FindEnd(rewriter, form, expansion, gate) : nullptr) {
      AttrMap attrs;
      if (form.approximate) attrs.Set("approximate", true);
      Node* activation = rewriter.Add(*end, form.op, {x}, std::move(attrs));
      if (activation == nullptr) return;
      rewriter.Replace(*end, Endpoint{activation, 0});
      return BypassGradientMarker(rewriter, {activation, 0}, x);
    }
    const Endpoints& inputs = x.node->inputs();
    const auto next = std::ranges::find_if_not(inputs, ConstantOf);
    if (next == inputs.end()) return;
    x = *next;
  }
}

}  // namespace

void RecognizeActivations(Rewriter& rewriter) {
  rewriter.ForEachNode(OpKind::kGate, [&](Node& node) {
    const Form* form = std::ranges::find(kForms, node.type_string(), &Form::gate);
    if (form != std::end(kForms)) Recognize(rewriter, *form, node);
  });
}

}  // namespace runnel::internal
