// The ops that turn one tensor into many elements of a list, or many elements into one tensor.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/lists/list_access.h"
#include "runnel/ops/lists/register.h"

namespace runnel::internal {
namespace {

absl::Status CheckRows(const TensorList& list, const Tensor& tensor) {
  return CheckElement(list.type, list.element_shape, tensor.dtype(), tensor.shape().Subshape(1));
}

absl::Status FromTensorShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "tensor"));
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, NewListContents(c, 1));
  contents.stored.reset();  // The rows fit whatever a run declares.
  RUNNEL_RETURN_IF_ERROR(Store(c.input(0).Subshape(1), contents));
  contents.length = c.input(0).dim(0);
  c.set_output_contents(0, contents);
  return absl::OkStatus();
}

absl::Status FromTensor(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(TensorList list, NewList(c.input_tensor(1), attrs));
  RUNNEL_RETURN_IF_ERROR(CheckRows(list, c.input_tensor(0)));
  list.elements = TensorSequence::RowsOf(c.input_tensor(0));
  return SetListOutput(c, std::move(list));
}

absl::Status StackShape(ShapeContext& c) {
  const int64_t expected = c.attr("num_elements").Int();
  if (expected < -1) return InvalidArgument("num_elements must be -1 or more, got ", expected);
  RUNNEL_ASSIGN_OR_RETURN(const Contents contents, ListContents(c));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape element, ReadShape(c, contents, 1));
  c.set_output(0, Concatenate({MergeDims(expected, contents.length)}, element));
  return absl::OkStatus();
}

absl::Status OutputStacked(KernelContext& c, const TensorList& list, const TensorSequence& elements,
                           const Tensor& element_shape) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, ElementShape(list, element_shape));
  RUNNEL_ASSIGN_OR_RETURN(Tensor stacked, StackElements(elements, list.type, shape));
  return c.set_output(0, std::move(stacked));
}

absl::Status Stack(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, attrs));
  const int64_t expected = attrs["num_elements"].Int();
  if (!DimsAgree(expected, list->elements.size())) {
    return InvalidArgument("num_elements is ", expected, ", but the list has ",
                           list->elements.size(), " elements");
  }
  return OutputStacked(c, *list, list->elements, c.input_tensor(1));
}

absl::Status GatherShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Contents contents, ListContents(c));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape element, ReadShape(c, contents, 2));
  c.set_output(0, Concatenate({c.input(1).dim(0)}, element));
  return CheckRank(c.input(1), 1, "indices");
}

absl::Status Gather(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, attrs));
  const auto indices = c.input_tensor(1).flat<int32_t>();
  TensorSequence picked;
  picked.Resize(indices.size());
  for (const int64_t i : Watched(indices.size())) {
    RUNNEL_RETURN_IF_ERROR(CheckIndex(indices[i], list->elements.size()));
    Tensor element = list->elements.Get(indices[i]);
    if (element.IsInitialized()) picked.Set(i, std::move(element));
  }
  return OutputStacked(c, *list, picked, c.input_tensor(2));
}

// The list grows to hold every index. Of two rows with one index, the later stays.
absl::Status OutputScattered(KernelContext& c, TensorList list, const Tensor& tensor,
                             const Tensor& indices) {
  RUNNEL_RETURN_IF_ERROR(CheckRows(list, tensor));
  int64_t row = 0;
  for (const int64_t index : indices.flat<int32_t>()) {
    if (index < 0) return InvalidArgument("indices must not be negative, got ", index);
    list.elements.Resize(std::max(list.elements.size(), index + 1));
    list.elements.Set(index, Row(tensor, row++));
  }
  return SetListOutput(c, std::move(list));
}

