#include "runnel/simd/elementwise/array_functions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using Exact = long double;

struct Function {
  const char* name;
  Exact (*exact)(Exact, Exact);
  double float_ulp;  // Negative if the type has no such function.
  double double_ulp;
};

Exact FloorMod(Exact x, Exact y) {
  const Exact remainder = std::fmod(x, y);
  return remainder != 0 && (remainder > 0) != (y > 0) ? remainder + y : remainder;
}

const Function kFunctions[] = {
    {"Acos", [](Exact x, Exact) { return std::acos(x); }, 3, 3},
    {"Acosh", [](Exact x, Exact) { return std::acosh(x); }, 4, 4},
    {"Asin", [](Exact x, Exact) { return std::asin(x); }, 3, 3},
    {"Asinh", [](Exact x, Exact) { return std::asinh(x); }, 4, 4},
    {"Atan", [](Exact x, Exact) { return std::atan(x); }, 4, 4},
    {"Atan2", [](Exact y, Exact x) { return std::atan2(y, x); }, 4, 4},
    {"Atanh", [](Exact x, Exact) { return std::atanh(x); }, 4, 4},
    {"Cos", [](Exact x, Exact) { return std::cos(x); }, -1, 3},
    {"Cosh", [](Exact x, Exact) { return std::cosh(x); }, 3, 3},
    {"Elu", [](Exact x, Exact) { return x < 0 ? std::expm1(x) : x; }, -1, 5},
    {"Exp", [](Exact x, Exact) { return std::exp(x); }, -1, 2},
    {"Expm1", [](Exact x, Exact) { return std::expm1(x); }, -1, 5},
    {"FloorMod", FloorMod, 0.5, -1},
    {"Log", [](Exact x, Exact) { return std::log(x); }, -1, 2},
    {"Log1p", [](Exact x, Exact) { return std::log1p(x); }, -1, 3},
    {"Mod", [](Exact x, Exact y) { return std::fmod(x, y); }, 0, -1},
    {"Pow", [](Exact x, Exact y) { return std::pow(x, y); }, 0.501, -1},
    {"Sigmoid", [](Exact x, Exact) { return 1 / (1 + std::exp(-x)); }, -1, 4},
    {"Sin", [](Exact x, Exact) { return std::sin(x); }, -1, 3},
    {"Sinh", [](Exact x, Exact) { return std::sinh(x); }, 5, 5},
    {"Softplus",
     [](Exact x, Exact) { return std::max(x, Exact()) + std::log1p(std::exp(-std::abs(x))); }, -1,
     4},
    {"Tan", [](Exact x, Exact) { return std::tan(x); }, 0.501, 5},
    {"Tanh", [](Exact x, Exact) { return std::tanh(x); }, -1, 5},
    {"TruncateMod", [](Exact x, Exact y) { return std::fmod(x, y); }, 0, -1},
};

// What Edges computes, and how often it was asked to.
const Function* current = nullptr;
size_t num_edges = 0;

template <typename T>
void Edges(const void* const* inputs, void* output, size_t count) {
  ASSERT_EQ(count, 1);
  ++num_edges;
  *static_cast<T*>(output) = static_cast<T>(
      current->exact(*static_cast<const T*>(inputs[0]), *static_cast<const T*>(inputs[1])));
}

