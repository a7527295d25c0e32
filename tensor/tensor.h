#pragma once

#include <functional>
#include <iosfwd>
#include <string>

#include "runnel/base/status.h"
#include "runnel/tensor/data_type.h"
#include "runnel/tensor/tensor_shape.h"
#include "runnel/tensor/tensor_view.h"

namespace runnel {

class TensorProto;

// Stands where TensorFlow's API takes an allocator. All tensors come from the same heap.
class Allocator {};
Allocator* cpu_allocator();

namespace internal {
struct Allocation;
struct TensorAccess;
}  // namespace internal

// An array of one type in row-major order. A copy shares the elements; DeepCopy does not.
class Tensor {
 public:
  // Holds nothing: IsInitialized() is false.
  Tensor() = default;
  // Zeros, or empty strings. If Allocate would fail, the tensor holds nothing.
  Tensor(DataType type, const TensorShape& shape);
  Tensor(Allocator*, DataType type, const TensorShape& shape) : Tensor(type, shape) {}
  // A scalar.
  template <typename T>
    requires requires { DataTypeToEnum<T>::value; }
  explicit Tensor(T value) : Tensor(DataTypeToEnum<T>::value, TensorShape()) {
    scalar<T>()() = std::move(value);
  }
  explicit Tensor(const char* value) : Tensor(std::string(value)) {}

  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  // A tensor aligned to 64 bytes. Numbers are left uninitialised, and strings empty.
  static absl::StatusOr<Tensor> Allocate(DataType type, const TensorShape& shape);

  // A tensor over the caller's `bytes` at `data`, with no copy. They must be aligned for the type,
  // and stay valid until the last copy of the tensor is gone, at which point `release` is called.
  // On failure `release` is not called.
  static absl::StatusOr<Tensor> Wrap(DataType type, const TensorShape& shape, void* data,
                                     size_t bytes, std::function<void()> release = nullptr);

  bool IsInitialized() const { return allocation_ != nullptr; }
  DataType dtype() const { return type_; }
  const TensorShape& shape() const { return shape_; }
  int dims() const { return shape_.rank(); }
  int64_t dim_size(int i) const { return shape_.dim(i); }
  int64_t NumElements() const { return allocation_ ? shape_.num_elements() : 0; }
  size_t TotalBytes() const;
  bool IsSameSize(const Tensor& other) const { return shape_ == other.shape_; }
  bool SharesBufferWith(const Tensor& other) const {
    return allocation_ && allocation_ == other.allocation_;
  }

  void* data() const { return data_; }
  // The elements as bytes; empty for a tensor of strings.
  absl::string_view tensor_data() const;

  // All the elements, or an error that gives both types if T is not the tensor's.
  template <typename T>
  absl::StatusOr<absl::Span<T>> checked_flat() {
    RUNNEL_RETURN_IF_ERROR(CheckType(DataTypeToEnum<std::remove_const_t<T>>::value));
    return absl::Span<T>(static_cast<T*>(data_), NumElements());
  }
  template <typename T>
  absl::StatusOr<absl::Span<const T>> checked_flat() const {
    return const_cast<Tensor*>(this)->checked_flat<const T>();
  }

  // Views for code that knows the type and the rank. A wrong one is a bug in that code, and throws
  // std::invalid_argument. `scalar` takes any tensor of one element.
  // clang-format off
  template <typename T> TensorView<T, 1> flat() { return Flat<T>(); }
  template <typename T> TensorView<const T, 1> flat() const { return Flat<const T>(); }
  template <typename T> TensorView<T, 0> scalar() { return View<T, 0>(); }
  template <typename T> TensorView<const T, 0> scalar() const { return View<const T, 0>(); }
  template <typename T> TensorView<T, 1> vec() { return View<T, 1>(); }
  template <typename T> TensorView<const T, 1> vec() const { return View<const T, 1>(); }
  template <typename T> TensorView<T, 2> matrix() { return View<T, 2>(); }
  template <typename T> TensorView<const T, 2> matrix() const { return View<const T, 2>(); }
  template <typename T, size_t N> TensorView<T, N> tensor() { return View<T, N>(); }
  template <typename T, size_t N> TensorView<const T, N> tensor() const { return View<const T, N>(); }
  // clang-format on

  absl::StatusOr<Tensor> DeepCopy() const;
  // The same elements, shared, under a shape with as many.
  absl::StatusOr<Tensor> Reshaped(const TensorShape& shape) const;
  // As Reshaped, into this tensor. False, with nothing changed, if the counts differ.
  [[nodiscard]] bool CopyFrom(const Tensor& other, const TensorShape& shape);

  // False, with nothing changed, if the proto is invalid. TensorFromProto says why.
  [[nodiscard]] bool FromProto(const TensorProto& proto);
  // Stores the elements as raw bytes (strings as a list), or in the list for their type.
  void AsProtoTensorContent(TensorProto* proto) const;
  void AsProtoField(TensorProto* proto) const;

  // The values in nested brackets. Past `max_entries` (-1: no limit), long axes show their ends.
  std::string SummarizeValue(int64_t max_entries) const;
  // Type, shape and values: "float[2,2] [[1, 2], [3, 4]]".
  std::string DebugString(int64_t max_entries = 24) const;

 private:
  friend struct internal::TensorAccess;

  static constexpr int kAnyRank = -1;

  absl::Status CheckType(DataType type) const;
  void* DataForView(DataType type, int rank) const;

  template <typename T>
  TensorView<T, 1> Flat() const {
    void* elements = DataForView(DataTypeToEnum<std::remove_const_t<T>>::value, kAnyRank);
    return {static_cast<T*>(elements), {NumElements()}};
  }

  template <typename T, size_t N>
  TensorView<T, N> View() const {
    void* elements = DataForView(DataTypeToEnum<std::remove_const_t<T>>::value, N);
    std::array<int64_t, N> sizes{};
    if constexpr (N > 0) std::copy_n(shape_.dim_sizes().begin(), N, sizes.begin());
    return {static_cast<T*>(elements), sizes};
  }

  internal::Allocation* allocation_ = nullptr;  // Holds one reference.
  void* data_ = nullptr;
  DataType type_ = DT_FLOAT;
  TensorShape shape_;
};

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace runnel
