#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/elementwise/activation.h"
#include "runnel/simd/elementwise/compiled_formula.h"
#include "tests/simd/elementwise/ulps.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using enum Opcode;

Exact Sigmoid(Exact x) { return 1 / (1 + std::exp(-x)); }

// The nearest number with this many binary digits and this range of exponents.
template <int kDigits, int kMinExponent, int kMaxExponent>
Exact RoundTo(Exact x) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int place = std::max(std::ilogb(x), kMinExponent) - kDigits + 1;
  const Exact rounded = std::ldexp(std::nearbyint(std::ldexp(x, -place)), place);
  return std::abs(rounded) < std::ldexp(2.L, kMaxExponent) ? rounded : std::copysign(HUGE_VALL, x);
}

struct Function {
  const char* name;
  Operation operation;
  Exact (*exact)(Exact);
  double max_ulp;
  // Below -1, the bound is this many times x^2 more.
  double ulp_per_square = 0;
  double more_in_double = 0;
};

const Function kFunctions[] = {
    {"Abs", {kAbs}, std::fabs, 0},
    {"Affine", {kAffine, {0.5, 3}}, [](Exact x) { return x / 2 + 3; }, 0.5},
    {"Ceil", {kCeil}, std::ceil, 0},
    {"Clamp", {kClamp, {-1, 6}}, [](Exact x) { return std::clamp(x, -1.L, 6.L); }, 0},
    {"Conjugate", {kConjugate}, [](Exact x) { return x; }, 0},
    {"Cos", {kCos}, std::cos, 3},
    {"Elu", {kElu}, [](Exact x) { return x < 0 ? std::expm1(x) : x; }, 2},
    {"EluSlope", {kEluSlope, {2, 3}}, [](Exact x) { return x < 0 ? x + 2 : 3; }, 0.5},
    {"Erf", {kErf}, std::erf, 7, 0, 3},
    {"Erfc", {kErfc}, std::erfc, 9},
    {"Exp", {kExp}, std::exp, 3},
    {"Expm1", {kExpm1}, std::expm1, 3},
    {"Floor", {kFloor}, std::floor, 0},
    {"Gelu", {kGelu}, [](Exact x) { return x * std::erfc(-x / std::sqrt(2.L)) / 2; }, 6, 1},
    {"GeluTanh",
     {kGeluTanh},
     [](Exact x) {
       return x * Sigmoid(std::sqrt(8 / std::numbers::pi_v<Exact>) * (x + 0.044715L * x * x * x));
     },
     6,
     3},
    {"LeakyRelu", {kLeakyRelu, {0.25}}, [](Exact x) { return x > 0 ? x : x / 4; }, 0.5},
    {"Log", {kLog}, std::log, 2},
    {"Log1p", {kLog1p}, std::log1p, 3},
    {"Neg", {kNeg}, [](Exact x) { return -x; }, 0},
    {"OneMinus", {kOneMinus}, [](Exact x) { return 1 - x; }, 0.501},
    {"Reciprocal", {kReciprocal}, [](Exact x) { return 1 / x; }, 0.5},
    {"Round", {kRound}, std::nearbyint, 0},
    {"RoundToBfloat16", {kRoundToBfloat16}, RoundTo<8, -126, 127>, 0},
    {"RoundToHalf", {kRoundToHalf}, RoundTo<11, -14, 15>, 0},
    {"Rsqrt", {kRsqrt}, [](Exact x) { return 1 / std::sqrt(x); }, 1.5},
    {"Selu",
     {kSelu},
     [](Exact x) {
       return 1.0507009873554804934L * (x < 0 ? 1.6732632423543772848L * std::expm1(x) : x);
     },
     3},
    {"Sigmoid", {kSigmoid}, Sigmoid, 4},
    {"Sign", {kSign}, [](Exact x) { return x > 0 ? 1 : (x < 0 ? -1 : std::abs(x)); }, 0},
    {"Sin", {kSin}, std::sin, 3},
    {"Softplus",
     {kSoftplus},
     [](Exact x) { return std::max(x, 0.L) + std::log1p(std::exp(-std::abs(x))); },
     4},
    {"Softsign", {kSoftsign}, [](Exact x) { return x / (1 + std::abs(x)); }, 1.5},
    {"Sqrt", {kSqrt}, std::sqrt, 0.5},
    {"Square", {kSquare}, [](Exact x) { return x * x; }, 0.5},
    {"Step", {kStep, {2, 0.25}}, [](Exact x) { return x > 2 ? 1 : 0.25L; }, 0},
    {"Swish", {kSwish}, [](Exact x) { return x * Sigmoid(x); }, 5, 0.01},
    {"Tanh", {kTanh}, std::tanh, 3},
    {"Truncate", {kTruncate}, std::trunc, 0},
};

template <typename T>
class VectorMathTest : public ::testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;

  // Numbers of every magnitude, many more where the functions change, and every kind of edge.
  static std::vector<T> Arguments() {
    const T largest_log = std::log(Limits::max());
    std::vector<T> x = {
        0, 0.5, 1, 1.5, 2.5, std::nextafter(T{0.5}, T()), 1 / Limits::epsilon() - T{0.5}};
    x.insert(x.end(), {Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(),
                       Limits::quiet_NaN(), std::nextafter(largest_log, T()),
                       std::nextafter(largest_log, Limits::max()),
                       -std::log(Limits::denorm_min()) + T{0.6}});
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const auto infinity = std::bit_cast<Bits>(Limits::infinity());
    for (Bits bits = 1; bits < infinity; bits += infinity / 5003)
      x.push_back(std::bit_cast<T>(bits));
    for (double value = 0.01; value < 1.3 * largest_log; value *= 1.0005)
      x.push_back(static_cast<T>(value));
    for (int n = 1; n < 6000; ++n) {
      const int quarters = sizeof(T) == 4 || n < 3000 ? n : n * 337;
      x.push_back(static_cast<T>(quarters * std::numbers::pi_v<Exact> / 2));
    }
    for (size_t i = x.size(); i-- > 0;) x.push_back(-x[i]);
    return x;
  }

  static bool Has(const Function& function) {
    return IsDefined(function.operation.opcode, kLaneOf<T>);
  }
};