absl::Status ScatterShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(ScatteredRows(c, 0, 1).status());
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, NewListContents(c, 2));
  contents.stored.reset();  // The rows fit whatever a run declares.
  RUNNEL_RETURN_IF_ERROR(Store(c.input(0).Subshape(1), contents));
  contents.length = kUnknownDim;
  if (c.num_inputs() > 3) {
    RUNNEL_RETURN_IF_ERROR(CheckScalars(c, {{3, "num_elements"}}));
    contents.length = std::max(c.input_int(3).value_or(kUnknownDim), kUnknownDim);
  }
  c.set_output_contents(0, contents);
  return absl::OkStatus();
}

absl::Status ScatterWithin(int64_t length, KernelContext& c, const AttrMap& attrs) {
  if (length < -1) return InvalidArgument("num_elements must be -1 or more, got ", length);
  RUNNEL_ASSIGN_OR_RETURN(TensorList list, NewList(c.input_tensor(2), attrs));
  if (length >= 0) {
    list.elements.Resize(length);
    for (const int64_t i : Watched(c.input_tensor(1).NumElements())) {
      RUNNEL_RETURN_IF_ERROR(CheckIndex(c.input<int32_t>(1)[i], length));
    }
  }
  return OutputScattered(c, std::move(list), c.input_tensor(0), c.input_tensor(1));
}

absl::Status ScatterIntoShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(ScatteredRows(c, 1, 2).status());
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, ListContents(c));
  RUNNEL_RETURN_IF_ERROR(Store(c.input(1).Subshape(1), contents));
  const std::optional<Dims> indices = c.input_ints(2);
  if (!indices) contents.length = kUnknownDim;
  if (contents.length >= 0) {
    for (const int64_t index : *indices) contents.length = std::max(contents.length, index + 1);
  }
  c.set_output_contents(0, contents);
  return absl::OkStatus();
}

absl::Status ScatterInto(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, attrs));
  return OutputScattered(c, *list, c.input_tensor(1), c.input_tensor(2));
}

PartialShape OfAnyLength(PartialShape shape) {
  shape.set_dim(0, kUnknownDim);
  return shape;
}

absl::Status SetConcatShapes(ShapeContext& c, const Contents& contents, PartialShape element,
                             bool has_other_lengths) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(element, 1, "an element"));
  element.set_dim(0,
                  has_other_lengths ? kUnknownDim : MultiplyDims(element.dim(0), contents.length));
  c.set_output(0, std::move(element));
  c.set_output(1, {contents.length});
  return absl::OkStatus();
}

absl::Status ConcatShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Contents contents, ListContents(c));
  PartialShape element = OfAnyLength(c.attr("element_shape").Shape());
  RUNNEL_RETURN_IF_ERROR(Refine(element, contents.shape));
  if (contents.stored && contents.stored->IsCompatibleWith(element)) {
    element = MergeShapes(element, *contents.stored);
  }
  return SetConcatShapes(c, contents, element, false);
}

absl::Status Concat(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, attrs));
  PartialShape shape = OfAnyLength(attrs["element_shape"].Shape());
  RUNNEL_RETURN_IF_ERROR(Refine(shape, list->element_shape));
  return ConcatElements(list->elements, list->type, shape, {}, c);
}

absl::Status ConcatV2Shape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 1, "leading_dims"));
  RUNNEL_ASSIGN_OR_RETURN(const Contents contents, ListContents(c));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape element, ReadShape(c, contents, 1));
  return SetConcatShapes(c, contents, element, c.input(2).num_elements() != 0);
}

absl::Status ConcatV2(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, attrs));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, ElementShape(*list, c.input_tensor(1)));
  return ConcatElements(list->elements, list->type, shape, ReadInts(c.input_tensor(2)), c);
}

absl::Status SplitShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "tensor"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 1, "lengths"));
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, NewListContents(c, 1));
  RUNNEL_RETURN_IF_ERROR(Store(OfAnyLength(c.input(0)), contents));
  contents.length = c.input(2).dim(0);
  c.set_output_contents(0, contents);
  return absl::OkStatus();
}

