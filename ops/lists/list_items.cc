// The ops that make a tensor list, measure it, or work on one element.

#include <algorithm>
#include <optional>
#include <utility>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/lists/list_access.h"
#include "runnel/ops/lists/register.h"

namespace runnel::internal {
namespace {

absl::Status CheckSize(int64_t size, absl::string_view name) {
  if (size >= 0) return absl::OkStatus();
  return InvalidArgument(name, " must not be negative, got ", size);
}

// The value of a scalar input that gives a list's length.
absl::StatusOr<int64_t> KnownLength(ShapeContext& c, int input, const char* name) {
  RUNNEL_RETURN_IF_ERROR(CheckScalars(c, {{input, name}}));
  const std::optional<int64_t> length = c.input_int(input);
  RUNNEL_RETURN_IF_ERROR(CheckSize(length.value_or(0), name));
  return length.value_or(kUnknownDim);
}

absl::Status EmptyShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Contents contents, NewListContents(c, 0));
  c.set_output_contents(0, contents);
  return CheckScalars(c, {{1, "max_num_elements"}});
}

absl::Status Empty(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(TensorList list, NewList(c.input_tensor(0), attrs));
  list.max_size = *c.input<int32_t>(1);
  return SetListOutput(c, std::move(list));
}

absl::Status ReserveShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, NewListContents(c, 0));
  RUNNEL_ASSIGN_OR_RETURN(contents.length, KnownLength(c, 1, "num_elements"));
  c.set_output_contents(0, contents);
  return absl::OkStatus();
}

absl::Status Reserve(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(TensorList list, NewList(c.input_tensor(0), attrs));
  RUNNEL_RETURN_IF_ERROR(CheckSize(*c.input<int32_t>(1), "num_elements"));
  list.elements.Resize(*c.input<int32_t>(1));
  return SetListOutput(c, std::move(list));
}

absl::Status ResizeShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t length, KnownLength(c, 1, "size"));
  if (const Contents* before = c.input_contents(0)) {
    Contents contents = *before;
    contents.length = length;
    c.set_output_contents(0, contents);
  }
  return absl::OkStatus();
}

absl::Status Resize(KernelContext& c, const AttrMap&) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* input, ObjectAs<TensorList>(c.input_tensor(0)));
  RUNNEL_RETURN_IF_ERROR(CheckSize(*c.input<int32_t>(1), "size"));
  TensorList list = *input;
  list.elements.Resize(*c.input<int32_t>(1));
  return SetListOutput(c, std::move(list));
}

absl::Status LengthShape(ShapeContext& c) {
  c.set_output(0, PartialShape::Scalar());
  const Contents* contents = c.input_contents(0);
  if (contents && contents->length >= 0 && std::in_range<int32_t>(contents->length)) {
    c.set_output_ints(0, {contents->length});
  }
  return absl::OkStatus();
}

absl::Status Length(KernelContext& c, const AttrMap&) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(c.input_tensor(0)));
  return c.set_output(0, Tensor(static_cast<int32_t>(list->elements.size())));
}

absl::Status CheckShapeFits(const PartialShape& shape, DataType type) {
  for (const int64_t size : shape.dim_sizes()) {
    if (type == DT_INT64 || std::in_range<int32_t>(size)) continue;
    return InvalidArgument("the elements' shape ", shape, " does not fit int32");
  }
  return absl::OkStatus();
}

absl::Status GetElementShapeShape(ShapeContext& c) {
  const Contents* contents = c.input_contents(0);
  if (!contents || contents->shape.unknown_rank()) return absl::OkStatus();
  RUNNEL_RETURN_IF_ERROR(CheckShapeFits(contents->shape, c.output_type(0)));
  Dims sizes = contents->shape.dim_sizes();
  std::ranges::replace(sizes, kUnknownDim, kUnknownValue);
  c.set_output(0, {std::ssize(sizes)});
  c.set_output_ints(0, sizes);
  return absl::OkStatus();
}

absl::Status GetElementShape(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(c.input_tensor(0)));
  const DataType type = attrs["shape_type"].Type();
  const PartialShape& shape = list->element_shape;
  if (shape.unknown_rank()) return c.set_output(0, MakeInts(type, TensorShape(), {-1}));
  RUNNEL_RETURN_IF_ERROR(CheckShapeFits(shape, type));
  return c.set_output(0, MakeInts(type, {shape.rank()}, shape.dim_sizes()));
}

// An unset element reads as zeros. If its shape is not declared, the other elements give it.
absl::StatusOr<Tensor> ReadItem(const TensorList& list, int64_t index,
                                const Tensor& element_shape) {
  RUNNEL_RETURN_IF_ERROR(CheckIndex(index, list.elements.size()));
  if (Tensor item = list.elements.Get(index); item.IsInitialized()) return item;
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, ElementShape(list, element_shape));
  if (!shape.IsFullyDefined()) {
    RUNNEL_RETURN_IF_ERROR(list.elements.ForEachShape(
        [&](int64_t, const Tensor& element) { return Refine(shape, element.shape()); }));
  }
  return Zeros(list.type, shape);
}

absl::Status GetItemShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Contents contents, ListContents(c));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, ReadShape(c, contents, 2));
  c.set_output(0, std::move(shape));
  return CheckScalars(c, {{1, "index"}});
}

absl::Status GetItem(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, attrs));
  RUNNEL_ASSIGN_OR_RETURN(Tensor item, ReadItem(*list, *c.input<int32_t>(1), c.input_tensor(2)));
  return c.set_output(0, std::move(item));
}