template <typename T>
std::vector<T> Apply(const Operation& operation, std::vector<T> values) {
  ApplyUnary(operation, values.data(), values.data(), values.size());
  return values;
}

using Types = ::testing::Types<float, double>;
TYPED_TEST_SUITE(VectorMathTest, Types);

TYPED_TEST(VectorMathTest, EveryFunctionMeetsItsErrorBound) {
  static_assert(std::size(kFunctions) + 5 == kNumOpcodes - kNumBinaryOpcodes,
                "all but kInvert and those that widen or narrow");
  const auto x = this->Arguments();
  for (const Function& function : kFunctions) {
    if (!this->Has(function)) continue;
    const double max_ulp =
        function.max_ulp + (sizeof(TypeParam) == 8 ? function.more_in_double : 0);
    std::vector<Exact> exact(x.size());
    std::ranges::transform(x, exact.begin(), function.exact);
    ForEachTarget([&] {
      const auto y = Apply(function.operation, x);
      for (size_t i = 0; i < x.size(); ++i) {
        const double square = x[i] < -1 ? std::min<double>(x[i] * x[i], 1e9) : 0;
        const double bound = std::isinf(x[i]) ? 1 : max_ulp + function.ulp_per_square * square;
        if (const double error = Ulps(exact[i], y[i]); error > bound) {
          ADD_FAILURE() << function.name << "(" << x[i] << ") gave " << y[i] << ", off by "
                        << error;
          return;
        }
      }
    });
  }
}

TYPED_TEST(VectorMathTest, SaturatingFunctionsNeverPassOne) {
  const auto x = this->Arguments();
  ForEachTarget([&] {
    for (const Opcode opcode : {kTanh, kSigmoid, kErf, kSin, kCos}) {
      EXPECT_TRUE(std::ranges::none_of(Apply({opcode}, x), [](auto y) { return std::abs(y) > 1; }));
    }
  });
}

TYPED_TEST(VectorMathTest, GivesRoundResultsExactly) {
  constexpr TypeParam kPi = std::numbers::pi_v<TypeParam>;
  const struct {
    Opcode opcode;
    TypeParam x, y;
  } cases[] = {{kCos, 0, 1},    {kCos, kPi, -1}, {kSin, kPi / 2, 1}, {kExp, 0, 1},
               {kExp, -1e9, 0}, {kLog, 1, 0},    {kSigmoid, 0, 0.5}, {kTanh, 50, 1},
               {kErfc, 0, 1},   {kErf, 7, 1},    {kRsqrt, 1, 1},     {kRsqrt, 16, 0.25}};
  ForEachTarget([&] {
    for (const auto& [opcode, x, y] : cases) {
      EXPECT_EQ(Apply<TypeParam>({opcode}, {x})[0], y) << static_cast<int>(opcode) << " of " << x;
    }
  });
}

TYPED_TEST(VectorMathTest, ResultDoesNotDependOnPositionInTheRun) {
  ForEachTarget([&] {
    for (const Function& function : kFunctions) {
      if (!this->Has(function)) continue;
      for (const TypeParam x : {-2.7f, 0.3f, 11.1f, 1e7f}) {
        // Enough for the whole accumulator, a single vector and a tail, on any target.
        const auto y = Apply(function.operation, std::vector<TypeParam>(128 + 16 + 3, x));
        const auto same = [&](TypeParam value) { return Same(value, y[0]); };
        EXPECT_TRUE(std::ranges::all_of(y, same)) << function.name << "(" << x << ")";
      }
    }
  });
}

TEST(ActivationTest, GivesTheSameValuesAsTheLoneOperation) {
  using Kind = Activation::Kind;
  const std::pair<Activation, Operation> pairs[] = {
      {Activation(), {kLeakyRelu, {1}}},
      {Activation::Relu6(), {kClamp, {0, 6}}},
      {Activation::LeakyRelu(0.1f), {kLeakyRelu, {0.1f}}},
      {{Kind::kTanh}, {kTanh}},
      {{Kind::kSigmoid}, {kSigmoid}},
      {{Kind::kSwish}, {kSwish}},
      {{Kind::kElu}, {kElu}},
      {{Kind::kSelu}, {kSelu}},
      {{Kind::kSoftplus}, {kSoftplus}},
      {{Kind::kGelu}, {kGelu}},
      {{Kind::kGeluTanh}, {kGeluTanh}},
  };
  const std::vector<float> x = {-9, -1.5, -0.25, 0, 0.5, 2, 5, 7, 30};
  for (const auto& [activation, operation] : pairs) {
    std::vector<float> values = x;
    Activate(activation, values.data(), values.size());
    EXPECT_EQ(values, Apply(operation, x));
    // Two rows of three, with a gap that stays as it is.
    std::vector<float> expected = values;
    for (const int outside : {3, 4, 8}) expected[outside] = x[outside];
    values = x;
    Activate(activation, values.data(), 3, 2, 5);
    EXPECT_EQ(values, expected);
  }
}

}  // namespace
}  // namespace runnel::internal::simd
