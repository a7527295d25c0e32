#include "runnel/cli/feed_value.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runnel/base/files/file.h"
#include "runnel/cli/literal.h"
#include "runnel/cli/records.h"
#include "runnel/io/messages/message_format.h"
#include "runnel/io/tensor_file.h"
#include "runnel/tensor/conversion.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::cli {
namespace {

using internal::Conversion;
using internal::Number;

// For a value that is not a string.
Number NumberOf(const Scalar& value) {
  return std::visit(
      []<typename T>(const T& held) -> Number {
        if constexpr (std::is_same_v<T, std::string>) {
          return {};
        } else {
          return {static_cast<long double>(held), DataTypeToEnum<T>::value};
        }
      },
      value);
}

absl::StatusOr<Tensor> FromLiteral(DataType type, const Literal& literal) {
  const std::vector<Scalar>& values = literal.values;
  const TensorShape shape(literal.shape);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::holds_alternative<std::string>(values[i]) == (type == DT_STRING)) continue;
    return InvalidArgument("the input is ", type, ", but element ", i, " is ",
                           type == DT_STRING ? "not a string" : "a string");
  }
  if (type != DT_STRING) {
    return internal::TensorOfNumbers(type, shape, Conversion::kRoundToFloat,
                                     [&](int64_t i) { return NumberOf(values[i]); });
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  std::ranges::transform(values, tensor.flat<std::string>().begin(),
                         [](const Scalar& value) { return std::get<std::string>(value); });
  return tensor;
}

absl::StatusOr<Tensor> ReadNumPyFeed(const std::string& path, DataType type) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, ReadTensor(path));
  if (type == DT_INVALID || type == tensor.dtype()) return tensor;
  return internal::Converted(tensor, type, Conversion::kRoundToFloat);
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
  return FromLiteral(type == DT_INVALID ? NaturalType(literal.values) : type, literal);
}

absl::StatusOr<Tensor> InventFeed(DataType type, const PartialShape& shape, uint32_t seed) {
  if (shape.unknown_rank()) return InvalidArgument("its rank is unknown, so it needs a --feed");
  Dims sizes = shape.dim_sizes();
  std::ranges::replace(sizes, kUnknownDim, 1);
  if (type == DT_STRING) return Tensor::Allocate(type, sizes);
  std::mt19937 random(seed);
  return internal::TensorOfNumbers(type, sizes, Conversion::kRoundToFloat, [&](int64_t) -> Number {
    if (DataTypeIsFloating(type)) return {std::ldexp(random() >> 8, -24), DT_DOUBLE};
    return {static_cast<long double>(random() % 2), DT_INT64};
  });
}

}  // namespace runnel::cli
