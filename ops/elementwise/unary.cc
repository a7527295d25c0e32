// Signs, squares, roots and rounding.
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

// Changing the sign of a narrow float is quicker than widening it.
using NarrowFloatTypes = TypeList<half, bfloat16>;
constexpr uint16_t kSignBit = 0x8000;
constexpr auto kNegated = [](uint16_t bits) { return static_cast<uint16_t>(bits ^ kSignBit); };
constexpr auto kMagnitude = [](uint16_t bits) { return static_cast<uint16_t>(bits & ~kSignBit); };

}  // namespace

void RegisterUnaryOps(OpRegistry& registry) {
  DefineUnary(registry, "Abs", {Just<SignedRealTypes>(kAbs), Cheap<NarrowFloatTypes>(kMagnitude)})
      .Doc("Gives the absolute value of each element.");
  DefineUnary(registry, "Neg", {Just<SignedNumberTypes>(kNeg), Cheap<NarrowFloatTypes>(kNegated)})
      .Doc("Negates each element.");
  DefineUnary(registry, "Sign", {Just<SignedNumberTypes>(kSign)})
      .Doc("Divides each element by its magnitude; zero stays zero.");
  DefineUnary(registry, "Square", {Just<NumberTypes>(kSquare)}).Doc("Squares each element.");
  DefineUnary(registry, "Sqrt", {Just<InexactTypes>(kSqrt)})
      .Doc("Gives the square root of each element.");
  DefineUnary(registry, "Rsqrt", {Just<InexactTypes>(kRsqrt)})
      .Doc("Gives 1 / sqrt(x) for each element.");
  for (const char* name : {"Inv", "Reciprocal"}) {
    DefineUnary(registry, name, {Just<InexactTypes>(kReciprocal)})
        .Doc("Gives 1 / x for each element.");
  }

  DefineUnary(registry, "Ceil", {Just<FloatTypes>(kCeil)})
      .Doc("Rounds each element up to an integer.");
  DefineUnary(registry, "Floor", {Just<FloatTypes>(kFloor)})
      .Doc("Rounds each element down to an integer.");
  constexpr char kRoundDoc[] =
      "Rounds each element to the nearest integer, and a half to the even one.";
  DefineUnary(registry, "Rint", {Just<FloatTypes>(kRound)}).Doc(kRoundDoc);
  DefineUnary(registry, "Round",
              {Just<FloatTypes>(kRound), Cheap<SignedIntegerTypes>([](auto x) { return x; })})
      .Doc(kRoundDoc);
}

}  // namespace runnel::internal
