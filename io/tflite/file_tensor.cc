#include "runnel/io/tflite/file_tensor.h"

#include <cmath>
#include <cstring>

namespace runnel::internal::tflite {
namespace {

PartialShape ReadShape(absl::Span<const int32_t> sizes, Allowance& allowance) {
  allowance.Spend(sizes.size(), sizeof(int64_t));
  const PartialShape shape(Dims(sizes.begin(), sizes.end()));
  Check(shape.Validate());
  return shape;
}

Quantization ReadQuantization(const schema::Quantization& table, const FileTensor& tensor,
                              Allowance& allowance) {
  if (!DataTypeIsInteger(tensor.type)) return {};
  if (table.other_scheme() != 0) {
    RefuseAsUnsupported("only quantisation per tensor or per channel is supported");
  }
  const absl::Span<const float> scales = Numbers(table.scale());
  // Old converters gave plain integers a scale of 0.
  if (scales.empty() || (scales.size() == 1 && scales[0] == 0)) return {};
  allowance.Spend(scales.size(), 8 * sizeof(float));
  const auto& zero_points = List(table.zero_point());
  if (zero_points.size() > 1 && zero_points.size() != scales.size()) {
    Refuse("it has ", scales.size(), " scales, but ", zero_points.size(), " zero points");
  }
  Quantization quantization{{scales.begin(), scales.end()}, std::vector<float>(scales.size())};
  const auto [low, high] = RangeOf(tensor.type);
  for (size_t i = 0; i < scales.size(); ++i) {
    if (!std::isfinite(scales[i]) || scales[i] < 0) {
      Refuse("a scale must be finite and not negative, got ", scales[i]);
    }
    int64_t zero = 0;
    if (zero_points.size() > 0) {
      std::memcpy(&zero, zero_points.Data() + (zero_points.size() > 1 ? i : 0) * sizeof zero,
                  sizeof zero);
    }
    const float rounded = quantization.zero_points[i] = static_cast<float>(zero);
    if (rounded < low || rounded > high) {
      Refuse("the zero point ", zero, " is outside the range of ", tensor.type);
    }
  }
  if (!quantization.is_per_channel()) return quantization;
  // Old converters gave a bias the axis of its filter.
  const int rank = tensor.stored_shape.rank();
  const int axis = rank == 1 ? 0 : table.axis();
  if (axis < 0 || tensor.stored_shape.dim(axis) != std::ssize(scales)) {
    Refuse("it has ", scales.size(), " scales for axis ", axis, " of the shape ",
           tensor.stored_shape);
  }
  quantization.shape.assign(rank - axis, 1);
  quantization.shape[0] = std::ssize(scales);
  return quantization;
}

}  // namespace

DataType DataTypeOf(schema::TensorType type) {
  // In the order of TensorType.
  static constexpr DataType kTypes[] = {
      DT_FLOAT,   DT_HALF,      DT_INT32,  DT_UINT8,  DT_INT64,      DT_STRING, DT_BOOL,
      DT_INT16,   DT_COMPLEX64, DT_INT8,   DT_DOUBLE, DT_COMPLEX128, DT_UINT64, DT_RESOURCE,
      DT_VARIANT, DT_UINT32,    DT_UINT16, DT_INT8,   DT_BFLOAT16};
  const auto index = static_cast<uint8_t>(type);
  if (index >= std::size(kTypes)) RefuseAsUnsupported("type number ", index, " is unknown");
  return kTypes[index];
}

FileTensor::FileTensor(const ModelFile& file, const schema::Tensor& tensor, Allowance& allowance)
    : table(&tensor),
      name(View(tensor.name())),
      type(DataTypeOf(tensor.type())),
      stored_shape(ReadShape(Numbers(tensor.shape()), allowance)),
      shape(stored_shape),
      bytes(file.BytesOf(tensor)) {
  allowance.Spend(2 * sizeof(FileTensor) + 4 * name.size());
  if (!Numbers(tensor.shape_signature()).empty() && !is_constant()) {
    shape = ReadShape(Numbers(tensor.shape_signature()), allowance);
    if (shape.rank() != stored_shape.rank()) {
      Refuse("its shape ", stored_shape, " and its signature ", shape, " differ in rank");
    }
  }
  if ((is_constant() || tensor.is_variable()) && !stored_shape.IsFullyDefined()) {
    Refuse("its shape must be known, got ", stored_shape);
  }
  quantization = ReadQuantization(OrDefaults(tensor.quantization()), *this, allowance);
}

}  // namespace runnel::internal::tflite
