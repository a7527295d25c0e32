// The arrays of TensorFlow 1's loops. An array is a resource whose elements are written once. Its
// ops are ordered by a `flow`, a float whose value means nothing.

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <unordered_set>

#include "runnel/base/interrupt_watch.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/lists/register.h"
#include "runnel/ops/lists/variants.h"

namespace runnel::internal {
namespace {

// Its users hold `mutex`.
class TensorArray final : public Container {
 public:
  static constexpr char kKind[] = "a tensor array";
  std::string Describe() const override { return kKind; }
  Tier tier() const override { return Tier::kArray; }

  TensorArray(const AttrMap& attrs, int64_t size)
      : type_(attrs["dtype"].Type()),
        element_shape_(attrs["element_shape"].Shape()),
        grows_(attrs["dynamic_size"].Bool()),
        clears_(attrs["clear_after_read"].Bool()),
        has_one_shape_(attrs["identical_element_shapes"].Bool()) {
    elements_.Resize(size);
  }

  // The gradient of `primal`, whose elements have `prefix` before their shapes.
  TensorArray(const TensorArray& primal, const PartialShape& prefix)
      : type_(primal.type_),
        element_shape_(Concatenate(prefix, primal.element_shape_)),
        order_(primal.order_ + 1) {
    elements_.Resize(primal.size());
    for (const auto& [i, shape] : primal.shapes_) shapes_[i] = Concatenate(prefix, shape);
  }

  bool is_closed() const { return is_closed_; }
  int64_t size() const { return elements_.size(); }
  DataType type() const { return type_; }
  const PartialShape& element_shape() const { return element_shape_; }

  // Every element has, or will have, this type and shape.
  absl::Status Expect(DataType type, const PartialShape& shape = {}) {
    RUNNEL_RETURN_IF_ERROR(CheckElement(type_, element_shape_, type, shape));
    return Refine(element_shape_, shape);
  }

  // A gradient adds up what is written to one index.
  absl::Status Write(int64_t index, Tensor value, const KernelContext& c) {
    if (TierOf(value) >= Tier::kArray) {
      return InvalidArgument(
          "an array cannot hold an array, a stack, or a variant that has held one");
    }
    if (grows_ && index >= size() && index < std::numeric_limits<int32_t>::max()) {
      elements_.Resize(index + 1);
    }
    RUNNEL_RETURN_IF_ERROR(CheckIndex(index, size()));
    RUNNEL_RETURN_IF_ERROR(CheckElement(type_, element_shape_, value.dtype(), value.shape()));
    if (read_.contains(index)) return InvalidArgument("element ", index, " has already been read");
    if (const Tensor before = elements_.Get(index); before.IsInitialized()) {
      if (order_ == 0) return InvalidArgument("element ", index, " has already been written");
      RUNNEL_ASSIGN_OR_RETURN(value, AddElements(before, value, c));
    }
    if (has_one_shape_) element_shape_ = value.shape();
    if (!element_shape_.IsFullyDefined()) shapes_[index] = value.shape();
    elements_.Set(index, std::move(value));
    return absl::OkStatus();
  }

  // An element that was never written reads as zeros. Where they have element_shape(), the result
  // is unset instead, which takes no memory.
  absl::StatusOr<Tensor> Read(int64_t index) {
    RUNNEL_RETURN_IF_ERROR(CheckIndex(index, size()));
    if (!read_.insert(index).second && clears_) {
      return InvalidArgument("element ", index,
                             " has already been read, and clear_after_read is set");
    }
    Tensor value = elements_.Get(index);
    if (value.IsInitialized()) {
      if (clears_) elements_.Set(index, Tensor());
      return value;
    }
    const auto known = shapes_.find(index);
    const PartialShape& shape = known == shapes_.end() ? element_shape_ : known->second;
    if (shape.IsFullyDefined()) return known == shapes_.end() ? Tensor() : Zeros(type_, shape);
    return InvalidArgument("element ", index, " was never written, and its shape is only known as ",
                           shape);
  }

  // Reads the `count` elements that `index_at` gives.
  absl::StatusOr<TensorSequence> ReadMany(int64_t count,
                                          absl::FunctionRef<int64_t(int64_t)> index_at) {
    TensorSequence values;
    values.Resize(count);
    for (const int64_t i : Watched(count, 100)) {
      RUNNEL_ASSIGN_OR_RETURN(Tensor value, Read(index_at(i)));
      if (value.IsInitialized()) values.Set(i, std::move(value));
    }
    return values;
  }

