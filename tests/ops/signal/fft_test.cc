// Every method of the Fourier transform against its definition, on every SIMD target.

#include "runnel/ops/signal/fft.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "runnel/base/interruption.h"
#include "runnel/tests/simd/for_each_target.h"

namespace runnel::internal {
namespace {

// Unlike std::complex, it is quick in an unoptimised build.
using Exact = __complex__ long double;

enum class Kind { kRows, kColumns, kReal };

// Random lines, and some points of their transforms by the definition.
template <typename T>
class Trial {
 public:
  Trial(Kind kind, int64_t length, int64_t lines, bool is_inverse)
      : kind_(kind), shape_{length, lines, is_inverse, kind == Kind::kColumns ? 2 * lines : 0} {
    std::mt19937 random(length);
    input_.resize(lines * Size(true));
    for (T& x : input_) x = static_cast<float>(random()) / 0x1p31f - 1;
    for (int64_t k = 0; k < length; ++k) {
      const long double angle =
          (is_inverse ? 2 : -2) * std::numbers::pi_v<long double> * k / length;
      roots_.push_back(Exact{std::cos(angle), std::sin(angle)});
    }
    for (int64_t i = 0; i < lines * length; ++i) {
      exact_input_.push_back(Read(LinesOf(input_.data(), true), true, i / length, i % length));
    }
    const int64_t points = kind == Kind::kReal && !is_inverse ? length / 2 + 1 : length;
    const int64_t tried = std::clamp<int64_t>(20000 / length, 8, 64);
    for (int64_t i = 0; i < std::min(tried, lines * points); ++i) {
      // The first and the last of all, and others at random.
      const int64_t at = i < 2 ? i * (lines * points - 1) : random() % (lines * points);
      expected_.push_back({at / points, at % points, Sum(at / points, at % points)});
    }
  }

  // The root mean square of the errors over that of the exact results, in units of epsilon.
  double Error() const {
    const auto fft = (kind_ == Kind::kReal ? RealFft<T> : ComplexFft<T>)(shape_);
    std::vector<T> output(shape_.lines * Size(false), NAN), work(fft->cost().work_size, NAN);
    const auto from = LinesOf(input_.data(), true);
    const auto to = LinesOf(output.data(), false);
    for (int64_t i = 0; i < shape_.lines; i += fft->cost().lines) {
      fft->Run(from.From(i), to.From(i), std::min(fft->cost().lines, shape_.lines - i),
               FftWork<T>(work.data()));
    }
    long double errors = 0, sizes = 0;
    for (const auto& [line, k, value] : expected_) {
      const Exact error = Read(to, false, line, k) - value;
      errors += __real__ error * __real__ error + __imag__ error * __imag__ error;
    }
    for (const T x : output) sizes += x * x;
    sizes /= IsReal(false) ? output.size() : output.size() / 2;
    return std::sqrt(errors / expected_.size() / sizes) / std::numeric_limits<T>::epsilon();
  }

 private:
  struct Point {
    int64_t line, k;
    Exact value;
  };

  bool IsReal(bool is_input) const { return kind_ == Kind::kReal && is_input != shape_.is_inverse; }
  int64_t Size(bool is_input) const {
    if (IsReal(is_input)) return shape_.length;
    return 2 * (kind_ == Kind::kReal ? shape_.length / 2 + 1 : shape_.length);
  }
  template <typename U>
  simd::Lines<U> LinesOf(U* data, bool is_input) const {
    return kind_ == Kind::kColumns ? simd::Lines<U>::Columns(data, shape_.column_step)
                                   : simd::Lines<U>::Rows(data, Size(is_input));
  }
  Exact Read(simd::Lines<const T> lines, bool is_input, int64_t line, int64_t k) const {
    if (IsReal(is_input)) return lines.line(line)[k];
    const bool is_mirrored = kind_ == Kind::kReal && 2 * k > shape_.length;
    const T* parts = lines.line(line) + (is_mirrored ? shape_.length - k : k) * lines.point_step;
    return Exact{parts[0], is_mirrored ? -parts[1] : parts[1]};
  }
  Exact Sum(int64_t line, int64_t k) const {
    const Exact* const points = exact_input_.data() + line * shape_.length;
    const Exact* const roots = roots_.data();
    Exact sum = 0;
    for (int64_t i = 0; i < shape_.length; ++i) sum += points[i] * roots[i * k % shape_.length];
    if (shape_.is_inverse) sum /= static_cast<long double>(shape_.length);
    return IsReal(false) ? Exact{__real__ sum, 0} : sum;
  }

  Kind kind_;
  FftShape shape_;
  std::vector<T> input_;
  std::vector<Exact> exact_input_;
  std::vector<Exact> roots_;
  std::vector<Point> expected_;
};

// The bound of docs/numerics.md.
void ExpectAccurate(Kind kind, int64_t length, int64_t lines, bool is_inverse) {
  const Trial<float> floats(kind, length, lines, is_inverse);
  const Trial<double> doubles(kind, length, lines, is_inverse);
  SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << ", " << lines << " of "
                                  << length << (is_inverse ? ", inverse" : ""));
  simd::ForEachTarget([&] {
    EXPECT_LE(floats.Error(), 1 + std::log2(length) / 4);
    EXPECT_LE(doubles.Error(), 1 + std::log2(length) / 2);
  });
}

TEST(FftTest, EveryShortLengthIsAccurate) {
  for (int64_t length = 1; length <= 140; ++length) {
    for (const Kind kind : {Kind::kRows, Kind::kColumns, Kind::kReal}) {
      ExpectAccurate(kind, length, length % 3 == 0 ? 1 : 8 + length % 11, length % 4 < 2);
    }
  }
}

TEST(FftTest, LongLengthsAreAccurate) {
  for (const int64_t length : {256, 400, 1009, 1024, 2018, 59 * 61, 4096, 8190, 16411, 1 << 15}) {
    const int64_t lines = length > 2000 ? 2 : 9;
    for (const bool is_inverse : {false, true}) {
      ExpectAccurate(Kind::kRows, length, is_inverse ? 1 : lines, is_inverse);
      ExpectAccurate(Kind::kReal, length, is_inverse ? lines : 1, is_inverse);
    }
  }
}

TEST(FftTest, ColumnsThatCrowdTheCacheOrOverflowItAreAccurate) {
  ExpectAccurate(Kind::kColumns, 72, 256, false);
  ExpectAccurate(Kind::kColumns, 1080, 64, true);
  ExpectAccurate(Kind::kColumns, 5000, 11, false);
}

TEST(FftTest, ALongOneStopsWhenItsRunIsCancelled) {
  constexpr int kLength = 1 << 21;
  const auto fft = ComplexFft<float>({kLength, 1});
  std::vector<float> row(2 * kLength, 1), work(fft->cost().work_size);
  const auto rows = simd::Lines<float>::Rows(row.data(), 2 * kLength);
  int asked = 0;
  const InterruptScope run([&] { return ++asked > 1 ? absl::CancelledError() : absl::OkStatus(); });
  EXPECT_THROW(fft->Run(rows, rows, 1, FftWork<float>(work.data())), Interruption);
  EXPECT_EQ(row.back(), 1);
}

}  // namespace
}  // namespace runnel::internal
