// Ops on the bits of integers, and on bools.
#include <algorithm>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

template <typename T>
int ShiftCount(T y) {
  return std::clamp<T>(y, 0, 8 * sizeof(T) - 1);
}

// A bool is a byte that holds 0 or 1, and loops on bytes vectorise.
template <typename Function>
OpBuilder DefineLogical(OpRegistry& registry, absl::string_view name, Function) {
  OpBuilder op = registry.Define(name);
  op.Input("x: bool").Shape(BroadcastShape);
  SetRule(op, {[](const FormulaRequest& request) {
            return LoopFormula(MapRun<Cost::kCheap, Function, uint8_t>, request.num_inputs, DT_BOOL,
                               1);
          }});
  return op;
}

constexpr auto kBoth = []<typename T>(T x, T y) { return T(x & y); };
constexpr auto kEither = []<typename T>(T x, T y) { return T(x | y); };

}  // namespace

void RegisterBitwiseOps(OpRegistry& registry) {
  DefineBinary(registry, "BitwiseAnd", {Just(kAnd), Cheap<OtherIntegerTypes>(kBoth)})
      .Doc("Gives the bits that are set in both x and y.")
      .Commutative();
  DefineBinary(registry, "BitwiseOr", {Just(kOr), Cheap<OtherIntegerTypes>(kEither)})
      .Doc("Gives the bits that are set in x or in y.")
      .Commutative();
  DefineBinary(
      registry, "BitwiseXor",
      {Just(kXor), Cheap<OtherIntegerTypes>([]<typename T>(T x, T y) { return T(x ^ y); })})
      .Doc("Gives the bits in which x and y differ.")
      .Commutative();
  DefineUnary(registry, "Invert",
              {Just(kInvert), Cheap<OtherIntegerTypes>([]<typename T>(T x) { return T(~x); })})
      .Doc("Flips every bit of each element.");
  DefineBinary(registry, "LeftShift",
               {Just(kShiftLeft), Cheap<OtherIntegerTypes>([]<typename T>(T x, T y) {
                  return T(Wrapping(x) << ShiftCount(y));
                })})
      .Doc("Shifts x left by y bits, with y limited to the range from 0 to the width less one.");
  DefineBinary(registry, "RightShift",
               {Just(kShiftRight), Cheap<OtherIntegerTypes>(
                                       []<typename T>(T x, T y) { return T(x >> ShiftCount(y)); })})
      .Doc("Shifts x right by y bits, keeping its sign, with y limited as in LeftShift.");

  DefineLogical(registry, "LogicalAnd", kBoth)
      .Doc("Tells where both x and y are true.")
      .Input("y: bool")
      .Output("z: bool")
      .Commutative();
  DefineLogical(registry, "LogicalOr", kEither)
      .Doc("Tells where x or y is true.")
      .Input("y: bool")
      .Output("z: bool")
      .Commutative();
  DefineLogical(registry, "LogicalNot", [](uint8_t x) { return uint8_t{x == 0}; })
      .Doc("Tells where x is false.")
      .Output("y: bool");
}

}  // namespace runnel::internal
