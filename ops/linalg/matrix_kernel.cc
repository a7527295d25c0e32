#include "runnel/ops/linalg/matrix_kernel.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runnel/ops/compute/product_shape.h"
#include "runnel/ops/kernel/fallible_loop.h"

namespace runnel::internal::linalg {
namespace {

// `rank` is how many of the last axes belong to one place in the batch.
MatrixCall::Operand Describe(const TensorShape& shape, int rank, DataType type) {
  const int64_t rows = rank >= 2 ? shape.dim(-2) : 1, columns = rank >= 1 ? shape.dim(-1) : 1;
  // A scalar input serves the whole batch, and an output that was not asked for is empty.
  const bool stays = shape.rank() == 0 || shape.num_elements() == 0;
  return {nullptr, rows, columns,
          stays ? 0 : rows * columns * static_cast<int64_t>(DataTypeSize(type))};
}

// In matrices.
Dims BatchStrides(const TensorShape& input, int batch_rank) {
  Dims strides(batch_rank, 0);
  int64_t stride = 1;
  for (int back = 1; back <= input.rank() - 2; ++back) {
    if (input.dim(-2 - back) != 1) strides[batch_rank - back] = stride;
    stride *= input.dim(-2 - back);
  }
  return strides;
}

class BatchOfMatrices {
 public:
  BatchOfMatrices(KernelSetup& s, MatrixFunction function, MatrixCost cost, bool broadcasts)
      : function_(function),
        batch_((broadcasts ? s.output(0) : s.input(0)).Subshape(0, -2)),
        inputs_(s.num_inputs()),
        outputs_(s.num_outputs()) {
    const auto is_set = [&](absl::string_view name) {
      return s.schema().FindAttr(name) != nullptr && s.attr(name).Bool();
    };
    first_.options = {.adjoint = is_set("adjoint"),
                      .lower = is_set("lower"),
                      .full_matrices = is_set("full_matrices"),
                      .computes_vectors = is_set("compute_v") || is_set("compute_uv"),
                      .partial_pivoting = is_set("partial_pivoting"),
                      .perturb_singular = is_set("perturb_singular")};
    double elements = 0;
    for (int i = 0; i < inputs_; ++i) {
      first_.operands[i] = Describe(s.input(i), s.input(i).rank(), s.input_type(i));
      elements += static_cast<double>(s.input(i).Count(-2));
    }
    for (int i = 0; i < outputs_; ++i) {
      first_.operands[MatrixCall::kMaxInputs + i] =
          Describe(s.output(i), s.output(i).rank() - batch_.rank(), s.output_type(i));
    }
    if (broadcasts && s.input(0).Subshape(0, -2) != s.input(1).Subshape(0, -2)) {
      broadcast_ = {.batch = batch_.dim_sizes(),
                    .a = {BatchStrides(s.input(0), batch_.rank())},
                    .b = {BatchStrides(s.input(1), batch_.rank())},
                    .c = {Dims(batch_.rank(), 0)}};
    }
    const auto side = static_cast<double>(std::min(s.input(0).dim(-2), s.input(0).dim(-1)));
    const double multiply_adds = cost.multiply_adds * elements * side;
    constexpr double kCallNanoseconds = 10, kMultiplyAddNanosecondsPerByte = 0.008;
    nanoseconds_ = kCallNanoseconds + cost.nanoseconds_per_element * elements +
                   kMultiplyAddNanosecondsPerByte * multiply_adds *
                       static_cast<double>(DataTypeSize(s.input_type(0)));
    s.set_flops(2 * (multiply_adds + cost.nanoseconds_per_element * elements) *
                static_cast<double>(batch_.num_elements()));
  }

  absl::Status operator()(KernelContext& c) const {
    const int64_t count = batch_.num_elements();
    constexpr double kShortestSharedMatrix = 1e5;
    if (count < c.num_threads() && nanoseconds_ > kShortestSharedMatrix)
      return Run(c, 0, count, &c);
    return FallibleParallelFor(c, count, nanoseconds_, [&](int64_t begin, int64_t end) {
      return Run(c, begin, end, nullptr);
    });
  }

 private:
  absl::Status Run(const KernelContext& c, int64_t begin, int64_t end,
                   const KernelContext* threads) const {
    Workspace workspace;
    MatrixCall call = first_;
    const auto place = [&](int operand, const char* first, int64_t index) {
      call.operands[operand].data = const_cast<char*>(first) + index * call.operands[operand].bytes;
    };
    for (int i = 0; i < inputs_; ++i) place(i, c.input<char>(i), begin);
    for (int i = 0; i < outputs_; ++i) place(MatrixCall::kMaxInputs + i, c.output<char>(i), begin);
    for (int64_t index = begin; index < end; ++index) {
      if (broadcast_) {
        const ProductShape::Offsets offsets = broadcast_->OffsetsOf(index);
        place(0, c.input<char>(0), offsets.a);
        place(1, c.input<char>(1), offsets.b);
      }
      if (const Fault fault = function_(call, Worker(workspace, threads)))
        return Refusal(index, fault);
      for (MatrixCall::Operand& operand : call.operands) operand.data += operand.bytes;
    }
    return absl::OkStatus();
  }

  absl::Status Refusal(int64_t index, Fault fault) const {
    if (batch_.rank() == 0) return InvalidArgument("the matrix ", fault);
    Dims place(batch_.rank());
    for (int axis = batch_.rank() - 1; axis >= 0; --axis) {
      place[axis] = index % batch_.dim(axis);
      index /= batch_.dim(axis);
    }
    return InvalidArgument("the matrix at [", absl::StrJoin(place, ","), "] of the batch ", fault);
  }

  MatrixFunction function_;
  PartialShape batch_;
  int inputs_;
  int outputs_;
  MatrixCall first_ = {};
  std::optional<ProductShape> broadcast_;
  double nanoseconds_;
};

}  // namespace

Kernel MatrixKernel(KernelSetup& s, MatrixFunction function, MatrixCost cost, bool broadcasts) {
  return BatchOfMatrices(s, function, cost, broadcasts);
}

void DefineWithBatchTwin(OpRegistry& registry, absl::string_view name, absl::string_view doc,
                         void (*finish)(OpBuilder& op, bool is_twin)) {
  finish(registry.Define(name).Doc(doc).ComputesInFloat(), false);
  finish(registry.Define(absl::StrCat("Batch", name))
             .Doc(absl::StrCat("An old name of `", name, "`.")),
         true);
}

}  // namespace runnel::internal::linalg
