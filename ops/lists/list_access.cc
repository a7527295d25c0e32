#include "runnel/ops/lists/list_access.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/lists/elements.h"

namespace runnel::internal {
namespace {

absl::StatusOr<PartialShape> ShapeFromValues(int rank, const Dims& values) {
  if (rank == 0 && values[0] == -1) return PartialShape();
  if (rank != 1 || std::ranges::any_of(values, [](int64_t size) { return size < -1; })) {
    return InvalidArgument("element_shape must be -1, or a vector of sizes and -1s, got ", values,
                           " of rank ", rank);
  }
  PartialShape shape(values);
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  return shape;
}

struct DeclaredShape {
  PartialShape shape;
  bool is_exact = false;  // Otherwise a run may declare more than `shape` does.
};

absl::StatusOr<DeclaredShape> Declared(ShapeContext& c, int input) {
  const int rank = c.input(input).rank();
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(input), 1, "element_shape"));
  std::optional<Dims> values = c.input_partial_ints(input);
  if (!values) return DeclaredShape();
  const bool is_exact = rank == 0 || std::ranges::count(*values, kUnknownValue) == 0;
  std::ranges::replace(*values, kUnknownValue, kUnknownDim);
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, ShapeFromValues(rank, *values));
  return DeclaredShape{std::move(shape), is_exact};
}

}  // namespace

absl::StatusOr<Contents> NewListContents(ShapeContext& c, int element_shape) {
  RUNNEL_ASSIGN_OR_RETURN(const DeclaredShape declared, Declared(c, element_shape));
  Contents contents{c.attr("element_dtype").Type(), declared.shape, std::nullopt, 0};
  // Unset elements then read as zeros of a shape that no later write reveals.
  if (!declared.is_exact) contents.stored = declared.shape;
  return contents;
}

absl::StatusOr<Contents> ListContents(const ShapeContext& c) {
  const DataType type = c.attr("element_dtype").Type();
  const Contents* contents = c.input_contents(0);
  if (!contents || contents->type == DT_INVALID) return Contents{.type = type};
  RUNNEL_RETURN_IF_ERROR(CheckElement(contents->type, {}, type));
  return *contents;
}

absl::Status Store(const PartialShape& shape, Contents& contents) {
  RUNNEL_RETURN_IF_ERROR(CheckElement(contents.type, contents.shape, contents.type, shape));
  const PartialShape element = MergeShapes(contents.shape, shape);
  contents.stored = contents.stored ? JoinShapes(*contents.stored, element) : element;
  return absl::OkStatus();
}

// A dimension that nothing declares can come only from an element that is set.
absl::StatusOr<PartialShape> ReadShape(ShapeContext& c, const Contents& contents,
                                       int element_shape) {
  RUNNEL_ASSIGN_OR_RETURN(DeclaredShape declared, Declared(c, element_shape));
  RUNNEL_RETURN_IF_ERROR(Refine(declared.shape, contents.shape));
  if (declared.is_exact && contents.stored && contents.stored->IsCompatibleWith(declared.shape)) {
    return MergeShapes(declared.shape, *contents.stored);
  }
  return declared.shape;
}

absl::StatusOr<TensorList> NewList(const Tensor& element_shape, const AttrMap& attrs) {
  TensorList list;
  list.type = attrs["element_dtype"].Type();
  RUNNEL_ASSIGN_OR_RETURN(list.element_shape, ElementShape(list, element_shape));
  return list;
}

absl::StatusOr<const TensorList*> ListInput(const KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(c.input_tensor(0)));
  RUNNEL_RETURN_IF_ERROR(CheckElement(list->type, {}, attrs["element_dtype"].Type()));
  return list;
}

absl::StatusOr<PartialShape> ElementShape(const TensorList& list, const Tensor& element_shape) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape,
                          ShapeFromValues(element_shape.dims(), ReadInts(element_shape)));
  RUNNEL_RETURN_IF_ERROR(Refine(shape, list.element_shape));
  return shape;
}

absl::Status SetListOutput(KernelContext& c, TensorList list) {
  constexpr int64_t kMaxLength = std::numeric_limits<int32_t>::max();
  if (list.elements.size() > kMaxLength) {
    return InvalidArgument("a list may have ", kMaxLength, " elements, not ", list.elements.size());
  }
  return c.set_output(0, MakeHandle(DT_VARIANT, std::make_shared<TensorList>(std::move(list))));
}

}  // namespace runnel::internal