  // Calls with one `source` share a gradient. From then on the array keeps its size.
  absl::StatusOr<Handle> Gradient(const std::string& source, const PartialShape& prefix) {
    // An array owns its gradients, so a long chain would be freed by deep recursion.
    constexpr int kMaxOrder = 64;
    if (order_ == kMaxOrder)
      return InvalidArgument("gradients may be of order ", kMaxOrder, " at most");
    RUNNEL_RETURN_IF_ERROR(Concatenate(prefix, element_shape_).Validate());
    for (const auto& [index, shape] : shapes_) {
      RUNNEL_RETURN_IF_ERROR(Concatenate(prefix, shape).Validate());
    }
    grows_ = false;
    Handle& gradient = gradients_[source];
    if (!gradient) gradient = std::make_shared<TensorArray>(*this, prefix);
    return gradient;
  }

  void Close() {
    is_closed_ = true;
    elements_ = {};
  }

  std::mutex mutex;

 private:
  DataType type_;
  PartialShape element_shape_;
  bool grows_ = false;
  bool clears_ = true;
  bool has_one_shape_ = false;
  int order_ = 0;  // 1 for a gradient, 2 for its gradient, and so on.
  bool is_closed_ = false;
  TensorSequence elements_;
  std::unordered_set<int64_t, std::hash<int64_t>, std::equal_to<>, CountedAllocator<int64_t>> read_;
  // What `element_shape_` leaves open. It outlasts the elements, for their gradients' zeros.
  std::map<int64_t, PartialShape, std::less<>,
           CountedAllocator<std::pair<const int64_t, PartialShape>>>
      shapes_;
  std::map<std::string, Handle> gradients_;
};

using ArrayFunction = absl::Status (*)(TensorArray&, KernelContext&, const AttrMap&);

template <ArrayFunction kRun>
absl::Status WithArray(KernelContext& c, const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(TensorArray * array, ObjectAs<TensorArray>(c.input_tensor(0)));
  const std::lock_guard lock(array->mutex);
  if (array->is_closed()) return InvalidArgument("the array has been closed");
  return kRun(*array, c, attrs);
}

// What is declared of the elements of input 0, which must be of `type`.
absl::StatusOr<PartialShape> DeclaredShape(const ShapeContext& c, DataType type) {
  const Contents* contents = c.input_contents(0);
  if (!contents || contents->type == DT_INVALID) return PartialShape();
  RUNNEL_RETURN_IF_ERROR(CheckElement(contents->type, {}, type));
  return contents->shape;
}

absl::Status NewShape(ShapeContext& c) {
  c.set_output_contents(0,
                        {.type = c.attr("dtype").Type(), .shape = c.attr("element_shape").Shape()});
  c.set_output(1, PartialShape::Scalar());
  return CheckScalars(c, {{0, "size"}});
}

absl::Status New(KernelContext& c, const AttrMap& attrs) {
  const int32_t size = *c.input<int32_t>(0);
  if (size < 0) return InvalidArgument("size must not be negative, got ", size);
  RUNNEL_RETURN_IF_ERROR(c.set_output(1, Tensor(0.f)));
  return c.set_output(0, MakeHandle(DT_RESOURCE, std::make_shared<TensorArray>(attrs, size)));
}

absl::Status GradientShape(ShapeContext& c) {
  PartialShape prefix = PartialShape::Scalar();
  if (c.num_inputs() > 2) {
    RUNNEL_ASSIGN_OR_RETURN(prefix, c.input_as_shape(2, "shape_to_prepend"));
  }
  if (const Contents* primal = c.input_contents(0)) {
    c.set_output_contents(0, {.type = primal->type, .shape = Concatenate(prefix, primal->shape)});
  }
  c.set_output(1, PartialShape::Scalar());
  return CheckScalars(c, {{1, "flow_in"}});
}

template <bool kHasPrefix>
absl::Status Gradient(TensorArray& array, KernelContext& c, const AttrMap& attrs) {
  const PartialShape prefix(kHasPrefix ? ReadInts(c.input_tensor(2)) : Dims());
  RUNNEL_RETURN_IF_ERROR(c.set_output(1, c.input_tensor(1)));
  RUNNEL_ASSIGN_OR_RETURN(Handle gradient, array.Gradient(attrs["source"].String(), prefix));
  return c.set_output(0, MakeHandle(DT_RESOURCE, std::move(gradient)));
}

absl::Status ReadShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, DeclaredShape(c, c.output_type(0)));
  c.set_output(0, std::move(shape));
  return CheckScalars(c, {{1, "index"}, {2, "flow_in"}});
}

absl::Status Read(TensorArray& array, KernelContext& c, const AttrMap& attrs) {
  RUNNEL_RETURN_IF_ERROR(array.Expect(attrs["dtype"].Type()));
  RUNNEL_ASSIGN_OR_RETURN(Tensor value, array.Read(*c.input<int32_t>(1)));
  if (!value.IsInitialized()) {
    RUNNEL_ASSIGN_OR_RETURN(value, Zeros(array.type(), array.element_shape()));
  }
  return c.set_output(0, std::move(value));
}

