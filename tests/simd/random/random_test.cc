// The vector loops of random numbers against scalar forms of their definitions.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <vector>

#include "runnel/simd/random/class_weights.h"
#include "runnel/simd/random/draws.h"
#include "runnel/simd/random/philox.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

Philox::Block FirstBlock(const Philox& stream) {
  uint32_t a = stream.counter_low, b = stream.counter_low >> 32;
  uint32_t c = stream.counter_high, d = stream.counter_high >> 32;
  uint32_t key_low = stream.key, key_high = stream.key >> 32;
  for (int round = 0; round < 10; ++round, key_low += 0x9e3779b9, key_high += 0xbb67ae85) {
    const uint64_t first = uint64_t{0xd2511f53} * a, second = uint64_t{0xcd9e8d57} * c;
    a = (second >> 32) ^ b ^ key_low;
    b = second;
    c = (first >> 32) ^ d ^ key_high;
    d = first;
  }
  return {a, b, c, d};
}

constexpr size_t kBlocks = 64 * kBlockGranule;

// Random ones, after all pairs of the extremes and of the words that give an eighth of a turn.
std::vector<uint32_t> SomeWords() {
  std::vector<uint32_t> words(4 * kBlocks);
  Philox{1, 2, 3}.Generate(kBlocks, words.data());
  const uint32_t edges[] = {0, 1, ~0u, 1 << 20, 1 << 21, 1 << 22, 3 << 21};
  for (size_t i = 0; i < 49; ++i) {
    words[2 * i] = edges[i / 7];
    words[2 * i + 1] = edges[i % 7];
  }
  return words;
}

TEST(PhiloxTest, LanesGiveTheStreamAcrossCarries) {
  std::vector<uint64_t> offsets(2 * kBlockGranule);
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = i * i * i * 0x123456789abcd;
  ForEachTarget([&] {
    for (const uint64_t low : {uint64_t{0}, uint64_t{0xfffffffb}, ~uint64_t{10}}) {
      const Philox stream = {0xfedcba9876543210, low, 0xffffffff};
      std::vector<Philox::Block> run(offsets.size()), picked(offsets.size());
      stream.Generate(run.size(), reinterpret_cast<uint32_t*>(run.data()));
      stream.Generate(run.size(), reinterpret_cast<uint32_t*>(picked.data()), offsets.data());
      for (size_t i = 0; i < run.size(); ++i) {
        ASSERT_EQ(run[i], FirstBlock(stream.After(i))) << i;
        ASSERT_EQ(picked[i], FirstBlock(stream.After(offsets[i]))) << i;
      }
    }
  });
}

TEST(DrawsTest, UniformNumbersAreTheLowBits) {
  const std::vector<uint32_t> words = SomeWords();
  ForEachTarget([&] {
    std::vector<float> floats(words.size());
    for (const int bits : {7, 10, 23}) {
      UniformFloats(words.data(), kBlocks, bits, floats.data());
      for (size_t i = 0; i < floats.size(); ++i) {
        ASSERT_EQ(std::ldexp(floats[i], bits), words[i] % (1 << bits));
      }
    }
    std::vector<double> doubles(words.size() / 2);
    UniformDoubles(words.data(), kBlocks, doubles.data());
    for (size_t i = 0; i < doubles.size(); ++i) {
      ASSERT_EQ(doubles[i], UniformDouble(words[2 * i], words[2 * i + 1]));
    }
  });
}

template <typename U>
void ExpectRemainders(const std::vector<uint32_t>& words) {
  constexpr U kMax = std::numeric_limits<U>::max(), kLow = kMax - 4;
  std::vector<U> numbers(words.size() * 4 / sizeof(U));
  for (const U size : {U{0}, U{1}, U{2}, U{1000}, kMax / 3, kMax / 2 + 1, kMax / 2 + 2, kMax}) {
    UniformIntegers(words.data(), kBlocks, kLow, size, numbers.data());
    for (size_t i = 0; i < numbers.size(); ++i) {
      const U x = sizeof(U) == 4 ? words[i] : Philox::Join(words[2 * i], words[2 * i + 1]);
      ASSERT_EQ(numbers[i], size == 0 ? x : kLow + x % size) << x << " % " << size;
    }
  }
}

TEST(DrawsTest, IntegersAreRemainders) {
  ForEachTarget([] {
    ExpectRemainders<uint32_t>(SomeWords());
    ExpectRemainders<uint64_t>(SomeWords());
  });
}

template <typename T>
void ExpectNormal(const std::vector<T>& uniform) {
  std::vector<T> normal(uniform.size());
  BoxMuller(uniform.data(), kBlocks, normal.data());
  for (size_t i = 0; i < normal.size(); ++i) {
    const long double u = std::max(uniform[i & ~1], static_cast<T>(kLeastUniform));
    const long double radius = std::sqrt(-2 * std::log(u));
    const long double angle = static_cast<T>(2 * std::numbers::pi * uniform[i | 1]);
    ASSERT_LE(std::abs(normal[i] - (i % 2 == 0 ? std::sin(angle) : std::cos(angle)) * radius),
              5 * std::numeric_limits<T>::epsilon() * radius)
        << i;
  }
}

TEST(DrawsTest, NormalNumbersMatchTheCLibrarys) {
  const std::vector<uint32_t> words = SomeWords();
  ForEachTarget([&] {
    std::vector<float> floats(words.size());
    std::vector<double> doubles(words.size() / 2);
    UniformFloats(words.data(), kBlocks, 23, floats.data());
    UniformDoubles(words.data(), kBlocks, doubles.data());
    ExpectNormal(floats);
    ExpectNormal(doubles);
  });
}

template <typename T>
void ExpectWeights(size_t count) {
  std::vector<T> logits(count);
  const T odd_ones[] = {NAN, INFINITY, -INFINITY, std::numeric_limits<T>::lowest()};
  double largest = -INFINITY;
  for (size_t i = 0; i < count; ++i) {
    logits[i] = i % 5 == 0 ? odd_ones[i / 5 % 4] : static_cast<T>(std::sin(i) * i - 500);
    if (std::isfinite(logits[i])) largest = std::max<double>(largest, logits[i]);
  }
  ASSERT_EQ(LargestFinite(logits.data(), count), largest);
  std::vector<double> sums((count - 1) / kClassGroup + 1), weights(sums.size() * kClassGroup);
  ClassWeights(logits.data(), count, largest, weights.data(), sums.data());
  for (size_t i = 0; i < count; ++i) {
    const double expected = std::isfinite(logits[i]) ? std::exp(logits[i] - largest) : 0;
    ASSERT_NEAR(weights[i], expected, expected == 0 ? 0 : 1e-13 * expected + 1e-307) << i;
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    const double* group = weights.data() + i * kClassGroup;
    ASSERT_NEAR(sums[i], std::accumulate(group, group + kClassGroup, 0.0), 1e-14 * sums[i]);
  }
}

TEST(ClassWeightsTest, AreExponentialsOfTheFiniteLogits) {
  ForEachTarget([] {
    for (const size_t count : {1, 2, 7, 16, 64, 65, 419}) {
      ExpectWeights<float>(count);
      ExpectWeights<double>(count);
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
