#include "runnel/ops/state/combiner.h"

#include <algorithm>
#include <string>
#include <type_traits>

#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

using Loop = void (*)(const void*, int64_t, int64_t, void*);

// Floats have vector code.
using OrderedTypes = IntegerTypes::With<double, half, bfloat16>;

template <typename T>
void Replace(const void* updates, int64_t step, int64_t count, void* values) {
  const T* from = static_cast<const T*>(updates);
  T* to = static_cast<T*>(values);
  if constexpr (std::is_same_v<T, std::string>) {
    // Assigning would keep the memory of a longer string, which the memory limit does not see.
    for (int64_t i = 0; i < count; ++i) std::string(from[i * step]).swap(to[i]);
  } else {
    step == 0 ? std::fill_n(to, count, *from) : std::copy_n(from, count, to);
  }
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
    const std::conditional_t<std::is_integral_v<T>, uint64_t, T> x = a, y = b;
    return static_cast<T>(kRule == Combiner::kAdd        ? x + y
                          : kRule == Combiner::kSubtract ? x - y
                                                         : x * y);
  }
}

template <Combiner::Rule kRule, typename T>
void CombineRun(const void* updates, int64_t step, int64_t count, void* values) {
  const T* from = static_cast<const T*>(updates);
  T* to = static_cast<T*>(values);
  for (int64_t i = 0; i < count; ++i) to[i] = Combine<kRule>(to[i], from[i * step]);
}

template <Combiner::Rule kRule>
Loop LoopFor(DataType type) {
  using Types =
      std::conditional_t<kRule >= Combiner::kMinimum, OrderedTypes, OrderedTypes::With<complex64>>;
  return ForType(Types(), type, []<typename T>() -> Loop {
    if constexpr (std::is_integral_v<T> && kRule < Combiner::kDivide) {
      return &CombineRun<kRule, std::make_unsigned_t<T>>;
    } else {
      return &CombineRun<kRule, T>;
    }
  });
}

}  // namespace

Combiner::Combiner(Rule rule, DataType type, bool single_update) : step_(single_update ? 0 : 1) {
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

void Combiner::operator()(const void* updates, int64_t count, void* values) const {
  if (!on_floats_) return loop_(updates, step_, count, values);
  const void* const inputs[] = {values, updates};
  on_floats_->Run(inputs, static_cast<float*>(values), count);
}

}  // namespace runnel::internal
