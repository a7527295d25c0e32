#include "runnel/tensor/tensor_proto.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <memory>
#include <vector>

#include "runnel/base/errors.h"
#include "runnel/base/memory_budget.h"
#include "runnel/tensor/listed_values.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor_content is little-endian");

// Below this size a copy costs little, and it gives the elements full alignment.
constexpr size_t kMinBytesToAdopt = 64 << 10;

// Protocol Buffers counts the bytes of a stream, and the values of a list, in an int.
constexpr int64_t kMaxCount = std::numeric_limits<int>::max();

template <typename T>
constexpr bool kIsFloat16 = std::is_same_v<T, half> || std::is_same_v<T, bfloat16>;

// The list that stores elements of type T.
template <typename T>
auto& MutableList(TensorProto& proto) {
  if constexpr (std::is_same_v<T, float>)
    return *proto.mutable_float_val();
  else if constexpr (std::is_same_v<T, double>)
    return *proto.mutable_double_val();
  else if constexpr (kIsFloat16<T>)
    return *proto.mutable_half_val();
  else if constexpr (std::is_same_v<T, int64_t>)
    return *proto.mutable_int64_val();
  else if constexpr (std::is_same_v<T, uint32_t>)
    return *proto.mutable_uint32_val();
  else if constexpr (std::is_same_v<T, uint64_t>)
    return *proto.mutable_uint64_val();
  else if constexpr (std::is_same_v<T, bool>)
    return *proto.mutable_bool_val();
  else if constexpr (std::is_same_v<T, complex64>)
    return *proto.mutable_scomplex_val();
  else if constexpr (std::is_same_v<T, complex128>)
    return *proto.mutable_dcomplex_val();
  else if constexpr (std::is_same_v<T, std::string>)
    return *proto.mutable_string_val();
  else
    return *proto.mutable_int_val();
}

template <typename T>
const auto& List(const TensorProto& proto) {
  // Getting a repeated field's address changes nothing.
  return MutableList<T>(const_cast<TensorProto&>(proto));
}

template <typename T>
absl::Status ReadList(const TensorProto& proto, Tensor& tensor) {
  const auto& list = List<T>(proto);
  const int stored = internal::NumListedValues(proto);
  const auto elements = tensor.flat<T>();
  if (stored > elements.size() && elements.size() > 0) {
    return InvalidArgument("a tensor of shape ", tensor.shape(), " has ", elements.size(),
                           " elements, but ", stored, " values are stored");
  }
  const int count = elements.size() > 0 ? stored : 0;
  for (int i = 0; i < count; ++i) {
    if constexpr (internal::kIsComplex<T>) {
      elements[i] = {list[2 * i], list[2 * i + 1]};
    } else if constexpr (kIsFloat16<T>) {
      elements[i].bits = list[i];
    } else {
      elements[i] = static_cast<T>(list[i]);
    }
  }
  std::fill(elements.begin() + count, elements.end(), count > 0 ? elements[count - 1] : T());
  return absl::OkStatus();
}

// Strings in tensor_content are a varint length for each, then all their bytes.
absl::Status ReadStringContent(absl::string_view content, Tensor& tensor) {
  if (std::ssize(content) > kMaxCount) {
    return InvalidArgument("strings take ", content.size(), " bytes of content, but the limit is ",
                           kMaxCount);
  }
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  std::vector<int> lengths(tensor.NumElements());
  bool whole = true;
  for (int& length : lengths) whole = whole && stream.ReadVarintSizeAsInt(&length);
  std::string* element = tensor.flat<std::string>().data();
  for (const int length : lengths) whole = whole && stream.ReadString(element++, length);
  if (whole && stream.CurrentPosition() == static_cast<int>(content.size())) {
    return absl::OkStatus();
  }
  return InvalidArgument(content.size(), " bytes of content do not hold ", lengths.size(),
                         " strings");
}

absl::Status CheckContentSize(DataType type, const TensorShape& shape, size_t bytes) {
  if (bytes == 0 || !shape.IsFullyDefined()) return absl::OkStatus();
  const size_t needed = shape.num_elements() * std::max(DataTypeSize(type), 1);
  if (DataTypeSize(type) > 0 ? bytes == needed : bytes >= needed) return absl::OkStatus();
  return InvalidArgument("a tensor of ", type, shape, " needs ", needed,
                         " bytes of content, but has ", bytes);
}

