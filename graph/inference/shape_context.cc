#include "runnel/graph/inference/shape_context.h"

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// More than any shape, padding or permutation has.
constexpr int64_t kMaxUnknownValues = 1024;

}  // namespace

std::optional<Dims> ShapeContext::input_ints(int i) {
  const Tensor* value = IsIndex(input_type(i)) ? input_value(i) : nullptr;
  if (!value) return std::nullopt;
  return ReadInts(*value);
}

std::optional<int64_t> ShapeContext::input_int(int i) {
  if (input(i).num_elements() != 1) return std::nullopt;
  const std::optional<Dims> values = input_ints(i);
  if (!values) return std::nullopt;
  return values->front();
}

std::optional<Dims> ShapeContext::input_partial_ints(int i) {
  if (std::optional<Dims> values = input_ints(i)) return values;
  const int64_t count = input(i).num_elements();
  if (count < 0 || count > kMaxUnknownValues) return std::nullopt;
  return Dims(count, kUnknownValue);
}

absl::StatusOr<PartialShape> ShapeContext::input_as_shape(int i, absl::string_view name) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(input(i), 1, name));
  std::optional<Dims> sizes = input_partial_ints(i);
  if (!sizes) return PartialShape();
  // Where every value is known, the lowest number is a size like any other.
  const bool all_known = input_value(i) != nullptr;
  for (int64_t& size : *sizes) {
    if (size == kUnknownValue && !all_known) {
      size = kUnknownDim;
    } else if (size < 0) {
      return InvalidArgument(name, " must not hold a negative size, got ", size);
    }
  }
  PartialShape shape(*sizes);
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  return shape;
}

absl::Status UnchangedShape(ShapeContext& c) {
  c.set_output(0, c.input(0));
  return absl::OkStatus();
}

absl::Status ScalarShape(ShapeContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, PartialShape::Scalar());
  return absl::OkStatus();
}

}  // namespace runnel::internal
