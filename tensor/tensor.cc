#include "runnel/tensor/tensor.h"

#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>

#include "runnel/base/errors.h"
#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/tensor/spare_texts.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel {
namespace {

using internal::Allocation;
using internal::ElementBytes;
using internal::IsPlain;
using internal::TensorAccess;
using Release = std::function<void()>;

absl::Status CheckCanHold(DataType type, const TensorShape& shape) {
  if (ElementBytes(type) == 0) {
    return internal::Error(absl::StatusCode::kUnimplemented, "tensors of type ", type,
                           " are not supported");
  }
  if (type == DT_RESOURCE && shape.rank() != 0) {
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

void DestroyAll(internal::Handle* handles, size_t count) { std::destroy_n(handles, count); }

// Freeing a text writes to it with a locked instruction, so if another core made the texts, their
// cache misses would come one after another.
void DestroyAll(std::string* texts, size_t count) {
  constexpr size_t kAhead = 16;
  internal::SpareTexts spares;
  for (size_t i = 0; i < count; ++i) {
    if (i + kAhead < count) __builtin_prefetch(texts[i + kAhead].data(), 1);
    if (count >= internal::SpareTexts::kWorthwhile) spares.Give(texts[i]);
    std::destroy_at(texts + i);
  }
}

template <typename T>
Allocation* AllocateObjects(size_t bytes) {
  Allocation* const allocation = Allocation::Make(
      bytes, [](void* data, size_t size) { DestroyAll(static_cast<T*>(data), size / sizeof(T)); });
  if (allocation) {
    std::uninitialized_default_construct_n(static_cast<T*>(allocation->data()), bytes / sizeof(T));
  }
  return allocation;
}

// The allocation of a wrapping tensor holds the caller's callback in place of elements.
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

// The shape comes first, since copying it may throw.
Tensor::Tensor(const Tensor& other) : data_(other.data_), type_(other.type_), shape_(other.shape_) {
  allocation_ = Allocation::Share(other.allocation_);
}

Tensor::Tensor(Tensor&& other) noexcept
    : allocation_(std::exchange(other.allocation_, nullptr)),
      data_(std::exchange(other.data_, nullptr)),
      type_(other.type_),
      shape_(std::move(other.shape_)) {}

// In both assignments the old elements go last, since they may own `other`.
Tensor& Tensor::operator=(const Tensor& other) {
  if (this == &other) return *this;
  shape_ = other.shape_;
  data_ = other.data_;
  type_ = other.type_;
  Allocation::Drop(std::exchange(allocation_, Allocation::Share(other.allocation_)));
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  shape_ = std::move(other.shape_);
  data_ = std::exchange(other.data_, nullptr);
  type_ = other.type_;
  Allocation::Drop(std::exchange(allocation_, std::exchange(other.allocation_, nullptr)));
  return *this;
}

Tensor::~Tensor() { Allocation::Drop(allocation_); }

size_t Tensor::TotalBytes() const { return NumElements() * ElementBytes(type_); }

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
  tensor.allocation_ = Allocation::Make(sizeof(Release), CallRelease);
  if (!tensor.allocation_) return NoRoomFor(type, shape, sizeof(Release));
  new (tensor.allocation_->data()) Release(std::move(release));
  tensor.data_ = data ? data : tensor.allocation_->data();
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
    std::copy_n(static_cast<const internal::Handle*>(data_), NumElements(),
                static_cast<internal::Handle*>(copy.data_));
  } else {
    const size_t text_bytes = internal::TextBytes(*this);
    if (!copy.allocation_->CountOwnedBytes(text_bytes)) return NoRoomFor(type_, shape_, text_bytes);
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
  alias.allocation_ = Allocation::Share(base.allocation_);
  alias.data_ = static_cast<char*>(base.data_) + byte_offset;
  alias.type_ = type;
  alias.shape_ = shape;
  return alias;
}

absl::Status TensorAccess::Allocate(DataType type, const TensorShape& shape, Tensor& tensor) {
  const int element_bytes = ElementBytes(type);
  if (element_bytes == 0 || !shape.IsFullyDefined() || (type == DT_RESOURCE && shape.rank() != 0)) {
    return CheckCanHold(type, shape);
  }
  const size_t bytes = shape.num_elements() * element_bytes;
  Allocation* const allocation = IsPlain(type)    ? Allocation::Make(bytes)
                                 : IsHandle(type) ? AllocateObjects<Handle>(bytes)
                                                  : AllocateObjects<std::string>(bytes);
  if (!allocation) return NoRoomFor(type, shape, bytes);
  tensor.data_ = allocation->data();
  Allocation::Drop(std::exchange(tensor.allocation_, allocation));
  tensor.type_ = type;
  tensor.shape_ = shape;
  return absl::OkStatus();
}

}  // namespace internal
}  // namespace runnel
