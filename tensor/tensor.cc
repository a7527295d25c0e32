#include "runnel/tensor/tensor.h"

#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>

#include "runnel/tensor/interruption.h"
#include "runnel/tensor/memory_budget.h"

namespace runnel {
namespace {

using internal::Buffer;
using internal::ElementBytes;
using internal::IsPlain;
using internal::TensorAccess;
using Release = std::function<void()>;

absl::Status CheckCanHold(DataType type, const TensorShape& shape) {
  if (ElementBytes(type) == 0) {
    return internal::Error(absl::StatusCode::kUnimplemented, "tensors of type ", type,
                           " are not supported");
  }
  if (internal::IsHandle(type) && shape.rank() != 0) {
    return InvalidArgument("a tensor of type ", type, " must be a scalar, got shape ", shape);
  }
  if (shape.IsFullyDefined()) return absl::OkStatus();
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  return InvalidArgument("a tensor needs a fully known shape, got ", shape);
}

absl::Status NoRoomFor(DataType type, const TensorShape& shape, size_t bytes) {
  return internal::OutOfMemory(internal::Text("a tensor of ", type, shape), bytes);
}

// A run can be interrupted while it makes a large tensor, where memory could run out as well.
template <typename Make>
void InPiecesIfMany(size_t count, Make make, size_t piece = 1 << 14) {
  for (size_t at = 0; at < count; at += piece) {
    if (at > 0) internal::StopIfInterrupted();
    make(at, std::min(piece, count - at));
  }
}

template <typename T>
Buffer AllocateObjects(size_t bytes) {
  // Lowered while this thread frees a buffer that it was stopped from filling.
  static thread_local size_t max_to_destroy = SIZE_MAX;
  Buffer buffer = Buffer::Allocate(bytes, [](void* data, size_t size) {
    std::destroy_n(static_cast<T*>(data), std::min(size / sizeof(T), max_to_destroy));
  });
  const size_t count = buffer.size() / sizeof(T);
  size_t made = 0;
  try {
    InPiecesIfMany(count, [&](size_t at, size_t size) {
      std::uninitialized_default_construct_n(static_cast<T*>(buffer.data()) + at, size);
      made += size;
    });
  } catch (const internal::Interruption&) {
    max_to_destroy = made;
    buffer = Buffer();
    max_to_destroy = SIZE_MAX;
    throw;
  }
  return buffer;
}

// The buffer of a wrapping tensor holds the caller's callback in place of elements.
void CallRelease(void* data, size_t) {
  auto* release = static_cast<Release*>(data);
  if (*release) (*release)();
  std::destroy_at(release);
}

}  // namespace

Allocator* cpu_allocator() {
  static Allocator allocator;
  return &allocator;
}

Tensor::Tensor(DataType type, const TensorShape& shape) : type_(type), shape_(shape) {
  if (TensorAccess::Allocate(type, shape, *this).ok() && IsPlain(type)) {
    std::memset(data_, 0, TotalBytes());
  }
}

Tensor::Tensor(const Tensor& other) = default;
Tensor& Tensor::operator=(const Tensor& other) = default;
Tensor::~Tensor() = default;

Tensor::Tensor(Tensor&& other) noexcept
    : buffer_(std::move(other.buffer_)),
      data_(std::exchange(other.data_, nullptr)),
      type_(other.type_),
      shape_(std::move(other.shape_)) {}

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  buffer_ = std::move(other.buffer_);
  data_ = std::exchange(other.data_, nullptr);
  type_ = other.type_;
  shape_ = std::move(other.shape_);
  return *this;
}

absl::StatusOr<Tensor> Tensor::Allocate(DataType type, const TensorShape& shape) {
  Tensor tensor;
  RUNNEL_RETURN_IF_ERROR(TensorAccess::Allocate(type, shape, tensor));
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Wrap(DataType type, const TensorShape& shape, void* data,
                                    size_t bytes, Release release) {
  RUNNEL_RETURN_IF_ERROR(CheckCanHold(type, shape));
  if (internal::IsHandle(type)) return InvalidArgument("only ops make tensors of type ", type);
  const size_t needed = shape.num_elements() * ElementBytes(type);
  if (bytes < needed || (data == nullptr && needed > 0)) {
    return InvalidArgument("a tensor of ", type, shape, " needs ", needed,
                           " bytes, but the buffer has ", data ? bytes : 0);
  }
  size_t alignment = 1;
  internal::VisitAnyType(type, [&]<typename T>(std::type_identity<T>) { alignment = alignof(T); });
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0) {
    return InvalidArgument("a buffer of ", type, " must be aligned to ", alignment, " bytes");
  }
  Tensor tensor;
  tensor.buffer_ = Buffer::Allocate(sizeof(Release), CallRelease);
  if (!tensor.buffer_) return NoRoomFor(type, shape, sizeof(Release));
  new (tensor.buffer_.data()) Release(std::move(release));
  tensor.data_ = data ? data : tensor.buffer_.data();
  tensor.type_ = type;
  tensor.shape_ = shape;
  return tensor;
}

absl::string_view Tensor::tensor_data() const {
  if (!IsPlain(type_)) return {};
  return {static_cast<const char*>(data_), TotalBytes()};
}

