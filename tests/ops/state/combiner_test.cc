#include "runnel/ops/state/combiner.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <vector>

namespace runnel::internal {
namespace {

// Integers are computed in 64 bits, and then wrap.
template <typename T>
T Expected(Combiner::Rule rule, T value, T update) {
  const std::conditional_t<std::is_integral_v<T>, int64_t, decltype(value + value)> a = value,
                                                                                    b = update;
  const decltype(a) results[] = {b, a + b, a - b, a * b, a / b, b < a ? b : a, a < b ? b : a};
  return static_cast<T>(results[rule]);
}

template <typename T>
class CombinerTest : public ::testing::Test {};
using Types = ::testing::Types<float, double, half, bfloat16, int8_t, uint16_t, int32_t, int64_t>;
TYPED_TEST_SUITE(CombinerTest, Types);

TYPED_TEST(CombinerTest, RunsOfEveryLengthChangeAsTheirElementsDoOneByOne) {
  using T = TypeParam;
  std::mt19937 random(1);
  const auto numbers = [&](int64_t count) {
    std::vector<T> result(count);
    for (T& x : result) x = static_cast<T>(std::uniform_real_distribution<float>(1, 9)(random));
    return result;
  };
  const std::vector<int64_t> positions = {2, -1, 0, 2};
  for (int i = Combiner::kReplace; i <= Combiner::kMaximum; ++i) {
    const auto rule = static_cast<Combiner::Rule>(i);
    for (const int64_t width : {1, 7, 8, 37, 128, 1031}) {
      for (const bool single : {false, true}) {
        const std::vector<T> updates = numbers(single ? 1 : 4 * width);
        std::vector<T> got = numbers(3 * width), want = got;
        for (int64_t at = 0; at < 4 * width; ++at) {
          if (positions[at / width] < 0) continue;
          T& value = want[positions[at / width] * width + at % width];
          value = Expected(rule, value, updates[single ? 0 : at]);
        }
        Combiner(rule, DataTypeToEnum<T>::value,
                 single)({updates.data(), positions.data(), 4, width, got.data()});
        EXPECT_EQ(std::memcmp(got.data(), want.data(), got.size() * sizeof(T)), 0)
            << "rule " << i << ", width " << width << ", single " << single;
      }
    }
  }
}

}  // namespace
}  // namespace runnel::internal
