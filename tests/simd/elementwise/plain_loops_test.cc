// Comparisons, selection and casts, in every real type.
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/elementwise/cast.h"
#include "runnel/simd/elementwise/compare.h"
#include "tests/simd/elementwise/random_lanes.h"
#include "tests/simd/elementwise/ulps.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

// Whole groups, and some more.
constexpr size_t kCount = 4 * 64 + 37;

template <typename Body>
void ForEachRealLane(const Body& body) {
  for (int i = 0; i < static_cast<int>(Lane::kComplex64); ++i) {
    SCOPED_TRACE(i);
    ForRealLane(Lane(i), [&]<typename T>() {
      body.template operator()<T>(Lane(i));
      return 0;
    });
  }
}

template <typename Result, typename... Inputs>
std::vector<Result> Apply(Loop loop, const std::vector<Inputs>&... inputs) {
  const void* const pointers[] = {inputs.data()...};
  std::vector<Result> results(kCount);
  loop(pointers, results.data(), kCount);
  return results;
}

TEST(CompareTest, FollowsTheScalarOperators) {
  std::mt19937_64 random(2);
  ForEachTarget([&] {
    ForEachRealLane([&]<typename T>(Lane lane) {
      const std::vector<T> a = RandomLanes<T>(random, kCount);
      std::vector<T> b = RandomLanes<T>(random, kCount);
      for (size_t i = 0; i < kCount; i += 3) b[i] = a[i];
      for (int comparison = 0; comparison < 4; ++comparison) {
        const auto holds = Apply<uint8_t>(FindComparison(Comparison(comparison), lane), a, b);
        const auto selected = Apply<T>(FindSelection(sizeof(T)), holds, a, b);
        for (size_t i = 0; i < kCount; ++i) {
          const bool expected[] = {a[i] == b[i], a[i] != b[i], a[i] < b[i], a[i] <= b[i]};
          ASSERT_EQ(holds[i], expected[comparison]) << +a[i] << " and " << +b[i];
          ASSERT_TRUE(Same(selected[i], holds[i] ? a[i] : b[i]));
        }
      }
    });
  });
}

TEST(CompareTest, TellsTheClassesOfFloats) {
  std::mt19937_64 random(3);
  const auto check = [&]<typename T>(const std::vector<T>& x) {
    for (int float_class = 0; float_class < 3; ++float_class) {
      const auto holds = Apply<uint8_t>(FindClassTest(FloatClass(float_class), kLaneOf<T>), x);
      for (size_t i = 0; i < kCount; ++i) {
        const bool expected[] = {std::isfinite(x[i]), std::isinf(x[i]), std::isnan(x[i])};
        ASSERT_EQ(holds[i], expected[float_class]) << x[i];
      }
    }
  };
  ForEachTarget([&] {
    check(RandomLanes<float>(random, kCount));
    check(RandomLanes<double>(random, kCount));
  });
}

template <typename To, typename From>
To Converted(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (Limits::is_integer && std::is_floating_point_v<From>) {
    return std::isnan(x) ? To()
                         : static_cast<To>(std::clamp<Exact>(x, Limits::min(), Limits::max()));
  } else {
    return static_cast<To>(+x);
  }
}

TEST(CastTest, ConvertsBetweenAllRealTypes) {
  std::mt19937_64 random(4);
  ForEachTarget([&] {
    ForEachRealLane([&]<typename From>(Lane from) {
      std::vector<From> x = RandomLanes<From>(random, kCount);
      if constexpr (std::is_floating_point_v<From>) {
        size_t i = 0;
        for (const int bits : {7, 8, 15, 16, 31, 32, 63, 64}) {
          const From limit = std::ldexp(From{1}, bits);
          for (const From near : {limit, std::nextafter(limit, From()), limit + 1}) {
            x[i++] = near;
            x[i++] = -near;
          }
        }
      }
      const auto truths = Apply<uint8_t>(FindCastToBool(from), x);
      for (size_t i = 0; i < kCount; ++i) ASSERT_EQ(truths[i], x[i] != 0) << +x[i];
      ForEachRealLane([&]<typename To>(Lane to) {
        if (from == to) return;
        const auto y = Apply<To>(FindCast(from, to), x);
        for (size_t i = 0; i < kCount; ++i) {
          const To expected = Converted<To>(x[i]);
          ASSERT_TRUE(Same(y[i], expected)) << +x[i] << " gave " << +y[i] << ", not " << +expected;
        }
      });
    });
  });
}

}  // namespace
}  // namespace runnel::internal::simd
