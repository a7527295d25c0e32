#include "runnel/simd/random/philox.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/random/philox.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each lane has one block. A word is the low half of a 64-bit lane, where the multiplier takes it
// from, and the high half is rubbish.
constexpr hn::ScalableTag<uint64_t> kWide;
constexpr hn::ScalableTag<uint32_t> kWords;
constexpr size_t kLanes = hn::MaxLanes(kWide);
using Wide = hn::Vec<decltype(kWide)>;

HWY_INLINE Wide Product(Wide x, uint32_t factor) {
  return hn::MulEven(hn::BitCast(kWords, x), hn::Set(kWords, factor));
}

HWY_INLINE Wide JoinWords(Wide low, Wide high) {
  return hn::OrAnd(hn::ShiftLeft<32>(high), low, hn::Set(kWide, 0xffffffff));
}

template <size_t kVectors>
HWY_INLINE void GenerateVectors(const Philox& stream, size_t first, const uint64_t* offsets,
                                uint32_t* words) {
  Wide a[kVectors], b[kVectors], c[kVectors], d[kVectors];
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) {
    const size_t at = first + v * kLanes;
    const Wide offset =
        offsets ? hn::LoadU(kWide, offsets + at) : hn::Iota(kWide, 0) + hn::Set(kWide, at);
    a[v] = hn::Set(kWide, stream.counter_low) + offset;
    c[v] = hn::Set(kWide, stream.counter_high) - hn::VecFromMask(kWide, a[v] < offset);
    b[v] = hn::ShiftRight<32>(a[v]);
    d[v] = hn::ShiftRight<32>(c[v]);
  }
  Wide key_low = hn::Set(kWide, stream.key), key_high = hn::Set(kWide, stream.key >> 32);
#pragma GCC unroll 2
  for (int round = 0; round < 10; ++round) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      const Wide from_a = Product(a[v], 0xd2511f53), from_c = Product(c[v], 0xcd9e8d57);
      a[v] = hn::Xor3(hn::ShiftRight<32>(from_c), b[v], key_low);
      b[v] = from_c;
      c[v] = hn::Xor3(hn::ShiftRight<32>(from_a), d[v], key_high);
      d[v] = from_a;
    }
    key_low += hn::Set(kWide, 0x9e3779b9);
    key_high += hn::Set(kWide, 0xbb67ae85);
  }
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) {
    uint64_t blocks[2 * kLanes];
    hn::StoreInterleaved2(JoinWords(a[v], b[v]), JoinWords(c[v], d[v]), kWide, blocks);
    std::memcpy(words + 4 * (first + v * kLanes), blocks, sizeof(blocks));
  }
}

void GenerateBlocks(const Philox& stream, size_t count, uint32_t* words, const uint64_t* offsets) {
  // Each vector of blocks takes four registers, of which AVX-512 and NEON have 32.
  constexpr size_t kVectors = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;
  static_assert(kBlockGranule % (kVectors * kLanes) == 0);
  const Philox copy = stream;  // The stores cannot change it.
  for (size_t i = 0; i < count; i += kVectors * kLanes) {
    GenerateVectors<kVectors>(copy, i, offsets, words);
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(GenerateBlocks);

void Philox::Generate(size_t count, uint32_t* words, const uint64_t* offsets) const {
  HWY_DYNAMIC_DISPATCH(GenerateBlocks)(*this, count, words, offsets);
}

Philox::Block Philox::First() const {
  uint32_t words[4 * kBlockGranule];
  Generate(1, words);
  return {words[0], words[1], words[2], words[3]};
}

}  // namespace runnel::internal::simd
#endif
