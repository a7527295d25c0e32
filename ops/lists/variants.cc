#include "runnel/ops/lists/variants.h"

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/lists/boxed_tensor.h"

namespace runnel::internal {
namespace {

// The gradient of a loop nests lists one level for each loop around it.
constexpr int kMaxNesting = 64;

template <typename T>
void AddLoop(const Tensor& a, const Tensor& b, Tensor& sum) {
  const T* x = static_cast<const T*>(a.data());
  const T* y = static_cast<const T*>(b.data());
  T* z = static_cast<T*>(sum.data());
  for (const int64_t i : Watched(sum.NumElements())) z[i] = T(x[i] + y[i]);
}

absl::StatusOr<Tensor> AddNumbers(const Tensor& a, const Tensor& b) {
  const auto pick_loop = [](DataType type) -> decltype(&AddLoop<float>) {
    if (type == DT_FLOAT) return AddLoop<float>;
    if (type == DT_DOUBLE) return AddLoop<double>;
    if (type == DT_HALF) return AddLoop<half>;
    if (type == DT_BFLOAT16) return AddLoop<bfloat16>;
    if (type == DT_COMPLEX64) return AddLoop<complex64>;
    if (type == DT_COMPLEX128) return AddLoop<complex128>;
    if (!DataTypeIsInteger(type)) return nullptr;
    const int size = DataTypeSize(type);
    if (size <= 2) return size == 1 ? AddLoop<uint8_t> : AddLoop<uint16_t>;
    return size == 4 ? AddLoop<uint32_t> : AddLoop<uint64_t>;
  };
  const auto loop = pick_loop(a.dtype());
  if (!loop) return InvalidArgument("elements of type ", a.dtype(), " cannot be added");
  RUNNEL_ASSIGN_OR_RETURN(Tensor sum, Tensor::Allocate(a.dtype(), a.shape()));
  loop(a, b, sum);
  return sum;
}

// A list of 2^31 empty rows costs nothing until each of them is set.
absl::Status CheckRoomForElements(int64_t count) {
  return CheckRoomFor("setting the elements of a list", count, sizeof(Tensor));
}

template <typename T>
Tensor Variant(T value) {
  return MakeHandle(DT_VARIANT, std::make_shared<T>(std::move(value)));
}

// Element `i` of a tensor of variants, as a scalar.
Tensor VariantAt(const Tensor& variants, int64_t i) {
  return MakeHandle(DT_VARIANT, static_cast<const Handle*>(variants.data())[i]);
}

// The tensor of variants whose elements are the scalars that `make` gives.
absl::StatusOr<Tensor> EachVariant(const TensorShape& shape,
                                   absl::FunctionRef<absl::StatusOr<Tensor>(int64_t)> make) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor variants, Tensor::Allocate(DT_VARIANT, shape));
  for (int64_t i = 0; i < shape.num_elements(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor element, make(i));
    static_cast<Handle*>(variants.data())[i] = *static_cast<const Handle*>(element.data());
  }
  return variants;
}

// Arithmetic at one level of nesting.
class Arithmetic {
 public:
  explicit Arithmetic(const KernelContext& context, int depth = 0)
      : context_(context), depth_(depth) {}

  absl::StatusOr<Tensor> Add(const Tensor& a, const Tensor& b) const {
    RUNNEL_RETURN_IF_ERROR(CheckProgress());
    RUNNEL_RETURN_IF_ERROR(CheckElement(a.dtype(), a.shape(), b.dtype(), b.shape()));
    if (!IsHandle(a.dtype())) return AddNumbers(a, b);
    if (a.dims() > 0) {
      return EachVariant(a.shape(),
                         [&](int64_t i) { return Add(VariantAt(a, i), VariantAt(b, i)); });
    }
    if (!ObjectOf(a) || !ObjectOf(b)) return ObjectOf(a) ? a : b;
    if (const auto* first = dynamic_cast<const BoxedTensor*>(ObjectOf(a))) {
      RUNNEL_ASSIGN_OR_RETURN(const BoxedTensor* second, ObjectAs<BoxedTensor>(b));
      if (!std::ranges::equal(first->splits, second->splits, SameBits)) {
        return InvalidArgument("ragged tensors with different row splits cannot be added");
      }
      RUNNEL_ASSIGN_OR_RETURN(Tensor sum, Add(first->values, second->values));
      return MakeHandle(DT_VARIANT, BoxedTensor::Make(std::move(sum), first->splits));
    }
    if (const auto* first = dynamic_cast<const Optional*>(ObjectOf(a))) {
      RUNNEL_ASSIGN_OR_RETURN(const Optional* second, ObjectAs<Optional>(b));
      Optional sum;
      RUNNEL_ASSIGN_OR_RETURN(sum.components, Inner().Add(first->components, second->components));
      return Variant(std::move(sum));
    }
    RUNNEL_ASSIGN_OR_RETURN(const TensorList* first, ObjectAs<TensorList>(a));
    RUNNEL_ASSIGN_OR_RETURN(const TensorList* second, ObjectAs<TensorList>(b));
    RUNNEL_RETURN_IF_ERROR(
        CheckElement(first->type, first->element_shape, second->type, second->element_shape));
    TensorList sum = *first;
    sum.element_shape = MergeShapes(first->element_shape, second->element_shape);
    RUNNEL_ASSIGN_OR_RETURN(sum.elements, Inner().Add(first->elements, second->elements));
    for (const TensorList* term : {first, second}) {
      if (term->element_shape == sum.element_shape) continue;
      RUNNEL_RETURN_IF_ERROR(term->elements.ForEachShape([&](int64_t, const Tensor& element) {
        return CheckElement(sum.type, sum.element_shape, sum.type, element.shape());
      }));
    }
    return Variant(std::move(sum));
  }