// Of an op that puts tensors of `shape` in the array, and has its flow as input 3.
absl::Status StoreShape(ShapeContext& c, const PartialShape& shape) {
  const DataType type = c.attr("T").Type();
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape declared, DeclaredShape(c, type));
  RUNNEL_RETURN_IF_ERROR(CheckElement(type, declared, type, shape));
  c.set_output(0, PartialShape::Scalar());
  return CheckScalars(c, {{3, "flow_in"}});
}

absl::Status WriteShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckScalars(c, {{1, "index"}}));
  return StoreShape(c, c.input(2));
}

absl::Status Write(TensorArray& array, KernelContext& c, const AttrMap&) {
  RUNNEL_RETURN_IF_ERROR(array.Write(*c.input<int32_t>(1), c.input_tensor(2), c));
  return c.set_output(0, c.input_tensor(3));
}

absl::Status GatherShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "indices"));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, DeclaredShape(c, c.output_type(0)));
  RUNNEL_RETURN_IF_ERROR(Refine(shape, c.attr("element_shape").Shape()));
  c.set_output(0, Concatenate({c.input(1).dim(0)}, shape));
  return CheckScalars(c, {{2, "flow_in"}});
}

absl::Status Gather(TensorArray& array, KernelContext& c, const AttrMap& attrs) {
  RUNNEL_RETURN_IF_ERROR(array.Expect(attrs["dtype"].Type(), attrs["element_shape"].Shape()));
  const auto index_at = [&](int64_t i) { return c.input<int32_t>(1)[i]; };
  RUNNEL_ASSIGN_OR_RETURN(const TensorSequence picked,
                          array.ReadMany(c.input_tensor(1).NumElements(), index_at));
  RUNNEL_ASSIGN_OR_RETURN(Tensor stacked,
                          StackElements(picked, array.type(), array.element_shape()));
  return c.set_output(0, std::move(stacked));
}

absl::Status ScatterShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(ScatteredRows(c, 2, 1).status());
  return StoreShape(c, c.input(2).Subshape(1));
}

absl::Status Scatter(TensorArray& array, KernelContext& c, const AttrMap&) {
  int64_t row = 0;
  for (const int32_t index : c.input_tensor(1).flat<int32_t>()) {
    RUNNEL_RETURN_IF_ERROR(array.Write(index, Row(c.input_tensor(2), row++), c));
  }
  return c.set_output(0, c.input_tensor(3));
}

PartialShape JoinedShape(const AttrMap& attrs) {
  return Concatenate({kUnknownDim}, attrs["element_shape_except0"].Shape());
}

absl::Status ConcatShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, DeclaredShape(c, c.output_type(0)));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "an element"));
  shape.set_dim(0, kUnknownDim);
  RUNNEL_RETURN_IF_ERROR(Refine(shape, JoinedShape(c.attrs())));
  c.set_output(0, std::move(shape));
  c.set_output(1, {kUnknownDim});
  return CheckScalars(c, {{1, "flow_in"}});
}

absl::Status Concat(TensorArray& array, KernelContext& c, const AttrMap& attrs) {
  RUNNEL_RETURN_IF_ERROR(array.Expect(attrs["dtype"].Type(), JoinedShape(attrs)));
  // Even an element that was never written gets a length, and is noted as read.
  RUNNEL_RETURN_IF_ERROR(CheckRoomFor("joining the array", array.size(), 2 * sizeof(int64_t)));
  RUNNEL_ASSIGN_OR_RETURN(const TensorSequence all, array.ReadMany(array.size(), std::identity()));
  return ConcatElements(all, array.type(), array.element_shape(), {}, c);
}

absl::Status SplitShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(1), 1, "value"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 1, "lengths"));
  return StoreShape(c, Concatenate({kUnknownDim}, c.input(1).Subshape(1)));
}

absl::Status Split(TensorArray& array, KernelContext& c, const AttrMap&) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorSequence pieces,
                          SplitElements(c.input_tensor(1), c.input_tensor(2)));
  if (pieces.size() < array.size()) {
    return InvalidArgument("there are ", pieces.size(), " lengths for an array of ", array.size());
  }
  RUNNEL_RETURN_IF_ERROR(
      pieces.ForEach([&](int64_t i, const Tensor& piece) { return array.Write(i, piece, c); }));
  return c.set_output(0, c.input_tensor(3));
}

absl::Status Size(TensorArray& array, KernelContext& c, const AttrMap&) {
  return c.set_output(0, Tensor(static_cast<int32_t>(array.size())));
}

