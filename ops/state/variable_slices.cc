// Ops that read or write a variable's slices at given indices. Writes apply in order, on one
// thread, and only once all indices have been checked.

#include <algorithm>

#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/index_resolver.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/ops/kernel/whole_write.h"
#include "runnel/ops/state/combiner.h"
#include "runnel/ops/state/register.h"
#include "runnel/ops/state/variable_argument.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

// How input 1 picks slices. A variable's shape is known only once it is read, so the same rules
// serve inference and each call.
struct Indexing {
  Indexing(const PartialShape& indices, bool tuples, const AttrMap& attrs)
      : indices(indices),
        picks(tuples ? indices.Subshape(0, -1) : indices),
        depth(tuples ? indices.dim(-1) : 1),
        batch_dims(attrs["batch_dims"].Int()),
        tuples(tuples),
        skips_bad(attrs["bad_indices_policy"].String() == "IGNORE") {
    if (batch_dims < 0 && !indices.unknown_rank()) batch_dims += indices.rank();
  }

  // The shape of all the slices together.
  absl::StatusOr<PartialShape> SlicesShape(const PartialShape& variable) const {
    RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(variable, 1, "the variable"));
    RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(indices, tuples ? 1 : 0, "indices"));
    if (variable.unknown_rank() || indices.unknown_rank() || depth == kUnknownDim)
      return PartialShape();
    if (batch_dims < 0 || batch_dims > std::min(indices.rank(), variable.rank() - 1)) {
      return InvalidArgument("batch_dims is out of range for the variable ", variable,
                             " and indices ", indices);
    }
    if (depth > variable.rank()) {
      return InvalidArgument("indices ", indices, " name ", depth,
                             " dimensions, but the variable is ", variable);
    }
    const PartialShape batch = variable.Subshape(0, first_axis());
    if (!batch.IsCompatibleWith(indices.Subshape(0, first_axis()))) {
      return InvalidArgument("the variable ", variable, " and indices ", indices, " must share ",
                             batch_dims, " leading dimensions");
    }
    return Concatenate(MergeShapes(picks, Concatenate(batch, picks.Subshape(first_axis()))),
                       variable.Subshape(end_axis()));
  }

  // Writes each slice's place among the variable's slices to the scratch memory; -1 if it is
  // skipped.
  absl::Status Resolve(const KernelContext& c, DataType type, const TensorShape& variable) const {
    const IntegerView values(c.input(1), type);
    const auto limits = absl::MakeConstSpan(variable.dim_sizes()).subspan(batch_dims, depth);
    const int64_t in_batch = TensorShape(picks).Count(first_axis());
    int64_t* positions = c.scratch<int64_t>();
    for (int64_t batch = 0, i = 0; i < picks.num_elements(); ++batch) {
      for (const int64_t end = i + in_batch; i < end; ++i) {
        NoteStep(i);
        int64_t position = batch;
        for (int64_t d = 0; d < depth && position >= 0; ++d) {
          const int64_t index = values[i * depth + d];
          position = index < 0 || index >= limits[d] ? -1 : position * limits[d] + index;
        }
        if (position < 0 && !skips_bad) return BadIndex(values, i, limits);
        positions[i] = position;
      }
    }
    return absl::OkStatus();
  }

  absl::Status BadIndex(IntegerView values, int64_t pick, absl::Span<const int64_t> limits) const {
    Dims index;
    for (int64_t d = 0; d < depth; ++d) index.push_back(values[pick * depth + d]);
    return InvalidArgument("indices", PositionText(pick, TensorShape(picks)), " = ",
                           tuples ? Text(index, " does not lie within ", limits)
                                  : Text(index[0], " is not in [0, ", limits[0], ")"));
  }

  // The variable's dimensions that indices stand for.
  int first_axis() const { return static_cast<int>(batch_dims); }
  int end_axis() const { return static_cast<int>(batch_dims + depth); }

  PartialShape indices;
  PartialShape picks;  // With one element for each slice.
  int64_t depth;
  int64_t batch_dims;
  bool tuples;
  bool skips_bad;
};

Indexing SetUpIndexing(KernelSetup& s, bool tuples) {
  Indexing indexing(s.input(1), tuples, s.attrs());
  s.ReserveScratch(indexing.picks.num_elements() * sizeof(int64_t));
  return indexing;
}

absl::Status GatherShape(ShapeContext& c, bool tuples) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape variable, VariableInputShape(c, 0));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape,
                          Indexing(c.input(1), tuples, c.attrs()).SlicesShape(variable));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

