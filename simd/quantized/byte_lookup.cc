#include "runnel/simd/quantized/byte_lookup.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/byte_lookup.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

namespace hn = hwy::HWY_NAMESPACE;
using ByteTag = hn::ScalableTag<uint8_t>;
using Bytes = hn::Vec<ByteTag>;

// A shuffle looks among 16 entries, by the low four bits. Each higher bit picks one of two results.
template <size_t kEntries>
HWY_INLINE Bytes Among(const uint8_t* table, Bytes x, Bytes low_bits) {
  const ByteTag d;
  if constexpr (kEntries == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(d, table), low_bits);
  } else {
    return hn::IfThenElse(hn::TestBit(x, hn::Set(d, kEntries / 2)),
                          Among<kEntries / 2>(table + kEntries / 2, x, low_bits),
                          Among<kEntries / 2>(table, x, low_bits));
  }
}

#endif

void LookUp(const uint8_t* table, const uint8_t* from, size_t count, uint8_t* to) {
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const ByteTag d;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const Bytes x = hn::LoadU(d, from + i);
    hn::StoreU(Among<256>(table, x, hn::And(x, hn::Set(d, 15))), d, to + i);
  }
#endif
  for (; i < count; ++i) to[i] = table[from[i]];
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(LookUp);

void LookUpBytes(const uint8_t* table, const uint8_t* from, size_t count, uint8_t* to) {
  HWY_DYNAMIC_DISPATCH(LookUp)(table, from, count, to);
}

}  // namespace runnel::internal::simd
#endif
