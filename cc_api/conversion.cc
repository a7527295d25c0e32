#include "runnel/cc_api/conversion.h"

#include <cmath>
#include <limits>

#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Holds every value of every real type exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

using Reader = Number (*)(const Tensor&, int64_t);
using Writer = bool (*)(Number, Tensor&, int64_t);

template <typename T>
Number Read(const Tensor& tensor, int64_t i) {
  const T& element = static_cast<const T*>(tensor.data())[i];
  if constexpr (std::is_same_v<T, complex64>) {
    return element.real();
  } else {
    return element;
  }
}

// False if the value is out of range.
template <typename T>
bool Write(Number value, Tensor& tensor, int64_t i) {
  T& element = static_cast<T*>(tensor.data())[i];
  if constexpr (std::is_same_v<T, bool> || std::is_floating_point_v<T>) {
    element = static_cast<T>(value);
  } else if constexpr (std::is_integral_v<T>) {
    value = std::trunc(value);
    if (!(value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max())) {
      return false;
    }
    element = static_cast<T>(value);
  } else if constexpr (requires { element.value; }) {
    return Write<decltype(element.value)>(value, tensor, i);
  } else {
    element = T(static_cast<float>(value));
  }
  return true;
}

// Null for strings, and for types that a Tensor cannot hold.
std::pair<Reader, Writer> Accessors(DataType type) {
  std::pair<Reader, Writer> accessors;
  VisitAnyType(type, [&]<typename T>(std::type_identity<T>) {
    if constexpr (!std::is_same_v<T, std::string>) accessors = {&Read<T>, &Write<T>};
  });
  return accessors;
}

bool IsReal(DataType type) { return DataTypeIsInteger(type) || DataTypeIsFloating(type); }

absl::StatusOr<Tensor> Convert(const Tensor& tensor, DataType type, bool exactly) {
  if (tensor.NumElements() == 0) return Tensor::Allocate(type, tensor.shape());
  const Reader read = Accessors(tensor.dtype()).first;
  const auto [read_back, write] = Accessors(type);
  if (!read || !write || tensor.dtype() == DT_COMPLEX64) {
    return InvalidArgument("cannot convert ", tensor.dtype(), " to ", type);
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(type, tensor.shape()));
  for (int64_t i = 0; i < tensor.NumElements(); ++i) {
    const Number value = read(tensor, i);
    if (!write(value, result, i)) return InvalidArgument(value, " is out of the range of ", type);
    if (exactly && !std::isnan(value) && read_back(result, i) != value) {
      return InvalidArgument(type, " cannot hold the ", tensor.dtype(), " ", value,
                             " exactly: write it as ", type, ", or round it with Const<T>");
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<Tensor> Converted(const Tensor& tensor, DataType type) {
  return Convert(tensor, type, false);
}

absl::StatusOr<Tensor> ValueAs(const Input::Initializer& value, DataType wanted) {
  RUNNEL_RETURN_IF_ERROR(value.status);
  const Tensor& tensor = value.tensor;
  if (!tensor.IsInitialized()) return InvalidArgument("the tensor is not initialised");
  if (!value.is_literal || wanted == DT_INVALID || wanted == tensor.dtype()) return tensor;
  const bool are_numbers = IsReal(tensor.dtype()) && (IsReal(wanted) || wanted == DT_COMPLEX64);
  if (are_numbers || tensor.NumElements() == 0) return Convert(tensor, wanted, true);
  return tensor;
}

}  // namespace runnel::internal