absl::Status Tensor::CheckType(DataType type) const {
  if (!IsInitialized()) return InvalidArgument("the tensor is not initialised");
  if (type != type_) return InvalidArgument("the tensor holds ", type_, ", not ", type);
  return absl::OkStatus();
}

void* Tensor::DataForView(DataType type, int rank) const {
  // The constructors cannot report that they found no memory.
  if (!IsInitialized() && shape_.IsFullyDefined() &&
      !internal::HasRoomFor(shape_.num_elements() * ElementBytes(type_))) {
    throw std::bad_alloc();
  }
  absl::Status status = CheckType(type);
  if (status.ok() && rank != kAnyRank && (rank == 0 ? NumElements() != 1 : rank != dims())) {
    status = InvalidArgument("a tensor of shape ", shape_, " cannot be viewed with rank ", rank);
  }
  if (!status.ok()) throw std::invalid_argument(std::string(status.message()));
  return data_;
}

absl::StatusOr<Tensor> Tensor::DeepCopy() const {
  RUNNEL_RETURN_IF_ERROR(CheckType(type_));
  RUNNEL_ASSIGN_OR_RETURN(Tensor copy, Allocate(type_, shape_));
  if (IsPlain(type_)) {
    const auto copy_bytes = [&](size_t at, size_t size) {
      std::memcpy(static_cast<char*>(copy.data_) + at, static_cast<char*>(data_) + at, size);
    };
    InPiecesIfMany(TotalBytes(), copy_bytes, 1 << 20);
  } else if (internal::IsHandle(type_)) {
    *static_cast<internal::Handle*>(copy.data_) = *static_cast<internal::Handle*>(data_);
  } else {
    const size_t text_bytes = internal::TextBytes(*this);
    if (!copy.buffer_.CountOwnedBytes(text_bytes)) return NoRoomFor(type_, shape_, text_bytes);
    InPiecesIfMany(NumElements(), [&](size_t at, size_t size) {
      std::copy_n(flat<std::string>().data() + at, size, copy.flat<std::string>().data() + at);
    });
  }
  return copy;
}

absl::StatusOr<Tensor> Tensor::Reshaped(const TensorShape& shape) const {
  RUNNEL_RETURN_IF_ERROR(CheckType(type_));
  if (shape.num_elements() != NumElements()) {
    return InvalidArgument("cannot give ", NumElements(), " elements the shape ", shape);
  }
  return TensorAccess::Alias(*this, 0, type_, shape);
}

bool Tensor::CopyFrom(const Tensor& other, const TensorShape& shape) {
  absl::StatusOr<Tensor> reshaped = other.Reshaped(shape);
  if (!reshaped.ok()) return false;
  *this = *std::move(reshaped);
  return true;
}

namespace internal {

Tensor TensorAccess::Alias(const Tensor& base, size_t byte_offset, DataType type,
                           const TensorShape& shape) {
  Tensor alias;
  alias.buffer_ = base.buffer_;
  alias.data_ = static_cast<char*>(base.data_) + byte_offset;
  alias.type_ = type;
  alias.shape_ = shape;
  return alias;
}

absl::Status TensorAccess::Allocate(DataType type, const TensorShape& shape, Tensor& tensor) {
  const int element_bytes = ElementBytes(type);
  if (element_bytes == 0 || !shape.IsFullyDefined() || (IsHandle(type) && shape.rank() != 0)) {
    return CheckCanHold(type, shape);
  }
  const size_t bytes = shape.num_elements() * element_bytes;
  Buffer buffer = IsPlain(type)    ? Buffer::Allocate(bytes)
                  : IsHandle(type) ? AllocateObjects<Handle>(bytes)
                                   : AllocateObjects<std::string>(bytes);
  if (!buffer) return NoRoomFor(type, shape, bytes);
  tensor.data_ = buffer.data();
  tensor.buffer_ = std::move(buffer);
  tensor.type_ = type;
  tensor.shape_ = shape;
  return absl::OkStatus();
}

bool SameBits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.data() == b.data()) return true;
  if (a.NumElements() != b.NumElements()) return false;
  if (IsPlain(a.dtype())) return a.tensor_data() == b.tensor_data();
  if (IsHandle(a.dtype()))
    return *static_cast<Handle*>(a.data()) == *static_cast<Handle*>(b.data());
  const auto* first = static_cast<const std::string*>(a.data());
  return std::equal(first, first + a.NumElements(), static_cast<const std::string*>(b.data()));
}

Dims ReadInts(const Tensor& tensor) {
  if (tensor.dtype() == DT_INT32) {
    const auto values = tensor.flat<int32_t>();
    return Dims(values.begin(), values.end());
  }
  const auto values = tensor.flat<int64_t>();
  return Dims(values.begin(), values.end());
}

Tensor MakeInts(DataType type, const TensorShape& shape, absl::Span<const int64_t> values) {
  Tensor tensor(type, shape);
  if (type == DT_INT32) {
    std::copy(values.begin(), values.end(), tensor.flat<int32_t>().begin());
  } else {
    std::copy(values.begin(), values.end(), tensor.flat<int64_t>().begin());
  }
  return tensor;
}

}  // namespace internal
}  // namespace runnel
