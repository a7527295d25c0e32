#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/elementwise/array_functions.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using enum Function;
using Z = std::complex<double>;
using Stored = std::complex<float>;

struct Reference {
  const char* name;
  Function function;
  Z (*exact)(Z, Z);
  bool is_real = false;
};

const Reference kReferences[] = {
    {"Abs", kAbs, [](Z z, Z) { return Z(std::abs(z)); }, true},
    {"Angle", kAngle, [](Z z, Z) { return Z(std::arg(z)); }, true},
    {"Real", kReal, [](Z z, Z) { return Z(z.real()); }, true},
    {"Imag", kImag, [](Z z, Z) { return Z(z.imag()); }, true},
    {"Conjugate", kConjugate, [](Z z, Z) { return std::conj(z); }},
    {"OneMinus", kOneMinus, [](Z z, Z) { return 1.0 - z; }},
    {"Sign", kSign, [](Z z, Z) { return z / std::abs(z); }},
    {"SquaredDifference", kSquaredDifference, [](Z a, Z b) { return std::conj(a - b) * (a - b); }},
    {"Expm1", kExpm1,
     [](Z z, Z) { return std::abs(z) < 1e-5 ? z + z * z / 2.0 : std::exp(z) - 1.0; }},
    {"Log1p", kLog1p,
     [](Z z, Z) { return std::abs(z) < 1e-5 ? z - z * z / 2.0 : std::log(1.0 + z); }},
    {"Mul", kMul, [](Z a, Z b) { return a * b; }},
    {"Div", kDiv, [](Z a, Z b) { return a / b; }},
    {"Pow", kPow, [](Z a, Z b) { return std::pow(a, b); }},
    {"Square", kSquare, [](Z z, Z) { return z * z; }},
    {"Reciprocal", kReciprocal, [](Z z, Z) { return 1.0 / z; }},
    {"Rsqrt", kRsqrt, [](Z z, Z) { return 1.0 / std::sqrt(z); }},
    {"Sigmoid", kSigmoid, [](Z z, Z) { return 1.0 / (1.0 + std::exp(-z)); }},
    {"Sqrt", kSqrt, [](Z z, Z) { return std::sqrt(z); }},
    {"Exp", kExp, [](Z z, Z) { return std::exp(z); }},
    {"Log", kLog, [](Z z, Z) { return std::log(z); }},
    {"Sin", kSin, [](Z z, Z) { return std::sin(z); }},
    {"Cos", kCos, [](Z z, Z) { return std::cos(z); }},
    {"Tan", kTan, [](Z z, Z) { return std::tan(z); }},
    {"Sinh", kSinh, [](Z z, Z) { return std::sinh(z); }},
    {"Cosh", kCosh, [](Z z, Z) { return std::cosh(z); }},
    {"Tanh", kTanh, [](Z z, Z) { return std::tanh(z); }},
};

// What Edges computes, and how often it was asked to.
const Reference* current = nullptr;
size_t num_edges = 0;

void Edges(const void* const* inputs, void* output, size_t count) {
  num_edges += count;
  for (size_t i = 0; i < count; ++i) {
    const Stored result(current->exact(static_cast<const Stored*>(inputs[0])[i],
                                       static_cast<const Stored*>(inputs[1])[i]));
    if (current->is_real) {
      static_cast<float*>(output)[i] = result.real();
    } else {
      static_cast<Stored*>(output)[i] = result;
    }
  }
}

std::vector<Stored> Apply(const Reference& reference, const std::vector<Stored>& x,
                          const std::vector<Stored>& y) {
  current = &reference;
  const void* const inputs[] = {x.data(), y.data()};
  const auto run = FindArrayFunction(reference.function, Lane::kComplex64).run;
  std::vector<Stored> results(x.size());
  std::vector<float> reals(x.size());
  run(inputs, reference.is_real ? static_cast<void*>(reals.data()) : results.data(), x.size(),
      Edges);
  if (reference.is_real) std::ranges::copy(reals, results.begin());
  return results;
}

std::vector<Stored> RandomNumbers(std::mt19937& random, size_t count, int largest_exponent) {
  const auto part = [&] {
    const int exponent = std::uniform_int_distribution(-largest_exponent, largest_exponent)(random);
    return std::ldexp(std::uniform_real_distribution<float>(-1, 1)(random), exponent);
  };
  std::vector<Stored> numbers(count);
  for (Stored& z : numbers) z = {part(), part()};
  return numbers;
}

// Within 6 units in the last place of the result's magnitude; a part that is not finite is equal.
bool IsClose(Z exact, Stored got) {
  const Stored rounded(exact);
  if (std::isfinite(rounded.real()) && std::isfinite(rounded.imag())) {
    return std::abs(Z(got) - exact) <= 6 * 0x1p-23 * std::max(std::abs(exact), 0x1p-126);
  }
  const auto agree = [](float a, float b) {
    return std::isnan(a) ? std::isnan(b) : std::isinf(a) ? a == b : std::isfinite(b);
  };
  return agree(rounded.real(), got.real()) && agree(rounded.imag(), got.imag());
}

TEST(ComplexFunctionTest, MeetsItsErrorBoundAtEverySizeAndEdge) {
  std::mt19937 random(1);
  std::vector<Stored> x, y;
  for (const int exponent : {1, 3, 7, 60}) {
    for (auto* all : {&x, &y}) {
      const std::vector<Stored> more = RandomNumbers(random, 1001, exponent);
      all->insert(all->end(), more.begin(), more.end());
    }
  }
  constexpr float kEdges[] = {0.f, -0.f, 1, -1, 1e-42f, 1e18f, INFINITY, -INFINITY, NAN};
  for (const float re : kEdges) {
    for (const float im : kEdges) {
      for (const Stored other : {Stored(2, -3), Stored(0, 0), Stored(INFINITY, 1)}) {
        x.insert(x.end(), {{re, im}, other});
        y.insert(y.end(), {other, {re, im}});
      }
    }
  }
  ForEachTarget([&] {
    for (const Reference& reference : kReferences) {
      const std::vector<Stored> got = Apply(reference, x, y);
      size_t i = 0;
      while (i < x.size() && IsClose(reference.exact(x[i], y[i]), got[i])) ++i;
      EXPECT_EQ(i, x.size()) << reference.name << " of " << x[i] << " and " << y[i] << " gave "
                             << got[i] << ", not " << reference.exact(x[i], y[i]);
    }
  });
}

TEST(ComplexFunctionTest, TakesOrdinaryNumbersInVectors) {
  std::mt19937 random(2);
  const std::vector<Stored> x = RandomNumbers(random, 333, 2);
  const std::vector<Stored> y = RandomNumbers(random, 333, 2);
  ForEachTarget([&] {
    for (const Reference& reference : kReferences) {
      num_edges = 0;
      Apply(reference, x, y);
      EXPECT_EQ(num_edges, 0) << reference.name;
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
