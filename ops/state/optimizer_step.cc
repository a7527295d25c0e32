#include "runnel/ops/state/optimizer_step.h"

#include <algorithm>
#include <array>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/ops/state/variable_argument.h"
#include "runnel/simd/cpu/prefetch.h"

namespace runnel::internal {
namespace {

// Threads share blocks of this many elements, so that no two write one cache line.
constexpr int64_t kBlock = 512;

// All that is known of the variable, if a gradient of this shape holds its rows at `indices`.
absl::StatusOr<PartialShape> MatchRows(const PartialShape& variable, const PartialShape& gradient,
                                       const PartialShape& indices) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(variable, 1, "the variable"));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(gradient, 1, "grad"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(indices, 1, "indices"));
  if (!DimsAgree(gradient.dim(0), indices.dim(0))) {
    return InvalidArgument("grad ", gradient, " must have a row for each of indices ", indices);
  }
  if (gradient.unknown_rank()) return variable;
  const PartialShape any_rows = Concatenate({kUnknownDim}, gradient.Subshape(1));
  if (variable.IsCompatibleWith(any_rows)) return MergeShapes(variable, any_rows);
  return InvalidArgument("grad ", gradient, " must have rows like those of the variable ",
                         variable);
}

class Step {
 public:
  Step(KernelSetup& s, const StepSignature& signature)
      : num_variables_(signature.num_variables),
        gradient_(signature.gradient()),
        indices_(signature.indices()),
        type_(s.input_type(gradient_)),
        index_type_(indices_ < 0 ? DT_INVALID : s.input_type(indices_)),
        shape_(s.input(gradient_)),
        scalars_(s, signature.rule, signature.inputs, type_),
        has_output_(s.num_outputs() > 0) {
    s.set_flops(4.0 * signature.num_variables * static_cast<double>(shape_.num_elements()));
  }

  absl::Status operator()(KernelContext& c) const {
    std::array<Variable*, Variable::kMaxUpdatedTogether> variables;
    for (size_t i = 0; i < num_variables_; ++i) {
      RUNNEL_ASSIGN_OR_RETURN(variables[i], ResourceInput<Variable>(c, static_cast<int>(i)));
    }
    if (has_output_) *c.output<Handle>() = *c.input<Handle>(0);
    RUNNEL_ASSIGN_OR_RETURN(const RunUpdater update, scalars_.Read(c));
    return Variable::UpdateTogether({variables.data(), num_variables_}, type_, [&](Values values) {
      const bool is_dense = indices_ < 0;
      const TensorShape& shape = is_dense ? shape_ : values[0]->shape();
      for (size_t i = 0; i < num_variables_; ++i) {
        if (values[i]->shape() == shape) continue;
        return InvalidArgument(variables[i]->Describe(), " has shape ", values[i]->shape(),
                               ", but ", is_dense ? "the gradient" : variables[0]->Describe(),
                               " has shape ", shape);
      }
      if (!is_dense) return UpdateRows(c, update, values);
      UpdateAll(c, update, values);
      return absl::OkStatus();
    });
  }

 private:
  using Values = absl::Span<Tensor* const>;

  // The loop is bound by the second-level cache, through which each array passes both ways.
  double Nanoseconds(int64_t elements) const {
    return 0.04 * static_cast<double>(elements) *
           static_cast<double>(ElementBytes(type_) * num_variables_);
  }

  void UpdateAll(const KernelContext& c, const RunUpdater& update, Values values) const {
    const int64_t count = shape_.num_elements();
    UpdateInParallel(
        c, (count + kBlock - 1) / kBlock, Nanoseconds(kBlock), [&](int64_t first, int64_t last) {
          const int64_t at = first * kBlock;
          update(c.input(gradient_), at, values, at, std::min(last * kBlock, count) - at);
        });
  }

  // A row that is named twice takes both steps, in order. So each row belongs to one thread.
  absl::Status UpdateRows(const KernelContext& c, const RunUpdater& update, Values values) const {
    const int64_t count = shape_.dim(0);
    const TensorShape& shape = values[0]->shape();
    RUNNEL_RETURN_IF_ERROR(MatchRows(shape, shape_, {count}).status());
    const IntegerView rows(c.input(indices_), index_type_);
    for (const int64_t i : Watched(count, 1)) {
      if (rows[i] >= 0 && rows[i] < shape.dim(0)) continue;
      return InvalidArgument("indices[", i, "] = ", rows[i], " is not in [0, ", shape.dim(0), ")");
    }
    const int64_t width = shape.Count(1), bytes = width * static_cast<int64_t>(ElementBytes(type_));
    if (width == 0) return absl::OkStatus();
    // Threads would share the cache lines of short rows, and spend their time finding their own.
    const int64_t parts = bytes < 256 ? 1 : c.num_threads();
    constexpr double kRowNanoseconds = 20;
    const double all = static_cast<double>(count) * (kRowNanoseconds + Nanoseconds(width));
    UpdateInParallel(c, parts, all / static_cast<double>(parts), [&](int64_t first, int64_t last) {
      const auto is_own = [&](int64_t row) {
        return last - first == parts || (row % parts >= first && row % parts < last);
      };
      for (int64_t i = 0; i < count; ++i) {
        constexpr int64_t kAhead = 8;
        if (i + kAhead < count && is_own(rows[i + kAhead])) {
          for (Tensor* value : values) {
            simd::PrefetchToWrite(static_cast<char*>(value->data()) + rows[i + kAhead] * bytes);
          }
        }
        if (is_own(rows[i])) update(c.input(gradient_), i * width, values, rows[i] * width, width);
      }
    });
    return absl::OkStatus();
  }

  size_t num_variables_;
  int gradient_, indices_;  // The numbers of inputs.
  DataType type_, index_type_;
  TensorShape shape_;  // Of the gradient.
  UpdateInputs scalars_;
  bool has_output_;
};

}  // namespace

int StepSignature::Find(absl::string_view name) const {
  const auto found = std::ranges::find(inputs, name);
  return found == inputs.end() ? -1 : static_cast<int>(found - inputs.begin());
}

absl::Status OptimizerStepShape(ShapeContext& c, const StepSignature& signature) {
  const int gradient = signature.gradient(), indices = signature.indices();
  PartialShape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const absl::string_view name = signature.inputs[i];
    if (i < signature.num_variables) {
      RUNNEL_ASSIGN_OR_RETURN(const PartialShape variable, VariableInputShape(c, i));
      RUNNEL_ASSIGN_OR_RETURN(shape, MatchVariableShape(shape, variable, name));
    } else if (i == gradient) {
      RUNNEL_ASSIGN_OR_RETURN(shape, indices < 0 ? MatchVariableShape(shape, c.input(i), name)
                                                 : MatchRows(shape, c.input(i), c.input(indices)));
    } else if (i != indices) {
      RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 0, name));
    }
  }
  SetVariableOutput(c, shape);
  return absl::OkStatus();
}

Kernel OptimizerStep(KernelSetup& s, const StepSignature& signature) { return Step(s, signature); }

}  // namespace runnel::internal
