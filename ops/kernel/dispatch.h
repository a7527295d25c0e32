// Picking a template's instance for a DataType. Instantiate only inner loops this way: each type
// costs compile time.
#pragma once

#include <bit>
#include <type_traits>

#include "runnel/tensor/data_type.h"

namespace runnel::internal {

template <typename... Types>
struct TypeList {
  template <typename... More>
  using With = TypeList<Types..., More...>;
};

// Half and bfloat16 are in none of these: see OpBuilder::ComputesInFloat.
using IndexTypes = TypeList<int32_t, int64_t>;
using FloatTypes = TypeList<float, double>;
using IntegerTypes = IndexTypes::With<int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using RealTypes = IntegerTypes::With<float, double>;
using ComplexTypes = TypeList<complex64, complex128>;
using InexactTypes = FloatTypes::With<complex64, complex128>;
using NumberTypes = RealTypes::With<complex64, complex128>;

// Returns pick.operator()<T>() for the T in the list that `type` stands for:
//
//   auto* loop = ForType(RealTypes(), type, []<typename T>() { return &SumLoop<T>; });
//
// The op's signature keeps other types out; for them the result is value-initialised.
template <typename First, typename... Rest, typename Pick>
auto ForType(TypeList<First, Rest...>, DataType type, Pick pick) {
  decltype(pick.template operator()<First>()) result {};
  if (type == DataTypeToEnum<First>::value) result = pick.template operator()<First>();
  ((type == DataTypeToEnum<Rest>::value ? void(result = pick.template operator()<Rest>()) : void()),
   ...);
  return result;
}

// ForElementSize has a case for each size.
#define RUNNEL_INTERNAL_CHECK(T, ENUM) \
  static_assert(ENUM == DT_STRING || (std::has_single_bit(sizeof(T)) && sizeof(T) <= 16));
RUNNEL_INTERNAL_FOR_EACH_TYPE(RUNNEL_INTERNAL_CHECK)
#undef RUNNEL_INTERNAL_CHECK

// An element that is only moved. It may alias any type, and needs no alignment.
template <int kBytes>
struct [[gnu::may_alias]] RawElement {
  unsigned char bytes[kBytes];
};

// The same for ops that only move elements: T is a RawElement, or std::string. T() is zero. For a
// handle the result is value-initialised.
template <typename Pick>
auto ForElementSize(DataType type, Pick pick) {
  switch (DataTypeSize(type)) {
    case 1:
      return pick.template operator()<RawElement<1>>();
    case 2:
      return pick.template operator()<RawElement<2>>();
    case 4:
      return pick.template operator()<RawElement<4>>();
    case 8:
      return pick.template operator()<RawElement<8>>();
    case 16:
      return pick.template operator()<RawElement<16>>();
    default:
      if (type == DT_STRING) return pick.template operator()<std::string>();
      return decltype(pick.template operator()<std::string>())();
  }
}

}  // namespace runnel::internal
