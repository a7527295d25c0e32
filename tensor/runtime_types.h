// Working on elements whose type is known only while running.
#pragma once

#include <memory>
#include <type_traits>

#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// The element of a resource or variant tensor: see handle.h.
using Handle = std::shared_ptr<class Object>;

constexpr bool IsHandle(DataType type) { return type == DT_RESOURCE || type == DT_VARIANT; }

constexpr bool IsIndex(DataType type) { return type == DT_INT32 || type == DT_INT64; }

// The type of a complex number's parts. Any other type is returned as it is.
constexpr DataType PartType(DataType type) {
  return type == DT_COMPLEX64 ? DT_FLOAT : type == DT_COMPLEX128 ? DT_DOUBLE : type;
}

// The complex type whose parts are float or double.
constexpr DataType ComplexType(DataType part) {
  return part == DT_DOUBLE ? DT_COMPLEX128 : DT_COMPLEX64;
}

// The bytes that one element takes in a Tensor's buffer; 0 if a Tensor cannot hold the type.
constexpr int ElementBytes(DataType type) {
  switch (type) {
#define RUNNEL_INTERNAL_CASE(T, ENUM) \
  case ENUM:                          \
    return sizeof(T);
    RUNNEL_INTERNAL_FOR_EACH_TYPE(RUNNEL_INTERNAL_CASE)
#undef RUNNEL_INTERNAL_CASE
    default:
      return IsHandle(type) ? sizeof(Handle) : 0;
  }
}

// The most that an element of plain bytes takes.
inline constexpr int kMaxPlainBytes = sizeof(complex128);

// Whether the elements are plain bytes, which memcpy may move and which need no construction.
constexpr bool IsPlain(DataType type) { return type != DT_STRING && !IsHandle(type); }

// Calls visit(std::type_identity<T>()) with the C++ type of `type`. False if there is none.
template <typename Visitor>
bool VisitAnyType(DataType type, Visitor&& visit) {
  switch (type) {
#define RUNNEL_INTERNAL_CASE(T, ENUM) \
  case ENUM:                          \
    visit(std::type_identity<T>());   \
    return true;
    RUNNEL_INTERNAL_FOR_EACH_TYPE(RUNNEL_INTERNAL_CASE)
#undef RUNNEL_INTERNAL_CASE
    default:
      return false;
  }
}

// Whether two tensors have the same type, shape and bits.
bool SameBits(const Tensor& a, const Tensor& b);

// The elements of an int32 or int64 tensor.
Dims ReadInts(const Tensor& tensor);

// A new tensor of `type`, int32 or int64, with one of `values` for each element of `shape`.
Tensor MakeInts(DataType type, const TensorShape& shape, absl::Span<const int64_t> values);

}  // namespace runnel::internal
