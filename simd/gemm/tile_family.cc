// The table of tile families, by type and CPU.
#include "runnel/simd/gemm/tile_family.h"

#include <utility>

#include "runnel/simd/gemm/packing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/tile_family.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// There are mostly fewer columns than fill a vector.
template <typename From, typename To>
void ConvertRows(const void* from, size_t from_stride, size_t rows, size_t columns, void* to,
                 size_t to_stride) {
  if constexpr (std::is_same_v<From, To>) {
    if (columns <= tiles::kLanes<To>) {
      const FirstLanes<To> lanes(columns);
      for (size_t i = 0; i < rows; ++i) {
        lanes.Write(lanes.Read(static_cast<const To*>(from) + i * from_stride),
                    static_cast<To*>(to) + i * to_stride);
      }
      return;
    }
  }
  for (size_t j = 0; j < columns; ++j) {
    for (size_t i = 0; i < rows; ++i) {
      static_cast<To*>(to)[i * to_stride + j] =
          static_cast<To>(static_cast<const From*>(from)[i * from_stride + j]);
    }
  }
}

// Numbers of type Stored, multiplied by the tiles of T.
template <typename Stored, typename T = Stored>
constexpr TileFamily Family() {
  using Shapes = tiles::Shapes<T>;
  // An integer product and its addition are two instructions, and AVX2 and NEON make a product of
  // 64 bits from three of 32.
  constexpr double kSlowness = std::is_floating_point_v<T> ? 1 : sizeof(T) == 4 ? 2 : 4;
  TileFamily family{.operand = kElementOf<Stored>,
                    .packed = kElementOf<T>,
                    .sum = kElementOf<T>,
                    .output = kElementOf<Stored>,
                    .parts = 1,
                    .lanes = tiles::kLanes<T>,
                    .panel_vectors = Shapes::kPanelVectors,
                    .tile_rows = Shapes::kRows[Shapes::kPanelVectors - 1],
                    .depth_interleave = 1,
                    .pack = &PackReal,
                    .widen = &ConvertRows<Stored, T>,
                    .resume = &ConvertRows<Stored, T>,
                    .finish = &ConvertRows<T, Stored>,
                    .cost = kSlowness * sizeof(T) / sizeof(float)};
  [&]<size_t... kLess>(std::index_sequence<kLess...>) {
    // Integers are too rare to be worth the code of both kinds.
    ((family.multiply[kLess] = &tiles::MultiplyStrip<T, kLess + 1, std::is_integral_v<T>>), ...);
    ((family.multiply_strided[kLess] = &tiles::MultiplyStrip<T, kLess + 1, true>), ...);
  }(std::make_index_sequence<Shapes::kPanelVectors + 1>());
  return family;
}

template <typename T>
constexpr TileFamily ComplexFamily() {
  TileFamily family = Family<T>();
  family.parts = 2;
  family.pack = &PackComplex;
  return family;
}

const TileFamily* RealFamilies() {
  // In the order of Element.
  static constexpr TileFamily kFamilies[] = {Family<uint8_t, uint32_t>(),
                                             Family<uint16_t, uint32_t>(),
                                             Family<uint32_t>(),
                                             Family<uint64_t>(),
                                             Family<float>(),
                                             Family<double>()};
  return kFamilies;
}

const TileFamily* ComplexFamilies() {
  static constexpr TileFamily kFamilies[] = {ComplexFamily<float>(), ComplexFamily<double>()};
  return kFamilies;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(RealFamilies);
HWY_EXPORT(ComplexFamilies);

const TileFamily& RealTiles(Element element) {
  return HWY_DYNAMIC_DISPATCH(RealFamilies)()[static_cast<size_t>(element)];
}

const TileFamily& ComplexTiles(Element part) {
  return HWY_DYNAMIC_DISPATCH(ComplexFamilies)()[part == Element::kDouble];
}

}  // namespace runnel::internal::simd
#endif