absl::Status Split(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(TensorList list, NewList(c.input_tensor(1), attrs));
  RUNNEL_ASSIGN_OR_RETURN(list.elements, SplitElements(c.input_tensor(0), c.input_tensor(2)));
  RUNNEL_RETURN_IF_ERROR(list.elements.ForEachShape([&](int64_t, const Tensor& piece) {
    return CheckElement(list.type, list.element_shape, list.type, piece.shape());
  }));
  return SetListOutput(c, std::move(list));
}

void RegisterFromTensorOps(OpRegistry& registry) {
  const auto define = [&](const char* name, const char* doc) {
    OpBuilder op = registry.Define(name);
    op.Doc(doc)
        .Input("tensor: element_dtype")
        .Output("output_handle: variant")
        .Attr("element_dtype: type")
        .Attr("shape_type: {int32, int64}")
        .TakesHandles();
    return op;
  };
  define("TensorListFromTensor", "Makes a list of a tensor's rows.")
      .Input("element_shape: shape_type")
      .Shape(FromTensorShape)
      .Kernel(OnTensors(FromTensor));
  define("TensorListScatter", "Makes a list that has a tensor's rows at the given indices.")
      .Input("indices: int32")
      .Input("element_shape: shape_type")
      .Shape(ScatterShape)
      .Kernel(OnTensors(
          [](KernelContext& c, const AttrMap& attrs) { return ScatterWithin(-1, c, attrs); }));
  define("TensorListScatterV2",
         "As TensorListScatter, with the list's length given unless it is -1.")
      .Input("indices: int32")
      .Input("element_shape: shape_type")
      .Input("num_elements: int32")
      .Shape(ScatterShape)
      .Kernel(OnTensors([](KernelContext& c, const AttrMap& attrs) {
        return ScatterWithin(*c.input<int32_t>(3), c, attrs);
      }));
  define("TensorListSplit", "Makes a list of runs of a tensor's rows, of the given lengths.")
      .Input("element_shape: shape_type")
      .Input("lengths: int64")
      .Shape(SplitShape)
      .Kernel(OnTensors(Split));
}

}  // namespace

void RegisterListBatchOps(OpRegistry& registry) {
  RegisterFromTensorOps(registry);
  const auto define = [&](const char* name, const char* doc) {
    OpBuilder op = registry.Define(name);
    op.Doc(doc).Input("input_handle: variant").Attr("element_dtype: type").TakesHandles();
    return op;
  };
  define("TensorListScatterIntoExistingList",
         "Gives the list with a tensor's rows at the given indices, grown if need be.")
      .Input("tensor: element_dtype")
      .Input("indices: int32")
      .Output("output_handle: variant")
      .Shape(ScatterIntoShape)
      .Kernel(OnTensors(ScatterInto));
  define("TensorListStack", "Stacks a list's elements along a new first dimension.")
      .Input("element_shape: int32")
      .Output("tensor: element_dtype")
      .Attr("num_elements: int = -1")
      .Shape(StackShape)
      .Kernel(OnTensors(Stack));
  define("TensorListGather", "Stacks the elements of a list that the indices pick.")
      .Input("indices: int32")
      .Input("element_shape: int32")
      .Output("values: element_dtype")
      .Shape(GatherShape)
      .Kernel(OnTensors(Gather));
  define("TensorListConcat",
         "Joins a list's elements along their first dimension, and gives their sizes in it.")
      .Output("tensor: element_dtype")
      .Output("lengths: int64")
      .Attr("element_shape: shape = { unknown_rank: true }")
      .Shape(ConcatShape)
      .Kernel(OnTensors(Concat));
  define("TensorListConcatV2", "As TensorListConcat, with `leading_dims` for the unset elements.")
      .Input("element_shape: shape_type")
      .Input("leading_dims: int64")
      .Output("tensor: element_dtype")
      .Output("lengths: int64")
      .Attr("shape_type: {int32, int64}")
      .Shape(ConcatV2Shape)
      .Kernel(OnTensors(ConcatV2));
}

}  // namespace runnel::internal
