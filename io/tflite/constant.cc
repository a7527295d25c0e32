#include "runnel/io/tflite/constant.h"

#include <cstring>

#include "runnel/io/tflite/sparse.h"
#include "runnel/simd/elementwise/convert.h"
#include "runnel/simd/movement/transpose.h"

namespace runnel::internal::tflite {
namespace {

template <typename T>
T ElementAt(absl::string_view bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
  return value;
}

// Two to a byte, the low half first.
std::string WidenInt4(absl::string_view packed, size_t count) {
  if (packed.size() != (count + 1) / 2) {
    Refuse(count, " elements of int4 need ", (count + 1) / 2, " bytes, got ", packed.size());
  }
  std::string wide(count, '\0');
  for (size_t i = 0; i < count; ++i) {
    const int nibble = static_cast<uint8_t>(packed[i / 2]) >> (i % 2 * 4) & 15;
    wide[i] = static_cast<char>((nibble ^ 8) - 8);
  }
  return wide;
}

// The number of strings, where each begins and where the last ends, and then their bytes.
TensorProto ReadStrings(absl::string_view bytes, const TensorShape& shape) {
  const size_t count = shape.num_elements();
  TensorProto tensor;
  tensor.set_dtype(DT_STRING);
  shape.AsProto(tensor.mutable_tensor_shape());
  if (count > 0 && (bytes.size() / 4 < count + 2 || ElementAt<uint32_t>(bytes, 0) != count)) {
    Refuse(bytes.size(), " bytes do not hold the ", count, " strings of the shape ", shape);
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t begin = ElementAt<uint32_t>(bytes, i + 1), end = ElementAt<uint32_t>(bytes, i + 2);
    if (begin > end || end > bytes.size()) {
      Refuse("string ", i, " goes from byte ", begin, " to ", end, " of ", bytes.size());
    }
    tensor.add_string_val(bytes.data() + begin, end - begin);
  }
  return tensor;
}

}  // namespace

Constant::Constant(const FileTensor& tensor, Allowance& allowance)
    : allowance_(&allowance),
      type_(tensor.type),
      shape_(tensor.stored_shape),
      quantization_(tensor.quantization),
      file_bytes_(tensor.bytes) {
  allowance.Spend(file_bytes_.size() + 8 * quantization_.scales.size(),
                  type_ == DT_STRING ? 16 : 1);
  if (type_ == DT_STRING) return;
  const size_t element_bytes = DataTypeSize(type_);
  if (element_bytes == 0) RefuseAsUnsupported("constants of type ", type_, " are not supported");
  if (tensor.table->type() == schema::TensorType::INT4) {
    SetBytes(WidenInt4(file_bytes_, shape_.num_elements()));
  } else if (const schema::Sparsity* sparsity = tensor.table->sparsity()) {
    SetBytes(Densify(*sparsity, shape_, element_bytes, file_bytes_, allowance));
  }
  if (bytes().size() != shape_.num_elements() * element_bytes) {
    Refuse("a constant of ", type_, shape_, " needs ", shape_.num_elements() * element_bytes,
           " bytes, but its buffer has ", bytes().size());
  }
}

void Constant::SetBytes(std::string bytes) {
  own_bytes_ = std::move(bytes);
  file_bytes_ = {};
}

Dims Constant::Integers() const {
  if (type_ != DT_INT32 && type_ != DT_INT64) Refuse("expected int32 or int64, got ", type_);
  Dims values(shape_.num_elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = type_ == DT_INT32 ? ElementAt<int32_t>(bytes(), i) : ElementAt<int64_t>(bytes(), i);
  }
  return values;
}

void Constant::Widen() {
  if (type_ != DT_HALF && type_ != DT_BFLOAT16) return;
  const size_t count = shape_.num_elements();
  allowance_->Spend(count, sizeof(float));
  if (reinterpret_cast<uintptr_t>(bytes().data()) % 2 != 0) SetBytes(std::string(bytes()));
  std::string wide(count * sizeof(float), '\0');
  (type_ == DT_HALF ? simd::HalfToFloat : simd::Bfloat16ToFloat)(
      reinterpret_cast<const uint16_t*>(bytes().data()), reinterpret_cast<float*>(wide.data()),
      count);
  SetBytes(std::move(wide));
  type_ = DT_FLOAT;
}

void Constant::ReadAsSigned() {
  if (type_ != DT_UINT8) return;
  type_ = DT_INT8;
  std::ranges::fill(quantization_.zero_points, 0.f);
}

void Constant::MoveFirstAxisTo(int axis) {
  if (shape_.rank() <= axis || type_ == DT_STRING) {
    Refuse("weights must be numbers of rank ", axis + 1, " or more, got ", type_, shape_);
  }
  const int64_t rows = shape_.dim(0), columns = shape_.Count(1, axis + 1);
  const int64_t run = shape_.Count(axis + 1) * DataTypeSize(type_);
  if (rows > 1 && columns > 1 && run > 0) {
    const char* source = bytes().data();
    std::string moved(bytes().size(), '\0');
    if (run == DataTypeSize(type_)) {
      simd::TransposeMatrix(run, rows, columns, source, columns, moved.data(), rows);
    } else {
      for (int64_t i = 0; i < rows * columns; ++i) {
        std::memcpy(&moved[(i % columns * rows + i / columns) * run], source + i * run, run);
      }
    }
    SetBytes(std::move(moved));
  }
  const auto move_axis = [&](Dims sizes) {
    sizes.insert(sizes.begin(), shape_.rank() - sizes.size(), 1);
    std::rotate(sizes.begin(), sizes.begin() + 1, sizes.begin() + axis + 1);
    return sizes;
  };
  shape_ = move_axis(shape_.dim_sizes());
  if (!quantization_.is_per_channel()) return;
  Dims& sizes = quantization_.shape = move_axis(quantization_.shape);
  while (sizes[0] == 1) sizes.erase(sizes.begin());
}

void Constant::SplitChannels(int64_t outer) {
  const int64_t channels = shape_.dim(-1);
  if (shape_.rank() != 4 || shape_.dim(0) != 1 || outer <= 0 || channels % outer != 0 ||
      quantization_.shape.size() > 1) {
    Refuse("a depthwise filter for ", outer, " channels must have the shape [1,height,width,n*",
           outer, "], with any scales along its last axis, got ", shape_);
  }
  shape_ = {shape_.dim(1), shape_.dim(2), outer, channels / outer};
  if (quantization_.is_per_channel()) quantization_.shape = {outer, channels / outer};
}

void Constant::GiveEachRowAScale() {
  if (!quantization_ || std::ssize(quantization_.shape) == shape_.rank()) return;
  if (quantization_.is_per_channel()) Refuse("scales must go along the first axis of ", shape_);
  allowance_->Spend(shape_.dim(0), 2 * sizeof(float));
  quantization_.scales.resize(shape_.dim(0), float{quantization_.scales[0]});
  quantization_.zero_points.resize(shape_.dim(0), float{quantization_.zero_points[0]});
  quantization_.shape.assign(shape_.rank(), 1);
}

void Constant::Append(Constant next) {
  if (type_ != next.type_ || type_ == DT_STRING || shape_.rank() == 0 || shape_.dim(0) == 0 ||
      next.shape_.rank() != shape_.rank() || shape_.Subshape(1) != next.shape_.Subshape(1) ||
      !quantization_ != !next.quantization_) {
    Refuse("the gates' weights must be alike, got ", type_, shape_, " and ", next.type_,
           next.shape_);
  }
  GiveEachRowAScale();
  next.GiveEachRowAScale();
  if (own_bytes_.empty()) SetBytes(std::string(file_bytes_));
  own_bytes_.append(next.bytes().data(), next.bytes().size());
  shape_.set_dim(0, shape_.dim(0) + next.shape_.dim(0));
  if (!quantization_) return;
  const auto append = [](std::vector<float>& to, const std::vector<float>& more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  append(quantization_.scales, next.quantization_.scales);
  append(quantization_.zero_points, next.quantization_.zero_points);
  quantization_.shape[0] = shape_.dim(0);
}

Value Constant::WriteStored(NodeWriter& graph) && {
  if (type_ == DT_STRING) return graph.Const(ReadStrings(bytes(), shape_));
  if (own_bytes_.empty()) SetBytes(std::string(file_bytes_));
  return graph.Const(type_, shape_.dim_sizes(), std::move(own_bytes_));
}

Value Constant::WriteReal(NodeWriter& graph) && {
  const Quantization quantization = std::move(quantization_);
  return Dequantize(graph, std::move(*this).WriteStored(graph), quantization);
}

}  // namespace runnel::internal::tflite
