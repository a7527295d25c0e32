// Ops that give the same bytes another shape or type.

#include <algorithm>

#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"

namespace runnel::internal {
namespace {

// The product of the known dimensions.
int64_t KnownProduct(const Dims& sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) {
    if (size != kUnknownDim) product = MultiplyDims(product, size);
  }
  return product;
}

absl::Status ReshapeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(1), 1, "shape"));
  const PartialShape& input = c.input(0);
  const PartialInts wanted(c, 1);
  if (wanted.size() < 0) return absl::OkStatus();
  if (wanted.size() > kMaxRank) return PartialShape::OfRank(wanted.size()).Validate();

  Dims sizes(wanted.size());
  int wildcards = 0;
  for (int i = 0; i < wanted.size(); ++i) {
    sizes[i] = wanted[i].value_or(kUnknownDim);
    wildcards += wanted[i] == -1;
    if (sizes[i] < -1 || wildcards > 1) {
      return InvalidArgument("shape may hold one -1 and no other negative size, got ", wanted);
    }
  }
  const auto unknowns = std::ranges::count(sizes, kUnknownDim);
  const int64_t elements = input.num_elements();
  if (elements >= 0 && unknowns <= 1) {
    const int64_t known = KnownProduct(sizes);
    if (known == 0 && elements == 0 && wildcards == 1) {
      // As in TensorFlow, the zeros on both sides cancel.
      Dims from = input.dim_sizes();
      Dims to = sizes;
      std::ranges::replace(from, 0, 1);
      std::ranges::replace(to, 0, 1);
      *std::ranges::find(sizes, kUnknownDim) = KnownProduct(from) / KnownProduct(to);
    } else if (unknowns == 1 && known > 0 && elements % known == 0) {
      *std::ranges::find(sizes, kUnknownDim) = elements / known;
    } else if (known != elements) {
      return InvalidArgument("cannot reshape ", input, ", which has ", elements, " elements, to ",
                             wanted);
    }
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

absl::Status ExpandDimsShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  const int64_t count = c.input(1).num_elements();
  if (!DimsAgree(count, 1)) {
    return InvalidArgument("dim must have one element, got shape ", c.input(1));
  }
  if (shape.unknown_rank()) return absl::OkStatus();
  if (const std::optional<int64_t> dim = c.input_int(1)) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(*dim, shape.rank() + 1, "dim"));
    shape.InsertDim(axis, 1);
  } else {
    shape = PartialShape::OfRank(shape.rank() + 1);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::Status SqueezeShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  if (input.unknown_rank()) return absl::OkStatus();
  const std::vector<int64_t>& axes = c.attr("squeeze_dims").Ints();
  if (axes.empty() && !input.IsFullyDefined()) return absl::OkStatus();
  Dims named(input.rank());
  for (const int64_t given : axes) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, input.rank()));
    if (!DimsAgree(input.dim(axis), 1)) {
      return InvalidArgument("cannot squeeze dimension ", given, " of ", input, ": it is not 1");
    }
    named[axis] = 1;
  }
  Dims sizes;
  for (int i = 0; i < input.rank(); ++i) {
    if (axes.empty() ? input.dim(i) != 1 : !named[i]) sizes.push_back(input.dim(i));
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

absl::Status EnsureShapeShape(ShapeContext& c) {
  if (c.input_type(0) == DT_RESOURCE) return InvalidArgument("input cannot be of type resource");
  if (const Contents* contents = c.input_contents(0)) c.set_output_contents(0, *contents);
  const PartialShape& expected = c.attr("shape").Shape();
  if (!expected.IsCompatibleWith(c.input(0))) {
    return InvalidArgument("the input has shape ", c.input(0), ", but ", expected, " is expected");
  }
  c.set_output(0, MergeShapes(c.input(0), expected));
  return absl::OkStatus();
}

absl::Status BitcastShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  const int from = DataTypeSize(c.input_type(0));
  const int to = DataTypeSize(c.output_type(0));
  if (from > to) shape.AddDim(from / to);
  if (from < to) {
    if (shape.rank() == 0 || !DimsAgree(shape.dim(-1), to / from)) {
      return InvalidArgument("a bitcast from ", c.input_type(0), " to ", c.output_type(0),
                             " needs a last dimension of ", to / from, ", got shape ", shape);
    }
    shape.RemoveDim(-1);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

int Alignment(DataType type) { return DataTypeSize(PartType(type)); }

absl::StatusOr<Kernel> Bitcast(KernelSetup& s) {
  if (Alignment(s.input_type(0)) >= Alignment(s.output_type(0))) {
    s.ViewOutput(0, 0);
    return Kernel();
  }
  // The input may lie at an address that the wider type does not allow.
  return [copy = StridedCopy(s.input_type(0), {{s.input(0).num_elements(), 1, 1}})](
             KernelContext& c) { copy(c, c.input(0), c.output(0)); };
}

}  // namespace

void RegisterReshapingOps(OpRegistry& registry) {
  registry.Define("Reshape")
      .Doc("Gives the same elements another shape, in which one size may be -1 to be inferred.")
      .Input("tensor: T")
      .Parameter("shape: Tshape")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tshape: {int32, int64} = DT_INT32")
      .View()
      .Shape(ReshapeShape);
  registry.Define("ExpandDims")
      .Doc("Inserts a dimension of size 1.")
      .Input("input: T")
      .Parameter("dim: Tdim")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tdim: {int32, int64} = DT_INT32")
      .View()
      .Shape(ExpandDimsShape);
  registry.Define("Squeeze")
      .Doc("Removes the given dimensions of size 1, or all of them if none is given.")
      .Input("input: T")
      .Output("output: T")
      .Attr("T: type")
      .Attr("squeeze_dims: list(int) >= 0 = []")
      .View()
      .Shape(SqueezeShape);
  registry.Define("EnsureShape")
      .Doc("Gives its input, or an error if its shape does not match the expected one.")
      .Input("input: T")
      .Output("output: T")
      .Attr("shape: shape")
      .Attr("T: type")
      .View()
      .TakesHandles()
      .Shape(EnsureShapeShape);
  registry.Define("Bitcast")
      .Doc("Reads the same bytes as another type; a last dimension makes up a difference in size.")
      .Input("input: T")
      .Output("output: type")
      .Attr("T: {numbertype, quantizedtype}")
      .Attr("type: {numbertype, quantizedtype}")
      .Shape(BitcastShape)
      .Kernel(Bitcast);
}

}  // namespace runnel::internal
