// Patterns over the canonical form of a graph. A pattern is anything that is callable on an
// Endpoint and says whether it matches. This finds x / sqrt(y), or x * rsqrt(y) in either order:
//
//   Endpoint x, y;
//   const auto pattern = Either(Of(OpKind::kDivide, Any(x), Of(OpKind::kSqrt, Any(y))),
//                               Of(OpKind::kMultiply, Any(x), Of(OpKind::kRsqrt, Any(y))));
//   if (pattern(value)) ...
//
// What a pattern binds means something only once the whole has matched.
#pragma once

#include "runnel/executor/passes/canonical.h"

namespace runnel::internal::pattern {

inline auto Any(Endpoint& bound) {
  return [&bound](const Endpoint& value) { return bound = value, true; };
}

// What `bound` holds by then. Operands are matched from left to right.
inline auto Same(const Endpoint& bound) {
  return [&bound](const Endpoint& value) { return value == bound; };
}

// A float or double constant of one element. The caller must see to its rank.
inline auto Scalar(double& bound) {
  return [&bound](const Endpoint& value) {
    const std::optional<double> number = ConstantScalar(value, kMaxRank);
    return number && (bound = *number, true);
  };
}

auto As(Endpoint& bound, auto inner) {
  return [&bound, inner](const Endpoint& value) { return inner(value) && (bound = value, true); };
}

auto Either(auto... choices) {
  return [=](const Endpoint& value) { return (choices(value) || ...); };
}

// Output 0 of a node whose first inputs match, in either order if the op allows that. The node
// waits for no control edge, so a rewrite may leave it out.
template <typename... Operands>
auto Of(OpKind op, Operands... operands) {
  return [=](const Endpoint& value) {
    const Node& node = *value.node;
    if (value.index != 0 || KindOf(node) != op || !node.control_inputs().empty()) return false;
    const auto matches = [&]([[maybe_unused]] int first, [[maybe_unused]] int step) {
      return (operands(node.input(std::exchange(first, first + step))) && ...);
    };
    const bool commutes =
        op == OpKind::kAdd || op == OpKind::kMultiply || op == OpKind::kSquaredDifference;
    return matches(0, 1) || (commutes && matches(1, -1));
  };
}

// The square of what matches `base`, however it is written.
auto Squared(auto base) {
  return [base](const Endpoint& value) {
    Endpoint x;
    double exponent = 0;
    const bool is_square =
        Either(Of(OpKind::kSquare, Any(x)), Of(OpKind::kMultiply, Any(x), Same(x)))(value) ||
        (Of(OpKind::kPower, Any(x), Scalar(exponent))(value) && exponent == 2 &&
         value.shape() == x.shape());
    return is_square && base(x);
  };
}

// Matches `inner` times or over a scalar that adds no dimension, and binds the factor.
auto Scaled(auto inner, double& factor) {
  return [inner, &factor](const Endpoint& value) {
    Endpoint x;
    const bool divides = Of(OpKind::kDivide, Any(x), Scalar(factor))(value);
    if (divides) factor = 1 / factor;
    return (divides || Of(OpKind::kMultiply, Any(x), Scalar(factor))(value)) &&
           value.shape() == x.shape() && inner(x);
  };
}

}  // namespace runnel::internal::pattern
