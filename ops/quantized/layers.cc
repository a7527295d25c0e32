// Products and convolutions in 8 bits: their shapes, and the choice of a kernel.

#include <cstring>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/convolution/geometry.h"
#include "runnel/ops/quantized/byte_product.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/simd/quantized/byte_depthwise.h"

namespace runnel::internal {
namespace {

using Form = ConvolutionForm;
using simd::CeilDiv;

// Each phase of a transposed convolution is a copy of the output channels in its product.
constexpr int64_t kMaxPhases = 64;

absl::Status CheckWeights(const ShapeContext& c, int rank) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), rank, "weights"));
  if (c.input(1).num_elements() > 0 && c.attr("data_format").String() != "NCHW") {
    return absl::OkStatus();
  }
  return InvalidArgument("needs channels last, and weights that are known and not empty, got ",
                         c.input(1));
}

// Bytes take a fraction of the time that the scheduler allows for a float's operation.
void SetWork(KernelSetup& s, const simd::ConvolutionShape& shape) {
  s.set_flops(ConvolutionFlops(shape) * simd::ByteTiles().cost);
}

Kernel IntoOutput(ByteProduct product) {
  return [product = std::move(product)](KernelContext& c) { product(c, c.output()); };
}

absl::Status MatMulShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckWeights(c, 2));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 2, "input"));
  const bool transposed = c.attr("transpose_b").Bool();
  const int64_t depth = c.input(1).dim(transposed);
  if (!DimsAgree(c.input(0).dim(-1), depth)) {
    return InvalidArgument("inner dimensions differ: a is ", c.input(0), ", b is ", c.input(1),
                           transposed ? " (transposed)" : "");
  }
  PartialShape output = c.input(0);
  if (!output.unknown_rank()) output.set_dim(output.rank() - 1, c.input(1).dim(!transposed));
  return ByteEpilogue(c.attrs()).Check(c, output, depth);
}

absl::StatusOr<Kernel> MatMul(KernelSetup& s) {
  const size_t depth = s.input(0).dim(-1), columns = s.output(0).dim(-1);
  const simd::ConvolutionShape shape{.batch = s.output(0).num_elements() / columns,
                                     .input_channels = depth,
                                     .output_channels = columns};
  SetWork(s, shape);
  return IntoOutput(ConvolutionProduct(s, shape, s.attr("transpose_b").Bool()));
}

template <Form kForm>
absl::Status ConvolutionShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckWeights(c, 4));
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(kForm, c.attrs(), c.input(0), c.input(1)));
  return ByteEpilogue(c.attrs()).Check(c, geometry.OutputShape(),
                                       c.input(1).num_elements() / geometry.output_channels);
}

Kernel Depthwise(KernelSetup& s, const simd::ConvolutionShape& shape) {
  MemoryHold hold(simd::ByteDepthwise::Bytes(shape), 1);
  const ByteColumns columns(s, 1);
  simd::ByteDepthwise layer(shape, SignedWeights(s).data(), columns.requantization(),
                            columns.activation());
  s.DropInput(1);
  s.set_flops(layer.units() * layer.nanoseconds_each() * simd::Core().flops_per_nanosecond);
  return [hold = std::move(hold), layer = std::move(layer)](KernelContext& c) {
    c.ParallelFor(layer.units(), layer.nanoseconds_each(), [&](size_t begin, size_t end) {
      layer.Run(c.input(0), c.output(), {begin, end}, ThreadScratch(layer.scratch_bytes()));
    });
  };
}

template <Form kForm>
absl::StatusOr<Kernel> Convolution(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(kForm, s.attrs(), s.input(0), s.input(1)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  if (shape.groups > 1 && s.output_type(0) != DT_FLOAT &&
      s.num_inputs() == ByteEpilogue::kResidual && simd::ByteDepthwise::Suits(shape)) {
    return Depthwise(s, shape);
  }
  SetWork(s, shape);
  return IntoOutput(ConvolutionProduct(s, shape, false));
}

// The attrs are those of the convolution of which this layer is the transpose.
absl::Status TransposedShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckWeights(c, 4));
  const PartialShape& output = c.attr("output_shape").Shape();
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(Form::k2D, c.attrs(), output, c.input(1)));
  const WindowAxis &down = geometry.window.axis(0), &across = geometry.window.axis(1);
  if (!output.IsFullyDefined() || geometry.OutputShape() != c.input(0) || geometry.groups != 1 ||
      down.dilation != 1 || across.dilation != 1 || down.stride > kMaxPhases / across.stride ||
      c.num_inputs() > ByteEpilogue::kResidual) {
    return InvalidArgument("cannot make ", output, " from ", c.input(0), " and ", c.input(1),
                           " with one group, small strides, and no dilation or residual");
  }
  return ByteEpilogue(c.attrs()).Check(c, output, c.input(1).num_elements() / output.dim(-1));
}

