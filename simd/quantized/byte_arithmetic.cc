#include "runnel/simd/quantized/byte_arithmetic.h"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/byte_arithmetic.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/quantized/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using enum ByteArithmetic::Operation;

// Gives the elements of an operand of type T, less its zero point.
template <typename T>
class OperandReader {
 public:
  HWY_INLINE OperandReader(const ByteArithmetic::Operand& operand, const void* data, T* room)
      : decode_(operand.coding), data_(static_cast<const T*>(data)), step_(!operand.is_scalar) {
    if (!operand.is_scalar) return;
    const hn::Rebind<T, WordTag> d;
    hn::StoreU(hn::Set(d, *data_), d, room);
    data_ = room;
  }

  HWY_INLINE Floats operator()(size_t at, size_t count) const {
    const auto x = LoadSome(hn::Rebind<T, WordTag>(), data_ + at * step_, count);
    if constexpr (std::is_same_v<T, float>) {
      return x;
    } else {
      return decode_(hn::PromoteTo(WordTag(), x));
    }
  }

 private:
  Decoder decode_;
  const T* data_;
  size_t step_;
};

template <ByteArithmetic::Operation kOperation, typename Second>
void Combine(const ByteArithmetic& arithmetic, const void* const* inputs, void* output,
             size_t count) {
  const FloatTag d;
  uint8_t first_room[kLanes];
  Second second_room[kLanes];
  const OperandReader<uint8_t> first(arithmetic.operands[0], inputs[0], first_room);
  const OperandReader<Second> second(arithmetic.operands[1], inputs[1], second_room);
  const Floats x_scale = hn::Set(d, arithmetic.operands[0].scale);
  const Floats y_scale = hn::Set(d, arithmetic.operands[1].scale);
  const Floats zero = hn::Set(d, arithmetic.zero);
  const Rounder rounder(arithmetic.low, arithmetic.high);
  ForEachVector(d, count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const Floats x = first(at, lanes), y = second(at, lanes);
    Floats result;
    if constexpr (kOperation == kSum) {
      result = Fused(x, x_scale, Fused(y, y_scale, zero));
    } else if constexpr (kOperation == kProduct) {
      result = Fused(hn::Mul(x, x_scale), hn::Mul(y, y_scale), zero);
    } else {
      const Floats sum = Fused(x, x_scale, hn::Mul(y, y_scale));
      result = Fused(sum, sum, zero);
    }
    StoreSome(LowBytes(rounder.Codes(result)), CodeTag(), static_cast<uint8_t*>(output) + at,
              lanes);
  });
}

template <typename Second>
auto CombineLoop(ByteArithmetic::Operation operation) {
  return operation == kSum       ? &Combine<kSum, Second>
         : operation == kProduct ? &Combine<kProduct, Second>
                                 : &Combine<kSquaredSum, Second>;
}

auto ArithmeticLoop(ByteArithmetic::Operation operation, bool second_is_float) {
  return second_is_float ? CombineLoop<float>(operation) : CombineLoop<uint8_t>(operation);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(ArithmeticLoop);

void ByteArithmetic::operator()(const void* const* inputs, void* output, size_t count) const {
  HWY_DYNAMIC_DISPATCH(ArithmeticLoop)(operation, second_is_float)(*this, inputs, output, count);
}

}  // namespace runnel::internal::simd
#endif