Kernel Gather(KernelSetup& s, bool tuples) {
  s.UseTensors();
  s.set_flops(1);
  return [indexing = SetUpIndexing(s, tuples), type = s.output_type(0),
          index_type = s.input_type(1)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, ResourceInput<Variable>(c, 0));
    RUNNEL_ASSIGN_OR_RETURN(const Tensor value, variable->Read(type));
    RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, indexing.SlicesShape(value.shape()));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, TensorShape(shape)));
    if (shape.num_elements() == 0) return absl::OkStatus();
    RUNNEL_RETURN_IF_ERROR(indexing.Resolve(c, index_type, value.shape()));
    const RunMover mover(type, value.shape().Count(indexing.end_axis()));
    c.ParallelFor(indexing.picks.num_elements(), mover.nanoseconds(),
                  [&](int64_t begin, int64_t end) {
                    mover.Gather(value.data(), c.scratch<int64_t>() + begin, end - begin,
                                 c.output<char>() + begin * mover.bytes());
                  });
    return absl::OkStatus();
  };
}

// Where each index is one number, a scalar may stand for all the updates.
absl::Status CheckUpdates(const Indexing& indexing, const PartialShape& variable,
                          const PartialShape& updates) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape slices, indexing.SlicesShape(variable));
  if (slices.IsCompatibleWith(updates) || (!indexing.tuples && updates.rank() == 0))
    return absl::OkStatus();
  return InvalidArgument("updates must have shape ", slices, " for indices ", indexing.indices,
                         " into a variable ", variable, ", got ", updates);
}

absl::Status ScatterShape(ShapeContext& c, bool tuples) {
  if (IsHandle(c.input_type(2)))
    return InvalidArgument("updates cannot be of type ", c.input_type(2));
  RUNNEL_RETURN_IF_ERROR(CheckBadIndicesPolicy(c.attrs()));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape variable, VariableInputShape(c, 0));
  SetVariableOutput(c, variable);
  return CheckUpdates(Indexing(c.input(1), tuples, c.attrs()), variable, c.input(2));
}

absl::Status CheckDivisors(const void* divisors, int64_t count, DataType type) {
  return ForType(IntegerTypes(), type, [&]<typename T>() {
    for (const int64_t i : Watched(count, 1)) {
      if (static_cast<const T*>(divisors)[i] != 0) continue;
      return InvalidArgument("integer division by zero: element ", i, " of updates is 0");
    }
    return absl::OkStatus();
  });
}

struct Scatter {
  static constexpr double kPickNanoseconds = 10;

  Scatter(KernelSetup& s, Combiner::Rule rule, bool tuples)
      : indexing(SetUpIndexing(s, tuples)),
        updates(s.input(2)),
        type(s.input_type(2)),
        index_type(s.input_type(1)),
        combine(rule, type, updates.rank() == 0),
        divides_integers(rule == Combiner::kDivide && DataTypeIsInteger(type)),
        has_output(s.num_outputs() > 0) {}

  absl::Status operator()(KernelContext& c) const {
    RUNNEL_ASSIGN_OR_RETURN(Variable * variable, ResourceInput<Variable>(c, 0));
    if (has_output) *c.output<Handle>() = *c.input<Handle>(0);
    if (divides_integers)
      RUNNEL_RETURN_IF_ERROR(CheckDivisors(c.input(2), updates.num_elements(), type));
    return variable->Update(type, [&](Tensor& value) { return Apply(c, value); });
  }

  absl::Status Apply(const KernelContext& c, Tensor& value) const {
    RUNNEL_RETURN_IF_ERROR(CheckUpdates(indexing, value.shape(), updates));
    RUNNEL_RETURN_IF_ERROR(indexing.Resolve(c, index_type, value.shape()));
    const int64_t width = value.shape().Count(indexing.end_axis());
    if (width == 0) return absl::OkStatus();
    const double writes = static_cast<double>(indexing.picks.num_elements()) * width;
    if (type == DT_STRING) RUNNEL_RETURN_IF_ERROR(CheckRoomForText(c, writes, value));
    const double nanoseconds = kPickNanoseconds * indexing.picks.num_elements() +
                               kByteNanoseconds * writes * ElementBytes(type);
    RUNNEL_RETURN_IF_ERROR(WriteWhole(value, nanoseconds, [&](Tensor& target) {
      combine(
          {c.input(2), c.scratch<int64_t>(), indexing.picks.num_elements(), width, target.data()});
    }));
    return type == DT_STRING ? CountText(value) : absl::OkStatus();
  }

