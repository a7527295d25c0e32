// Loops made from a function of single elements, for the types and ops that have no vector code.
#pragma once

#include <cstring>
#include <type_traits>

#include "absl/types/span.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/simd/cpu/lane.h"

namespace runnel::internal {

// In the units of simd::RelativeCost. A cheap function is a few instructions, which the compiler
// can vectorise; a costly one divides or calls the maths library.
enum class Cost { kCheap = 6, kCostly = 160 };

template <Cost kCost, typename Result, typename Element>
inline void Generate(Result* output, size_t count, Element element) {
  size_t i = 0;
  if constexpr (kCost == Cost::kCheap && std::is_arithmetic_v<Result>) {
    // At -O2 a loop is vectorised only if its length is fixed and it cannot overwrite its inputs.
    constexpr size_t kGroup = 16;
    for (; i + kGroup <= count; i += kGroup) {
      Result group[kGroup];
      for (size_t k = 0; k < kGroup; ++k) group[k] = element(i + k);
      std::memcpy(output + i, group, sizeof(group));
    }
  }
  for (; i < count; ++i) output[i] = element(i);
}

// `Function` is the type of a lambda without captures, which takes one to three T.
template <Cost kCost, typename Function, typename T>
void MapRun(const void* const* inputs, void* output, size_t count) {
  const auto generate = [&](auto element) {
    Generate<kCost>(static_cast<decltype(element(0))*>(output), count, element);
  };
  const T* a = static_cast<const T*>(inputs[0]);
  if constexpr (std::is_invocable_v<Function, T>) {
    generate([=](size_t i) { return Function()(a[i]); });
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    const T* b = static_cast<const T*>(inputs[1]);
    generate([=](size_t i) { return Function()(a[i], b[i]); });
  } else {
    const T* b = static_cast<const T*>(inputs[1]);
    const T* c = static_cast<const T*>(inputs[2]);
    generate([=](size_t i) { return Function()(a[i], b[i], c[i]); });
  }
}

// An op's loop for each of its types.
struct TypedLoops {
  struct Entry {
    DataType type;
    simd::Loop function;
  };

  // Null if the type has none.
  simd::Loop Find(DataType type) const {
    for (const Entry& entry : entries) {
      if (entry.type == type) return entry.function;
    }
    return nullptr;
  }

  absl::Span<const Entry> entries;
  Cost cost = Cost::kCheap;
};

// A narrow float or a bool comes as its bits, on which loops vectorise.
template <typename T>
using Passed = std::conditional_t<std::is_same_v<T, half> || std::is_same_v<T, bfloat16>, uint16_t,
                                  std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>;

template <Cost kCost, typename Function, typename... Types>
TypedLoops MakeLoops(TypeList<Types...>) {
  static constexpr TypedLoops::Entry kEntries[] = {
      {DataTypeToEnum<Types>::value, &MapRun<kCost, Function, Passed<Types>>}...};
  return {kEntries, kCost};
}

// The loops of `function`, a generic lambda that returns its operands' type or bool.
template <typename Types, typename Function>
TypedLoops Cheap(Function) {
  return MakeLoops<Cost::kCheap, Function>(Types());
}
template <typename Types, typename Function>
TypedLoops Costly(Function) {
  return MakeLoops<Cost::kCostly, Function>(Types());
}

using SignedIntegerTypes = IndexTypes::With<int8_t, int16_t>;
using SignedRealTypes = SignedIntegerTypes::With<float, double>;
using SignedNumberTypes = SignedRealTypes::With<complex64, complex128>;

// `x` in a type whose sums and products wrap around instead of overflowing.
template <typename T>
constexpr auto Wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::common_type_t<unsigned, std::make_unsigned_t<T>>>(x);
  } else {
    return x;
  }
}

}  // namespace runnel::internal
