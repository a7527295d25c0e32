#include "runnel/simd/quantized/ranged_codes.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/ranged_codes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/quantized/codes-inl.h"
#include "runnel/simd/quantized/rounding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Words Word(int64_t x) { return hn::Set(WordTag(), static_cast<int32_t>(x)); }

HWY_INLINE Words LoadCodes(const void* x, size_t at, size_t lanes) {
  return hn::PromoteTo(WordTag(), LoadSome(CodeTag(), static_cast<const uint8_t*>(x) + at, lanes));
}

HWY_INLINE void StoreCodes(Words codes, void* y, size_t at, size_t lanes) {
  StoreSome(LowBytes(codes), CodeTag(), static_cast<uint8_t*>(y) + at, lanes);
}

// The high halves of the products of 64 bits.
HWY_INLINE Words HighProducts(Words a, int32_t b) {
#if HWY_TARGET == HWY_SCALAR
  return Word(int64_t{hn::GetLane(a)} * b >> 32);
#else
  const WordTag d;
  const hn::Repartition<uint64_t, WordTag> pairs;
  const Words odd = hn::BitCast(d, hn::ShiftRight<32>(hn::BitCast(pairs, a)));
  return hn::OddEven(
      hn::BitCast(d, hn::MulEven(odd, Word(b))),
      hn::BitCast(d, hn::ShiftRight<32>(hn::BitCast(pairs, hn::MulEven(a, Word(b))))));
#endif
}

// Codes beyond `limit` saturate anyway, and within it the whole formula fits 32 bits.
void NarrowVectors(int64_t scale, int32_t offset, int32_t limit, const int32_t* x, size_t count,
                   uint8_t* y) {
  const auto low = static_cast<int32_t>(scale);
  const Words high = Word((scale - low) >> 32);
  ForEachVector(WordTag(), count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const Floats rounded = hn::ConvertTo(FloatTag(), LoadSome(WordTag(), x + at, lanes));
    const Words v = hn::Min(hn::Max(hn::ConvertTo(WordTag(), rounded), Word(~limit)), Word(limit));
    const Words fixed = hn::Add(hn::Add(hn::Mul(v, high), HighProducts(v, low)), Word(offset));
    StoreCodes(hn::Min(hn::Max(hn::ShiftRight<16>(fixed), Word(0)), Word(255)), y, at, lanes);
  });
}

template <typename T>
HWY_INLINE void ClampAs(int32_t low, int32_t high, const void* x, size_t count, void* y) {
  const hn::ScalableTag<T> d;
  ForEachVector(d, count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const auto v = LoadSome(d, static_cast<const T*>(x) + at, lanes);
    StoreSome(
        hn::Min(hn::Max(v, hn::Set(d, static_cast<T>(low))), hn::Set(d, static_cast<T>(high))), d,
        static_cast<T*>(y) + at, lanes);
  });
}

void ClampVectors(size_t bytes, int32_t low, int32_t high, const void* x, size_t count, void* y) {
  if (bytes == 1) return ClampAs<uint8_t>(low, high, x, count, y);
  ClampAs<int32_t>(low, high, x, count, y);
}

void CombineVectors(bool multiplies, CodeOperand a, CodeOperand b, size_t count, int32_t* y) {
  ForEachVector(WordTag(), count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const auto read = [&](const CodeOperand& x) RUNNEL_VECTOR_LAMBDA {
      const Words codes = x.repeats ? Word(*x.codes) : LoadCodes(x.codes, at, lanes);
      return hn::Add(hn::Mul(codes, Word(x.factor)), Word(x.shift));
    };
    const Words first = read(a), second = read(b);
    StoreSome(multiplies ? hn::Mul(first, second) : hn::Add(first, second), WordTag(), y + at,
              lanes);
  });
}

void WidenVectors(const Grid<float>& decode, const Grid<float>& encode, bool is_signed,
                  const void* x, const int32_t* addends, size_t count, int32_t* y) {
  const FloatTag d;
  const Decoder number({is_signed, 0});
  const Floats step = hn::Set(d, decode.scale), first = hn::Set(d, decode.offset);
  const Floats scale = hn::Set(d, encode.scale), base = hn::Set(d, encode.base);
  ForEachVector(d, count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const Floats real = Fused(number(LoadCodes(x, at, lanes)), step, first);
    const Floats rounded = hn::Add(RoundHalfAway(hn::Mul(real, scale)), base);
    // Targets differ in what they convert a NaN to.
    const Floats lowest = hn::Set(d, -0x1p31f);
    const Words codes = hn::ConvertTo(WordTag(), hn::IfThenElse(rounded > lowest, rounded, lowest));
    StoreSome(hn::Add(codes, LoadSome(WordTag(), addends + at, lanes)), WordTag(), y + at, lanes);
  });
}

