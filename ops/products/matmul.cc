// MatMul, its batched forms, and the fused form that rewrites make of them.

#include <algorithm>
#include <array>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/batched_product.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/compute/quantizing_layer.h"
#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/compute/tile_table.h"
#include "runnel/ops/products/register.h"

namespace runnel::internal {
namespace {

// The batched ops call a transposition an adjoint, and conjugate complex numbers with it.
struct Side {
  const char* transpose;
  const char* adjoint;
  const char* axes;
};
constexpr Side kSides[] = {{"transpose_a", "adj_x", "a_axes"}, {"transpose_b", "adj_y", "b_axes"}};

// `dims` in the order of the attr `axes`, as Transpose would leave them; as they are if it is
// empty.
Dims Permuted(const Dims& dims, const Attribute& axes) {
  Dims result = dims;
  if (axes.list_size() != std::ssize(dims)) return result;
  for (size_t i = 0; i < dims.size(); ++i) result[i] = dims.at(axes.Ints()[i]);
  return result;
}

// The sizes or strides of operand `i`, ordered as the batch, the rows and the columns.
Dims AsMatrices(const Dims& dims, const AttrMap& attrs, int i) {
  Dims result = Permuted(dims, attrs[kSides[i].axes]);
  if (attrs[kSides[i].transpose].Bool() || attrs[kSides[i].adjoint].Bool()) {
    std::swap(result.end()[-1], result.end()[-2]);
  }
  return result;
}

// Operand `i`, whose shape is `given` unless it is packed (ops/kernel/packed_weights.h).
PartialShape OperandShape(const AttrMap& attrs, int i, const PartialShape& given) {
  const std::vector<int64_t>& packed = attrs["packed_shape"].Ints();
  return i == 0 || packed.empty() ? given : PartialShape(packed);
}

absl::Status Mismatch(const ShapeContext& c, absl::string_view what,
                      const char* const (&names)[2]) {
  const auto transposed = [&](int i) {
    return c.attr(kSides[i].transpose).Bool() || c.attr(kSides[i].adjoint).Bool() ? " (transposed)"
                                                                                  : "";
  };
  return InvalidArgument(what, ": ", names[0], " is ", c.input(0), transposed(0), ", ", names[1],
                         " is ", OperandShape(c.attrs(), 1, c.input(1)), transposed(1));
}

enum class Batch { kNone, kEqual, kBroadcast };

template <Batch kBatch>
absl::Status MatMulShape(ShapeContext& c) {
  constexpr bool kPlain = kBatch == Batch::kNone;
  const char* const names[] = {kPlain ? "a" : "x", kPlain ? "b" : "y"};
  PartialShape operands[2];
  for (int i = 0; i < 2; ++i) {
    PartialShape shape = OperandShape(c.attrs(), i, c.input(i));
    if (kPlain) {
      RUNNEL_ASSIGN_OR_RETURN(shape, WithRank(shape, 2, names[i]));
    } else if (kBatch == Batch::kEqual && shape.unknown_rank()) {
      shape = PartialShape::OfRank(c.input(1 - i).rank());
    }
    RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 2, names[i]));
    if (!shape.unknown_rank()) operands[i] = AsMatrices(shape.dim_sizes(), c.attrs(), i);
  }
  const auto& [a, b] = operands;
  if (a.unknown_rank() || b.unknown_rank()) return absl::OkStatus();
  if (!DimsAgree(a.dim(-1), b.dim(-2))) return Mismatch(c, "inner dimensions differ", names);
  if (kBatch == Batch::kEqual && a.rank() != b.rank()) return Mismatch(c, "ranks differ", names);

  Dims product(std::max(a.rank(), b.rank()));
  product.end()[-2] = a.dim(-2);
  product.end()[-1] = b.dim(-1);
  for (int back = 3; back <= std::ssize(product); ++back) {
    int64_t x = back <= a.rank() ? a.dim(-back) : 1;
    int64_t y = back <= b.rank() ? b.dim(-back) : 1;
    if (kBatch == Batch::kBroadcast && x == 1) x = y;
    if (kBatch == Batch::kBroadcast && y == 1) y = x;
    if (!DimsAgree(x, y)) return Mismatch(c, "batch dimensions differ", names);
    product.end()[-back] = MergeDims(x, y);
  }
  const PartialShape output = Permuted(product, c.attr("output_axes"));
  c.set_output(0, output);
  return Epilogue(c.attrs()).CheckShapes(c, output);
}

bool IsByte(DataType type) { return type == DT_INT8 || type == DT_UINT8; }