  absl::Status CheckRoomForText(const KernelContext& c, double writes, const Tensor& value) const {
    size_t bytes = 0;
    for (const int64_t i : Watched(updates.num_elements()))
      bytes += c.input<std::string>(2)[i].size();
    const double copies = updates.rank() == 0 ? std::min<double>(writes, value.NumElements()) : 1;
    return CheckRoomFor("the variable's new text", static_cast<size_t>(copies), bytes);
  }

  Indexing indexing;
  TensorShape updates;
  DataType type;
  DataType index_type;
  Combiner combine;
  bool divides_integers;
  bool has_output;
};

struct ScatterKind {
  const char* suffix;
  Combiner::Rule rule;
  const char* types;
  const char* effect;
};

void DefineScatter(OpRegistry& registry, const ScatterKind& kind, bool tuples, bool on_resource) {
  const bool is_plain_resource = on_resource && !tuples;
  const char* type = is_plain_resource ? "dtype" : "T";
  OpBuilder op = registry.Define(
      Text(on_resource ? "Resource" : "", "Scatter", tuples ? "Nd" : "", kind.suffix));
  op.Doc(Text(kind.effect, " the slices of a ", on_resource ? "resource" : "reference",
              " variable at given ", tuples ? "tuples of " : "", "indices."))
      .Input(is_plain_resource ? "resource: resource"
             : on_resource     ? "ref: resource"
                               : "ref: Ref(T)")
      .Input("indices: Tindices")
      .Input(Text("updates: ", type))
      .Attr(Text(type, ": ", kind.types))
      .Attr("Tindices: {int32, int64}")
      .Stateful()
      .TakesHandles()
      .ShapeClosure([tuples](ShapeContext& c) { return ScatterShape(c, tuples); })
      .Kernel(OnHandles([rule = kind.rule, tuples](KernelSetup& s) -> Kernel {
        return Scatter(s, rule, tuples);
      }));
  if (!on_resource) op.Output("output_ref: Ref(T)");
  const bool locks = on_resource || kind.rule == Combiner::kReplace;
  if (!is_plain_resource) op.Attr(locks ? "use_locking: bool = true" : "use_locking: bool = false");
  if (tuples) op.Attr(kBadIndicesPolicySpec);
}

OpBuilder DefineGather(OpRegistry& registry, absl::string_view name, bool tuples) {
  OpBuilder op = registry.Define(name);
  op.Input("resource: resource")
      .Input("indices: Tindices")
      .Output("output: dtype")
      .Attr("dtype: type")
      .Attr("Tindices: {int32, int64}")
      .ReadsState()
      .ShapeClosure([tuples](ShapeContext& c) { return GatherShape(c, tuples); })
      .Kernel([tuples](KernelSetup& s) { return Gather(s, tuples); });
  return op;
}

}  // namespace

void RegisterVariableSliceOps(OpRegistry& registry) {
  DefineGather(registry, "ResourceGather", false)
      .Doc("Takes a resource variable's slices at given indices, apart for each batch entry.")
      .Attr("batch_dims: int = 0")
      .Attr("validate_indices: bool = true");
  DefineGather(registry, "ResourceGatherNd", true)
      .Doc("Takes a resource variable's slices at given tuples of indices.");
  static constexpr ScatterKind kKinds[] = {
      {"Update", Combiner::kReplace, "type", "Replaces, in order,"},
      {"Add", Combiner::kAdd, "numbertype", "Adds updates to"},
      {"Sub", Combiner::kSubtract, "numbertype", "Subtracts updates from"},
      {"Mul", Combiner::kMultiply, "numbertype", "Multiplies by updates"},
      {"Div", Combiner::kDivide, "numbertype", "Divides by updates"},
      {"Min", Combiner::kMinimum, "realnumbertype", "Writes any smaller updates into"},
      {"Max", Combiner::kMaximum, "realnumbertype", "Writes any larger updates into"}};
  for (const ScatterKind& kind : kKinds) {
    for (const bool on_resource : {false, true}) {
      DefineScatter(registry, kind, false, on_resource);
      if (kind.rule != Combiner::kMultiply && kind.rule != Combiner::kDivide) {
        DefineScatter(registry, kind, true, on_resource);
      }
    }
  }
}

}  // namespace runnel::internal