  absl::StatusOr<Tensor> ZerosLike(const Tensor& x) const {
    RUNNEL_RETURN_IF_ERROR(CheckProgress());
    if (x.dtype() == DT_VARIANT && x.dims() > 0) {
      return EachVariant(x.shape(), [&](int64_t i) { return ZerosLike(VariantAt(x, i)); });
    }
    if (x.dtype() != DT_VARIANT || !ObjectOf(x)) return Zeros(x.dtype(), x.shape());
    if (const auto* box = dynamic_cast<const BoxedTensor*>(ObjectOf(x))) {
      RUNNEL_ASSIGN_OR_RETURN(Tensor zeros, ZerosLike(box->values));
      return MakeHandle(DT_VARIANT, BoxedTensor::Make(std::move(zeros), box->splits));
    }
    if (const auto* optional = dynamic_cast<const Optional*>(ObjectOf(x))) {
      Optional zeros;
      RUNNEL_ASSIGN_OR_RETURN(zeros.components, Inner().ZerosLike(optional->components));
      return Variant(std::move(zeros));
    }
    RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, ObjectAs<TensorList>(x));
    TensorList zeros = *list;
    if (list->element_shape.IsFullyDefined() && list->type != DT_VARIANT) {
      // Unset elements read as zeros of that shape.
      zeros.elements = {};
      zeros.elements.Resize(list->elements.size());
    } else {
      RUNNEL_ASSIGN_OR_RETURN(zeros.elements, Inner().ZerosLike(list->elements));
    }
    return Variant(std::move(zeros));
  }

 private:
  Arithmetic Inner() const { return Arithmetic(context_, depth_ + 1); }

  // Lists that share their parts can stand for far more elements than memory holds.
  absl::Status CheckProgress() const {
    if (depth_ <= kMaxNesting) return context_.CheckInterrupt();
    return InvalidArgument("lists are nested more than ", kMaxNesting, " deep");
  }

  // Costs what the sparser term holds: a loop's gradient adds one element in each iteration.
  absl::StatusOr<TensorSequence> Add(const TensorSequence& a, const TensorSequence& b) const {
    if (a.size() != b.size()) {
      return InvalidArgument("the terms must have one length, got ", a.size(), " and ", b.size());
    }
    if (a.whole() && b.whole()) {
      RUNNEL_ASSIGN_OR_RETURN(const Tensor rows, Add(*a.whole(), *b.whole()));
      return TensorSequence::RowsOf(rows);
    }
    const bool a_is_sparser = a.weight() < b.weight();
    RUNNEL_RETURN_IF_ERROR(CheckRoomForElements(std::min(a.weight(), b.weight())));
    TensorSequence sum = a_is_sparser ? b : a;
    RUNNEL_RETURN_IF_ERROR((a_is_sparser ? a : b).ForEach([&](int64_t i, const Tensor& term) {
      const Tensor other = sum.Get(i);
      absl::StatusOr<Tensor> element = other.IsInitialized() ? Add(other, term) : term;
      if (!element.ok()) return element.status();
      sum.Set(i, *std::move(element));
      return absl::OkStatus();
    }));
    return sum;
  }

  absl::StatusOr<TensorSequence> ZerosLike(const TensorSequence& x) const {
    if (x.whole()) {
      RUNNEL_ASSIGN_OR_RETURN(const Tensor rows, ZerosLike(*x.whole()));
      return TensorSequence::RowsOf(rows);
    }
    RUNNEL_RETURN_IF_ERROR(CheckRoomForElements(x.weight()));
    TensorSequence zeros;
    zeros.Resize(x.size());
    RUNNEL_RETURN_IF_ERROR(x.ForEach([&](int64_t i, const Tensor& like) {
      absl::StatusOr<Tensor> element = ZerosLike(like);
      if (!element.ok()) return element.status();
      zeros.Set(i, *std::move(element));
      return absl::OkStatus();
    }));
    return zeros;
  }

  const KernelContext& context_;
  int depth_;
};

}  // namespace

absl::StatusOr<Tensor> AddElements(const Tensor& a, const Tensor& b, const KernelContext& c) {
  return Arithmetic(c).Add(a, b);
}

absl::Status VariantSumShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, CommonShape(c, 0, c.num_inputs()));
  c.set_output(0, shape);
  std::optional<Contents> sum;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Contents* term = c.input_contents(i);
    if (!term) return absl::OkStatus();
    sum = sum ? JoinContents(*sum, *term) : *term;
  }
  c.set_output_contents(0, *sum);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> VariantSum(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  return [count = s.num_inputs()](KernelContext& c) -> absl::Status {
    Tensor sum = c.input_tensor(0);
    for (int i = 1; i < count; ++i) {
      RUNNEL_ASSIGN_OR_RETURN(sum, AddElements(sum, c.input_tensor(i), c));
    }
    return c.set_output(0, std::move(sum));
  };
}

absl::Status VariantZerosShape(ShapeContext& c) {
  if (c.input_type(0) == DT_RESOURCE) return InvalidArgument("x cannot be of type resource");
  if (const Contents* contents = c.input_contents(0)) c.set_output_contents(0, *contents);
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> VariantZeros(KernelSetup& s) {
  return OnTensors([](KernelContext& c, const AttrMap&) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(Tensor zeros, Arithmetic(c).ZerosLike(c.input_tensor(0)));
    return c.set_output(0, std::move(zeros));
  })(s);
}

}  // namespace runnel::internal
