// What the routines of linear algebra work on. T is float, double, or a std::complex of either.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>

// Calls F(T) for each of those types, to instantiate a template.
#define RUNNEL_FOR_EACH_MATRIX_TYPE(F) \
  F(float) F(double) F(std::complex<float>) F(std::complex<double>)

namespace runnel::internal::linalg {

template <typename T>
using Real = decltype(std::real(T()));

template <typename T>
inline constexpr bool kIsReal = std::is_floating_point_v<T>;

// std::conj would make a real number complex.
template <typename T>
T Conj(T x) {
  if constexpr (kIsReal<T>) {
    return x;
  } else {
    return {x.real(), -x.imag()};
  }
}

// a * b, without the search for infinities that C++ makes after each complex product.
template <typename T>
T Times(T a, T b) {
  if constexpr (kIsReal<T>) {
    return a * b;
  } else {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }
}

// The larger magnitude of the two parts, which is within a factor of 1.5 of that of `x`.
template <typename T>
Real<T> LargerPart(T x) {
  if constexpr (kIsReal<T>) {
    return std::abs(x);
  } else {
    const Real<T> real = std::abs(x.real()), imaginary = std::abs(x.imag());
    return real > imaginary || std::isnan(real) ? real : imaginary;
  }
}

// A matrix in another's memory, whose rows lie `stride` elements apart.
template <typename T>
struct MatrixSpan {
  T* operator[](int64_t row) const { return data + row * stride; }

  MatrixSpan Block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {data + row * stride + column, height, width, stride};
  }
  // All from the given corner on.
  MatrixSpan From(int64_t row, int64_t column) const {
    return Block(row, column, rows - row, columns - column);
  }
  MatrixSpan Rows(int64_t first, int64_t count) const { return Block(first, 0, count, columns); }
  MatrixSpan Columns(int64_t first, int64_t count) const { return Block(0, first, rows, count); }

  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;
};

// Numbers that lie `step` elements apart, or their conjugates.
template <typename T>
struct Factors {
  T operator[](int64_t i) const { return conjugated ? Conj(data[i * step]) : data[i * step]; }

  const T* data;
  int64_t step = 1;
  bool conjugated = false;
};

}  // namespace runnel::internal::linalg
