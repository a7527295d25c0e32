#include <cmath>
#include <complex>
#include <random>
#include <vector>

#include "runnel/testing/testing.h"
#include "tests/simd/for_each_target.h"

namespace runnel::test {
namespace {

using Exact = std::complex<long double>;

struct Reference {
  const char* op;
  Exact (*exact)(Exact, Exact);
  int largest_exponent;
  bool takes_two = false;
};

// Those with vector loops. Their squares overflow or vanish from an exponent of 512 on.
const Reference kReferences[] = {
    {"Sign", [](Exact z, Exact) { return z / std::abs(z); }, 900},
    {"Sqrt", [](Exact z, Exact) { return std::sqrt(z); }, 900},
    {"Rsqrt", [](Exact z, Exact) { return 1.0L / std::sqrt(z); }, 900},
    {"Reciprocal", [](Exact z, Exact) { return 1.0L / z; }, 900},
    {"Log", [](Exact z, Exact) { return std::log(z); }, 900},
    {"Log", [](Exact z, Exact) { return std::log(z); }, 0},
    {"Exp", [](Exact z, Exact) { return std::exp(z); }, 9},
    {"Square", [](Exact z, Exact) { return z * z; }, 400},
    {"Mul", [](Exact a, Exact b) { return a * b; }, 400, true},
    {"RealDiv", [](Exact a, Exact b) { return a / b; }, 450, true},
};

std::vector<complex128> RandomNumbers(std::mt19937& random, int largest_exponent) {
  const auto part = [&] {
    const int exponent = std::uniform_int_distribution(-largest_exponent, largest_exponent)(random);
    return std::ldexp(std::uniform_real_distribution<double>(-1, 1)(random), exponent);
  };
  std::vector<complex128> numbers(2000);
  for (complex128& z : numbers) z = {part(), part()};
  numbers[0] = {1 + 1e-9, 1e-12};  // Where a logarithm's terms cancel.
  return numbers;
}

TEST(Complex128Test, IsWithinSixUlpsOfTheResultsMagnitudeAtEverySize) {
  internal::simd::ForEachTarget([] {
    std::mt19937 random(1);
    for (const Reference& reference : kReferences) {
      const std::vector<complex128> x = RandomNumbers(random, reference.largest_exponent);
      const std::vector<complex128> y = RandomNumbers(random, reference.largest_exponent);
      std::vector<Tensor> inputs = {AsTensor<complex128>(x)};
      if (reference.takes_two) inputs.push_back(AsTensor<complex128>(y));
      const absl::StatusOr<Tensor> got = RunOp(reference.op, inputs);
      RUNNEL_ASSERT_OK(got);
      for (int i = 0; i < std::ssize(x); ++i) {
        const Exact want = reference.exact(x[i], y[i]);
        ASSERT_LE(std::abs(Exact(got->flat<complex128>()(i)) - want), 6 * 0x1p-52 * std::abs(want))
            << reference.op << " of " << x[i] << " and " << y[i];
      }
    }
  });
}

}  // namespace
}  // namespace runnel::test
