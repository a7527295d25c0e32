#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <type_traits>

#include "absl/types/span.h"

namespace runnel {
namespace internal {

// Throws std::invalid_argument, with both shapes, unless they are equal.
void CheckViewsMatch(absl::Span<const int64_t> target, absl::Span<const int64_t> source);

}  // namespace internal

// Row-major access to the elements of a Tensor, which must outlive the view. Like a pointer, it
// does not check indices. A new copy of a view sees the same elements.
template <typename T, size_t N>
class TensorView {
 public:
  TensorView(T* data, const std::array<int64_t, N>& sizes) : data_(data), sizes_(sizes) {}
  TensorView(const TensorView&) = default;

  // Assignment copies the elements, which may overlap; a view never moves to another tensor.
  // Different shapes throw std::invalid_argument.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): CopyElements allows any overlap.
  TensorView& operator=(const TensorView& source)
    requires(!std::is_const_v<T>)
  {
    CopyElements(source);
    return *this;
  }
  template <std::same_as<const T> Const>
    requires(!std::is_const_v<T>)
  TensorView& operator=(const TensorView<Const, N>& source) {
    CopyElements(source);
    return *this;
  }

  template <typename... Indices>
    requires(sizeof...(Indices) == N)
  T& operator()(Indices... indices) const {
    int64_t offset = 0;
    [[maybe_unused]] size_t axis = 0;
    ((offset = offset * sizes_[axis++] + static_cast<int64_t>(indices)), ...);
    return data_[offset];
  }
  // A scalar may also be read as element 0.
  T& operator()(int64_t index) const
    requires(N == 0)
  {
    return data_[index];
  }
  T& operator[](int64_t index) const
    requires(N == 1)
  {
    return data_[index];
  }

  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size(); }
  int64_t dimension(size_t axis) const { return sizes_[axis]; }
  const std::array<int64_t, N>& dimensions() const { return sizes_; }
  int64_t size() const {
    int64_t count = 1;
    for (const int64_t extent : sizes_) count *= extent;
    return count;
  }

  void setConstant(const T& value) const { std::fill(begin(), end(), value); }
  void setZero() const { setConstant(T()); }
  // Sets the first elements, in row-major order.
  void setValues(std::initializer_list<T> values) const {
    std::copy_n(values.begin(), std::min<int64_t>(values.size(), size()), data_);
  }

 private:
  template <typename Source>
  void CopyElements(const Source& source) const {
    internal::CheckViewsMatch(sizes_, source.dimensions());
    if (std::less<const T*>()(data_, source.data())) {
      std::copy(source.begin(), source.end(), begin());
    } else if (data_ != source.data()) {
      std::copy_backward(source.begin(), source.end(), end());
    }
  }

  T* const data_;
  const std::array<int64_t, N> sizes_;
};

}  // namespace runnel