// The last of a short list of strings is copied for each element that is left.
absl::Status CheckRoomForRepeats(const TensorProto& proto, const TensorShape& shape) {
  const int listed = proto.string_val_size();
  if (listed == 0 || listed >= shape.num_elements()) return absl::OkStatus();
  return internal::CheckRoomFor(internal::Text("a tensor of string", shape), shape.num_elements(),
                                sizeof(std::string) + proto.string_val(listed - 1).size());
}

}  // namespace

int internal::NumListedValues(const TensorProto& proto) {
  int count = 0;
  VisitAnyType(proto.dtype(), [&]<typename T>(std::type_identity<T>) {
    count = List<T>(proto).size() / (kIsComplex<T> ? 2 : 1);
  });
  return count;
}

absl::StatusOr<Tensor> TensorFromProto(const TensorProto& proto) {
  return internal::Guarded([&]() -> absl::StatusOr<Tensor> {
    const TensorShape shape(proto.tensor_shape());
    const std::string& content = proto.tensor_content();
    if (internal::IsHandle(proto.dtype())) {
      return internal::Error(absl::StatusCode::kUnimplemented, "stored tensors of type ",
                             proto.dtype(), " are not supported");
    }
    RUNNEL_RETURN_IF_ERROR(CheckContentSize(proto.dtype(), shape, content.size()));
    if (proto.dtype() == DT_STRING) RUNNEL_RETURN_IF_ERROR(CheckRoomForRepeats(proto, shape));
    RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(proto.dtype(), shape));
    absl::Status status;
    if (content.empty()) {
      internal::VisitAnyType(proto.dtype(), [&]<typename T>(std::type_identity<T>) {
        status = ReadList<T>(proto, tensor);
      });
    } else if (proto.dtype() == DT_STRING) {
      status = ReadStringContent(content, tensor);
    } else if (proto.dtype() == DT_BOOL) {
      std::copy(content.begin(), content.end(), tensor.flat<bool>().data());  // Makes each 0 or 1.
    } else {
      std::memcpy(tensor.data(), content.data(), content.size());
    }
    RUNNEL_RETURN_IF_ERROR(status);
    if (proto.dtype() == DT_STRING) RUNNEL_RETURN_IF_ERROR(internal::CountText(tensor));
    return tensor;
  });
}

absl::StatusOr<Tensor> TensorFromProto(TensorProto&& proto) {
  return internal::Guarded([&]() -> absl::StatusOr<Tensor> {
    const DataType type = proto.dtype();
    const size_t bytes = proto.tensor_content().size();
    if (bytes < kMinBytesToAdopt || !internal::IsPlain(type) || type == DT_BOOL) {
      return TensorFromProto(proto);
    }
    const TensorShape shape(proto.tensor_shape());
    RUNNEL_RETURN_IF_ERROR(CheckContentSize(type, shape, bytes));
    auto content = std::make_shared<std::string>(std::move(*proto.mutable_tensor_content()));
    return Tensor::Wrap(type, shape, content->data(), bytes, [content] {});
  });
}

bool Tensor::FromProto(const TensorProto& proto) {
  absl::StatusOr<Tensor> tensor = TensorFromProto(proto);
  if (!tensor.ok()) return false;
  *this = *std::move(tensor);
  return true;
}

void Tensor::AsProtoTensorContent(TensorProto* proto) const {
  if (!internal::IsPlain(type_)) return AsProtoField(proto);
  proto->Clear();
  proto->set_dtype(type_);
  shape_.AsProto(proto->mutable_tensor_shape());
  if (NumElements() > 0) proto->set_tensor_content(data_, TotalBytes());
}

void Tensor::AsProtoField(TensorProto* proto) const {
  // A complex number is two values.
  if (internal::IsPlain(type_) && NumElements() > kMaxCount / 2) return AsProtoTensorContent(proto);
  proto->Clear();
  proto->set_dtype(type_);
  shape_.AsProto(proto->mutable_tensor_shape());
  if (!IsInitialized()) return;
  internal::VisitAnyType(type_, [&]<typename T>(std::type_identity<T>) {
    auto& list = MutableList<T>(*proto);
    for (const T& element : flat<T>()) {
      if constexpr (internal::kIsComplex<T>) {
        list.Add(element.real());
        list.Add(element.imag());
      } else if constexpr (kIsFloat16<T>) {
        list.Add(element.bits);
      } else {
        *list.Add() = element;
      }
    }
  });
}

}  // namespace runnel
