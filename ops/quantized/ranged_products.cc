// QuantizedConv2D and QuantizedMatMul. Their results are the exact sums, as codes of 32 bits.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/convolution/geometry.h"
#include "runnel/ops/quantized/byte_product.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"

namespace runnel::internal {
namespace {

// The code of 0, which lies outside the bytes if the range does not take in 0.
int32_t ZeroPoint(const CodeRange& range) {
  return static_cast<int32_t>(std::clamp<int64_t>(range.UnclampedCode(0), -(1 << 30), 1 << 30));
}

// Zero points come with each run, so they are applied to the sums and the packed weights hold none.
class RangedProduct {
 public:
  RangedProduct(KernelSetup& s, const simd::ConvolutionShape& shape, bool is_convolution)
      : is_convolution_(is_convolution),
        transposed_(s.attr("transpose_b").Bool()),
        weights_(s.input(1).num_elements()),
        results_(s.output(0).num_elements()) {
    if (results_ == 0 || s.input(0).num_elements() == 0) return;
    convolver_.emplace(shape, s.attr("transpose_a").Bool());
    s.set_flops(ConvolutionFlops(shape) * simd::ByteTiles().cost);
    s.ReserveScratch(shape.output_channels * sizeof(int32_t));
    if (s.constant(1) == nullptr) return;
    filter_ =
        SharedWeights(s, convolver_->FilterKey(transposed_), {s.constant(1)}, 1,
                      convolver_->bytes_per_group(), [&] { return Pack(s.constant(1)->data()); });
    s.DropInput(1);
  }

  absl::Status operator()(KernelContext& c) const {
    const CodeRange a = CodeRange::Read(c, 2, DT_QUINT8), b = CodeRange::Read(c, 4, DT_QUINT8);
    if (!is_convolution_) {
      RUNNEL_RETURN_IF_ERROR(a.CheckNotEmpty("a"));
      RUNNEL_RETURN_IF_ERROR(b.CheckNotEmpty("b"));
    }
    CodeRange::OfProducts(a, b).Write(c);
    if (!convolver_) {
      WatchedFill(c.output<int32_t>(), results_);
    } else if (filter_) {
      Multiply(c, *filter_, ZeroPoint(a), ZeroPoint(b));
    } else {
      const MemoryHold hold(1, convolver_->bytes_per_group());
      Multiply(c, Pack(c.input(1)), ZeroPoint(a), ZeroPoint(b));
    }
    return absl::OkStatus();
  }

 private:
  ByteFilter Pack(const void* weights) const {
    return convolver_->Pack(SignedWeights(weights, weights_, false).data(), transposed_);
  }

  void Multiply(const KernelContext& c, const ByteFilter& filter, int32_t zero,
                int32_t weight_zero) const {
    const size_t columns = convolver_->shape().output_channels;
    WatchedFill(c.scratch<int32_t>(), static_cast<int64_t>(columns), weight_zero - 128);
    const simd::Requantization zeros{
        .a = {false, zero}, .column_zeros = weight_zero == 128 ? nullptr : c.scratch<int32_t>()};
    const auto run = [&](int32_t padding, void* sums) {
      convolver_->Run(c, filter, static_cast<char>(padding), zeros,
                      {simd::Element::kInt32, sums, columns});
    };
    if ((zero >= 0 && zero <= 255) || convolver_->shape().is_pointwise()) {
      return run(zero, c.output());
    }
    // No byte stands for the padding, but the sums are linear in it.
    auto with_ones = WatchedZeros<CountedVector<uint32_t>>(results_);
    auto* const sums = c.output<uint32_t>();
    run(0, sums);
    run(1, with_ones.data());
    for (const int64_t i : Watched(results_)) sums[i] += zero * (with_ones[i] - sums[i]);
  }

