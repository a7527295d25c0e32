// Signs, squares, roots and rounding.
#include <complex>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;
using simd::Function;

// Changing the sign of a narrow float is quicker than widening it.
using NarrowSignedTypes = ShortSignedTypes::With<half, bfloat16>;
constexpr uint16_t kSignBit = 0x8000;

constexpr auto kNegated = []<typename T>(T x) {
  if constexpr (std::is_same_v<T, Passed<half>>) {
    return T(x ^ kSignBit);
  } else {
    return T(-Wrapping(x));
  }
};

constexpr auto kMagnitude = []<typename T>(T x) {
  if constexpr (std::is_same_v<T, Passed<half>>) {
    return T(x & ~kSignBit);
  } else {
    return x < 0 ? kNegated(x) : x;
  }
};

constexpr auto kDirection = []<typename T>(T x) {
  if constexpr (std::is_integral_v<T>) {
    return T((x > 0) - (x < 0));
  } else {
    return x == T() ? T() : x / std::abs(x);
  }
};

constexpr auto kSquared = []<typename T>(T x) { return T(Wrapping(x) * Wrapping(x)); };
constexpr auto kInverse = []<typename T>(T x) { return T(1) / x; };

}  // namespace

void RegisterUnaryOps(OpRegistry& registry) {
  DefineUnary(registry, "Abs", {Just(kAbs), Cheap<NarrowSignedTypes>(kMagnitude)})
      .Doc("Gives the absolute value of each element.");
  DefineUnary(registry, "Neg", {Just(kNeg), Cheap<NarrowSignedTypes::With<complex64>>(kNegated)})
      .Doc("Negates each element.");
  DefineUnary(registry, "Sign", {Just(kSign), Cheap<ShortSignedTypes::With<complex64>>(kDirection)})
      .Doc("Divides each element by its magnitude; zero stays zero.");
  DefineUnary(registry, "Square",
              {Just(kSquare), Cheap<OtherNumberTypes>(kSquared), Function::kSquare})
      .Doc("Squares each element.");
  DefineUnary(
      registry, "Sqrt",
      {Just(kSqrt), Costly<ComplexTypes>([](auto x) { return std::sqrt(x); }), Function::kSqrt})
      .Doc("Gives the square root of each element.");
  DefineUnary(registry, "Rsqrt",
              {Just(kRsqrt), Costly<ComplexTypes>([](auto x) { return kInverse(std::sqrt(x)); }),
               Function::kRsqrt})
      .Doc("Gives 1 / sqrt(x) for each element.");
  for (const char* name : {"Inv", "Reciprocal"}) {
    DefineUnary(registry, name,
                {Just(kReciprocal), Costly<ComplexTypes>(kInverse), Function::kReciprocal})
        .Doc("Gives 1 / x for each element.");
  }

  DefineUnary(registry, "Ceil", {Just(kCeil)}).Doc("Rounds each element up to an integer.");
  DefineUnary(registry, "Floor", {Just(kFloor)}).Doc("Rounds each element down to an integer.");
  constexpr char kRoundDoc[] =
      "Rounds each element to the nearest integer, and a half to the even one.";
  DefineUnary(registry, "Rint", {Just(kRound)}).Doc(kRoundDoc);
  DefineUnary(registry, "Round",
              {Just(kRound), Cheap<IndexTypes::With<int8_t, int16_t>>([](auto x) { return x; })})
      .Doc(kRoundDoc);
}

}  // namespace runnel::internal
