// Ops on the bits of integers, and on bools.
#include <algorithm>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

template <typename T>
int ShiftCount(T y) {
  return std::clamp<T>(y, 0, 8 * sizeof(T) - 1);
}

// A bool is a byte that holds 0 or 1, and loops on bytes vectorise.
template <typename Function>
OpBuilder DefineLogical(OpRegistry& registry, absl::string_view name, Function) {
  OpBuilder op = registry.Define(name);
  op.Input("x: bool")
      .Shape(BroadcastShape)
      .Kernel([](KernelSetup& setup) -> absl::StatusOr<Kernel> {
        return Traversal(setup, {.nanoseconds_each = 0.05})
            .Bind(RunFunction{MapRun<Cost::kCheap, Function, uint8_t>});
      });
  return op;
}

constexpr auto kAnd = []<typename T>(T x, T y) { return T(x & y); };
constexpr auto kOr = []<typename T>(T x, T y) { return T(x | y); };

}  // namespace

void RegisterBitwiseOps(OpRegistry& registry) {
  DefineBinary(registry, "BitwiseAnd", Cheap<IntegerTypes>(kAnd))
      .Doc("Gives the bits that are set in both x and y.")
      .Commutative();
  DefineBinary(registry, "BitwiseOr", Cheap<IntegerTypes>(kOr))
      .Doc("Gives the bits that are set in x or in y.")
      .Commutative();
  DefineBinary(registry, "BitwiseXor",
               Cheap<IntegerTypes>([]<typename T>(T x, T y) { return T(x ^ y); }))
      .Doc("Gives the bits in which x and y differ.")
      .Commutative();
  DefineUnary(registry, "Invert", Cheap<IntegerTypes>([]<typename T>(T x) { return T(~x); }))
      .Doc("Flips every bit of each element.");
  DefineBinary(registry, "LeftShift", Cheap<IntegerTypes>([]<typename T>(T x, T y) {
                 return T(Wrapping(x) << ShiftCount(y));
               }))
      .Doc("Shifts x left by y bits, with y limited to the range from 0 to the width less one.");
  DefineBinary(registry, "RightShift",
               Cheap<IntegerTypes>([]<typename T>(T x, T y) { return T(x >> ShiftCount(y)); }))
      .Doc("Shifts x right by y bits, keeping its sign, with y limited as in LeftShift.");

  DefineLogical(registry, "LogicalAnd", kAnd)
      .Doc("Tells where both x and y are true.")
      .Input("y: bool")
      .Output("z: bool")
      .Commutative();
  DefineLogical(registry, "LogicalOr", kOr)
      .Doc("Tells where x or y is true.")
      .Input("y: bool")
      .Output("z: bool")
      .Commutative();
  DefineLogical(registry, "LogicalNot", [](uint8_t x) { return uint8_t{x == 0}; })
      .Doc("Tells where x is false.")
      .Output("y: bool");
}

}  // namespace runnel::internal
