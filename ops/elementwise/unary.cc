// Signs, squares, roots, rounding, and the classes of floats.
#include <cmath>

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

constexpr auto kNeg = []<typename T>(T x) { return T(-Wrapping(x)); };

constexpr auto kAbs = []<typename T>(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x < 0 ? kNeg(x) : x;
  } else {
    return std::abs(x);
  }
};

constexpr auto kSign = []<typename T>(T x) {
  if constexpr (std::is_same_v<T, complex64>) {
    return x == T() ? T() : x / std::abs(x);
  } else {
    return x > 0 ? T(1) : (x < 0 ? T(-1) : kAbs(x));
  }
};

constexpr auto kRound = []<typename T>(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    return std::nearbyint(x);
  }
};

constexpr auto kReciprocal = []<typename T>(T x) { return T(1) / x; };

}  // namespace

void RegisterUnaryOps(OpRegistry& registry) {
  DefineUnary(registry, "Abs", Cheap<SignedRealTypes>(kAbs))
      .Doc("Gives the absolute value of each element.");
  DefineUnary(registry, "Neg", Cheap<SignedNumberTypes>(kNeg)).Doc("Negates each element.");
  DefineUnary(registry, "Sign", Cheap<SignedNumberTypes>(kSign))
      .Doc("Divides each element by its magnitude; zero stays zero.");
  DefineUnary(registry, "Square",
              Cheap<NumberTypes>([]<typename T>(T x) { return T(Wrapping(x) * Wrapping(x)); }))
      .Doc("Squares each element.");
  DefineUnary(registry, "Sqrt", Costly<InexactTypes>([](auto x) { return std::sqrt(x); }))
      .Doc("Gives the square root of each element.");
  DefineUnary(registry, "Rsqrt",
              Costly<InexactTypes>([](auto x) { return kReciprocal(std::sqrt(x)); }))
      .Doc("Gives 1 / sqrt(x) for each element.");
  for (const char* name : {"Inv", "Reciprocal"}) {
    DefineUnary(registry, name, Costly<InexactTypes>(kReciprocal))
        .Doc("Gives 1 / x for each element.");
  }

  DefineUnary(registry, "Ceil", Costly<FloatTypes>([](auto x) { return std::ceil(x); }))
      .Doc("Rounds each element up to an integer.");
  DefineUnary(registry, "Floor", Costly<FloatTypes>([](auto x) { return std::floor(x); }))
      .Doc("Rounds each element down to an integer.");
  constexpr char kRoundDoc[] =
      "Rounds each element to the nearest integer, and a half to the even one.";
  DefineUnary(registry, "Rint", Costly<FloatTypes>(kRound)).Doc(kRoundDoc);
  DefineUnary(registry, "Round", Costly<SignedRealTypes>(kRound)).Doc(kRoundDoc);

  const auto define_test = [&](absl::string_view name, const TypedLoops& loops) {
    return DefineElementwise(registry, name, {"x"}, "y: bool", loops);
  };
  define_test("IsFinite", Cheap<FloatTypes>([](auto x) { return std::isfinite(x); }))
      .Doc("Tells which elements are neither infinite nor NaN.");
  define_test("IsInf", Cheap<FloatTypes>([](auto x) { return std::isinf(x); }))
      .Doc("Tells which elements are infinite.");
  define_test("IsNan", Cheap<FloatTypes>([](auto x) { return std::isnan(x); }))
      .Doc("Tells which elements are NaN.");
}

}  // namespace runnel::internal
