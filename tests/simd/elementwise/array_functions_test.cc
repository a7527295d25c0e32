#include "runnel/simd/elementwise/array_functions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tests/simd/elementwise/ulps.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using enum Function;

struct Reference {
  const char* name;
  Function function;
  Exact (*exact)(Exact, Exact);
  double float_ulp;
  double double_ulp;
  // Results below this in size are held to its last place, and not to their own.
  Exact least_size = 0;
};

Exact FloorMod(Exact x, Exact y) {
  const Exact remainder = std::fmod(x, y);
  return remainder != 0 && (remainder > 0) != (y > 0) ? remainder + y : remainder;
}

Exact Digamma(Exact x, Exact) {
  if (!(x > 0)) return NAN;  // The vector code leaves these to its caller.
  Exact sum = 0;
  for (; x < 200; x += 1) sum += 1 / x;
  const Exact z = 1 / (x * x);
  return std::log(x) - 1 / (2 * x) - z * (1.L / 12 - z * (1.L / 120 - z / 252)) - sum;
}

Exact LogGamma(Exact x, Exact) {
  int sign = 0;
  return lgammal_r(x, &sign);
}

const Reference kReferences[] = {
    {"Acos", kAcos, [](Exact x, Exact) { return std::acos(x); }, 3, 3},
    {"Acosh", kAcosh, [](Exact x, Exact) { return std::acosh(x); }, 4, 4},
    {"Asin", kAsin, [](Exact x, Exact) { return std::asin(x); }, 3, 3},
    {"Asinh", kAsinh, [](Exact x, Exact) { return std::asinh(x); }, 4, 4},
    {"Atan", kAtan, [](Exact x, Exact) { return std::atan(x); }, 4, 4},
    {"Atanh", kAtanh, [](Exact x, Exact) { return std::atanh(x); }, 4, 4},
    {"Cosh", kCosh, [](Exact x, Exact) { return std::cosh(x); }, 3, 3},
    {"Sinh", kSinh, [](Exact x, Exact) { return std::sinh(x); }, 5, 5},
    {"Tan", kTan, [](Exact x, Exact) { return std::tan(x); }, 5, 5},
    {"Atan2", kAtan2, [](Exact y, Exact x) { return std::atan2(y, x); }, 4, 4},
    {"Digamma", kDigamma, Digamma, 0.501, 8, 2},
    {"FloorMod", kFloorMod, FloorMod, 0.5, 0.501},
    {"Lgamma", kLgamma, LogGamma, 0.501, 8},
    {"Pow", kPow, [](Exact x, Exact y) { return std::pow(x, y); }, 0.501, 1},
    {"TruncateMod", kTruncateMod, [](Exact x, Exact y) { return std::fmod(x, y); }, 0, 0},
};

// What Edges computes, and how often it was asked to.
const Reference* current = nullptr;
size_t num_edges = 0;

template <typename T>
void Edges(const void* const* inputs, void* output, size_t count) {
  num_edges += count;
  for (size_t i = 0; i < count; ++i) {
    static_cast<T*>(output)[i] = static_cast<T>(
        current->exact(static_cast<const T*>(inputs[0])[i], static_cast<const T*>(inputs[1])[i]));
  }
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
      Add(1 + uniform(0.45), uniform(2000));
      Add(7 + uniform(7), uniform(300));
      Add(static_cast<T>(i * 9 * std::numbers::pi / 2), static_cast<T>(std::numbers::pi));
    }
  }

  void Add(T x, T y) {
    x_.push_back(x);
    y_.push_back(y);
  }

  // Null on a target that has no vector loop for it.
  static auto LoopOf(const Reference& reference) {
    return FindArrayFunction(reference.function, kLaneOf<T>).run;
  }

  // In place.
  static std::vector<T> Apply(const Reference& reference, std::vector<T> x, const T* y) {
    current = &reference;
    const void* const inputs[] = {x.data(), y};
    LoopOf(reference)(inputs, x.data(), x.size(), Edges<T>);
    return x;
  }

  std::vector<T> x_;
  std::vector<T> y_;
};

using Types = ::testing::Types<float, double>;
TYPED_TEST_SUITE(ArrayFunctionTest, Types);

TYPED_TEST(ArrayFunctionTest, MeetsItsErrorBound) {
  const auto& x = this->x_;
  const auto& y = this->y_;
  for (const Reference& reference : kReferences) {
    const auto ulps = [&](Exact exact, TypeParam got) {
      const Exact least = reference.least_size;
      if (!(std::abs(exact) < least)) return Ulps(exact, got);
      return static_cast<double>(std::abs(got - exact) / least /
                                 std::numeric_limits<TypeParam>::epsilon());
    };
    std::vector<Exact> exact(x.size());
    std::ranges::transform(x, y, exact.begin(), reference.exact);
    ForEachTarget([&] {
      // Only what needs a fused multiply-add may be missing.
      const Function function = reference.function;
      if (this->LoopOf(reference) == nullptr) {
        EXPECT_TRUE(function == kPow || function == kFloorMod || function == kTruncateMod);
        return;
      }
      const auto got = this->Apply(reference, x, y.data());
      std::vector<double> errors(x.size());
      std::ranges::transform(exact, got, errors.begin(), ulps);
      const size_t worst = std::ranges::max_element(errors) - errors.begin();
      EXPECT_LE(errors[worst], sizeof(TypeParam) == 4 ? reference.float_ulp : reference.double_ulp)
          << reference.name << "(" << x[worst] << ", " << y[worst] << ") gave " << got[worst];
    });
  }
}