absl::Status Close(TensorArray& array, KernelContext&, const AttrMap&) {
  array.Close();
  return absl::OkStatus();
}

OpBuilder DefineOnArray(OpRegistry& registry, const char* name, const char* doc) {
  OpBuilder op = registry.Define(name);
  op.Doc(doc).Input("handle: resource");
  return op;
}

void RegisterWrites(OpRegistry& registry) {
  const auto define = [&](const char* name, const char* doc, const char* first,
                          const char* second) {
    OpBuilder op = DefineOnArray(registry, name, doc);
    op.Input(first).Input(second).Input("flow_in: float").Output("flow_out: float");
    op.Attr("T: type").Stateful();
    return op;
  };
  define("TensorArrayWriteV3", "Writes one element of an array.", "index: int32", "value: T")
      .TakesHandles()
      .Shape(WriteShape)
      .Kernel(OnTensors(WithArray<Write>));
  define("TensorArrayScatterV3", "Writes a tensor's rows at the given indices of an array.",
         "indices: int32", "value: T")
      .TakesHandles()
      .Shape(ScatterShape)
      .Kernel(OnTensors(WithArray<Scatter>));
  define("TensorArraySplitV3", "Fills an array with runs of a tensor's rows, of the given lengths.",
         "value: T", "lengths: int64")
      .Shape(SplitShape)
      .Kernel(OnTensors(WithArray<Split>));
  DefineOnArray(registry, "TensorArrayCloseV3", "Frees an array's elements, and ends its use.")
      .Stateful()
      .Shape(ScalarShape)
      .Kernel(OnTensors(WithArray<Close>));
}

void RegisterReads(OpRegistry& registry) {
  DefineOnArray(registry, "TensorArrayReadV3", "Gives one element of an array.")
      .Input("index: int32")
      .Input("flow_in: float")
      .Output("value: dtype")
      .Attr("dtype: type")
      .ReadsState()
      .TakesHandles()
      .Shape(ReadShape)
      .Kernel(OnTensors(WithArray<Read>));
  DefineOnArray(registry, "TensorArrayGatherV3",
                "Stacks the elements of an array that the indices pick.")
      .Input("indices: int32")
      .Input("flow_in: float")
      .Output("value: dtype")
      .Attr("dtype: type")
      .Attr("element_shape: shape = { unknown_rank: true }")
      .ReadsState()
      .TakesHandles()
      .Shape(GatherShape)
      .Kernel(OnTensors(WithArray<Gather>));
  DefineOnArray(
      registry, "TensorArrayConcatV3",
      "Joins an array's elements along their first dimension, and gives their sizes in it.")
      .Input("flow_in: float")
      .Output("value: dtype")
      .Output("lengths: int64")
      .Attr("dtype: type")
      .Attr("element_shape_except0: shape = { unknown_rank: true }")
      .ReadsState()
      .Shape(ConcatShape)
      .Kernel(OnTensors(WithArray<Concat>));
  DefineOnArray(registry, "TensorArraySizeV3", "Gives the number of an array's elements.")
      .Input("flow_in: float")
      .Output("size: int32")
      .ReadsState()
      .Shape(ScalarShape)
      .Kernel(OnTensors(WithArray<Size>));
}

}  // namespace

void RegisterTensorArrayOps(OpRegistry& registry) {
  registry.Define("TensorArrayV3")
      .Doc("Makes a new array of tensors each time that it runs.")
      .Input("size: int32")
      .Output("handle: resource")
      .Output("flow: float")
      .Attr("dtype: type")
      .Attr("element_shape: shape = { unknown_rank: true }")
      .Attr("dynamic_size: bool = false")
      .Attr("clear_after_read: bool = true")
      .Attr("identical_element_shapes: bool = false")
      .Attr("tensor_array_name: string = ''")
      .ReadsState()
      .Shape(NewShape)
      .Kernel(OnTensors(New));
  const auto define_gradient = [&](const char* name, const char* doc) {
    OpBuilder op = DefineOnArray(registry, name, doc);
    op.Input("flow_in: float").Output("grad_handle: resource").Output("flow_out: float");
    op.Attr("source: string").ReadsState().Shape(GradientShape);
    return op;
  };
  define_gradient("TensorArrayGradV3",
                  "Gives the array in which an array's gradients from `source` are added up.")
      .Kernel(OnTensors(WithArray<Gradient<false>>));
  define_gradient("TensorArrayGradWithShape",
                  "As TensorArrayGradV3, with more dimensions before those of each element.")
      .Parameter("shape_to_prepend: int32")
      .Kernel(OnTensors(WithArray<Gradient<true>>));
  RegisterWrites(registry);
  RegisterReads(registry);
}

}  // namespace runnel::internal