absl::Status BatchMatMulV3Shape(ShapeContext& c) {
  const DataType out = c.output_type(0);
  for (int i = 0; i < 2; ++i) {
    const bool widens = IsByte(c.input_type(i)) && (out == DT_INT32 || out == DT_BFLOAT16);
    if (c.input_type(i) == out || widens) continue;
    return InvalidArgument(
        "each operand must have the output's type, or 8 bits for an int32 or bfloat16 output: x "
        "is ",
        c.input_type(0), ", y is ", c.input_type(1), ", Tout is ", out);
  }
  return MatMulShape<Batch::kBroadcast>(c);
}

// Lines the batch axes of matrices with these sizes and strides up with `batch_rank` others.
MatrixLayout Layout(const Dims& sizes, const Dims& strides, int batch_rank) {
  MatrixLayout layout{Dims(batch_rank, 0), strides.end()[-2], strides.end()[-1]};
  for (int back = 3; back <= std::ssize(sizes); ++back) {
    if (sizes.end()[-back] != 1) layout.batch_strides.end()[2 - back] = strides.end()[-back];
  }
  return layout;
}

ProductShape DescribeProduct(const KernelSetup& s) {
  Dims sizes = s.output(0).dim_sizes();
  Dims strides = ElementStrides(s.output(0));
  const std::vector<int64_t>& axes = s.attr("output_axes").Ints();
  const Dims output_strides = strides;
  for (size_t i = 0; i < axes.size(); ++i) {
    sizes.at(axes[i]) = s.output(0).dim(i);
    strides.at(axes[i]) = output_strides[i];
  }
  const int batch_rank = std::ssize(sizes) - 2;
  ProductShape shape{.batch = Dims(sizes.begin(), sizes.end() - 2),
                     .m = sizes.end()[-2],
                     .n = sizes.end()[-1],
                     .c = Layout(sizes, strides, batch_rank)};
  for (int i = 0; i < 2; ++i) {
    const TensorShape whole(OperandShape(s.attrs(), i, s.input(i)));
    const Dims operand = AsMatrices(whole.dim_sizes(), s.attrs(), i);
    MatrixLayout& layout = i == 0 ? shape.a : shape.b;
    layout = Layout(operand, AsMatrices(ElementStrides(whole), s.attrs(), i), batch_rank);
    layout.conjugate = s.attr(kSides[i].adjoint).Bool();
    if (i == 0) shape.k = operand.back();
  }
  return shape;
}

template <typename To>
void Widen(DataType type, const void* bytes, int64_t count, void* to) {
  if (type == DT_INT8) WatchedCopy(static_cast<const int8_t*>(bytes), count, static_cast<To*>(to));
  if (type == DT_UINT8)
    WatchedCopy(static_cast<const uint8_t*>(bytes), count, static_cast<To*>(to));
}

// Operands of 8 bits are first widened to the output's type, which is int32 or float.
Kernel WideningMatMul(KernelSetup& s, BatchedProduct product) {
  const auto widen = s.output_type(0) == DT_FLOAT ? Widen<float> : Widen<int32_t>;
  const std::array types = {s.input_type(0), s.input_type(1)};
  const std::array counts = {IsByte(types[0]) ? s.input(0).num_elements() : 0,
                             IsByte(types[1]) ? s.input(1).num_elements() : 0};
  s.ReserveScratch((counts[0] + counts[1]) * sizeof(int32_t));
  return [=](KernelContext& c) {
    const void* operands[] = {c.input(0), c.input(1)};
    for (int i = 0; i < 2; ++i) {
      if (counts[i] == 0) continue;
      void* wide = c.scratch<int32_t>() + i * counts[0];
      widen(types[i], operands[i], counts[i], wide);
      operands[i] = wide;
    }
    product.Run(c, operands[0], operands[1], c.output());
  };
}

absl::StatusOr<Kernel> MatMul(KernelSetup& s) {
  const DataType type = s.output_type(0);
  const ProductShape shape = DescribeProduct(s);
  const bool widens = !IsByte(type) && (IsByte(s.input_type(0)) || IsByte(s.input_type(1)));
  BatchedProduct product(TilesOf(s, shape.n), ElementOf(widens ? type : s.input_type(0)),
                         ElementOf(widens ? type : s.input_type(1)), shape);
  s.set_flops(product.flops());
  if (widens) return WideningMatMul(s, product);
  const Epilogue epilogue(s.attrs());
  const bool comes_packed = !s.attr("packed_shape").Ints().empty();
  if (comes_packed) product.ExpectPacked();
  const bool packed = !comes_packed && epilogue.HasConstantWeights(s) &&
                      s.attr("b_axes").Ints().empty() &&
                      product.Pack(s, *s.constant(1), epilogue.ConstantScale(s));
  if (packed) s.DropInput(1);
  const size_t scratch_bytes = product.PlanScratch();
  if (scratch_bytes > 0) s.ReserveScratch(scratch_bytes);
  if (product.CanOverwriteResidual()) epilogue.AllowInPlace(s);
  return [=, element = ElementOf(type)](KernelContext& c) {
    product.Run(c, c.input(0), packed ? nullptr : c.input(1), epilogue.Scale(c),
                epilogue.Output(c, element, c.output(), /*stride=*/0),
                scratch_bytes > 0 ? c.scratch() : nullptr);
  };
}