template <typename T>
class ArrayFunctionTest : public ::testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;

  // Every pair of edges, then numbers of every magnitude, and many more where functions change.
  ArrayFunctionTest() {
    std::vector<T> edges = {0, 0.5, 1, 2, 3, 87, 89, 104, 700, 710, 745, 1000, 1e9};
    edges.insert(edges.end(), {Limits::denorm_min(), Limits::min(), 1 - Limits::epsilon() / 2,
                               Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
    for (size_t i = edges.size(); i-- > 0;) edges.push_back(-edges[i]);
    for (const T a : edges) {
      for (const T b : edges) Add(a, b);
    }
    std::mt19937 random(1);
    const auto uniform = [&](T size) {
      return std::uniform_real_distribution<T>(-size, size)(random);
    };
    const auto of_any_size = [&] {
      return std::ldexp(uniform(1), static_cast<int>(uniform(Limits::max_exponent)));
    };
    for (int i = 0; i < 3000; ++i) {
      Add(of_any_size(), of_any_size());
      Add(uniform(1), uniform(1));
      Add(uniform(4), std::round(uniform(9)));
      Add(uniform(800), uniform(20));
      Add(uniform(1e8), uniform(1));
      Add(static_cast<T>(i * 9 * std::numbers::pi / 2), static_cast<T>(std::numbers::pi));
    }
  }

  void Add(T x, T y) {
    x_.push_back(x);
    y_.push_back(y);
  }

  static double Bound(const Function& f) { return sizeof(T) == 4 ? f.float_ulp : f.double_ulp; }

  // In place.
  static std::vector<T> Apply(const Function& function, std::vector<T> x, const T* y) {
    current = &function;
    const void* const inputs[] = {x.data(), y};
    (sizeof(T) == 4 ? FindFloatFunction : FindDoubleFunction)(function.name)(inputs, x.data(),
                                                                             x.size(), Edges<T>);
    return x;
  }

  static double Ulps(Exact exact, T got) {
    const auto rounded = static_cast<T>(exact);
    if (std::isnan(exact)) return std::isnan(got) ? 0 : INFINITY;
    if (std::isnan(got) || std::signbit(got) != std::signbit(rounded)) return INFINITY;
    if (std::isinf(rounded) || exact == 0) return got == rounded ? 0 : INFINITY;
    const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent) - Limits::digits;
    return static_cast<double>(std::ldexp(std::abs(got - exact), -exponent));
  }

  std::vector<T> x_;
  std::vector<T> y_;
};

using Types = ::testing::Types<float, double>;
TYPED_TEST_SUITE(ArrayFunctionTest, Types);

TYPED_TEST(ArrayFunctionTest, MeetsItsErrorBound) {
  const auto& x = this->x_;
  const auto& y = this->y_;
  for (const Function& function : kFunctions) {
    if (this->Bound(function) < 0) continue;
    std::vector<Exact> exact(x.size());
    std::ranges::transform(x, y, exact.begin(), function.exact);
    ForEachTarget([&] {
      const auto got = this->Apply(function, x, y.data());
      std::vector<double> errors(x.size());
      std::ranges::transform(exact, got, errors.begin(), this->Ulps);
      const size_t worst = std::ranges::max_element(errors) - errors.begin();
      EXPECT_LE(errors[worst], this->Bound(function))
          << function.name << "(" << x[worst] << ", " << y[worst] << ") gave " << got[worst];
    });
  }
}

TYPED_TEST(ArrayFunctionTest, GivesTheSameBitsWhateverTheNeighboursAre) {
  const std::vector<TypeParam> x(this->x_.begin() + 1300, this->x_.begin() + 1603);
  const TypeParam* y = this->y_.data() + 1300;
  ForEachTarget([&] {
    for (const Function& function : kFunctions) {
      if (this->Bound(function) < 0) continue;
      const auto together = this->Apply(function, x, y);
      for (size_t i = 0; i < x.size(); ++i) {
        const TypeParam alone = this->Apply(function, {x[i]}, y + i)[0];
        ASSERT_TRUE(alone == together[i] || (std::isnan(alone) && std::isnan(together[i])))
            << function.name << "(" << x[i] << ", " << y[i] << ")";
      }
    }
  });
}

TYPED_TEST(ArrayFunctionTest, GivesRoundResultsExactlyAndWithVectors) {
  const struct {
    std::string_view name;
    TypeParam x, y, result;
  } cases[] = {
      {"Acos", 1, 0, 0},   {"Acosh", 1, 0, 0},     {"Cos", 0, 0, 1},
      {"Cosh", 0, 0, 1},   {"Exp", 0, 0, 1},       {"Exp", -1e9, 0, 0},
      {"Log", 1, 0, 0},    {"Pow", -3, 5, -243},   {"Pow", 10, 7, 1e7},
      {"Pow", 49, 0.5, 7}, {"Sigmoid", 0, 0, 0.5}, {"Sin", std::numbers::pi_v<TypeParam> / 2, 0, 1},
      {"Tanh", 50, 0, 1},  {"FloorMod", -7, 3, 2}, {"Cos", std::numbers::pi_v<TypeParam>, 0, -1}};
  ForEachTarget([&] {
    for (const auto& [name, x, y, result] : cases) {
      const Function& function = *std::ranges::find(kFunctions, name, &Function::name);
      if (this->Bound(function) < 0) continue;
      num_edges = 0;
      EXPECT_EQ(this->Apply(function, {x}, &y)[0], result) << name << "(" << x << ")";
      EXPECT_EQ(num_edges, 0) << name;
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
