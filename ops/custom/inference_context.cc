#include "runnel/ops/custom/inference_context.h"

#include <algorithm>

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::shape_inference {
namespace {

// Past the limit on rank, every number means the same.
int Bounded(int64_t rank) { return std::clamp<int64_t>(rank, -kMaxRank - 1, kMaxRank + 1); }

template <typename T>
absl::Status Give(std::type_identity_t<T> value, T* out) {
  *out = std::move(value);
  return absl::OkStatus();
}

bool BothKnown(DimensionHandle a, DimensionHandle b) {
  return InferenceContext::ValueKnown(a) && InferenceContext::ValueKnown(b);
}

absl::Status GiveSize(bool overflowed, int64_t size, DimensionHandle* out) {
  if (overflowed) return InvalidArgument("a dimension is too large for 64 bits");
  if (size < 0) return InvalidArgument("a dimension must not be negative, got ", size);
  return Give(size, out);
}

}  // namespace

InferenceContext::InferenceContext(internal::ShapeContext& context)
    : context_(context), outputs_(context.num_outputs()) {}

int InferenceContext::num_inputs() const { return context_.num_inputs(); }
ShapeHandle InferenceContext::input(int i) const { return context_.input(i); }
const Tensor* InferenceContext::input_tensor(int i) { return context_.input_value(i); }
const AttrMap& InferenceContext::attrs() const { return context_.attrs(); }

void InferenceContext::set_output(int i, const ShapeHandle& shape) {
  context_.set_output(i, outputs_.at(i) = shape);
}

DimensionHandle InferenceContext::Dim(const ShapeHandle& shape, int64_t i) {
  return shape.dim(Bounded(i));
}

std::string InferenceContext::DebugString(DimensionHandle dim) {
  return ValueKnown(dim) ? internal::Text(dim.size_) : "?";
}

absl::Status InferenceContext::WithRank(ShapeHandle shape, int64_t rank, ShapeHandle* out) {
  RUNNEL_ASSIGN_OR_RETURN(*out, internal::WithRank(shape, Bounded(rank), "the shape"));
  return absl::OkStatus();
}

absl::Status InferenceContext::WithRankAtLeast(ShapeHandle shape, int64_t rank, ShapeHandle* out) {
  RUNNEL_RETURN_IF_ERROR(internal::CheckRankAtLeast(shape, Bounded(rank), "the shape"));
  return Give(std::move(shape), out);
}

absl::Status InferenceContext::WithRankAtMost(ShapeHandle shape, int64_t rank, ShapeHandle* out) {
  RUNNEL_RETURN_IF_ERROR(internal::CheckRankAtMost(shape, Bounded(rank), "the shape"));
  return Give(std::move(shape), out);
}

absl::Status InferenceContext::WithValue(DimensionHandle dim, int64_t value, DimensionHandle* out) {
  if (internal::DimsAgree(dim.size_, value)) return Give(value, out);
  return InvalidArgument("the dimension must be ", value, ", got ", dim.size_);
}

absl::Status InferenceContext::Merge(const ShapeHandle& a, const ShapeHandle& b, ShapeHandle* out) {
  if (a.IsCompatibleWith(b)) return Give(internal::MergeShapes(a, b), out);
  return InvalidArgument("the shapes must be equal, got ", a, " and ", b);
}

absl::Status InferenceContext::Merge(DimensionHandle a, DimensionHandle b, DimensionHandle* out) {
  if (internal::DimsAgree(a.size_, b.size_)) {
    return Give(internal::MergeDims(a.size_, b.size_), out);
  }
  return InvalidArgument("the dimensions must be equal, got ", a.size_, " and ", b.size_);
}

absl::Status InferenceContext::Subshape(const ShapeHandle& shape, int64_t begin, ShapeHandle* out) {
  return Subshape(shape, begin, kMaxRank + 1, out);
}

absl::Status InferenceContext::Subshape(const ShapeHandle& shape, int64_t begin, int64_t end,
                                        ShapeHandle* out) {
  if (RankKnown(shape) && std::min(begin, end) < -shape.rank()) {
    return InvalidArgument("shape ", shape, " has no dimension ", std::min(begin, end));
  }
  return Give(shape.Subshape(Bounded(begin), Bounded(end)), out);
}

absl::Status InferenceContext::Concatenate(const ShapeHandle& a, const ShapeHandle& b,
                                           ShapeHandle* out) {
  return Give(internal::Concatenate(a, b), out);
}

absl::Status InferenceContext::ReplaceDim(ShapeHandle shape, int64_t i, DimensionHandle dim,
                                          ShapeHandle* out) {
  if (RankKnown(shape)) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, internal::NormalizeAxis(i, shape.rank()));
    shape.set_dim(axis, dim.size_);
  }
  return Give(std::move(shape), out);
}