OpBuilder DefineBatchMatMul(OpRegistry& registry, absl::string_view name,
                            std::initializer_list<absl::string_view> type_attrs) {
  OpBuilder op = registry.Define(name);
  for (const absl::string_view attr : type_attrs) op.Attr(attr);
  op.Attr("adj_x: bool = false")
      .Attr("adj_y: bool = false")
      .Attr("grad_x: bool = false")
      .Attr("grad_y: bool = false")
      .ComputesInFloat()
      .Kernel(MatMul);
  return op;
}

// The three lists of axes stand for Transposes of the operands and of the result. An operand's
// last axis must stay among its last two, and the result's must stay last.
OpBuilder DefineFused(OpRegistry& registry, absl::string_view name, absl::string_view a,
                      absl::string_view b) {
  OpBuilder op = registry.Define(name);
  op.Doc("Multiplies batches of matrices, then scales, adds and activates.")
      .Input(a)
      .Input(b)
      .Output("output: T")
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Attr("a_axes: list(int) = []")
      .Attr("b_axes: list(int) = []")
      .Attr("output_axes: list(int) = []")
      .Shape(MatMulShape<Batch::kBroadcast>);
  return op;
}

}  // namespace

void RegisterMatMulOps(OpRegistry& registry) {
  registry.Define("MatMul")
      .Doc("Multiplies two matrices, either of which may be transposed first.")
      .Input("a: T")
      .Input("b: T")
      .Output("product: T")
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Attr(
          "T: {bfloat16, half, float, double, int32, int64, uint8, uint16, uint32, uint64, "
          "complextype}")
      .Attr("grad_a: bool = false")
      .Attr("grad_b: bool = false")
      .ComputesInFloat()
      .Shape(MatMulShape<Batch::kNone>)
      .Kernel(MatMul);
  registry.Define("SparseMatMul")
      .Doc("Multiplies two matrices of float or bfloat16, and ignores the hints about their zeros.")
      .Input("a: Ta")
      .Input("b: Tb")
      .Output("product: float")
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Attr("a_is_sparse: bool = false")
      .Attr("b_is_sparse: bool = false")
      .Attr("Ta: {float, bfloat16} = DT_FLOAT")
      .Attr("Tb: {float, bfloat16} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(MatMulShape<Batch::kNone>)
      .Kernel(MatMul);
  DefineBatchMatMul(registry, "BatchMatMul",
                    {"T: {bfloat16, half, float, double, int32, int64, complextype}"})
      .Doc("Multiplies the matrices of two batches of the same shape.")
      .Input("x: T")
      .Input("y: T")
      .Output("output: T")
      .Shape(MatMulShape<Batch::kEqual>);
  DefineBatchMatMul(registry, "BatchMatMulV2",
                    {"T: {bfloat16, half, float, double, int16, int32, int64, uint8, uint16, "
                     "uint32, uint64, complextype}"})
      .Doc("Multiplies the matrices of two batches, whose batch dimensions broadcast.")
      .Input("x: T")
      .Input("y: T")
      .Output("output: T")
      .Shape(MatMulShape<Batch::kBroadcast>);
  DefineBatchMatMul(
      registry, "BatchMatMulV3",
      {"Ta: {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complextype}",
       "Tb: {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complextype}",
       "Tout: {bfloat16, half, float, double, int16, int32, int64, complextype}"})
      .Doc("Multiplies as BatchMatMulV2 does, and may widen 8-bit operands to int32 or bfloat16.")
      .Input("x: Ta")
      .Input("y: Tb")
      .Output("output: Tout")
      .Shape(BatchMatMulV3Shape);

  Epilogue::Declare(DefineFused(registry, "_FusedMatMul", "a: T", "b: Tweights")
                        .Attr("packed_shape: list(int) = []")
                        .Attr(Epilogue::kWeightsAttr)
                        .Kernel(MatMul));
  Epilogue::DeclareForBfloat16(DefineFused(registry, "_Bfloat16MatMul", "a: Tinput", "b: Tweights")
                                   .Attr(Epilogue::kWeightsAttr)
                                   .Kernel(MatMul));
  Epilogue::Declare(DefineFused(registry, "_QuantizingMatMul", "a: Ta", "b: int8")
                        .Attr("Ta: {float, int8}")
                        .Kernel([](KernelSetup& s) {
                          s.set_flops(2.0 * s.output(0).num_elements() * s.input(0).dim(-1));
                          return QuantizingProduct(s, s.attr("transpose_b").Bool());
                        }));
}

}  // namespace runnel::internal
