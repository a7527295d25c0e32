// Einsum and XLA's Dot, as a batched product. The labels of two operands fall into the batch, the
// rows, the columns and the depth. A tensor is read or written where it lies if its strides let
// each of those groups act as one axis, and is otherwise copied.

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/batched_product.h"
#include "runnel/ops/compute/lane_of.h"
#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/products/dot_dimensions.h"
#include "runnel/ops/products/einsum_equation.h"
#include "runnel/ops/products/register.h"
#include "runnel/simd/elementwise/cast.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

// An input, the output, or a piece of the scratch memory.
struct Place {
  static constexpr int kOutput = -1;
  static constexpr int kScratch = -2;

  void* Writable(const KernelContext& c) const {
    return input == kOutput ? c.output() : c.scratch<char>() + offset;
  }
  const void* Readable(const KernelContext& c) const {
    return input >= 0 ? c.input(input) : Writable(c);
  }

  int input;
  size_t offset = 0;
};

// A tensor that is not empty, with a stride for each label: 0 if it does not vary along that label,
// and the sum of several axes' strides along a diagonal.
struct Labelled {
  Labelled(Place place, const Dims& labels, const TensorShape& shape, size_t label_count)
      : place(place), strides(label_count, 0) {
    const Dims axis_strides = ElementStrides(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape.dim(axis) != 1) strides[labels[axis]] += axis_strides[axis];
    }
  }

  bool Has(int64_t label) const { return strides[label] != 0; }

  // The labels that it has and that pass `test`, from the longest stride to the shortest.
  template <typename Test>
  Dims Labels(Test test) const {
    Dims labels;
    for (int64_t label = 0; label < std::ssize(strides); ++label) {
      if (!Has(label) || !test(label)) continue;
      const auto shorter = [&](int64_t other) { return strides[other] < strides[label]; };
      labels.insert(std::ranges::find_if(labels, shorter), label);
    }
    return labels;
  }

  Place place;
  Dims strides;
};

// The labels of a batch of matrices.
struct Grouping {
  Dims batch, rows, columns;
};

template <typename T>
void FillWithOnes(void* data, int64_t count) {
  WatchedFill(static_cast<T*>(data), count, T{1});
}

// Turns an equation into a list of steps.
class EinsumPlanner {
 public:
  EinsumPlanner(KernelSetup& setup, Dims sizes)
      : setup_(setup), type_(setup.output_type(0)), sizes_(std::move(sizes)) {}

  void ZeroOutput() {
    const size_t bytes = setup_.output(0).num_elements() * DataTypeSize(type_);
    steps_.push_back([bytes](const KernelContext& c) { WatchedFill(c.output<char>(), bytes); });
  }

  // Where an input lies in the output's type. If it has another, both are real.
  Place Operand(int input) {
    const DataType given = setup_.input_type(input);
    if (given == type_) return {input};
    const int64_t count = setup_.input(input).num_elements();
    const Place place = Reserve(count * DataTypeSize(type_));
    steps_.push_back([=, type = type_, cast = simd::FindCast(RealLaneOf(given), RealLaneOf(type_))](
                         const KernelContext& c) {
      for (const auto [at, size] : Pieces(count, 1)) {
        const void* const piece = c.input<char>(input) + at * DataTypeSize(given);
        cast(&piece, static_cast<char*>(place.Writable(c)) + at * DataTypeSize(type), size);
      }
    });
    return place;
  }

  void Copy(const Labelled& from, const Labelled& to) {
    CopyAxes axes;
    for (const int64_t label : to.Labels([](int64_t) { return true; })) {
      axes.push_back({sizes_[label], from.strides[label], to.strides[label]});
    }
    steps_.push_back([copy = StridedCopy(type_, axes), from = from.place, to = to.place](
                         const KernelContext& c) { copy(c, from.Readable(c), to.Writable(c)); });
  }

  // Sums `x` over the labels that neither of the others has, by multiplying it with ones.
  Labelled SumAway(const Labelled& x, const Labelled& other, const Labelled& output) {
    const auto kept = [&](int64_t label) { return other.Has(label) || output.Has(label); };
    const Dims summed = x.Labels(std::not_fn(kept));
    if (summed.empty()) return x;
    const Labelled ones = Temporary({.columns = summed});
    const auto fill = ForType(NumberTypes(), type_, []<typename T>() { return &FillWithOnes<T>; });
    steps_.push_back([fill, place = ones.place, count = Count(summed)](const KernelContext& c) {
      fill(place.Writable(c), count);
    });
    const Labelled sums = Temporary({.columns = x.Labels(kept)});
    Contract(x, ones, sums);
    return sums;
  }