// The sums are below 2^24, so floats hold them, and no quotient rounds up to a whole number.
void AverageVectors(const PoolRun& given, bool is_signed, const void* x, void* y) {
  const PoolRun run = given;
  const Words flip = Word(is_signed ? 128 : 0);
  const Words start = hn::Mul(flip, Word(-static_cast<int64_t>(run.count_taps())));
  const Floats divisor = hn::Set(FloatTag(), static_cast<float>(run.divisor));
  for (size_t pixel = 0; pixel < run.pixels; ++pixel) {
    ForEachVector(WordTag(), run.length, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
      Words sum = start;
      for (size_t line = 0; line < run.taps[1]; ++line) {
        const size_t first = pixel * run.step + line * run.strides[1] + at;
        for (size_t tap = 0; tap < run.taps[2]; ++tap) {
          sum = hn::Add(sum, hn::Xor(LoadCodes(x, first + tap * run.strides[2], lanes), flip));
        }
      }
      StoreCodes(hn::ConvertTo(WordTag(), hn::Div(hn::ConvertTo(FloatTag(), sum), divisor)), y,
                 pixel * run.length + at, lanes);
    });
  }
}

void TotalVectors(const uint8_t* x, size_t rows, size_t columns, size_t stride,
                  ColumnTotals* totals) {
  const WordTag d;
  ForEachVector(d, columns, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    Words sum = Word(0), squares = sum, least = Word(255), greatest = sum;
    for (size_t row = 0; row < rows; ++row) {
      const Words code = LoadCodes(x, row * stride + at, lanes);
      sum = hn::Add(sum, code);
      squares = hn::Add(squares, hn::Mul(code, code));
      least = hn::Min(least, code);
      greatest = hn::Max(greatest, code);
    }
    int32_t parts[4][kLanes];
    hn::StoreU(sum, d, parts[0]);
    hn::StoreU(squares, d, parts[1]);
    hn::StoreU(least, d, parts[2]);
    hn::StoreU(greatest, d, parts[3]);
    for (size_t i = 0; i < lanes; ++i) {
      ColumnTotals& to = totals[at + i];
      to = {to.sum + parts[0][i], to.squares + parts[1][i], std::min(to.least, parts[2][i]),
            std::max(to.greatest, parts[3][i])};
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(NarrowVectors);
HWY_EXPORT(ClampVectors);
HWY_EXPORT(CombineVectors);
HWY_EXPORT(WidenVectors);
HWY_EXPORT(AverageVectors);
HWY_EXPORT(TotalVectors);

void NarrowCodes(int64_t scale, int64_t offset, const int32_t* x, size_t count, uint8_t* y) {
  constexpr int64_t kMaxScale = int64_t{1} << 58, kMaxOffset = 1 << 28;
  if (scale > 0 && scale < kMaxScale && offset > -kMaxOffset && offset < kMaxOffset) {
    const int64_t limit = std::min<int64_t>((int64_t{1} << 62) / scale, INT32_MAX);
    return HWY_DYNAMIC_DISPATCH(NarrowVectors)(scale, static_cast<int32_t>(offset),
                                               static_cast<int32_t>(limit), x, count, y);
  }
  for (size_t i = 0; i < count; ++i) {
    const auto rounded = static_cast<int64_t>(static_cast<float>(x[i]));
    const __int128_t fixed = (__int128_t{rounded} * scale >> 32) + offset;
    y[i] = static_cast<uint8_t>(std::clamp<__int128_t>(fixed >> 16, 0, 255));
  }
}

void ClampCodes(size_t bytes, int32_t low, int32_t high, const void* x, size_t count, void* y) {
  HWY_DYNAMIC_DISPATCH(ClampVectors)(bytes, low, high, x, count, y);
}

void CombineCodes(bool multiplies, const CodeOperand& a, const CodeOperand& b, size_t count,
                  int32_t* y) {
  HWY_DYNAMIC_DISPATCH(CombineVectors)(multiplies, a, b, count, y);
}

void WidenAndAdd(const Grid<float>& decode, const Grid<float>& encode, bool is_signed,
                 const void* x, const int32_t* addends, size_t count, int32_t* y) {
  HWY_DYNAMIC_DISPATCH(WidenVectors)(decode, encode, is_signed, x, addends, count, y);
}

void AverageCodes(const PoolRun& run, bool is_signed, const void* x, void* y) {
  HWY_DYNAMIC_DISPATCH(AverageVectors)(run, is_signed, x, y);
}

void TotalColumns(const uint8_t* x, size_t rows, size_t columns, size_t stride,
                  ColumnTotals* totals) {
  HWY_DYNAMIC_DISPATCH(TotalVectors)(x, rows, columns, stride, totals);
}

}  // namespace runnel::internal::simd
#endif
