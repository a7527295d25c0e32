#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/elementwise/compare.h"
#include "runnel/simd/elementwise/compiled_formula.h"
#include "runnel/simd/elementwise/convert.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using enum Opcode;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

bool Same(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
}

std::vector<float> RandomFloats(std::mt19937& random, size_t count) {
  constexpr float kEdges[] = {0.f, -0.f, 1.f, kInfinity, -kInfinity, kNan};
  std::vector<float> values(count);
  for (float& value : values) {
    value = random() % 8 == 0 ? kEdges[random() % 6] : static_cast<float>(random() % 999) / 99 - 5;
  }
  return values;
}

float Evaluate(const Operation& operation, float a, float b) {
  switch (operation.opcode) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kMaximum:
      return std::isnan(b) ? b : std::max(a, b);
    case kMinimum:
      return std::isnan(b) ? b : std::min(a, b);
    case kSquaredDifference:
      return (a - b) * (a - b);
    case kAtLeast:
      return std::max(a, b);
    case kAtMost:
      return std::min(a, b);
    case kUnlessZero:
      return b == 0 ? 0 : a;
    default:
      ApplyUnary(operation, &a, &a, 1);
      return a;
  }
}

std::vector<Instruction> RandomFormula(std::mt19937& random, int num_inputs) {
  std::vector<Instruction> formula(1 + random() % (random() % 2 ? 4 : kMaxInstructions));
  int values = num_inputs;
  const auto pick = [&] { return random() % 2 ? values - 1 : static_cast<int>(random() % values); };
  for (Instruction& instruction : formula) {
    const Opcode opcode = Opcode(random() % (random() % 2 ? kNumBinaryOpcodes : kNumOpcodes));
    instruction = {{opcode, {-0.5f, 3}}, pick(), pick()};
    ++values;
  }
  return formula;
}

TEST(CompiledFormulaTest, RandomFormulasMatchTheirOperationsOneByOne) {
  ForEachTarget([] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 400; ++trial) {
      const int num_inputs = 1 + random() % (trial % 8 == 0 ? kMaxInputs : 3);
      uint32_t scalars = random();
      scalars &= random();
      const size_t count = random() % 300;
      std::vector<std::vector<float>> inputs;
      std::vector<const void*> pointers;
      for (int i = 0; i < num_inputs; ++i) {
        inputs.push_back(RandomFloats(random, scalars >> i & 1 ? 1 : count));
        pointers.push_back(inputs.back().data());
      }
      const std::vector<Instruction> formula = RandomFormula(random, num_inputs);

      // Where it can, the compiled writes over its first input.
      std::vector<float> output = scalars & 1 ? std::vector<float>(count) : inputs[0];
      if ((scalars & 1) == 0) pointers[0] = output.data();
      CompiledFormula(formula, num_inputs, scalars).Run(pointers.data(), output.data(), count);

      for (size_t at = 0; at < count; ++at) {
        std::vector<float> values;
        for (int i = 0; i < num_inputs; ++i) values.push_back(inputs[i][scalars >> i & 1 ? 0 : at]);
        for (const auto& [operation, a, b] : formula) {
          values.push_back(Evaluate(operation, values[a], values[b]));
        }
        ASSERT_TRUE(Same(output[at], values.back())) << "trial " << trial << ", element " << at;
      }
    }
  });
}

TEST(CompareTest, FollowsTheScalarOperators) {
  ForEachTarget([] {
    std::mt19937 random(2);
    for (int trial = 0; trial < 240; ++trial) {
      constexpr size_t kCount = 75;
      const std::vector<float> a = RandomFloats(random, kCount);
      const std::vector<float> b = trial % 5 == 0 ? a : RandomFloats(random, kCount);
      const RunOrScalar left = {a.data(), random() % 3 == 0};
      const RunOrScalar right = {b.data(), random() % 3 == 0};
      bool holds[kCount];
      float selected[kCount];
      Compare(Comparison(trial % 6), left, right, holds, kCount);
      Select(holds, left, right, selected, kCount);
      for (size_t i = 0; i < kCount; ++i) {
        const float x = a[left.is_scalar ? 0 : i];
        const float y = b[right.is_scalar ? 0 : i];
        const bool expected[] = {x == y, x != y, (x < y), x <= y, x > y, x >= y};
        ASSERT_EQ(holds[i], expected[trial % 6]) << x << " and " << y << " in trial " << trial;
        ASSERT_TRUE(Same(selected[i], holds[i] ? x : y));
      }
    }
  });
}

struct Format {
  void (*widen)(const uint16_t*, float*, size_t);
  void (*narrow)(const float*, uint16_t*, size_t);
  int fraction_bits;
  int bias;
  uint16_t infinity;

  // Infinity counts as the next power of two, which is how rounding treats it.
  double Magnitude(uint16_t bits) const {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
  }
};

constexpr Format kFormats[] = {{HalfToFloat, FloatToHalf, 10, 15, 0x7C00},
                               {Bfloat16ToFloat, FloatToBfloat16, 7, 127, 0x7F80}};

TEST(ConvertTest, WidensEveryValueExactly) {
  std::vector<uint16_t> bits(65535);
  std::iota(bits.begin(), bits.end(), 0);
  ForEachTarget([&] {
    for (const Format& format : kFormats) {
      std::vector<float> wide(bits.size());
      format.widen(bits.data(), wide.data(), bits.size());
      for (const uint16_t value : bits) {
        const uint16_t magnitude = value & 0x7FFF;
        float expected = magnitude == format.infinity ? kInfinity : kNan;
        if (magnitude < format.infinity) expected = static_cast<float>(format.Magnitude(magnitude));
        ASSERT_TRUE(Same(wide[value], value & 0x8000 ? -expected : expected)) << value;
      }
    }
  });
}

TEST(ConvertTest, NarrowsToNearestWithTiesToEven) {
  ForEachTarget([] {
    for (const Format& format : kFormats) {
      std::vector<float> wide = {-0.f, kInfinity, std::numeric_limits<float>::max()};
      std::vector<uint16_t> expected = {0x8000, format.infinity, format.infinity};
      for (uint16_t low = 0, high = 1; low < format.infinity; ++low, ++high) {
        const auto tie = static_cast<float>((format.Magnitude(low) + format.Magnitude(high)) / 2);
        wide.insert(wide.end(), {std::nextafter(tie, 0.f), tie, -std::nextafter(tie, kInfinity)});
        expected.insert(expected.end(), {low, low % 2 ? high : low, uint16_t(high | 0x8000)});
      }
      std::vector<uint16_t> narrow(wide.size());
      format.narrow(wide.data(), narrow.data(), wide.size());
      EXPECT_EQ(narrow, expected);

      for (const uint32_t nan_bits : {0x7F800001u, 0xFFFFFFFFu}) {
        const float nan = std::bit_cast<float>(nan_bits);
        format.narrow(&nan, narrow.data(), 1);
        EXPECT_GT(narrow[0] & 0x7FFF, format.infinity);
      }
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