  // Every label belongs to at least two of the three.
  void Contract(const Labelled& a, const Labelled& b, const Labelled& c) {
    const Dims batch = c.Labels([&](int64_t label) { return a.Has(label) && b.Has(label); });
    const Dims rows = c.Labels([&](int64_t label) { return !b.Has(label); });
    const Dims columns = c.Labels([&](int64_t label) { return !a.Has(label); });
    const Dims depth = b.Labels([&](int64_t label) { return !c.Has(label); });
    if (!rows.empty() && !columns.empty() && c.strides[rows.back()] == 1) return Contract(b, a, c);

    ProductShape shape{.m = Count(rows), .k = Count(depth), .n = Count(columns)};
    for (const int64_t label : batch) shape.batch.push_back(sizes_[label]);
    const Place left = Arrange(a, {batch, rows, depth}, shape.a);
    const Place right = Arrange(b, {batch, depth, columns}, shape.b);
    const Grouping grouping{batch, rows, columns};
    const std::optional<MatrixLayout> layout = AsMatrices(c, grouping);
    const bool in_place = layout && layout->column_stride == 1;
    const Labelled result = in_place ? c : Temporary(grouping);
    shape.c = *AsMatrices(result, grouping);

    BatchedProduct product(type_, shape);
    flops_ += product.flops();
    const Tensor* weights = right.input >= 0 ? setup_.constant(right.input) : nullptr;
    if (weights != nullptr && weights->NumElements() == shape.k * shape.n) {
      product.Pack(setup_, *weights, nullptr);
    }
    const size_t spare_bytes = product.PlanScratch();
    steps_.push_back(
        [=, to = result.place, spare = Reserve(spare_bytes)](const KernelContext& context) {
          product.Run(context, left.Readable(context), right.Readable(context),
                      to.Writable(context), spare_bytes > 0 ? spare.Writable(context) : nullptr);
        });
    if (!in_place) Copy(result, c);
  }

  Kernel Finish() && {
    if (scratch_bytes_ > 0) setup_.ReserveScratch(scratch_bytes_);
    if (flops_ > 0) setup_.set_flops(flops_);
    return [steps = std::move(steps_)](KernelContext& c) {
      for (const auto& step : steps) step(c);
    };
  }

 private:
  int64_t Count(const Dims& labels) const {
    int64_t count = 1;
    for (const int64_t label : labels) count *= sizes_[label];
    return count;
  }

  Place Reserve(size_t bytes) {
    return {Place::kScratch, std::exchange(scratch_bytes_, scratch_bytes_ + AlignUp(bytes))};
  }

  Labelled Temporary(const Grouping& grouping) {
    Dims labels = grouping.batch;
    labels.insert(labels.end(), grouping.rows.begin(), grouping.rows.end());
    labels.insert(labels.end(), grouping.columns.begin(), grouping.columns.end());
    Dims shape;
    for (const int64_t label : labels) shape.push_back(sizes_[label]);
    return {Reserve(Count(labels) * DataTypeSize(type_)), labels, shape, sizes_.size()};
  }

  // The stride of `labels` taken as one axis, if they can be.
  std::optional<int64_t> MergedStride(const Labelled& x, const Dims& labels) const {
    for (size_t i = 1; i < labels.size(); ++i) {
      if (x.strides[labels[i - 1]] != x.strides[labels[i]] * sizes_[labels[i]]) return std::nullopt;
    }
    return labels.empty() ? 1 : x.strides[labels.back()];
  }

  std::optional<MatrixLayout> AsMatrices(const Labelled& x, const Grouping& grouping) const {
    const std::optional<int64_t> row_stride = MergedStride(x, grouping.rows);
    const std::optional<int64_t> column_stride = MergedStride(x, grouping.columns);
    if (!row_stride || !column_stride || (*row_stride != 1 && *column_stride != 1)) return {};
    MatrixLayout layout{{}, *row_stride, *column_stride};
    for (const int64_t label : grouping.batch) layout.batch_strides.push_back(x.strides[label]);
    return layout;
  }

  // Where `x` can be read as matrices, and in which `layout`.
  Place Arrange(Labelled x, const Grouping& grouping, MatrixLayout& layout) {
    if (!AsMatrices(x, grouping)) {
      const Labelled copy = Temporary(grouping);
      Copy(x, copy);
      x = copy;
    }
    layout = *AsMatrices(x, grouping);
    return x.place;
  }

  KernelSetup& setup_;
  DataType type_;
  Dims sizes_;
  std::vector<std::function<void(const KernelContext&)>> steps_;
  size_t scratch_bytes_ = 0;
  double flops_ = 0;
};

