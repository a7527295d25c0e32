#include "runnel/simd/elementwise/integer_loops.h"

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/integer_loops.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/plain_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using enum Opcode;

// A type in which sums and products of T wrap around instead of overflowing.
template <typename T>
using Promoted = std::common_type_t<unsigned, Wrapping<T>>;

template <Opcode kOpcode>
struct Evaluate {
  template <typename T>
  static HWY_INLINE T Of(T a, T b = 0) {
    const auto x = static_cast<Promoted<T>>(+a);
    const auto y = static_cast<Promoted<T>>(+b);
    constexpr T kLastBit = 8 * sizeof(T) - 1;
    [[maybe_unused]] const T at_least_zero = b > 0 ? b : T();
    [[maybe_unused]] const T shift = at_least_zero < kLastBit ? at_least_zero : kLastBit;
    if constexpr (kOpcode == kAdd) return static_cast<T>(x + y);
    if constexpr (kOpcode == kSub) return static_cast<T>(x - y);
    if constexpr (kOpcode == kMul) return static_cast<T>(x * y);
    if constexpr (kOpcode == kSquaredDifference) return static_cast<T>((x - y) * (x - y));
    if constexpr (kOpcode == kMaximum) return a < b ? b : a;
    if constexpr (kOpcode == kMinimum) return b < a ? b : a;
    if constexpr (kOpcode == kAnd) return static_cast<T>(x & y);
    if constexpr (kOpcode == kOr) return static_cast<T>(x | y);
    if constexpr (kOpcode == kXor) return static_cast<T>(x ^ y);
    if constexpr (kOpcode == kShiftLeft) return static_cast<T>(x << shift);
    if constexpr (kOpcode == kShiftRight) return static_cast<T>(a >> shift);
    if constexpr (kOpcode == kAbs) return a > 0 || std::is_unsigned_v<T> ? a : static_cast<T>(-x);
    if constexpr (kOpcode == kInvert) return static_cast<T>(~x);
    if constexpr (kOpcode == kNeg) return static_cast<T>(-x);
    if constexpr (kOpcode == kSign) return a > 0 ? T{1} : static_cast<T>(-(a != 0));
    if constexpr (kOpcode == kSquare) return static_cast<T>(x * x);
  }
};

template <typename T>
struct Clamp {
  HWY_INLINE T Of(T x) const {
    const T at_least = x < low ? low : x;
    return at_least > high ? high : at_least;
  }

  T low;
  T high;
};

template <Opcode kOpcode, typename T>
void Run(const Operation& operation, const void* const* inputs, void* output, size_t count) {
  if constexpr (kOpcode == kClamp) {
    const Clamp<T> clamp = {operation.ParameterAs<T>(0), operation.ParameterAs<T>(1)};
    MapElements(clamp, static_cast<T*>(output), count, static_cast<const T*>(inputs[0]));
  } else if constexpr (IsBinary(kOpcode)) {
    PlainLoop<Evaluate<kOpcode>, T, T, T>(inputs, output, count);
  } else {
    PlainLoop<Evaluate<kOpcode>, T, T>(inputs, output, count);
  }
}

// Opcodes that give the same bits share a loop.
template <Opcode kOpcode, typename T>
constexpr IntegerLoop LoopOf() {
  if constexpr (!IsDefined(kOpcode, Lane::kInt32)) {
    return nullptr;
  } else if constexpr (kOpcode == kAtLeast || kOpcode == kAtMost) {
    return Run < kOpcode == kAtLeast ? kMaximum : kMinimum, T > ;
  } else if constexpr (kOpcode == kMaximum || kOpcode == kMinimum || kOpcode == kShiftLeft ||
                       kOpcode == kShiftRight || kOpcode == kAbs || kOpcode == kClamp ||
                       kOpcode == kSign) {
    return Run<kOpcode, T>;
  } else {
    return Run<kOpcode, std::make_unsigned_t<T>>;
  }
}

template <typename T, size_t... kIndex>
IntegerLoop LoopAmong(Opcode opcode, std::index_sequence<kIndex...>) {
  static constexpr IntegerLoop kLoops[] = {LoopOf<Opcode{kIndex}, T>()...};
  return kLoops[static_cast<size_t>(opcode)];
}

IntegerLoop IntegerLoopOfTarget(Opcode opcode, Lane lane) {
  return ForRealLane(lane, [&]<typename T>() -> IntegerLoop {
    if constexpr (std::is_unsigned_v<T> || sizeof(T) < sizeof(int32_t)) {
      return LoopAmong<T>(opcode, std::make_index_sequence<kNumOpcodes>());
    } else {
      return nullptr;
    }
  });
}

// Squares and multiplies a group of elements at a time, for as many bits as its exponents have.
template <typename T>
void PowerLoop(const void* const* inputs, void* output, size_t count) {
  constexpr size_t kGroup = 64;
  for (size_t at = 0; at < count; at += kGroup) {
    const size_t size = std::min(kGroup, count - at);
    T squares[kGroup] = {}, exponents[kGroup] = {}, powers[kGroup];
    std::copy_n(static_cast<const T*>(inputs[0]) + at, size, squares);
    std::copy_n(static_cast<const T*>(inputs[1]) + at, size, exponents);
    std::fill_n(powers, kGroup, 1);
    for (T bits_left = 1; bits_left != 0;) {
      bits_left = 0;
      for (size_t i = 0; i < kGroup; ++i) {
        const Promoted<T> square = squares[i];
        powers[i] = static_cast<T>(powers[i] * ((exponents[i] & 1) != 0 ? square : 1));
        squares[i] = static_cast<T>(square * square);
        bits_left |= exponents[i] >>= 1;
      }
    }
    std::copy_n(powers, size, static_cast<T*>(output) + at);
  }
}

Loop PowerOfTarget(Lane lane) {
  return ForRealLane(lane, []<typename T>() -> Loop {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      return PowerLoop<std::make_unsigned_t<T>>;
    } else {
      return nullptr;
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(IntegerLoopOfTarget);
HWY_EXPORT(PowerOfTarget);

IntegerLoop FindIntegerLoop(Opcode opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(IntegerLoopOfTarget)(opcode, lane);
}
Loop FindIntegerPower(Lane lane) { return HWY_DYNAMIC_DISPATCH(PowerOfTarget)(lane); }

}  // namespace runnel::internal::simd
#endif
