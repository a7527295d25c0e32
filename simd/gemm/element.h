// The types that products and convolutions compute with. Only inner loops are templates over them;
// the code around those takes an Element and untyped pointers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace runnel::internal::simd {

// Integers wrap, so the signed and unsigned ones of a size are one element. Only the kernels of
// simd/bfloat16 take kBfloat16.
enum class Element : uint8_t { kInt8, kInt16, kInt32, kInt64, kFloat, kDouble, kBfloat16 };

inline constexpr size_t kElementSizes[] = {1, 2, 4, 8, 4, 8, 2};
constexpr size_t SizeOf(Element element) { return kElementSizes[static_cast<size_t>(element)]; }

constexpr bool IsFloating(Element element) {
  return element == Element::kFloat || element == Element::kDouble;
}

template <typename T>
inline constexpr Element kElementOf = std::is_same_v<T, float>    ? Element::kFloat
                                      : std::is_same_v<T, double> ? Element::kDouble
                                      : sizeof(T) == 1            ? Element::kInt8
                                      : sizeof(T) == 2            ? Element::kInt16
                                      : sizeof(T) == 4            ? Element::kInt32
                                                                  : Element::kInt64;

// The address `count` elements after `data`.
inline const void* Advance(Element element, const void* data, size_t count) {
  return static_cast<const char*>(data) + count * SizeOf(element);
}
inline void* Advance(Element element, void* data, size_t count) {
  return static_cast<char*>(data) + count * SizeOf(element);
}
// The same for an operand that is absent if it is null.
inline const void* AdvanceOptional(Element element, const void* data, size_t count) {
  return data == nullptr ? nullptr : Advance(element, data, count);
}

// Returns pick.operator()<T>() for the T that a floating `element` stands for:
//
//   auto* loop = ForFloating(element, []<typename T>() { return &Loop<T>; });
template <typename Pick>
auto ForFloating(Element element, Pick pick) {
  if (element == Element::kFloat) return pick.template operator()<float>();
  return pick.template operator()<double>();
}

// The same for the elements that sums are formed in, which have 4 or 8 bytes. Integers are
// unsigned.
template <typename Pick>
auto ForSum(Element element, Pick pick) {
  if (IsFloating(element)) return ForFloating(element, pick);
  if (element == Element::kInt32) return pick.template operator()<uint32_t>();
  return pick.template operator()<uint64_t>();
}

// The same for any element.
template <typename Pick>
auto ForElement(Element element, Pick pick) {
  if (element == Element::kInt8) return pick.template operator()<uint8_t>();
  if (element == Element::kInt16) return pick.template operator()<uint16_t>();
  return ForSum(element, pick);
}

}  // namespace runnel::internal::simd