template <typename Context>
absl::StatusOr<EinsumEquation> ReadEquation(const Context& c) {
  std::vector<PartialShape> shapes;
  for (int i = 0; i < c.num_inputs(); ++i) shapes.push_back(c.input(i));
  const std::string& text = c.attr("equation").String();
  absl::StatusOr<EinsumEquation> equation = EinsumEquation::Parse(text, shapes);
  if (equation.ok()) return equation;
  return WithContext(equation.status(), Text("equation \"", text, "\""));
}

absl::Status EinsumShape(ShapeContext& c) {
  const DataType type = c.output_type(0);
  if (type != DT_HALF && type != DT_BFLOAT16 &&
      !ForType(NumberTypes(), type, []<typename T>() { return true; })) {
    return InvalidArgument("the inputs must be numbers, got ", type);
  }
  RUNNEL_ASSIGN_OR_RETURN(const EinsumEquation equation, ReadEquation(c));
  c.set_output(0, equation.OutputShape());
  return absl::OkStatus();
}

absl::Status DotShape(ShapeContext& c) {
  const DataType type = c.output_type(0);
  for (const DataType given : {c.input_type(0), c.input_type(1)}) {
    if (given == type || (!DataTypeIsComplex(given) && !DataTypeIsComplex(type) &&
                          (DataTypeIsFloating(type) || !DataTypeIsFloating(given)))) {
      continue;
    }
    return InvalidArgument("an operand of type ", given, " cannot give a product of type ", type);
  }
  RUNNEL_ASSIGN_OR_RETURN(
      const EinsumEquation equation,
      DotEquation(c.attr("dimension_numbers").String(), c.input(0), c.input(1)));
  c.set_output(0, equation.OutputShape());
  return absl::OkStatus();
}

Kernel EquationKernel(KernelSetup& s, const EinsumEquation& equation) {
  EinsumPlanner planner(s, equation.sizes);
  if (std::ranges::count(equation.sizes, 0) > 0) {
    planner.ZeroOutput();
    return std::move(planner).Finish();
  }
  // A label that the output repeats names a diagonal, and everything else is zero.
  const auto repeats = [&](int64_t label) {
    return std::ranges::count(equation.output, label) > 1;
  };
  if (std::ranges::any_of(equation.output, repeats)) planner.ZeroOutput();

  const size_t labels = equation.sizes.size();
  const Labelled output({Place::kOutput}, equation.output, s.output(0), labels);
  const Labelled a(planner.Operand(0), equation.operands[0], s.input(0), labels);
  if (s.num_inputs() == 1) {
    planner.Copy(planner.SumAway(a, output, output), output);
  } else {
    const Labelled b(planner.Operand(1), equation.operands[1], s.input(1), labels);
    const Labelled left = planner.SumAway(a, b, output);
    planner.Contract(left, planner.SumAway(b, a, output), output);
  }
  return std::move(planner).Finish();
}

absl::StatusOr<Kernel> Einsum(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const EinsumEquation equation, ReadEquation(s));
  return EquationKernel(s, equation);
}

absl::StatusOr<Kernel> Dot(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(
      const EinsumEquation equation,
      DotEquation(s.attr("dimension_numbers").String(), s.input(0), s.input(1)));
  return EquationKernel(s, equation);
}

// The products are always as exact as their type allows, so precision_config is not read.
OpBuilder DefineDot(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Attr("dimension_numbers: string")
      .Attr("precision_config: string")
      .ComputesInFloat()
      .Shape(DotShape)
      .Kernel(Dot);
  return op;
}

}  // namespace

void RegisterEinsumOps(OpRegistry& registry) {
  registry.Define("Einsum")
      .Doc(
          "Multiplies and sums the elements of one or two tensors as an equation such as "
          "\"ij,jk->ik\" says.")
      .Input("inputs: N * T")
      .Output("output: T")
      .Attr("equation: string")
      .Attr("N: int >= 1")
      .Attr("T: type")
      .ComputesInFloat()
      .Shape(EinsumShape)
      .Kernel(Einsum);
  DefineDot(registry, "XlaDot")
      .Doc("Multiplies along the axes that a serialized xla.DotDimensionNumbers names.")
      .Input("lhs: T")
      .Input("rhs: T")
      .Output("output: T")
      .Attr("T: {numbertype}");
  DefineDot(registry, "XlaDotV2")
      .Doc("Is XlaDot, on operands that are first converted to the result's type.")
      .Input("lhs: LhsT")
      .Input("rhs: RhsT")
      .Output("output: preferred_element_type")
      .Attr("LhsT: {numbertype}")
      .Attr("RhsT: {numbertype}")
      .Attr("preferred_element_type: {numbertype}");
}

}  // namespace runnel::internal