// With a stride of s, the positions of the output fall into *cells* of s phases, and each phase
// lies under every s-th tap. This axis gives a whole cell for each position of its output.
simd::ConvolutionAxis Cells(const simd::ConvolutionAxis& axis) {
  const size_t taps = CeilDiv(axis.filter, axis.stride), first = axis.padding / axis.stride;
  // The padding may be negative, and then wraps round as positions do.
  return {.input = axis.output,
          .output = CeilDiv(axis.padding + axis.input, axis.stride) - first,
          .filter = taps,
          .padding = taps - 1 - first};
}

// One convolution makes all the phases as channels, and they are then copied to their places.
absl::StatusOr<Kernel> TransposedConvolution(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(Form::k2D, s.attrs(), s.output(0), s.input(1)));
  const simd::ConvolutionShape forward = geometry.ToSimd();
  const simd::ConvolutionAxis down = forward.height, across = forward.width;
  FilterLayout layout{.repeats = down.stride * across.stride, .transposed = true};
  const simd::ConvolutionShape cells{.batch = forward.batch,
                                     .height = Cells(down),
                                     .width = Cells(across),
                                     .input_channels = forward.output_channels,
                                     .output_channels = layout.repeats * forward.input_channels};
  for (size_t tap = cells.taps(); tap-- > 0;) {
    for (size_t phase = 0; phase < layout.repeats; ++phase) {
      const size_t y = tap / cells.width.filter * down.stride + phase / across.stride;
      const size_t x = tap % cells.width.filter * across.stride + phase % across.stride;
      layout.taps.push_back(y < down.filter && x < across.filter ? y * across.filter + x : -1);
    }
  }
  SetWork(s, cells);
  ByteProduct product(s, cells, layout);
  if (layout.repeats == 1) return IntoOutput(std::move(product));
  const size_t pixel = forward.input_channels * DataTypeSize(s.output_type(0));
  const size_t run = across.stride * pixel, cell = down.stride * run, line = across.input * pixel;
  s.ReserveScratch(cells.output_pixels() * cell);
  return [=, product = std::move(product)](KernelContext& c) {
    product(c, c.scratch());
    const double nanoseconds =
        3.0 * cells.width.output + 2 * line / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(cells.batch * down.input, nanoseconds, [&](size_t row, size_t end) {
      for (; row < end; ++row) {
        const size_t y = row % down.input + down.padding % down.stride;
        const size_t first =
            (row / down.input * cells.height.output + y / down.stride) * cells.width.output;
        const char* from = c.scratch<char>() + first * cell + y % down.stride * run;
        size_t skipped = across.padding % across.stride * pixel;
        for (size_t done = 0; done < line; from += cell) {
          const size_t bytes = std::min(run - skipped, line - done);
          std::memcpy(c.output<char>() + row * line + done, from + std::exchange(skipped, 0),
                      bytes);
          done += bytes;
        }
      }
    });
  };
}

OpBuilder DefineLayer(OpRegistry& registry, absl::string_view name,
                      absl::Status (*shape)(ShapeContext&),
                      absl::StatusOr<Kernel> (*make)(KernelSetup&)) {
  OpBuilder op = registry.Define(name);
  op.Doc("Multiplies codes of 8 bits by constant weights, and scales the exact sums.")
      .Shape(shape)
      .Kernel([make](KernelSetup& s) -> absl::StatusOr<Kernel> {
        if (s.constant(1) == nullptr) return InvalidArgument("the weights must be constant");
        return make(s);
      });
  ByteEpilogue::Declare(op);
  return op;
}

}  // namespace

void RegisterByteLayerOps(OpRegistry& registry) {
  DefineLayer(registry, "_QuantizedMatMul", MatMulShape, MatMul).Attr("transpose_b: bool = false");
  AddPlanarAttrs(
      DefineLayer(registry, "_QuantizedConv2D", ConvolutionShape<Form::k2D>, Convolution<Form::k2D>)
          .Attr("strides: list(int)"));
  AddPlanarAttrs(DefineLayer(registry, "_QuantizedDepthwiseConv2D",
                             ConvolutionShape<Form::kDepthwise>, Convolution<Form::kDepthwise>)
                     .Attr("strides: list(int)"));
  AddPlanarAttrs(
      DefineLayer(registry, "_QuantizedConv2DTranspose", TransposedShape, TransposedConvolution)
          .Attr("strides: list(int)")
          .Attr("output_shape: shape"));
}

}  // namespace runnel::internal