  bool is_convolution_;
  bool transposed_;
  int64_t weights_;
  int64_t results_;
  std::optional<ByteConvolver> convolver_;    // Empty if there is nothing to multiply.
  std::shared_ptr<const ByteFilter> filter_;  // Null unless the weights are constant.
};

absl::Status MatMulShape(ShapeContext& c) {
  const PartialShape &a = c.input(0), &b = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckRank(a, 2, "a"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(b, 2, "b"));
  const bool turn_a = c.attr("transpose_a").Bool(), turn_b = c.attr("transpose_b").Bool();
  if (!DimsAgree(a.dim(!turn_a), b.dim(turn_b))) {
    return InvalidArgument("inner dimensions differ: a is ", a, turn_a ? " (transposed)" : "",
                           ", b is ", b, turn_b ? " (transposed)" : "");
  }
  return SetRangedOutputs(c, 2, 6, {a.dim(turn_a), b.dim(!turn_b)});
}

absl::StatusOr<Kernel> MatMul(KernelSetup& s) {
  const size_t rows = s.output(0).dim(0), columns = s.output(0).dim(1);
  const size_t depth = s.input(0).dim(!s.attr("transpose_a").Bool());
  return RangedProduct(s, {.batch = rows, .input_channels = depth, .output_channels = columns},
                       false);
}

absl::Status ConvolutionShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(
      const ConvolutionGeometry geometry,
      MeasureConvolution(ConvolutionForm::k2D, c.attrs(), c.input(0), c.input(1)));
  if (geometry.groups > 1) {
    return InvalidArgument("the numbers of channels differ: input is ", c.input(0), ", filter is ",
                           c.input(1));
  }
  return SetRangedOutputs(c, 2, 6, geometry.OutputShape());
}

absl::StatusOr<Kernel> Convolution(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(
      ConvolutionGeometry geometry,
      MeasureConvolution(ConvolutionForm::k2D, s.attrs(), s.input(0), s.input(1)));
  // Unlike Conv2D, this op centres windows that leave some pixels over. The padding is then
  // negative, and wraps round as positions do.
  const bool is_valid = s.attr("padding").String() == "VALID";
  for (WindowAxis& axis : geometry.window.axes) {
    const int64_t reach = (axis.output - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
    axis.pad_before = (reach - axis.input + is_valid) / 2;
  }
  return RangedProduct(s, geometry.ToSimd(), true);
}

}  // namespace

void RegisterRangedProductOps(OpRegistry& registry) {
  {
    OpBuilder op = registry.Define("QuantizedMatMul");
    op.Doc("Multiplies two matrices of 8-bit codes, and gives the exact sums as 32-bit codes.")
        .Input("a: T1")
        .Input("b: T2")
        .Attr("T1: {quint8}")
        .Attr("T2: {quint8}")
        .Attr("Toutput: {qint32} = DT_QINT32")
        .Attr("transpose_a: bool = false")
        .Attr("transpose_b: bool = false")
        .Attr("Tactivation: {quantizedtype} = DT_QUINT8")
        .Shape(MatMulShape)
        .Kernel(MatMul);
    AddBoundInputs(op, {"min_a", "max_a", "min_b", "max_b"});
    AddRangedOutputs(op, "out: Toutput", "min_out", "max_out");
  }
  OpBuilder op = registry.Define("QuantizedConv2D");
  op.Doc("Convolves images of 8-bit codes, and gives the exact sums as 32-bit codes.")
      .Input("input: Tinput")
      .Input("filter: Tfilter")
      .Attr("Tinput: {quint8}")
      .Attr("Tfilter: {quint8}")
      .Attr("out_type: {qint32} = DT_QINT32")
      .Attr("strides: list(int)")
      .Attr("padding: {'SAME', 'VALID'}")
      .Attr("dilations: list(int) = [1, 1, 1, 1]")
      .Shape(ConvolutionShape)
      .Kernel(Convolution);
  AddBoundInputs(op, {"min_input", "max_input", "min_filter", "max_filter"});
  AddRangedOutputs(op, "output: out_type", "min_output", "max_output");
}

}  // namespace runnel::internal
