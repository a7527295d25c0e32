// Four floats in one register. A pixel of three or four channels is one Quad, so wider vectors
// would gain these loops little, and this width needs no dispatch on any CPU.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace runnel::internal {

using Quad [[gnu::vector_size(16)]] = float;
using IntQuad [[gnu::vector_size(16)]] = int32_t;

template <typename T>
inline Quad LoadQuad(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    Quad quad;
    std::memcpy(&quad, from, sizeof(quad));
    return quad;
  } else if constexpr (sizeof(T) < sizeof(int32_t)) {
    return __builtin_convertvector((IntQuad{from[0], from[1], from[2], from[3]}), Quad);
  } else {
    return Quad{static_cast<float>(from[0]), static_cast<float>(from[1]),
                static_cast<float>(from[2]), static_cast<float>(from[3])};
  }
}

inline void StoreQuad(Quad quad, float* to) { std::memcpy(to, &quad, sizeof(quad)); }

}  // namespace runnel::internal
