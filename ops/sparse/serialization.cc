// A sparse tensor as three elements: its indices, its values and its shape, each as the bytes of a
// TensorProto or in a variant.

#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <string>

#include "google/protobuf/io/coded_stream.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/lists/boxed_tensor.h"
#include "runnel/ops/lists/elements.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel::internal {
namespace {

using Parts = std::array<Tensor, 3>;

constexpr double kPartsNanoseconds = 500;

// The tags of a TensorProto's fields, and of those within its shape.
constexpr char kType = 0x08, kShape = 0x12, kDim = 0x12, kSize = 0x08, kContent = 0x22;

// TensorFlow's very bytes. Unlike SerializeTensor, it puts even strings in tensor_content: first
// their lengths, then their text.
void Encode(const Tensor& tensor, std::string& bytes) {
  std::string shape, size, lengths;
  for (const int64_t dim : tensor.shape().dim_sizes()) {
    size.assign(dim > 0, kSize);
    if (dim > 0) AppendVarint(dim, size);
    shape.append({kDim, static_cast<char>(size.size())}).append(size);
  }
  const auto* const texts = static_cast<const std::string*>(tensor.data());
  const int64_t num_texts = tensor.dtype() == DT_STRING ? tensor.NumElements() : 0;
  const absl::string_view numbers = tensor.tensor_data();
  size_t content = numbers.size();
  for (const int64_t i : Watched(num_texts)) {
    AppendVarint(texts[i].size(), lengths);
    content += texts[i].size();
  }
  content += lengths.size();
  constexpr size_t kLongestTags = 16;
  AnnounceText(content + shape.size() + kLongestTags);
  bytes.reserve(content + shape.size() + kLongestTags);
  bytes.append({kType, static_cast<char>(tensor.dtype()), kShape, static_cast<char>(shape.size())});
  bytes += shape;
  if (content == 0) return;
  bytes += kContent;
  AppendVarint(content, bytes);
  bytes += lengths;
  for (const int64_t i : Watched(num_texts, 20)) bytes += texts[i];
  for (const auto [at, count] : Pieces(std::ssize(numbers), kByteNanoseconds)) {
    bytes.append(numbers.data() + at, count);
  }
}

// The inverse for a vector or a matrix of numbers, which is much quicker than parsing a message.
// Empty if the bytes are anything else.
std::optional<Tensor> Decode(absl::string_view bytes) {
  if (bytes.size() > INT_MAX) return std::nullopt;
  const auto length = static_cast<int>(bytes.size());
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                length);
  const auto read = [&](char tag, int& value) {
    return stream.ExpectTag(tag) && stream.ReadVarintSizeAsInt(&value);
  };
  int code = 0, shape_bytes = 0, content_bytes = 0;
  if (!read(kType, code) || !DataType_IsValid(code) || !read(kShape, shape_bytes))
    return std::nullopt;
  const int shape_start = stream.CurrentPosition();
  TensorShape shape;
  for (int dim_bytes = 0; shape.rank() < 2 && read(kDim, dim_bytes);) {
    const int start = stream.CurrentPosition();
    int size = 0;
    if (dim_bytes > 0 && !(read(kSize, size) && stream.CurrentPosition() - start == dim_bytes))
      return std::nullopt;
    shape.AddDim(size);
  }
  if (stream.CurrentPosition() - shape_start != shape_bytes) return std::nullopt;
  if (stream.CurrentPosition() < length && !read(kContent, content_bytes)) return std::nullopt;
  const auto type = static_cast<DataType>(code);
  const int each = type == DT_BOOL ? 0 : DataTypeSize(type);
  if (each == 0 || length - stream.CurrentPosition() != content_bytes ||
      content_bytes % each != 0 || shape.num_elements() != content_bytes / each) {
    return std::nullopt;
  }
  absl::StatusOr<Tensor> tensor = Tensor::Allocate(type, shape);
  if (!tensor.ok()) return std::nullopt;
  WatchedCopy(bytes.data() + stream.CurrentPosition(), content_bytes,
              static_cast<char*>(tensor->data()));
  return *std::move(tensor);
}

// Writes row `row` of output 0.
void Store(const Parts& parts, KernelContext& c, int64_t row) {
  for (int i = 0; i < 3; ++i) {
    if (c.output_tensor(0).dtype() == DT_VARIANT) {
      c.output<Handle>()[3 * row + i] = BoxedTensor::Make(parts[i]);
    } else {
      Encode(parts[i], c.output<std::string>()[3 * row + i]);
    }
  }
}

absl::Status CheckValueType(DataType type) {
  if (!IsHandle(type)) return absl::OkStatus();
  return InvalidArgument("the values cannot be of type ", type);
}

