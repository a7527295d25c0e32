#include "runnel/cli/feed_value.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runnel/cli/literal.h"
#include "runnel/cli/records.h"
#include "runnel/io/file.h"
#include "runnel/io/json_string.h"
#include "runnel/io/message_format.h"
#include "runnel/io/tensor_file.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::cli {
namespace {

using ScalarSource = std::function<Scalar(int64_t index)>;

template <typename T>
constexpr bool kIsQuantized = std::is_same_v<T, qint8> || std::is_same_v<T, quint8>;

// False if the value is of another kind than T, or out of its range. Floats may be rounded.
template <typename T>
bool Store(const Scalar& value, T& element) {
  const auto* signed_value = std::get_if<int64_t>(&value);
  const auto* unsigned_value = std::get_if<uint64_t>(&value);
  if constexpr (std::is_same_v<T, std::string>) {
    const auto* text = std::get_if<std::string>(&value);
    if (text) element = *text;
    return text;
  } else if constexpr (std::is_same_v<T, bool>) {
    element = value == Scalar(true) || value == Scalar(int64_t{1});
    return element || value == Scalar(false) || value == Scalar(int64_t{0});
  } else if constexpr (kIsQuantized<T>) {
    return Store(value, element.value);
  } else if constexpr (std::is_integral_v<T>) {
    element = signed_value ? *signed_value : unsigned_value ? *unsigned_value : 0;
    return signed_value ? std::in_range<T>(*signed_value)
                        : unsigned_value && std::in_range<T>(*unsigned_value);
  } else if constexpr (std::is_same_v<T, double>) {
    const auto* real = std::get_if<double>(&value);
    element = real ? *real : signed_value ? *signed_value : 0.0;
    if (unsigned_value) element = static_cast<double>(*unsigned_value);
    return real || signed_value || unsigned_value;
  } else {
    double real;
    if (!Store(value, real)) return false;
    element = T(static_cast<float>(real));
    return std::isinf(complex64(element).real()) == std::isinf(real);
  }
}

template <typename T>
Scalar Load(const T& element) {
  if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, bool>) {
    return element;
  } else if constexpr (std::is_same_v<T, complex64>) {
    return double{element.real()};  // Complex arrays are refused before they get here.
  } else if constexpr (std::is_integral_v<T>) {
    return std::in_range<int64_t>(element) ? Scalar(static_cast<int64_t>(element))
                                           : Scalar(static_cast<uint64_t>(element));
  } else {
    return static_cast<double>(element);
  }
}

std::string Describe(const Scalar& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return internal::JsonString(*text);
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  const char* kind = std::holds_alternative<double>(value) ? "the float " : "";
  return std::visit([&](const auto& number) { return absl::StrCat(kind, number); }, value);
}

absl::StatusOr<Tensor> Fill(DataType type, const TensorShape& shape, const ScalarSource& source) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  int64_t stored = 0;
  internal::VisitAnyType(type, [&]<typename T>(std::type_identity<T>) {
    const auto elements = tensor.flat<T>();
    while (stored < elements.size() && Store(source(stored), elements[stored])) ++stored;
  });
  if (stored == tensor.NumElements()) return tensor;
  return InvalidArgument("the input is ", type, ", which cannot hold ", Describe(source(stored)),
                         " (element ", stored, ")");
}

absl::StatusOr<Tensor> ReadNumPyFeed(const std::string& path, DataType type) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, ReadTensor(path));
  if (type == DT_INVALID || type == tensor.dtype()) return tensor;
  if (tensor.dtype() == DT_COMPLEX64) {
    return InvalidArgument("the input is ", type, ", but ", path, " holds complex numbers");
  }
  ScalarSource source;
  internal::VisitAnyType(tensor.dtype(), [&]<typename T>(std::type_identity<T>) {
    source = [elements = tensor.flat<T>()](int64_t i) { return Load(elements[i]); };
  });
  return Fill(type, tensor.shape(), source);
}

// The type that C++ would give the literal.
DataType NaturalType(const std::vector<Scalar>& values) {
  const auto is_float = [](const Scalar& value) { return std::holds_alternative<double>(value); };
  if (values.empty() || std::ranges::any_of(values, is_float)) return DT_FLOAT;
  if (std::holds_alternative<std::string>(values[0])) return DT_STRING;
  return std::holds_alternative<bool>(values[0]) ? DT_BOOL : DT_INT32;
}

// `sizes` is "2x3", or empty for a scalar.
absl::StatusOr<Tensor> RandomFeed(absl::string_view sizes, DataType type) {
  Dims dims;
  for (const absl::string_view size : absl::StrSplit(sizes, 'x')) {
    if (sizes.empty()) break;
    if (!absl::SimpleAtoi(size, &dims.emplace_back()) || dims.back() < 0) {
      return InvalidArgument("\"random:\" takes sizes such as 1x28x28, got \"", sizes, "\"");
    }
  }
  return InventFeed(type == DT_INVALID ? DT_FLOAT : type, dims, 0);
}

}  // namespace

std::string FeedFile(const std::string& value) {
  if (value.starts_with('@')) return value.substr(1);
  const bool is_file = IsRecordFileName(value) || HasExtension(value, ".npy") ||
                       HasExtension(value, ".pb") || MessageFormatOf(value) == MessageFormat::kText;
  return is_file ? value : "";
}

absl::StatusOr<Tensor> ReadFeed(const std::string& value, DataType type) {
  const std::string file = FeedFile(value);
  if (value.starts_with('@')) {
    RUNNEL_ASSIGN_OR_RETURN(std::string bytes, ReadFile(file));
    return Tensor(std::move(bytes));
  }
  if (IsRecordFileName(file)) return ReadRecordFeed(file);
  if (HasExtension(file, ".npy")) return ReadNumPyFeed(file, type);
  if (!file.empty()) return ReadTensor(file);
  if (absl::string_view sizes = value; absl::ConsumePrefix(&sizes, "random:")) {
    return RandomFeed(sizes, type);
  }
  const Literal literal = ParseLiteral(value);
  if (!literal.is_json) {
    return InvalidArgument("the value is not a .npy file, a .pb or .tfrecord file, @FILE or JSON: ",
                           literal.error);
  }
  if (!literal.error.empty()) return InvalidArgument(literal.error);
  return Fill(type == DT_INVALID ? NaturalType(literal.values) : type, TensorShape(literal.shape),
              [&](int64_t i) { return literal.values[i]; });
}

absl::StatusOr<Tensor> InventFeed(DataType type, const PartialShape& shape, uint32_t seed) {
  if (shape.unknown_rank()) return InvalidArgument("its rank is unknown, so it needs a --feed");
  Dims sizes = shape.dim_sizes();
  std::ranges::replace(sizes, kUnknownDim, 1);
  std::mt19937 random(seed);
  return Fill(type, sizes, [&](int64_t) -> Scalar {
    if (type == DT_STRING) return std::string();
    if (DataTypeIsFloating(type)) return std::ldexp(random() >> 8, -24);
    return static_cast<int64_t>(random() % 2);
  });
}

}  // namespace runnel::cli
