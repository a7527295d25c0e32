#include "runnel/simd/elementwise/compiled_formula.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/elementwise/convert.h"
#include "runnel/simd/elementwise/integer_loops.h"
#include "tests/simd/elementwise/random_lanes.h"
#include "tests/simd/elementwise/ulps.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using enum Opcode;

template <std::floating_point T>
T Evaluate(const Operation& operation, T a, T b) {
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

template <std::integral T>
T Evaluate(const Operation& operation, T a, T b) {
  using Bits = uint64_t;
  const Bits x = +a, y = +b;
  const T shift = std::clamp<T>(b, 0, 8 * sizeof(T) - 1);
  const std::pair<Opcode, Bits> results[] = {{kAdd, x + y},
                                             {kSub, x - y},
                                             {kMul, x * y},
                                             {kSquaredDifference, (x - y) * (x - y)},
                                             {kMaximum, std::max(a, b)},
                                             {kMinimum, std::min(a, b)},
                                             {kAtLeast, std::max(a, b)},
                                             {kAtMost, std::min(a, b)},
                                             {kAnd, x & y},
                                             {kOr, x | y},
                                             {kXor, x ^ y},
                                             {kShiftLeft, x << shift},
                                             {kShiftRight, a >> shift},
                                             {kAbs, std::cmp_less(+a, 0) ? -x : x},
                                             {kClamp, std::clamp<T>(a, 2, 30)},
                                             {kInvert, ~x},
                                             {kNeg, -x},
                                             {kSign, (a > 0) - std::cmp_less(+a, 0)},
                                             {kSquare, x * x}};
  return static_cast<T>(
      std::ranges::find(results, operation.opcode, &std::pair<Opcode, Bits>::first)->second);
}

std::vector<Instruction> RandomFormula(std::mt19937_64& random, int num_inputs, Lane lane) {
  std::vector<Instruction> formula(1 + random() % (random() % 2 ? 4 : kMaxInstructions));
  int values = num_inputs;
  const auto pick = [&] { return random() % 2 ? values - 1 : static_cast<int>(random() % values); };
  for (Instruction& instruction : formula) {
    Opcode& opcode = instruction.operation.opcode;
    instruction = {{{}, {2, 30}}, pick(), pick()};
    do {
      opcode = Opcode(random() % (random() % 2 ? kNumBinaryOpcodes : kNumOpcodes));
    } while (!IsDefined(opcode, lane) || Widens(opcode) || Narrows(opcode));
    ++values;
  }
  return formula;
}

template <typename T>
class CompiledFormulaTest : public ::testing::Test {};
using Types = ::testing::Types<float, double, int32_t, int64_t>;
TYPED_TEST_SUITE(CompiledFormulaTest, Types);

TYPED_TEST(CompiledFormulaTest, RandomFormulasMatchTheirOperationsOneByOne) {
  using T = TypeParam;
  ForEachTarget([] {
    std::mt19937_64 random(1);
    for (int trial = 0; trial < 250; ++trial) {
      const int num_inputs = 1 + random() % (trial % 8 == 0 ? kMaxInputs : 3);
      uint32_t scalars = random();
      scalars &= random();
      const size_t count = random() % 300;
      std::vector<std::vector<T>> inputs;
      std::vector<const void*> pointers;
      for (int i = 0; i < num_inputs; ++i) {
        inputs.push_back(RandomLanes<T>(random, scalars >> i & 1 ? 1 : count));
        pointers.push_back(inputs.back().data());
      }
      const std::vector<Instruction> formula = RandomFormula(random, num_inputs, kLaneOf<T>);

      // Where it can, the formula writes over its first input.
      std::vector<T> output = scalars & 1 ? std::vector<T>(count) : inputs[0];
      if ((scalars & 1) == 0) pointers[0] = output.data();
      CompiledFormula(formula, num_inputs, scalars, kLaneOf<T>)
          .Run(pointers.data(), output.data(), count);

      for (size_t at = 0; at < count; ++at) {
        std::vector<T> values;
        for (int i = 0; i < num_inputs; ++i) values.push_back(inputs[i][scalars >> i & 1 ? 0 : at]);
        for (const auto& [operation, a, b] : formula) {
          values.push_back(Evaluate(operation, values[a], values[b]));
        }
        ASSERT_TRUE(Same(output[at], values.back())) << "trial " << trial << ", element " << at;
      }
    }
  });
}

TEST(NarrowFormulaTest, ReadsAndWritesNarrowFloatsAsTheConversionsDo) {
  // half * bfloat16 - half, rounded to either type.
  std::mt19937_64 random(3);
  ForEachTarget([&] {
    for (const size_t count : {1, 7, 16, 151}) {
      for (const uint32_t scalars : {0, 1, 2, 3}) {
        std::vector<uint16_t> a = RandomLanes<uint16_t>(random, count), b = a, got = a,
                              expected = a;
        std::ranges::generate(b, [&] { return 0x3E00 + random() % 0x400; });
        std::vector<float> x(count), y(count), z(count);
        HalfToFloat(a.data(), x.data(), count);
        Bfloat16ToFloat(b.data(), y.data(), count);
        for (size_t i = 0; i < count; ++i) {
          z[i] = x[scalars & 1 ? 0 : i] * y[scalars & 2 ? 0 : i] - x[scalars & 1 ? 0 : i];
        }
        for (const Opcode last : {kToHalf, kToBfloat16}) {
          const Instruction code[] = {
              {{kFromHalf}, 0}, {{kFromBfloat16}, 1}, {{kMul}, 2, 3}, {{kSub}, 4, 2}, {{last}, 5}};
          const void* const inputs[] = {a.data(), b.data()};
          CompiledFormula(code, 2, scalars).Run(inputs, got.data(), count);
          (last == kToHalf ? FloatToHalf : FloatToBfloat16)(z.data(), expected.data(), count);
          for (size_t i = 0; i < count; ++i) {
            if (!std::isnan(z[i])) {
              ASSERT_EQ(got[i], expected[i]) << i << " of " << count;
            }
          }
        }
      }
    }
  });
}

template <typename T>
void ExpectIntegerLoops(Lane lane) {
  constexpr size_t kCount = 2 * 64 + 21;
  std::mt19937_64 random(2);
  const std::vector<T> x = RandomLanes<T>(random, kCount);
  std::vector<T> y = RandomLanes<T>(random, kCount), got(kCount);
  const void* const inputs[] = {x.data(), y.data()};
  for (int opcode = 0; opcode < kNumOpcodes; ++opcode) {
    const Operation operation = {Opcode(opcode), {2, 30}};
    const IntegerLoop loop = FindIntegerLoop(operation.opcode, lane);
    ASSERT_EQ(loop != nullptr, IsDefined(operation.opcode, Lane::kInt32) && !IsDefined(kAdd, lane));
    if (loop == nullptr) continue;
    loop(operation, inputs, got.data(), kCount);
    for (size_t i = 0; i < kCount; ++i) {
      ASSERT_EQ(got[i], Evaluate(operation, x[i], y[i]))
          << opcode << ": " << +x[i] << ", " << +y[i];
    }
  }
  if constexpr (std::is_signed_v<T>) {
    for (T& exponent : y) exponent &= 127;
    FindIntegerPower(lane)(inputs, got.data(), kCount);
    for (size_t i = 0; i < kCount; ++i) {
      T power = 1;
      for (T k = 0; k < y[i]; ++k) power = Evaluate({kMul}, power, x[i]);
      ASSERT_EQ(got[i], power) << +x[i] << " to the power " << +y[i];
    }
  }
}

TEST(IntegerLoopTest, GivesWhatTheInterpreterWould) {
  ForEachTarget([] {
    for (int i = static_cast<int>(Lane::kInt32); i < static_cast<int>(Lane::kComplex64); ++i) {
      ForRealLane(Lane(i), [&]<typename T>() {
        if constexpr (std::is_integral_v<T>) ExpectIntegerLoops<T>(Lane(i));
        return 0;
      });
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
