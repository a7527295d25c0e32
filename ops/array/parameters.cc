#include "runnel/ops/array/parameters.h"

#include <algorithm>

#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

template <typename T>
Dims Widen(const Tensor& tensor) {
  const T* values = static_cast<const T*>(tensor.data());
  return Dims(values, values + tensor.NumElements());
}

}  // namespace

Dims ReadSignedInts(const Tensor& tensor) {
  if (tensor.dtype() == DT_INT8) return Widen<int8_t>(tensor);
  return tensor.dtype() == DT_INT16 ? Widen<int16_t>(tensor) : ReadInts(tensor);
}

PartialInts::PartialInts(ShapeContext& c, int input) : size_(c.input(input).num_elements()) {
  if (const Tensor* value = c.input_value(input)) {
    values_ = ReadSignedInts(*value);
    complete_ = true;
  } else if (std::optional<Dims> values = c.input_partial_ints(input)) {
    values_ = *std::move(values);
    complete_ = size_ == 0;
  }
}

PartialInts::PartialInts(const Tensor& tensor)
    : values_(ReadSignedInts(tensor)), size_(tensor.NumElements()), complete_(true) {}

PartialInts::~PartialInts() = default;

std::optional<int64_t> PartialInts::operator[](int64_t i) const {
  if (i < 0 || i >= std::ssize(values_)) return std::nullopt;
  if (!complete_ && values_[i] == kUnknownValue) return std::nullopt;
  return values_[i];
}

std::string PartialInts::DebugString() const {
  std::string text;
  for (int64_t i = 0; i < std::ssize(values_); ++i) {
    text += Text(i > 0 ? "," : "", (*this)[i] ? Text(values_[i]) : "?");
  }
  return Text("[", text, "]");
}

absl::StatusOr<std::optional<int64_t>> ScalarParameter(ShapeContext& c, int input,
                                                       absl::string_view name) {
  const PartialShape& shape = c.input(input);
  if (shape.rank() > 1 || !DimsAgree(shape.dim(0), 1)) {
    return InvalidArgument(name, " must be a scalar, got shape ", shape);
  }
  return PartialInts(c, input)[0];
}

absl::StatusOr<int> AxisParameter(ShapeContext& c, int input, const PartialShape& shape,
                                  absl::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<int64_t> axis, ScalarParameter(c, input, name));
  if (!axis && shape.rank() == 1) return 0;
  if (!axis || shape.unknown_rank()) return -1;
  return NormalizeAxis(*axis, shape.rank(), name);
}

absl::StatusOr<int> RankFromVector(ShapeContext& c, int vector, absl::string_view name) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(vector), 1, name));
  const int64_t length = c.input(vector).dim(0);
  if (!DimsAgree(length, c.input(0).rank()) || length > kMaxRank) {
    return InvalidArgument(name, " must have one element for each dimension of the input, got ",
                           length, " for shape ", c.input(0));
  }
  return static_cast<int>(MergeDims(length, c.input(0).rank()));
}

absl::Status CheckPairs(ShapeContext& c, int pairs, int64_t rows, absl::string_view name) {
  const PartialShape expected({rows, 2});
  if (!c.input(pairs).IsCompatibleWith(expected) || c.input(pairs).dim(0) > kMaxRank) {
    return InvalidArgument(name, " must have shape ", expected, ", got ", c.input(pairs));
  }
  const PartialInts values(c, pairs);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (values[i].value_or(0) < 0) {
      return InvalidArgument(name, " must not be negative, got ", values);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCountFits(int64_t count, DataType type, absl::string_view name) {
  if (type != DT_INT32 || count <= std::numeric_limits<int32_t>::max()) return absl::OkStatus();
  return InvalidArgument(name, " is int32, which cannot hold ", count);
}

std::string PositionText(int64_t flat, const TensorShape& shape) {
  if (shape.rank() == 0) return "";
  Dims position(shape.rank());
  for (int i = shape.rank() - 1; i >= 0; --i) {
    position[i] = flat % shape.dim(i);
    flat /= shape.dim(i);
  }
  return Text(position);
}

}  // namespace runnel::internal
