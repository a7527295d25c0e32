#include "runnel/ops/state/combiner.h"

#include <algorithm>
#include <string>
#include <type_traits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/narrow_floats.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using Runs = Combiner::Runs;
using Loop = void (*)(const Runs&, bool single_update);
using OrderedTypes = RealTypes::With<half, bfloat16>;

// From this length on, the formula's wider vectors repay the cost of starting it.
constexpr int64_t kLongRun = 128;

// Calls change(updates, values) for each run.
template <typename T, typename Change>
void ForEachRun(const Runs runs, bool single_update, Change change) {
  const T* const updates = static_cast<const T*>(runs.updates);
  T* const values = static_cast<T*>(runs.values);
  const int64_t step = single_update ? 0 : runs.width;
  for (const int64_t i : Watched(runs.count, kStepNanoseconds + static_cast<double>(runs.width))) {
    if (runs.positions[i] >= 0) change(updates + i * step, values + runs.positions[i] * runs.width);
  }
}

// For strings, and for a single update. A RunMover does the rest.
template <typename T>
void Replace(const Runs& runs, bool single_update) {
  ForEachRun<T>(runs, single_update, [&, width = runs.width](const T* from, T* to) {
    if constexpr (std::is_same_v<T, std::string>) {
      // Assigning would keep the memory of a longer string, which the memory limit does not see.
      for (int64_t i = 0; i < width; ++i) std::string(from[single_update ? 0 : i]).swap(to[i]);
    } else {
      std::fill_n(to, width, *from);
    }
  });
}

template <Combiner::Rule kRule, typename T>
T Combine(T a, T b) {
  if constexpr (kRule == Combiner::kMinimum) {
    return b < a ? b : a;
  } else if constexpr (kRule == Combiner::kMaximum) {
    return a < b ? b : a;
  } else if constexpr (kRule == Combiner::kDivide) {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      if (b == -1) return static_cast<T>(-static_cast<uint64_t>(a));
    }
    return static_cast<T>(a / b);
  } else {
    // Products of short integers would overflow an int.
    using Word = std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>;
    const std::conditional_t<std::is_integral_v<T>, Word, T> x = a, y = b;
    return static_cast<T>(kRule == Combiner::kAdd        ? x + y
                          : kRule == Combiner::kSubtract ? x - y
                                                         : x * y);
  }
}

template <Combiner::Rule kRule, typename T>
void CombineRun(const T* __restrict from, T* __restrict to, int64_t count) {
  // At -O2, g++ vectorises only loops of a fixed length. Every 64-bit CPU has vectors of 16 bytes.
  constexpr int64_t kGroup = 16 / sizeof(T);
  int64_t at = 0;
  for (; at + kGroup <= count; at += kGroup) {
    for (int64_t i = 0; i < kGroup; ++i) to[at + i] = Combine<kRule>(to[at + i], from[at + i]);
  }
  for (; at < count; ++at) to[at] = Combine<kRule>(to[at], from[at]);
}

// Computes in float, in pieces that stay in the first-level cache.
template <Combiner::Rule kRule>
void CombineNarrowRun(DataType type, const void* from, void* to, int64_t count) {
  constexpr int64_t kPiece = 512;
  float updates[kPiece], values[kPiece];
  for (int64_t at = 0; at < count; at += kPiece) {
    const int64_t size = std::min(kPiece, count - at);
    WidenFloats(type, from, at, size, updates);
    WidenFloats(type, to, at, size, values);
    CombineRun<kRule>(updates, values, size);
    NarrowFloats(type, to, at, size, values);
  }
}

template <Combiner::Rule kRule, typename T>
void CombineRuns(const Runs& runs, bool single_update) {
  constexpr DataType kType = DataTypeToEnum<T>::value;
  constexpr bool kIsNarrow = kType == DT_HALF || kType == DT_BFLOAT16;
  // Fewer narrow floats are converted sooner one by one. A bfloat16 takes only a shift.
  constexpr int64_t kShortestVector = kType == DT_HALF ? 8 : 64;
  const int64_t width = runs.width;
  if (single_update || (kIsNarrow && width < kShortestVector)) {
    return ForEachRun<T>(runs, single_update, [=](const T* from, T* to) {
      for (int64_t i = 0; i < width; ++i) to[i] = Combine<kRule>(to[i], from[i * !single_update]);
    });
  }
  ForEachRun<T>(runs, false, [=](const T* from, T* to) {
    if constexpr (kIsNarrow) {
      CombineNarrowRun<kRule>(kType, from, to, width);
    } else {
      CombineRun<kRule>(from, to, width);
    }
  });
}

template <Combiner::Rule kRule>
Loop LoopFor(DataType type) {
  using Types = std::conditional_t<kRule >= Combiner::kMinimum, OrderedTypes,
                                   OrderedTypes::With<complex64, complex128>>;
  return ForType(Types(), type, []<typename T>() -> Loop {
    if constexpr (std::is_integral_v<T> && kRule < Combiner::kDivide) {
      return &CombineRuns<kRule, std::make_unsigned_t<T>>;
    } else {
      return &CombineRuns<kRule, T>;
    }
  });
}

}  // namespace

Combiner::Combiner(Rule rule, DataType type, bool single_update)
    : rule_(rule), type_(type), single_update_(single_update) {
  if (rule == kReplace) {
    loop_ = ForElementSize(type, []<typename T>() { return &Replace<T>; });
    return;
  }
  static constexpr struct {
    simd::Opcode opcode;
    Loop (*loop_for)(DataType);
  } kWays[] = {
      {simd::Opcode::kAdd, LoopFor<kAdd>},        {simd::Opcode::kSub, LoopFor<kSubtract>},
      {simd::Opcode::kMul, LoopFor<kMultiply>},   {simd::Opcode::kDiv, LoopFor<kDivide>},
      {simd::Opcode::kAtMost, LoopFor<kMinimum>}, {simd::Opcode::kAtLeast, LoopFor<kMaximum>}};
  const auto& way = kWays[rule - kAdd];
  loop_ = way.loop_for(type);
  const simd::Instruction formula[] = {{{way.opcode}, 0, 1}};
  if (type == DT_FLOAT) on_floats_.emplace(formula, 2, single_update ? 0b10 : 0);
}

void Combiner::operator()(const Runs& runs) const {
  if (rule_ == kReplace && IsPlain(type_) && !single_update_) {
    RunMover(type_, runs.width).Scatter(runs.updates, runs.positions, runs.count, runs.values);
  } else if (on_floats_ && runs.width >= kLongRun) {
    ForEachRun<float>(runs, single_update_, [&](const float* from, float* to) {
      const void* const inputs[] = {to, from};
      on_floats_->Run(inputs, to, runs.width);
    });
  } else {
    loop_(runs, single_update_);
  }
}

void Combiner::operator()(const void* updates, int64_t width, void* values) const {
  const int64_t first = 0;
  (*this)({updates, &first, 1, width, values});
}

double Combiner::nanoseconds() const {
  // The values are read and written, and the updates read. Narrow floats also pass through floats.
  const size_t bytes = IsNarrowFloat(type_) ? 2 * sizeof(float) : ElementBytes(type_);
  return 3 * static_cast<double>(bytes) / simd::Core().bytes_per_nanosecond;
}

}  // namespace runnel::internal
