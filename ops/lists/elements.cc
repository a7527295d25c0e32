#include "runnel/ops/lists/elements.h"

#include <algorithm>
#include <cstring>

#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

// Fills `count` elements of `target`, from `offset` on, with `source`; with zeros if that is unset.
void Place(const Tensor& source, int64_t count, Tensor& target, int64_t offset) {
  if (target.dtype() == DT_STRING) {
    const auto* texts = static_cast<const std::string*>(source.data());
    for (const int64_t i : Watched(source.NumElements())) {
      AnnounceText(texts[i].size());
      static_cast<std::string*>(target.data())[offset + i] = texts[i];
    }
    return;
  }
  if (IsHandle(target.dtype())) {
    WatchedCopy(static_cast<const Handle*>(source.data()), source.NumElements(),
                static_cast<Handle*>(target.data()) + offset);
    return;
  }
  const size_t size = DataTypeSize(target.dtype());
  char* const to = static_cast<char*>(target.data()) + offset * size;
  if (source.IsInitialized()) {
    WatchedCopy(static_cast<const char*>(source.data()), count * size, to);
  } else {
    WatchedFill(to, count * size);
  }
}

absl::Status UnknownShape(const PartialShape& shape) {
  return InvalidArgument(
      "no element that is set gives the elements' shape, which is only known as ", shape);
}

}  // namespace

KernelFactory::Function OnTensors(absl::Status (*run)(KernelContext&, const AttrMap&)) {
  return [run](KernelSetup& s) -> Kernel {
    s.UseTensors();
    s.set_flops(1);
    return [run, attrs = s.attrs()](KernelContext& c) { return run(c, attrs); };
  };
}

absl::Status CheckScalars(const ShapeContext& c,
                          std::initializer_list<std::pair<int, const char*>> names) {
  for (const auto& [input, name] : names)
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(input), 0, name));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ScatteredRows(const ShapeContext& c, int tensor, int indices) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(tensor), 1, "the tensor"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(indices), 1, "indices"));
  if (!DimsAgree(c.input(tensor).dim(0), c.input(indices).dim(0))) {
    return InvalidArgument("there must be an index for each row: the tensor is ", c.input(tensor),
                           ", indices is ", c.input(indices));
  }
  return MergeDims(c.input(tensor).dim(0), c.input(indices).dim(0));
}

absl::Status CheckIndex(int64_t index, int64_t size) {
  if (index >= 0 && index < size) return absl::OkStatus();
  return InvalidArgument("index ", index, " is not in [0, ", size, ")");
}

absl::Status CheckElement(DataType declared_type, const PartialShape& declared_shape, DataType type,
                          const PartialShape& shape) {
  if (type != declared_type) {
    return InvalidArgument("the elements are of type ", declared_type, ", not ", type);
  }
  if (declared_shape.IsCompatibleWith(shape)) return absl::OkStatus();
  return InvalidArgument("the elements have shape ", declared_shape, ", not ", shape);
}

absl::Status Refine(PartialShape& shape, const PartialShape& other) {
  if (!shape.IsCompatibleWith(other)) {
    return InvalidArgument("the elements must have one shape, got ", shape, " and ", other);
  }
  if (!shape.IsFullyDefined()) shape = MergeShapes(shape, other);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Zeros(DataType type, const PartialShape& shape) {
  if (type == DT_RESOURCE || (type == DT_VARIANT && shape.rank() <= 0))
    return MakeHandle(type, nullptr);
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  if (!shape.IsFullyDefined()) return UnknownShape(shape);
  RUNNEL_ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(type, TensorShape(shape)));
  Place(Tensor(), zeros.NumElements(), zeros, 0);
  return zeros;
}

absl::StatusOr<Tensor> StackElements(const TensorSequence& elements, DataType type,
                                     PartialShape shape) {
  RUNNEL_RETURN_IF_ERROR(elements.ForEachShape(
      [&](int64_t, const Tensor& element) { return Refine(shape, element.shape()); }));
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  if (type == DT_RESOURCE) return InvalidArgument("elements of type resource cannot be stacked");
  if (type == DT_VARIANT && shape.unknown_rank()) shape = PartialShape::Scalar();
  if (!shape.IsFullyDefined()) return UnknownShape(shape);
  const TensorShape stacked_shape(Concatenate({elements.size()}, shape));
  if (std::optional<Tensor> whole = elements.whole()) return *std::move(whole);
  if (elements.size() == 1 && elements.Get(0).IsInitialized() && stacked_shape.IsFullyDefined()) {
    return elements.Get(0).Reshaped(stacked_shape);
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor stacked, Tensor::Allocate(type, stacked_shape));
  const int64_t each = shape.num_elements();
  for (int64_t i = 0; each > 0 && i < elements.size(); ++i) {
    Place(elements.Get(i), each, stacked, i * each);
  }
  return stacked;
}

absl::Status ConcatElements(const TensorSequence& elements, DataType type, PartialShape shape,
                            absl::Span<const int64_t> unset_lengths, KernelContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "an element"));
  PartialShape row = shape.Subshape(1);
  std::optional<int64_t> common_length;
  RUNNEL_RETURN_IF_ERROR(elements.ForEachShape([&](int64_t, const Tensor& element) {
    RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(element.shape(), 1, "an element"));
    RUNNEL_RETURN_IF_ERROR(CheckElement(type, shape, type, element.shape()));
    const int64_t length = element.dim_size(0);
    common_length = common_length.value_or(length) == length ? length : kUnknownDim;
    return Refine(row, element.shape().Subshape(1));
  }));
  RUNNEL_RETURN_IF_ERROR(row.Validate());
  if (!row.IsFullyDefined()) return UnknownShape(shape);

  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {elements.size()}));
  int64_t* const lengths = c.output<int64_t>(1);
  int64_t total = 0;
  for (const int64_t i : Watched(elements.size())) {
    const Tensor element = elements.Get(i);
    lengths[i] = element.IsInitialized()         ? element.dim_size(0)
                 : i < std::ssize(unset_lengths) ? unset_lengths[i]
                                                 : common_length.value_or(shape.dim(0));
    if (lengths[i] < 0) return InvalidArgument("element ", i, " is unset and has no known length");
    total = AddDims(total, std::min(lengths[i], kMaxElements + 1));
  }
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, TensorShape(Concatenate({total}, row))));
  for (int64_t i = 0, offset = 0; row.num_elements() > 0 && i < elements.size(); ++i) {
    const int64_t count = lengths[i] * row.num_elements();
    Place(elements.Get(i), count, c.output_tensor(0), offset);
    offset += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorSequence> SplitElements(const Tensor& tensor, const Tensor& lengths) {
  TensorSequence pieces;
  int64_t begin = 0;
  for (const int64_t length : lengths.flat<int64_t>()) {
    if (length < 0 || length > tensor.dim_size(0) - begin) break;
    pieces.Append(Rows(tensor, begin, length));
    begin += length;
  }
  if (pieces.size() == lengths.NumElements() && begin == tensor.dim_size(0)) return pieces;
  return InvalidArgument("lengths must not be negative, and must add up to the ",
                         tensor.dim_size(0), " rows of the tensor, got ",
                         lengths.SummarizeValue(10));
}

}  // namespace runnel::internal