TYPED_TEST(ArrayFunctionTest, GivesTheSameBitsWhateverTheNeighboursAre) {
  const std::vector<TypeParam> x(this->x_.begin() + 1300, this->x_.begin() + 1603);
  const TypeParam* y = this->y_.data() + 1300;
  ForEachTarget([&] {
    for (const Reference& reference : kReferences) {
      if (this->LoopOf(reference) == nullptr) continue;
      const auto together = this->Apply(reference, x, y);
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_TRUE(Same(this->Apply(reference, {x[i]}, y + i)[0], together[i]))
            << reference.name << "(" << x[i] << ", " << y[i] << ")";
      }
    }
  });
}

TYPED_TEST(ArrayFunctionTest, GivesRoundResultsExactlyAndWithVectors) {
  const struct {
    Function function;
    TypeParam x, y, result;
  } cases[] = {{kAcos, 1, 0, 0},    {kAcosh, 1, 0, 0},       {kCosh, 0, 0, 1},
               {kPow, -3, 5, -243}, {kPow, 10, 7, 1e7},      {kPow, 49, 0.5, 7},
               {kPow, 0, 1.5, 0},   {kPow, 2, -20, 0x1p-20}, {kLgamma, 1, 0, 0},
               {kLgamma, 2, 0, 0},  {kFloorMod, -7, 3, 2}};
  ForEachTarget([&] {
    for (const auto& [function, x, y, result] : cases) {
      const Reference& reference = *std::ranges::find(kReferences, function, &Reference::function);
      if (this->LoopOf(reference) == nullptr) continue;
      num_edges = 0;
      EXPECT_EQ(this->Apply(reference, {x}, &y)[0], result) << reference.name << "(" << x << ")";
      EXPECT_EQ(num_edges, 0) << reference.name;
    }
  });
}

TEST(PowerTest, EveryPowerOfSmallIntegersThatADoubleHoldsIsExact) {
  std::vector<double> x, y, powers;
  for (int base = 2; base < 300; ++base) {
    double power = base;
    for (int exponent = 1; power < 0x1p53; ++exponent, power *= base) {
      x.push_back(base);
      y.push_back(exponent);
      powers.push_back(power);
    }
  }
  ForEachTarget([&] {
    const auto run = FindArrayFunction(kPow, Lane::kDouble).run;
    if (run == nullptr) return;
    std::vector<double> got(x.size());
    const void* const inputs[] = {x.data(), y.data()};
    run(inputs, got.data(), got.size(), [](const void* const*, void*, size_t) { FAIL(); });
    EXPECT_EQ(got, powers);
  });
}

template <typename T, Function kFunction>
void Divide(const void* const* inputs, void* output, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const __int128 x = static_cast<const T*>(inputs[0])[i];
    const __int128 y = static_cast<const T*>(inputs[1])[i];
    const bool floors = kFunction == kFloorDiv || kFunction == kFloorMod;
    const __int128 quotient = x / y - (floors && x % y != 0 && (x < 0) != (y < 0));
    const bool is_quotient = kFunction == kDiv || kFunction == kFloorDiv;
    static_cast<T*>(output)[i] = static_cast<T>(is_quotient ? quotient : x - quotient * y);
  }
}

template <typename T, Function... kFunctions>
void ExpectExactDivisions() {
  std::mt19937_64 random(1);
  const auto of_any_size = [&] {
    const T value = static_cast<T>(random());
    return static_cast<T>(value >> random() % (8 * sizeof(T)));
  };
  std::vector<T> x = {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  std::vector<T> y = {-1, 1};
  while (x.size() < 5003) {
    y.push_back(std::max<T>(of_any_size() / 2, 1) * (random() % 2 ? 1 : -1));
    // Half of them lie at a multiple of the divisor, or just beside one.
    const T any = of_any_size() / 2;
    x.push_back(random() % 2 ? any : any - any % y.back() + static_cast<T>(random() % 3) - 1);
  }
  const void* const inputs[] = {x.data(), y.data()};
  for (const auto& [function, divide] :
       {std::pair<Function, Loop>{kFunctions, Divide<T, kFunctions>}...}) {
    std::vector<T> expected(x.size()), got(x.size());
    divide(inputs, expected.data(), x.size());
    FindArrayFunction(function, kLaneOf<T>).run(inputs, got.data(), x.size(), divide);
    EXPECT_EQ(got, expected) << static_cast<int>(function);
  }
}

TEST(IntegerDivisionTest, IsExactAtEverySize) {
  ForEachTarget([] {
    ExpectExactDivisions<int32_t, kDiv, kFloorDiv, kFloorMod, kTruncateMod>();
    ExpectExactDivisions<int64_t, kDiv, kFloorDiv, kFloorMod, kTruncateMod>();
  });
}

}  // namespace
}  // namespace runnel::internal::simd
