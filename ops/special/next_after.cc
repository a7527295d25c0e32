// Stepping to a neighbouring floating-point number.

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// As std::nextafter, which is a call that no loop can vectorise.
constexpr auto kNextAfter = []<typename T>(T from, T to) {
  using Bits = std::conditional_t<sizeof(T) == sizeof(float), uint32_t, uint64_t>;
  const Bits step = (from < to) == (from > 0) ? 1 : -1;
  const T next = from == 0 ? std::copysign(std::bit_cast<T>(Bits{1}), to)
                           : std::bit_cast<T, Bits>(std::bit_cast<Bits>(from) + step);
  return from == to ? to : std::isunordered(from, to) ? from + to : next;
};

}  // namespace

void RegisterNextAfterOps(OpRegistry& registry) {
  OpBuilder op = registry.Define("NextAfter");
  op.Doc("Gives the number of the type that follows each element of x1 on the way to x2.")
      .Input("x1: T")
      .Input("x2: T")
      .Output("output: T")
      .Attr("T: {double, float} = DT_FLOAT")
      .Shape(BroadcastShape);
  SetRule(op, RuleOf({.loops = Cheap<FloatTypes>(kNextAfter)}));
}

}  // namespace runnel::internal