// A copy of the input list, after a check that `item` may go in it.
absl::StatusOr<TensorList> ListToHold(const KernelContext& c, const Tensor& item) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(c.input_tensor(0)));
  RUNNEL_RETURN_IF_ERROR(CheckElement(list->type, list->element_shape, item.dtype(), item.shape()));
  return *list;
}

absl::Status SetItemShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, ListContents(c));
  RUNNEL_RETURN_IF_ERROR(Store(c.input(2), contents));
  if (c.attr("resize_if_index_out_of_bounds").Bool()) contents.length = kUnknownDim;
  c.set_output_contents(0, contents);
  return CheckScalars(c, {{1, "index"}});
}

absl::Status SetItem(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(TensorList list, ListToHold(c, c.input_tensor(2)));
  const int64_t index = *c.input<int32_t>(1);
  if (index >= list.elements.size() && attrs["resize_if_index_out_of_bounds"].Bool()) {
    list.elements.Resize(index + 1);
  }
  RUNNEL_RETURN_IF_ERROR(CheckIndex(index, list.elements.size()));
  list.elements.Set(index, c.input_tensor(2));
  return SetListOutput(c, std::move(list));
}

absl::Status PushBackShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, ListContents(c));
  RUNNEL_RETURN_IF_ERROR(Store(c.input(1), contents));
  contents.length = AddDims(contents.length, 1);
  c.set_output_contents(0, contents);
  return absl::OkStatus();
}

absl::Status PushBack(KernelContext& c, const AttrMap&) {
  RUNNEL_ASSIGN_OR_RETURN(TensorList list, ListToHold(c, c.input_tensor(1)));
  if (list.max_size >= 0 && list.elements.size() >= list.max_size) {
    return InvalidArgument("the list is full: max_num_elements is ", list.max_size);
  }
  list.elements.Append(c.input_tensor(1));
  return SetListOutput(c, std::move(list));
}

absl::Status PopBackShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(Contents contents, ListContents(c));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, ReadShape(c, contents, 1));
  contents.length = contents.length > 0 ? contents.length - 1 : kUnknownDim;
  c.set_output_contents(0, contents);
  c.set_output(1, std::move(shape));
  return absl::OkStatus();
}

absl::Status PopBack(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* input, ListInput(c, attrs));
  const int64_t last = input->elements.size() - 1;
  if (last < 0) return InvalidArgument("the list is empty");
  RUNNEL_ASSIGN_OR_RETURN(Tensor item, ReadItem(*input, last, c.input_tensor(1)));
  RUNNEL_RETURN_IF_ERROR(c.set_output(1, std::move(item)));
  TensorList list = *input;
  list.elements.Resize(last);
  return SetListOutput(c, std::move(list));
}

}  // namespace

void RegisterListItemOps(OpRegistry& registry) {
  const auto define_on_list = [&](const char* name, const char* doc) {
    OpBuilder op = registry.Define(name);
    op.Doc(doc).Input("input_handle: variant").TakesHandles();
    return op;
  };
  registry.Define("EmptyTensorList")
      .Doc("Makes a list with no elements, onto which `max_num_elements` (-1: any) may be pushed.")
      .Input("element_shape: shape_type")
      .Input("max_num_elements: int32")
      .Output("handle: variant")
      .Attr("element_dtype: type")
      .Attr("shape_type: {int32, int64}")
      .Shape(EmptyShape)
      .Kernel(OnTensors(Empty));
  registry.Define("TensorListReserve")
      .Doc("Makes a list of unset elements, which read as zeros.")
      .Input("element_shape: shape_type")
      .Input("num_elements: int32")
      .Output("handle: variant")
      .Attr("element_dtype: type")
      .Attr("shape_type: {int32, int64}")
      .Shape(ReserveShape)
      .Kernel(OnTensors(Reserve));
  define_on_list("TensorListResize",
                 "Gives the list cut to a length, or padded with unset elements.")
      .Input("size: int32")
      .Output("output_handle: variant")
      .Shape(ResizeShape)
      .Kernel(OnTensors(Resize));
  define_on_list("TensorListLength", "Gives the number of a list's elements.")
      .Output("length: int32")
      .Shape(LengthShape)
      .Kernel(OnTensors(Length));
  define_on_list("TensorListElementShape", "Gives the shape that a list declares for its elements.")
      .Output("element_shape: shape_type")
      .Attr("shape_type: {int32, int64}")
      .Shape(GetElementShapeShape)
      .Kernel(OnTensors(GetElementShape));
  define_on_list("TensorListGetItem", "Gives one element of a list.")
      .Input("index: int32")
      .Input("element_shape: int32")
      .Output("item: element_dtype")
      .Attr("element_dtype: type")
      .Shape(GetItemShape)
      .Kernel(OnTensors(GetItem));
  define_on_list("TensorListSetItem", "Gives the list with one element replaced.")
      .Input("index: int32")
      .Input("item: element_dtype")
      .Output("output_handle: variant")
      .Attr("element_dtype: type")
      .Attr("resize_if_index_out_of_bounds: bool = false")
      .Shape(SetItemShape)
      .Kernel(OnTensors(SetItem));
  define_on_list("TensorListPushBack", "Gives the list with one more element at its end.")
      .Input("tensor: element_dtype")
      .Output("output_handle: variant")
      .Attr("element_dtype: type")
      .Shape(PushBackShape)
      .Kernel(OnTensors(PushBack));
  define_on_list("TensorListPopBack", "Gives the list without its last element, and that element.")
      .Input("element_shape: int32")
      .Output("output_handle: variant")
      .Output("tensor: element_dtype")
      .Attr("element_dtype: type")
      .Shape(PopBackShape)
      .Kernel(OnTensors(PopBack));
}

}  // namespace runnel::internal
