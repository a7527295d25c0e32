// The product of a sparse matrix and a dense one.

#include <algorithm>
#include <complex>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/index_lists.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/sparse/sparse_tensor.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

absl::Status SparseProductShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size,
                          CheckSparseTensor(c.input(0), c.input(1), c.input(2)));
  if (!DimsAgree(size.rank, 2)) return InvalidArgument("a must have rank 2, got ", size.rank);
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape a, c.input_as_shape(2, "a_shape"));
  const PartialShape& b = c.input(3);
  RUNNEL_RETURN_IF_ERROR(CheckRank(b, 2, "b"));
  const int a_rows = c.attr("adjoint_a").Bool() ? 1 : 0;
  const int b_rows = c.attr("adjoint_b").Bool() ? 1 : 0;
  if (!DimsAgree(a.dim(1 - a_rows), b.dim(b_rows))) {
    return InvalidArgument("inner dimensions differ: a is ", a, a_rows ? " transposed" : "",
                           ", b is ", b, b_rows ? " transposed" : "");
  }
  c.set_output(0, {a.dim(a_rows), b.dim(1 - b_rows)});
  return absl::OkStatus();
}

using ScaledLoop = decltype(simd::RowSumLoops::add_scaled);

template <typename Z, bool kConjugatesA, bool kConjugatesB>
void AddScaledComplex(const void* input, const void* scales, simd::RowPairs pairs, size_t width,
                      size_t stride, void* sums) {
  for (size_t i = 0; i < pairs.count; ++i) {
    const Z scale = static_cast<const Z*>(scales)[i];
    const Z a = kConjugatesA ? std::conj(scale) : scale;
    const Z* from = static_cast<const Z*>(input) + pairs.from[i] * stride;
    Z* to = static_cast<Z*>(sums) + pairs.to[i] * stride;
    for (size_t c = 0; c < width; ++c) to[c] += a * (kConjugatesB ? std::conj(from[c]) : from[c]);
  }
}

ScaledLoop ScaledLoopFor(DataType type, bool adjoint_a, bool adjoint_b) {
  if (!DataTypeIsComplex(type)) return simd::RowSumLoopsFor(RealLaneOf(type)).add_scaled;
  return ForType(ComplexTypes(), type, [&]<typename T>() -> ScaledLoop {
    if (adjoint_a) {
      return adjoint_b ? &AddScaledComplex<T, true, true> : &AddScaledComplex<T, true, false>;
    }
    return adjoint_b ? &AddScaledComplex<T, false, true> : &AddScaledComplex<T, false, false>;
  });
}

// Each entry of a adds a multiple of a row of b to a row of the product, in the entries' order.
struct SparseProduct {
  absl::Status operator()(KernelContext& c) const {
    const IndexList indices{c.input(0), index_type, 2 * entries};
    RUNNEL_RETURN_IF_ERROR(Check(indices));
    const char* b = c.input<char>(3);
    if (transpose_b.tiles() > 0) {
      transpose_b(c, b, c.scratch());
      b = c.scratch<char>();
    }
    const int64_t rows = sizes[adjoint_a];
    const int64_t row_bytes = columns * values.bytes();
    const int64_t parts = PartsForRows(c.num_threads(), rows, 2 * row_bytes);
    const double each = 2 + static_cast<double>(row_bytes) / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(parts, each * static_cast<double>(entries + rows) / parts,
                  [&](int64_t begin, int64_t end) {
                    MultiplyRows(c, indices, b, RowsOfParts(rows, begin, end, parts));
                  });
    return absl::OkStatus();
  }

  absl::Status Check(const IndexList& indices) const {
    const auto largest = indices.LargestOfPairs();
    for (const int64_t i :
         Watched(IsBelow(largest[0], sizes[0]) && IsBelow(largest[1], sizes[1]) ? 0 : entries)) {
      const int64_t index[] = {indices[2 * i], indices[2 * i + 1]};
      if (!IsBelow(index[0], sizes[0]) || !IsBelow(index[1], sizes[1]))
        return IndexOutside(i, index, sizes);
    }
    return absl::OkStatus();
  }

  void MultiplyRows(const KernelContext& c, const IndexList& indices, const char* b,
                    simd::IndexRange own) const {
    const int64_t bytes = values.bytes();
    WatchedFill(c.output<char>() + own.begin * columns * bytes, own.size() * columns * bytes);
    if (entries == 0) return;
    const IndexList rows{c.input<char>(0) + adjoint_a * DataTypeSize(index_type), index_type,
                         entries};
    for (const Pieces::Piece piece : Pieces(columns, 1)) {
      const auto add = [&](simd::RowPairs picked) {
        int64_t rows_of_b[IndexList::kMaxPairs];
        alignas(double) char scales[IndexList::kMaxPairs * kMaxPlainBytes];
        for (size_t i = 0; i < picked.count; ++i)
          rows_of_b[i] = indices[2 * picked.from[i] + !adjoint_a];
        values.Gather(c.input(1), picked.from, picked.count, scales);
        add_scaled(b + piece.at * bytes, scales, {rows_of_b, picked.to, picked.count}, piece.size,
                   columns, c.output<char>() + piece.at * bytes);
      };
      rows.ForEachIn(own, kStepNanoseconds + static_cast<double>(piece.size), add, /*step=*/2);
    }
  }

  ScaledLoop add_scaled;
  RunMover values;
  StridedCopy transpose_b;
  Dims sizes;  // Of a, as it is given.
  int64_t entries;
  int64_t columns;
  DataType index_type;
  bool adjoint_a;
};

absl::StatusOr<Kernel> SparseTensorDenseMatMul(KernelSetup& s) {
  const DataType type = s.output_type(0);
  const bool adjoint_a = s.attr("adjoint_a").Bool();
  const bool adjoint_b = s.attr("adjoint_b").Bool();
  SparseProduct product{.add_scaled = ScaledLoopFor(type, adjoint_a, adjoint_b),
                        .values = RunMover(type, 1),
                        .sizes = s.ints(2),
                        .entries = s.input(0).dim(0),
                        .columns = s.output(0).dim(1),
                        .index_type = s.input_type(0),
                        .adjoint_a = adjoint_a};
  if (adjoint_b && product.columns > 1) {
    product.transpose_b = StridedCopy::Transpose(type, s.input(3), {1, 0});
    s.ReserveScratch(s.input(3).num_elements() * DataTypeSize(type));
  }
  s.set_flops(2.0 * static_cast<double>(product.entries) * static_cast<double>(product.columns));
  return product;
}

}  // namespace

void RegisterSparseDenseProductOp(OpRegistry& registry) {
  registry.Define("SparseTensorDenseMatMul")
      .Doc("Multiplies a sparse matrix by a dense one.")
      .Input("a_indices: Tindices")
      .Input("a_values: T")
      .Parameter("a_shape: int64")
      .Input("b: T")
      .Output("product: T")
      .Attr("T: {floattype, int32, complextype}")
      .Attr("Tindices: {int32, int64} = DT_INT64")
      .Attr("adjoint_a: bool = false")
      .Attr("adjoint_b: bool = false")
      .ComputesInFloat()
      .Shape(SparseProductShape)
      .Kernel(SparseTensorDenseMatMul);
}

}  // namespace runnel::internal
