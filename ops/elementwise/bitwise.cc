// Ops on the bits of integers, and on bools.
#include <utility>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

// A bool is a byte that holds 0 or 1.
OpBuilder DefineLogical(OpRegistry& registry, absl::string_view name, Methods methods) {
  OpBuilder op = registry.Define(name);
  SetRule(op, RuleOf(std::move(methods))).Input("x: bool").Shape(BroadcastShape);
  return op;
}

}  // namespace

void RegisterBitwiseOps(OpRegistry& registry) {
  DefineBinary(registry, "BitwiseAnd", {Just<IntegerTypes>(kAnd)})
      .Doc("Gives the bits that are set in both x and y.")
      .Commutative();
  DefineBinary(registry, "BitwiseOr", {Just<IntegerTypes>(kOr)})
      .Doc("Gives the bits that are set in x or in y.")
      .Commutative();
  DefineBinary(registry, "BitwiseXor", {Just<IntegerTypes>(kXor)})
      .Doc("Gives the bits in which x and y differ.")
      .Commutative();
  DefineUnary(registry, "Invert", {Just<IntegerTypes>(kInvert)})
      .Doc("Flips every bit of each element.");
  DefineBinary(registry, "LeftShift", {Just<IntegerTypes>(kShiftLeft)})
      .Doc("Shifts x left by y bits, with y limited to the range from 0 to the width less one.");
  DefineBinary(registry, "RightShift", {Just<IntegerTypes>(kShiftRight)})
      .Doc("Shifts x right by y bits, keeping its sign, with y limited as in LeftShift.");

  DefineLogical(registry, "LogicalAnd", {Just<TypeList<bool>>(kAnd)})
      .Doc("Tells where both x and y are true.")
      .Input("y: bool")
      .Output("z: bool")
      .Commutative();
  DefineLogical(registry, "LogicalOr", {Just<TypeList<bool>>(kOr)})
      .Doc("Tells where x or y is true.")
      .Input("y: bool")
      .Output("z: bool")
      .Commutative();
  DefineLogical(
      registry, "LogicalNot",
      {.loops = Cheap<TypeList<bool>>([](uint8_t x) { return static_cast<uint8_t>(x ^ 1); })})
      .Doc("Tells where x is false.")
      .Output("y: bool");
}

}  // namespace runnel::internal
