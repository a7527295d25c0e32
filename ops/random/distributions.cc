#include "runnel/ops/random/distributions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

// The elements that one block of the stream gives.
template <typename T>
using Group = std::array<T, sizeof(T) == 8 ? 2 : 4>;

// The lowest bits become the fraction of a number in [1, 2).
template <typename T>
T Uniform(uint32_t word) {
  constexpr int kBits = std::is_same_v<T, float> ? 23 : std::is_same_v<T, half> ? 10 : 7;
  return T(std::bit_cast<float>(0x3f800000 | (word << (23 - kBits) & 0x7fffff)) - 1);
}

double Uniform(uint32_t high, uint32_t low) {
  return std::bit_cast<double>(Philox::Join(low, 0x3ff00000 | (high & 0xfffff))) - 1;
}

template <typename T>
std::array<T, 2> BoxMuller(T first, T second) {
  const T radius = std::sqrt(-2 * std::log(std::max(first, T(1e-7))));
  const auto angle = static_cast<T>(2 * std::numbers::pi * second);
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

template <typename T>
Group<T> UniformGroup(Philox stream, IntegerRange range) {
  const Philox::Block words = stream.Next();
  Group<T> group;
  for (size_t i = 0; i < group.size(); ++i) {
    if constexpr (std::is_integral_v<T>) {
      const T bits =
          sizeof(T) == 8 ? Philox::Join(words[2 * i % 4], words[(2 * i + 1) % 4]) : words[i];
      group[i] =
          range.size == 0 ? bits : static_cast<T>(range.low) + bits % static_cast<T>(range.size);
    } else if constexpr (std::is_same_v<T, double>) {
      group[i] = Uniform(words[2 * i], words[2 * i + 1]);
    } else {
      group[i] = Uniform<T>(words[i]);
    }
  }
  return group;
}

// Takes the first normal numbers of the stream that lie within `limit` of 0.
template <typename T>
Group<T> NormalGroup(const Philox& stream, float limit) {
  RandomWords words(stream);
  const auto uniform = [&] {
    if constexpr (std::is_same_v<T, double>) {
      return UniformDouble(words);
    } else {
      return Uniform<float>(words.Next());
    }
  };
  Group<T> group;
  for (size_t filled = 0; filled < group.size();) {
    const auto first = uniform();
    for (const auto x : BoxMuller(first, uniform())) {
      if (std::abs(x) < limit && filled < group.size()) group[filled++] = T(x);
    }
  }
  return group;
}

struct Filling {
  Distribution distribution;
  Philox stream;
  IntegerRange range;
  int64_t count;
  void* output;
};

template <typename T>
Group<T> MakeGroup(const Filling& f, uint64_t index) {
  if constexpr (!std::is_integral_v<T>) {
    // Each truncated group has 256 words an element to itself, since it may reject some.
    constexpr uint64_t kReservedBlocks = 64 * std::tuple_size_v<Group<T>>;
    const bool truncates = f.distribution == Distribution::kTruncatedNormal;
    if (f.distribution != Distribution::kUniform) {
      return NormalGroup<T>(f.stream.After(truncates ? index * kReservedBlocks : index),
                            truncates ? 2 : INFINITY);
    }
  }
  return UniformGroup<T>(f.stream.After(index), f.range);
}

template <typename T>
void FillGroups(const Filling& f, int64_t begin, int64_t end) {
  constexpr int64_t kSize = std::tuple_size_v<Group<T>>;
  for (int64_t i = begin; i < end; ++i) {
    const Group<T> group = MakeGroup<T>(f, i);
    T* output = static_cast<T*>(f.output) + i * kSize;
    const int64_t left = f.count - i * kSize;
    left >= kSize ? std::copy_n(group.data(), kSize, output)
                  : std::copy_n(group.data(), left, output);
  }
}

}  // namespace

void FillRandomly(const KernelContext& c, Distribution distribution, DataType type, int64_t count,
                  const Philox& stream, IntegerRange range) {
  const bool is_wide = DataTypeSize(type) == 8;
  if (DataTypeIsInteger(type)) type = is_wide ? DT_UINT64 : DT_UINT32;
  const auto fill = ForType(FloatTypes::With<half, bfloat16, uint32_t, uint64_t>(), type,
                            []<typename T>() { return &FillGroups<T>; });
  const Filling filling{distribution, stream, range, count, c.output()};
  c.ParallelFor(is_wide ? (count + 1) / 2 : (count + 3) / 4,
                distribution == Distribution::kUniform ? 10 : 60,
                [&](int64_t begin, int64_t end) { fill(filling, begin, end); });
}

double UniformDouble(RandomWords& words) {
  const uint32_t high = words.Next();
  return Uniform(high, words.Next());
}

}  // namespace runnel::internal
