#include "runnel/tensor/conversion.h"

#include <cmath>
#include <limits>

#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

template <typename T>
long double ValueOf(const T& element) {
  if constexpr (kIsComplex<T>) {
    return element.real();
  } else {
    return element;
  }
}

// False if the value is out of an integer type's range.
template <typename T>
bool Store(long double value, T& element) {
  if constexpr (std::is_same_v<T, bool> || std::is_floating_point_v<T>) {
    element = static_cast<T>(value);
  } else if constexpr (std::is_integral_v<T>) {
    value = std::trunc(value);
    if (!(value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max())) {
      return false;
    }
    element = static_cast<T>(value);
  } else if constexpr (kIsComplex<T>) {
    element = static_cast<typename T::value_type>(value);
  } else if constexpr (requires { element.value; }) {
    return Store(value, element.value);
  } else {
    element = T(static_cast<float>(value));
  }
  return true;
}

std::string Spell(const Number& number) {
  if (number.type == DT_BOOL) return number.value != 0 ? "true" : "false";
  if (DataTypeIsFloating(number.type)) return Text(number.value);
  return number.value < 0 ? Text(static_cast<int64_t>(number.value))
                          : Text(static_cast<uint64_t>(number.value));
}

// Whether `rule` lets `number` become `stored`, an element of `type`.
bool Allows(Conversion rule, const Number& number, long double stored, DataType type) {
  if (rule == Conversion::kCast) return true;
  if (rule == Conversion::kExact) return stored == number.value || std::isnan(number.value);
  if (number.type == DT_BOOL) return type == DT_BOOL;
  if (DataTypeIsFloating(type) || DataTypeIsComplex(type)) {
    return std::isinf(stored) == std::isinf(number.value);
  }
  return !DataTypeIsFloating(number.type) && stored == number.value;
}

absl::Status Refusal(const Number& number, bool is_in_range, Conversion rule, const Tensor& tensor,
                     int64_t i) {
  const DataType type = tensor.dtype();
  const std::string place = tensor.dims() == 0 ? "" : Text(" (element ", i, ")");
  if (!is_in_range) return InvalidArgument(Spell(number), " is out of the range of ", type, place);
  return InvalidArgument(type, " cannot hold the ", number.type, " ", Spell(number), place,
                         rule == Conversion::kExact
                             ? Text(" exactly: write it as ", type, ", or round it with Const<T>")
                             : "");
}

}  // namespace

absl::StatusOr<Tensor> TensorOfNumbers(DataType type, const TensorShape& shape, Conversion rule,
                                       absl::FunctionRef<Number(int64_t)> number) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  if (tensor.NumElements() == 0) return tensor;
  if (!IsPlain(type)) return Refusal(number(0), true, Conversion::kCast, tensor, 0);
  absl::Status status;
  VisitAnyType(type, [&]<typename T>(std::type_identity<T>) {
    if constexpr (!std::is_same_v<T, std::string>) {
      T* const elements = static_cast<T*>(tensor.data());
      for (int64_t i = 0; status.ok() && i < tensor.NumElements(); ++i) {
        const Number given = number(i);
        const bool is_in_range = Store(given.value, elements[i]);
        if (is_in_range && Allows(rule, given, ValueOf(elements[i]), type)) continue;
        status = Refusal(given, is_in_range, rule, tensor, i);
      }
    }
  });
  RUNNEL_RETURN_IF_ERROR(status);
  return tensor;
}

absl::StatusOr<Tensor> Converted(const Tensor& tensor, DataType type, Conversion rule) {
  const DataType from = tensor.dtype();
  long double (*read)(const void*, int64_t) = nullptr;
  VisitAnyType(from, [&]<typename T>(std::type_identity<T>) {
    if constexpr (!std::is_same_v<T, std::string> && !kIsComplex<T>) {
      read = [](const void* data, int64_t i) { return ValueOf(static_cast<const T*>(data)[i]); };
    }
  });
  if (tensor.NumElements() > 0 && (!read || !IsPlain(type))) {
    return InvalidArgument("cannot convert ", from, " to ", type);
  }
  return TensorOfNumbers(type, tensor.shape(), rule,
                         [&](int64_t i) { return Number{read(tensor.data(), i), from}; });
}

}  // namespace runnel::internal