absl::Status SerializeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckSparseInputs(c, 0).status());
  c.set_output(0, {3});
  return CheckValueType(c.input_type(1));
}

absl::Status Serialize(KernelContext& c, const AttrMap&) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {3}));
  Store({c.input_tensor(0), c.input_tensor(1), c.input_tensor(2)}, c, 0);
  return absl::OkStatus();
}

absl::Status SerializeManyShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  if (size.rank == 0 || size.rank == 1) {
    return InvalidArgument("the sparse tensor must have rank 2 or more, got ", size.rank);
  }
  c.set_output(0, {kUnknownDim, 3});
  return CheckValueType(c.input_type(1));
}

absl::Status SerializeMany(KernelContext& c, const AttrMap&) {
  const int64_t rank = c.input_tensor(0).dim_size(1);
  const SparseIndices indices{c.input<int64_t>(0), c.input_tensor(0).dim_size(0), rank};
  const IndexSpan shape(c.input<int64_t>(2), rank);
  RUNNEL_RETURN_IF_ERROR(CheckIndicesInside(indices, shape));
  RUNNEL_RETURN_IF_ERROR(CheckIndicesRise(indices));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor inner,
                          Tensor::Allocate(DT_INT64, {indices.count, rank - 1}));
  auto* next = static_cast<int64_t*>(inner.data());
  for (const int64_t i : Watched(indices.count, indices.nanoseconds())) {
    for (const int64_t place : indices[i].subspan(1)) *next++ = place;
  }
  RUNNEL_RETURN_IF_ERROR(CheckRoomFor("serialising rows", shape[0], sizeof(Parts)));
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {shape[0], 3}));
  Parts parts = {Tensor(), Tensor(), Rows(c.input_tensor(2), 1, rank - 1)};
  int64_t end = 0;
  for (const int64_t row : Watched(shape[0], kPartsNanoseconds)) {
    const int64_t begin = end;
    while (end < indices.count && indices[end][0] == row) NoteStep(end++);
    parts[0] = Rows(inner, begin, end - begin);
    parts[1] = Rows(c.input_tensor(1), begin, end - begin);
    Store(parts, c, row);
  }
  return absl::OkStatus();
}

absl::Status DeserializeShape(ShapeContext& c) {
  const PartialShape& serialized = c.input(0);
  if (serialized.rank() == 0 || !DimsAgree(serialized.dim(-1), 3)) {
    return InvalidArgument("the last dimension of serialized_sparse must be 3, got ", serialized);
  }
  if (serialized.num_elements() == 0) {
    return InvalidArgument("serialized_sparse must hold a tensor, got shape ", serialized);
  }
  c.set_output(0, {kUnknownDim, kUnknownDim});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {kUnknownDim});
  return CheckValueType(c.output_type(1));
}

absl::Status DeserializeManyShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 2, "serialized_sparse"));
  return DeserializeShape(c);
}

// `proto` is only for reuse.
absl::StatusOr<Tensor> Load(const Tensor& serialized, int64_t i, TensorProto& proto) {
  if (serialized.dtype() == DT_VARIANT) {
    RUNNEL_ASSIGN_OR_RETURN(const BoxedTensor* box,
                            BoxedTensor::In(static_cast<const Handle*>(serialized.data())[i]));
    if (box->splits.empty()) return box->values;
    return InvalidArgument("element ", i, " holds a ragged tensor");
  }
  const std::string& bytes = static_cast<const std::string*>(serialized.data())[i];
  if (std::optional<Tensor> tensor = Decode(bytes)) return *std::move(tensor);
  RUNNEL_RETURN_IF_ERROR(ParseMessage(bytes, MessageFormat::kBinary, "serialized_sparse", proto));
  NoteWork(static_cast<double>(bytes.size()) * kByteNanoseconds);
  // A proto repeats its last value, so a few bytes could ask for all the memory there is.
  constexpr int64_t kMostRepeats = 1024;
  const TensorShape shape(proto.tensor_shape());
  if (shape.num_elements() > std::ssize(bytes) + kMostRepeats) {
    return InvalidArgument("element ", i, " has ", bytes.size(), " bytes, too few for shape ",
                           shape);
  }
  return TensorFromProto(proto);
}

