// Ops that repeat a value or a tensor.

#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/lists/variants.h"

namespace runnel::internal {
namespace {

// Old graphs give the value as a vector of one, and a single size as a scalar.
absl::Status FillShape(ShapeContext& c) {
  if (!c.input(1).IsCompatibleWith({1})) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "value"));
  if (c.input(0).rank() == 0) {
    const std::optional<int64_t> size = c.input_int(0);
    if (size && *size < 0) return InvalidArgument("dims must not be negative, got ", *size);
    c.set_output(0, {size.value_or(kUnknownDim)});
    return absl::OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, c.input_as_shape(0, "dims"));
  c.set_output(0, shape);
  return absl::OkStatus();
}

Kernel FillFrom(KernelSetup& s, CopySource value) {
  return CopyKernel(s, value, {{s.output(0).num_elements(), 0, 1}});
}

absl::StatusOr<Kernel> OnesLike(KernelSetup& s) {
  Tensor one;
  VisitAnyType(s.output_type(0), [&]<typename T>(std::type_identity<T>) {
    if constexpr (IsPlain(DataTypeToEnum<T>::value)) one = Tensor(T(1));
  });
  return [one, fill = StridedCopy(one.dtype(), {{s.output(0).num_elements(), 0, 1}})](
             KernelContext& c) { fill(c, one.data(), c.output(0)); };
}

absl::Status BroadcastToShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, c.input_as_shape(1, "shape"));
  for (int back = 1; !shape.unknown_rank() && back <= input.rank(); ++back) {
    const int64_t size = input.dim(-back);
    if (back > shape.rank() || (size != 1 && !DimsAgree(size, shape.dim(-back)))) {
      return InvalidArgument("cannot broadcast ", input, " to ", shape);
    }
    if (size != 1) shape.set_dim(-back, MergeDims(size, shape.dim(-back)));
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> BroadcastTo(KernelSetup& s) {
  const Dims strides = StridesToBroadcast(s.input(0), s.output(0).rank());
  return CopyKernel(s, CopySource::Input(0), AxesToFill(s.output(0), strides));
}

absl::Status TileShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int rank, RankFromVector(c, 1, "multiples"));
  if (rank < 0) return absl::OkStatus();
  const PartialInts multiples(c, 1);
  Dims sizes(rank);
  for (int i = 0; i < rank; ++i) {
    if (multiples[i].value_or(0) < 0) {
      return InvalidArgument("multiples must not be negative, got ", multiples);
    }
    sizes[i] = MultiplyDims(c.input(0).dim(i), multiples[i].value_or(kUnknownDim));
    if (sizes[i] > kMaxElements) {
      return InvalidArgument("multiples ", multiples, " make ", c.input(0), " too large");
    }
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Tile(KernelSetup& s) {
  const Dims from = ElementStrides(s.input(0));
  const Dims to = ElementStrides(s.output(0));
  const Dims multiples = s.ints(1);
  CopyAxes axes;
  for (int i = 0; i < s.input(0).rank(); ++i) {
    const int64_t size = s.input(0).dim(i);
    axes.push_back({multiples[i], 0, size * to[i]});
    axes.push_back({size, from[i], to[i]});
  }
  return CopyKernel(s, CopySource::Input(0), axes);
}

}  // namespace

void RegisterRepeatingOps(OpRegistry& registry) {
  registry.Define("Fill")
      .Doc("Makes a tensor of the given shape whose elements all have one value.")
      .Parameter("dims: index_type")
      .Input("value: T")
      .Output("output: T")
      .Attr("T: type")
      .Attr("index_type: {int32, int64} = DT_INT32")
      .MovesElements()
      .Shape(FillShape)
      .Kernel([](KernelSetup& s) { return FillFrom(s, CopySource::Input(1)); });
  registry.Define("Empty")
      .Doc("Makes a tensor of zeros of the given shape, whatever `init` says.")
      .Parameter("shape: int32")
      .Output("output: dtype")
      .Attr("dtype: type")
      .Attr("init: bool = false")
      .Shape([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, c.input_as_shape(0, "shape"));
        c.set_output(0, std::move(shape));
        return absl::OkStatus();
      })
      .Kernel([](KernelSetup& s) { return FillFrom(s, CopySource::Zero()); });
  registry.Define("ZerosLike")
      .Doc("Makes zeros, or empty strings, of the input's type and shape.")
      .Input("x: T")
      .Output("y: T")
      .Attr("T: type")
      .TakesHandles()
      .Shape([](ShapeContext& c) {
        return IsHandle(c.input_type(0)) ? VariantZerosShape(c) : UnchangedShape(c);
      })
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> {
        if (IsHandle(s.input_type(0))) return VariantZeros(s);
        return FillFrom(s, CopySource::Zero());
      });
  registry.Define("OnesLike")
      .Doc("Makes ones of the input's type and shape.")
      .Input("x: T")
      .Output("y: T")
      .Attr("T: {numbertype, bool}")
      .Shape(UnchangedShape)
      .Kernel(OnesLike);
  registry.Define("BroadcastTo")
      .Doc("Repeats a tensor along new leading dimensions, and along those of size 1.")
      .Input("input: T")
      .Parameter("shape: Tidx")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .MovesElements()
      .Shape(BroadcastToShape)
      .Kernel(BroadcastTo);
  registry.Define("Tile")
      .Doc("Repeats a whole tensor a given number of times along each dimension.")
      .Input("input: T")
      .Parameter("multiples: Tmultiples")
      .Output("output: T")
      .Attr("T: type")
      .Attr("Tmultiples: {int32, int64} = DT_INT32")
      .MovesElements()
      .Shape(TileShape)
      .Kernel(Tile);
}

}  // namespace runnel::internal