ShapeHandle InferenceContext::MakeShape(const std::vector<DimensionHandle>& dims) {
  Dims sizes;
  for (const DimensionHandle dim : dims) sizes.push_back(dim.size_);
  return sizes;
}

absl::Status InferenceContext::MakeShapeFromPartialTensorShape(const PartialShape& shape,
                                                               ShapeHandle* out) {
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  return Give(shape, out);
}

absl::Status InferenceContext::MakeShapeFromShapeTensor(int input, ShapeHandle* out) {
  RUNNEL_RETURN_IF_ERROR(internal::CheckRank(context_.input(input), 1, "a shape input"));
  std::optional<Dims> sizes = context_.input_partial_ints(input);
  if (!sizes) return Give(UnknownShape(), out);
  std::ranges::replace(*sizes, internal::kUnknownValue, kUnknownDim);
  return MakeShapeFromPartialTensorShape(*sizes, out);
}

absl::Status InferenceContext::MakeDimForScalarInput(int input, DimensionHandle* out) {
  RUNNEL_RETURN_IF_ERROR(internal::CheckRank(context_.input(input), 0, "a size input"));
  const std::optional<int64_t> size = context_.input_int(input);
  return size ? GiveSize(false, *size, out) : Give(UnknownDim(), out);
}

absl::Status InferenceContext::Add(DimensionHandle a, DimensionHandle b, DimensionHandle* out) {
  if (!BothKnown(a, b)) return Give(UnknownDim(), out);
  const bool overflowed = __builtin_add_overflow(a.size_, b.size_, &a.size_);
  return GiveSize(overflowed, a.size_, out);
}

absl::Status InferenceContext::Subtract(DimensionHandle a, DimensionHandle b,
                                        DimensionHandle* out) {
  if (!BothKnown(a, b)) return Give(UnknownDim(), out);
  const bool overflowed = __builtin_sub_overflow(a.size_, b.size_, &a.size_);
  return GiveSize(overflowed, a.size_, out);
}

absl::Status InferenceContext::Multiply(DimensionHandle a, DimensionHandle b,
                                        DimensionHandle* out) {
  if (a.size_ == 0 || b.size_ == 0) return Give(0, out);
  if (!BothKnown(a, b)) return Give(UnknownDim(), out);
  const bool overflowed = __builtin_mul_overflow(a.size_, b.size_, &a.size_);
  return GiveSize(overflowed, a.size_, out);
}

absl::Status InferenceContext::Divide(DimensionHandle a, DimensionHandle b, bool evenly_divisible,
                                      DimensionHandle* out) {
  if (!BothKnown(a, b)) return Give(UnknownDim(), out);
  if (b.size_ <= 0) return InvalidArgument("a divisor must be positive, got ", b.size_);
  if (evenly_divisible && a.size_ % b.size_ != 0) {
    return InvalidArgument("the dimension must be a multiple of ", b.size_, ", got ", a.size_);
  }
  return Give(a.size_ / b.size_, out);
}

absl::Status InferenceContext::Min(DimensionHandle a, DimensionHandle b, DimensionHandle* out) {
  if (a.size_ == 0 || b.size_ == 0) return Give(0, out);
  return Give(BothKnown(a, b) ? std::min(a.size_, b.size_) : kUnknownDim, out);
}

absl::Status InferenceContext::Max(DimensionHandle a, DimensionHandle b, DimensionHandle* out) {
  return Give(BothKnown(a, b) ? std::max(a.size_, b.size_) : kUnknownDim, out);
}

}  // namespace runnel::shape_inference
