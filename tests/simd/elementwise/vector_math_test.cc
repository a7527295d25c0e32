#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/elementwise/activation.h"
#include "runnel/simd/elementwise/compiled_formula.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using enum Opcode;
using Limits = std::numeric_limits<float>;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// The nearest number with this many binary digits and this range of exponents.
template <int kDigits, int kMinExponent, int kMaxExponent>
double RoundTo(double x) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int place = std::max(std::ilogb(x), kMinExponent) - kDigits + 1;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(x, -place)), place);
  return std::abs(rounded) < std::ldexp(2, kMaxExponent) ? rounded : std::copysign(HUGE_VAL, x);
}

struct Function {
  const char* name;
  Operation operation;
  double (*exact)(double);
  double max_ulp;
  // Below -1, the bound is this many times x^2 more.
  double ulp_per_square = 0;
};

const Function kFunctions[] = {
    {"Abs", {kAbs}, std::fabs, 0},
    {"Affine", {kAffine, {0.5, 3}}, [](double x) { return x / 2 + 3; }, 0.5},
    {"Ceil", {kCeil}, std::ceil, 0},
    {"Clamp", {kClamp, {-1, 6}}, [](double x) { return std::clamp(x, -1., 6.); }, 0},
    {"Cos", {kCos}, std::cos, 3},
    {"Elu", {kElu}, [](double x) { return x < 0 ? std::expm1(x) : x; }, 2},
    {"EluSlope", {kEluSlope, {2, 3}}, [](double x) { return x < 0 ? x + 2 : 3; }, 0.5},
    {"Erf", {kErf}, std::erf, 7},
    {"Erfc", {kErfc}, std::erfc, 9},
    {"Exp", {kExp}, std::exp, 3},
    {"Expm1", {kExpm1}, std::expm1, 3},
    {"Floor", {kFloor}, std::floor, 0},
    {"Gelu", {kGelu}, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, 6, 1},
    {"GeluTanh",
     {kGeluTanh},
     [](double x) {
       return x * Sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
     },
     6,
     3},
    {"LeakyRelu", {kLeakyRelu, {0.25}}, [](double x) { return x > 0 ? x : x / 4; }, 0.5},
    {"Log", {kLog}, std::log, 2},
    {"Log1p", {kLog1p}, std::log1p, 3},
    {"Neg", {kNeg}, [](double x) { return -x; }, 0},
    {"Reciprocal", {kReciprocal}, [](double x) { return 1 / x; }, 0.5},
    {"Round", {kRound}, std::nearbyint, 0},
    {"RoundToBfloat16", {kRoundToBfloat16}, RoundTo<8, -126, 127>, 0},
    {"RoundToHalf", {kRoundToHalf}, RoundTo<11, -14, 15>, 0},
    {"Rsqrt", {kRsqrt}, [](double x) { return 1 / std::sqrt(x); }, 1.5},
    {"Selu",
     {kSelu},
     [](double x) { return 1.0507009873554805 * (x < 0 ? 1.6732632423543772 * std::expm1(x) : x); },
     3},
    {"Sigmoid", {kSigmoid}, Sigmoid, 4},
    {"Sign", {kSign}, [](double x) { return x > 0 ? 1 : (x < 0 ? -1 : std::abs(x)); }, 0},
    {"Sin", {kSin}, std::sin, 3},
    {"Softplus",
     {kSoftplus},
     [](double x) { return std::max(x, 0.) + std::log1p(std::exp(-std::abs(x))); },
     4},
    {"Softsign", {kSoftsign}, [](double x) { return x / (1 + std::abs(x)); }, 1.5},
    {"Sqrt", {kSqrt}, std::sqrt, 0.5},
    {"Square", {kSquare}, [](double x) { return x * x; }, 0.5},
    {"Step", {kStep, {2, 0.25}}, [](double x) { return x > 2 ? 1 : 0.25; }, 0},
    {"Swish", {kSwish}, [](double x) { return x * Sigmoid(x); }, 5, 0.01},
    {"Tanh", {kTanh}, std::tanh, 3},
};

// Floats of every magnitude, many more where the functions change, and every kind of edge.
std::vector<float> Arguments() {
  std::vector<float> x = {0,
                          Limits::denorm_min(),
                          Limits::min(),
                          Limits::max(),
                          0.5f,
                          0.49999997f,
                          1,
                          1.5f,
                          2.5f,
                          8388607.5f,
                          88.72283f,
                          88.72284f,
                          103.9f,
                          Limits::infinity(),
                          Limits::quiet_NaN()};
  for (uint32_t bits = 1; bits < 0x7F800000; bits += 200'003) {
    x.push_back(std::bit_cast<float>(bits));
  }
  for (float value = 0.01f; value < 120; value *= 1.0003f) x.push_back(value);
  for (int n = 1; n < 6000; ++n) x.push_back(static_cast<float>(n * std::numbers::pi / 2));
  for (size_t i = x.size(); i-- > 0;) x.push_back(-x[i]);
  return x;
}

std::vector<float> Apply(const Operation& operation, std::vector<float> values) {
  ApplyUnary(operation, values.data(), values.data(), values.size());
  return values;
}

bool IsWithinBound(const Function& function, double x, float got) {
  const double exact = function.exact(x);
  const float rounded = static_cast<float>(exact);
  if (std::isnan(exact)) return std::isnan(got);
  if (std::signbit(got) != std::signbit(rounded)) return false;
  if (std::isinf(rounded) || exact == 0 || std::isinf(x)) return got == rounded;
  const double ulp = std::ldexp(1, std::max(std::ilogb(exact), -126) - 23);
  const double bound = function.max_ulp + (x < -1 ? function.ulp_per_square * x * x : 0);
  return std::abs(got - exact) <= bound * ulp;
}

TEST(VectorMathTest, EveryFunctionMeetsItsErrorBound) {
  static_assert(std::size(kFunctions) == kNumOpcodes - kNumBinaryOpcodes);
  const std::vector<float> x = Arguments();
  ForEachTarget([&] {
    for (const Function& function : kFunctions) {
      const std::vector<float> y = Apply(function.operation, x);
      size_t i = 0;
      while (i < x.size() && IsWithinBound(function, x[i], y[i])) ++i;
      EXPECT_EQ(i, x.size()) << function.name << "(" << x[i] << ") gave " << y[i] << ", not "
                             << function.exact(x[i]);
    }
  });
}

TEST(VectorMathTest, SaturatingFunctionsNeverPassOne) {
  const std::vector<float> x = Arguments();
  ForEachTarget([&] {
    for (const Opcode opcode : {kTanh, kSigmoid, kErf, kSin, kCos}) {
      EXPECT_TRUE(
          std::ranges::none_of(Apply({opcode}, x), [](float y) { return std::abs(y) > 1; }));
    }
  });
}

TEST(VectorMathTest, ResultDoesNotDependOnPositionInTheRun) {
  ForEachTarget([] {
    for (const Function& function : kFunctions) {
      for (const float x : {-2.7f, 0.3f, 11.1f}) {
        // Enough for the whole accumulator, a single vector and a tail, on any target.
        const std::vector<float> y = Apply(function.operation, std::vector<float>(128 + 16 + 3, x));
        const auto same = [&](float value) {
          return std::bit_cast<uint32_t>(value) == std::bit_cast<uint32_t>(y[0]);
        };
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
