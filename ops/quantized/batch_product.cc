// Products of two batches of codes, as in attention. The right-hand sides are packed on each run.

#include "runnel/base/interruption.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/quantized/byte_epilogue.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/simd/gemm/product_split.h"
#include "runnel/simd/quantized/byte_tiles.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

absl::Status BatchShape(ShapeContext& c) {
  const PartialShape &a = c.input(0), &b = c.input(1);
  const bool transposed = c.attr("transpose_b").Bool();
  if (!a.IsFullyDefined() || !b.IsFullyDefined() || a.rank() < 2 || b.rank() != a.rank() ||
      a.Subshape(0, -2) != b.Subshape(0, -2) || a.dim(-1) != b.dim(transposed ? -1 : -2) ||
      c.input_type(1) != DT_INT8 || c.num_inputs() > ByteEpilogue::kResidual) {
    return InvalidArgument(
        "needs equal batches of matrices that fit, the second of int8, and no residual: a is ", a,
        ", b is ", c.input_type(1), b, transposed ? " (transposed)" : "");
  }
  PartialShape output = a;
  output.set_dim(a.rank() - 1, b.dim(transposed ? -2 : -1));
  return ByteEpilogue(c.attrs()).Check(c, output, a.dim(-1));
}

class BatchProduct {
 public:
  explicit BatchProduct(KernelSetup& s)
      : columns_(s, 1),
        transposed_(s.attr("transpose_b").Bool()),
        rows_(s.input(0).dim(-2)),
        depth_(simd::ByteTiles(), 1, s.input(0).dim(-1)),
        panels_(simd::ByteTiles(), s.output(0).dim(-1)),
        batch_(s.output(0).num_elements() / rows_ / panels_.columns()),
        packed_bytes_(AlignUp(simd::PackedMatrices::BytesEach(depth_, panels_))),
        bytes_each_(packed_bytes_ + AlignUp(panels_.columns() * sizeof(int32_t))) {
    s.ReserveScratch(batch_ * bytes_each_);
    s.set_flops(2.0 * s.output(0).num_elements() * depth_.depth() * panels_.tiles().cost);
  }

  void operator()(KernelContext& c) const {
    const size_t k = depth_.depth(), n = panels_.columns();
    const simd::ProductSplit split(c.num_threads(), batch_, rows_, k, panels_, true,
                                   InterruptScope::IsWatching());
    const auto packed = [&](size_t i) {
      return simd::PackedMatrices(depth_, panels_, c.scratch<char>() + i * bytes_each_);
    };
    const auto column_sums = [&](size_t i) {
      return reinterpret_cast<int32_t*>(c.scratch<char>() + i * bytes_each_ + packed_bytes_);
    };
    // A byte is read once to be packed, and once more to be summed, a few at a time.
    const double packing = 8.0 * packed_bytes_ / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(batch_, packing, [&](size_t i, size_t end) {
      for (; i < end; ++i) {
        packed(i).Pack(0, {c.input<char>(1) + i * k * n, transposed_ ? k : n, transposed_});
        simd::SumColumns(packed(i), 0, column_sums(i));
      }
    });
    c.ParallelFor(batch_ * split.count(), split.nanoseconds_each(), [&](size_t unit, size_t end) {
      simd::Requantization requantization = columns_.requantization();
      for (; unit < end; ++unit) {
        const size_t i = unit / split.count();
        requantization.column_sums = column_sums(i);
        simd::Multiply(simd::MatrixRows(panels_.tiles(), {c.input<char>(0) + i * rows_ * k, k}),
                       packed(i), 0, split[unit % split.count()],
                       columns_.Output(c, c.output(), n).From(i * rows_, 0), requantization);
      }
    });
  }

 private:
  ByteColumns columns_;
  bool transposed_;
  size_t rows_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  size_t batch_;
  size_t packed_bytes_;
  size_t bytes_each_;
};

}  // namespace

void RegisterByteBatchProductOp(OpRegistry& registry) {
  OpBuilder op = registry.Define("_QuantizedBatchMatMul");
  op.Doc("Multiplies two batches of matrices of codes, and scales the exact sums.")
      .Attr("transpose_b: bool = false")
      .Shape(BatchShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return Kernel(BatchProduct(s)); });
  ByteEpilogue::Declare(op);
}

}  // namespace runnel::internal