// An error unless the parts are a sparse tensor of `type`, with the rank of `first`.
absl::Status CheckParts(const Parts& parts, DataType type, const Parts& first) {
  if (parts[0].dtype() != DT_INT64 || parts[1].dtype() != type || parts[2].dtype() != DT_INT64) {
    return InvalidArgument("the indices, values and shape must be of types int64, ", type,
                           " and int64, got ", parts[0].dtype(), ", ", parts[1].dtype(), " and ",
                           parts[2].dtype());
  }
  RUNNEL_RETURN_IF_ERROR(
      CheckSparseTensor(parts[0].shape(), parts[1].shape(), parts[2].shape()).status());
  if (parts[2].NumElements() == first[2].NumElements()) return absl::OkStatus();
  return InvalidArgument("the sparse tensors must have one rank, got ", first[2].NumElements(),
                         " and ", parts[2].NumElements());
}

// The result's shape is that of the batch, and then the largest size on each axis.
absl::Status Deserialize(KernelContext& c, const AttrMap& attrs) {
  const Tensor& serialized = c.input_tensor(0);
  const DataType type = attrs["dtype"].Type();
  CountedVector<Parts> all;
  all.reserve(serialized.NumElements() / 3);
  TensorProto proto;
  int64_t entries = 0;
  for (const int64_t row : Watched(serialized.NumElements() / 3, kPartsNanoseconds)) {
    Parts& parts = all.emplace_back();
    for (int i = 0; i < 3; ++i) {
      RUNNEL_ASSIGN_OR_RETURN(parts[i], Load(serialized, 3 * row + i, proto));
    }
    RUNNEL_RETURN_IF_ERROR(CheckParts(parts, type, all[0]));
    entries = AddDims(entries, parts[1].NumElements());
  }
  const int outer = serialized.dims() - 1;
  const int64_t inner = all[0][2].NumElements(), rank = outer + inner;
  RUNNEL_RETURN_IF_ERROR(EntryMover(rank, type).Allocate(c, entries).status());
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(2, {rank}));
  int64_t* const sizes = c.output<int64_t>(2);
  std::copy_n(serialized.shape().dim_sizes().begin(), outer, sizes);
  WatchedCopy(static_cast<const int64_t*>(all[0][2].data()), inner, sizes + outer);
  Dims place(outer, 0);
  int64_t* next = c.output<int64_t>(0);
  char* values = c.output<char>(1);
  for (const Parts& parts : all) {
    const SparseIndices own{static_cast<int64_t*>(parts[0].data()), parts[1].NumElements(), inner};
    for (const int64_t axis : Watched(inner, kPartsNanoseconds)) {
      sizes[outer + axis] =
          std::max(sizes[outer + axis], static_cast<int64_t*>(parts[2].data())[axis]);
    }
    for (const int64_t i : Watched(own.count, own.nanoseconds() + outer)) {
      for (const int64_t each : place) *next++ = each;
      for (const int64_t each : own[i]) *next++ = each;
    }
    CopyElements(type, parts[1].data(), own.count, values);
    values += parts[1].TotalBytes();
    for (int axis = outer - 1; axis >= 0 && ++place[axis] == sizes[axis];) place[axis--] = 0;
  }
  return absl::OkStatus();
}

OpBuilder DefineSerializer(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("sparse_indices: int64")
      .Input("sparse_values: T")
      .Input("sparse_shape: int64")
      .Output("serialized_sparse: out_type")
      .Attr("T: type")
      .Attr("out_type: {string, variant} = DT_STRING")
      .TakesHandles();
  return op;
}

OpBuilder DefineDeserializer(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Output("sparse_indices: int64")
      .Output("sparse_values: dtype")
      .Output("sparse_shape: int64")
      .Attr("dtype: type")
      .Kernel(OnTensors(Deserialize));
  return op;
}

}  // namespace

void RegisterSparseSerializationOps(OpRegistry& registry) {
  DefineSerializer(registry, "SerializeSparse")
      .Doc("Gives a sparse tensor as a vector of three strings or variants.")
      .Shape(SerializeShape)
      .Kernel(OnTensors(Serialize));
  DefineSerializer(registry, "SerializeManySparse")
      .Doc("Gives each row of a sparse tensor as a row of three strings or variants.")
      .Shape(SerializeManyShape)
      .Kernel(OnTensors(SerializeMany));
  DefineDeserializer(registry, "DeserializeSparse")
      .Doc("Stacks the sparse tensors that the innermost rows of strings or variants stand for.")
      .Input("serialized_sparse: Tserialized")
      .Attr("Tserialized: {string, variant} = DT_STRING")
      .TakesHandles()
      .Shape(DeserializeShape);
  DefineDeserializer(registry, "DeserializeManySparse")
      .Doc("Stacks the sparse tensors that the rows of a matrix of strings stand for.")
      .Input("serialized_sparse: string")
      .Shape(DeserializeManyShape);
}

}  // namespace runnel::internal
