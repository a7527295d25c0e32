#include "runnel/simd/reduction/softmax.h"

#include <cmath>
#include <limits>

#include "tests/simd/number_types.h"

namespace runnel::internal::simd {
namespace {

// On both sides of the sizes of vectors, of bundles and of blocks.
constexpr size_t kLengths[] = {1,  2,  3,  4,  5,  7,  8,  9,   12,  15,
                               16, 17, 32, 33, 63, 64, 65, 129, 600, 1100};

// Enough short rows to be transposed.
size_t RowsFor(size_t columns) { return columns <= 16 ? 131 : 5; }

template <typename T>
class SoftmaxTest : public ::testing::Test {};
using Types = ::testing::Types<float, double>;
TYPED_TEST_SUITE(SoftmaxTest, Types);

TYPED_TEST(SoftmaxTest, MatchesTheFormulaInPlaceAndRowByRow) {
  using T = TypeParam;
  constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  ForEachTarget([&] {
    const SoftmaxLoops<T>& loops = SoftmaxLoops<T>::Get();
    for (const size_t columns : kLengths) {
      std::vector<T> x = RandomNumbers<T>(RowsFor(columns) * columns), alone(columns);
      for (T& logit : x) logit = 45 + 50 * logit;
      std::vector<T> plain = x, logarithms = x;
      loops.softmax(plain.data(), plain.data(), RowsFor(columns), columns);
      loops.log_softmax(logarithms.data(), logarithms.data(), RowsFor(columns), columns);
      for (size_t row = 0; row < x.size(); row += columns) {
        long double sum = 0;
        for (size_t i = row; i < row + columns; ++i) sum += std::exp(x[i] - 95.0L);
        for (size_t i = row; i < row + columns; ++i) {
          ASSERT_LE(std::abs(plain[i] * sum / std::exp(x[i] - 95.0L) - 1), 8 * kEpsilon) << columns;
          ASSERT_LE(std::abs(logarithms[i] - (x[i] - 95.0L - std::log(sum))), 25 * kEpsilon)
              << columns;
        }
        loops.softmax(&x[row], alone.data(), 1, columns);
        ASSERT_TRUE(std::equal(alone.begin(), alone.end(), &plain[row])) << columns;
        loops.log_softmax(&x[row], alone.data(), 1, columns);
        ASSERT_TRUE(std::equal(alone.begin(), alone.end(), &logarithms[row])) << columns;
      }
    }
  });
}

TYPED_TEST(SoftmaxTest, MaskedLogitsGetZeroAndANanSpoilsItsRow) {
  using T = TypeParam;
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  ForEachTarget([&] {
    for (const size_t columns : kLengths) {
      std::vector<T> x(RowsFor(columns) * columns, -kInfinity), logarithms = x;
      x[columns / 2] = x[columns] = -1e30;
      x[2 * columns - 1] = NAN;
      x[2 * columns] = kInfinity;
      SoftmaxLoops<T>::Get().log_softmax(x.data(), logarithms.data(), RowsFor(columns), columns);
      SoftmaxLoops<T>::Get().softmax(x.data(), x.data(), RowsFor(columns), columns);
      for (size_t i = 0; i < columns; ++i) {
        ASSERT_EQ(x[i], i == columns / 2);
        ASSERT_EQ(logarithms[i], i == columns / 2 ? 0 : -kInfinity);
      }
      for (size_t i = columns; i < x.size(); ++i)
        ASSERT_TRUE(std::isnan(x[i]) && std::isnan(logarithms[i])) << i;
    }
  });
}

// The weights are the exponentials themselves.
TEST(DoubleExpTest, StaysWithinItsBoundDownToTheSubnormals) {
  ForEachTarget([] {
    std::vector<double> x = RandomNumbers<double>(20001), y = x;
    for (double& value : x) value = (0.9 - value) * 5 * 750;
    SoftmaxLoops<double>::Get().weigh(x.data(), 0, y.data(), x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      const long double wanted = std::exp(static_cast<long double>(x[i]));
      const double unit =
          std::nextafter(static_cast<double>(wanted), 2.0) - static_cast<double>(wanted);
      ASSERT_LE(std::abs(y[i] - wanted) / unit, 1.5) << x[i];
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
