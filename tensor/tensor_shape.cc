#include "runnel/tensor/tensor_shape.h"

#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "runnel/proto/tensor_shape.pb.h"

namespace runnel {
namespace {

// The product of the positive sizes, or -1 if it passes kMaxElements.
int64_t BoundedProduct(absl::Span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) {
    if (size <= 0) continue;
    if (__builtin_mul_overflow(product, size, &product) || product > kMaxElements) return -1;
  }
  return product;
}

absl::Span<const int64_t> Range(const Dims& sizes, int begin, int end) {
  const int rank = static_cast<int>(sizes.size());
  begin = std::clamp(begin < 0 ? begin + rank : begin, 0, rank);
  end = std::clamp(end < 0 ? end + rank : end, begin, rank);
  return absl::MakeConstSpan(sizes).subspan(begin, end - begin);
}

}  // namespace

PartialTensorShape::PartialTensorShape(absl::Span<const int64_t> sizes)
    : sizes_(sizes.begin(), sizes.end()), has_rank_(true) {
  CountElements();
}

PartialTensorShape::PartialTensorShape(const TensorShapeProto& proto) {
  if (proto.unknown_rank()) return;
  has_rank_ = true;
  for (const auto& dim : proto.dim()) sizes_.push_back(dim.size());
  CountElements();
}

PartialTensorShape PartialTensorShape::OfRank(int64_t rank) {
  if (rank < 0) return {};
  // One past the limit is enough for Validate to refuse it.
  return Dims(std::min<int64_t>(rank, kMaxRank + 1), kUnknownDim);
}

void PartialTensorShape::CountElements() {
  const int64_t smallest = sizes_.empty() ? 1 : *std::min_element(sizes_.begin(), sizes_.end());
  num_elements_ = smallest < 0 || rank() > kMaxRank ? -1 : BoundedProduct(sizes_);
  if (smallest == 0 && num_elements_ > 0) num_elements_ = 0;
}

absl::Status PartialTensorShape::Validate() const {
  if (IsFullyDefined()) return absl::OkStatus();
  if (rank() > kMaxRank) {
    return InvalidArgument("a shape has at least ", rank(), " dimensions; the limit is ", kMaxRank);
  }
  if (std::any_of(sizes_.begin(), sizes_.end(), [](int64_t size) { return size < kUnknownDim; })) {
    return InvalidArgument("shape ", *this, " has a negative dimension");
  }
  if (BoundedProduct(sizes_) < 0) {
    return InvalidArgument("shape ", *this, " is too large: the limit is 2^56 elements");
  }
  return absl::OkStatus();
}

bool PartialTensorShape::IsCompatibleWith(const PartialTensorShape& other) const {
  if (!has_rank_ || !other.has_rank_) return true;
  return std::equal(
      sizes_.begin(), sizes_.end(), other.sizes_.begin(), other.sizes_.end(),
      [](int64_t a, int64_t b) { return a == b || a == kUnknownDim || b == kUnknownDim; });
}

void PartialTensorShape::set_dim(int i, int64_t size) {
  if (i < 0) i += rank();
  if (i < 0 || i >= rank()) return;
  sizes_[i] = size;
  CountElements();
}

void PartialTensorShape::AddDim(int64_t size) { InsertDim(rank(), size); }

void PartialTensorShape::InsertDim(int i, int64_t size) {
  if (i < 0 || i > rank()) return;
  sizes_.insert(sizes_.begin() + i, size);
  CountElements();
}

void PartialTensorShape::RemoveDim(int i) {
  if (i < 0) i += rank();
  if (i < 0 || i >= rank()) return;
  sizes_.erase(sizes_.begin() + i);
  CountElements();
}

void PartialTensorShape::AppendShape(const PartialTensorShape& other) {
  Dims joined = sizes_;
  joined.insert(joined.end(), other.sizes_.begin(), other.sizes_.end());
  *this = has_rank_ && other.has_rank_ ? PartialTensorShape(joined) : PartialTensorShape();
}

PartialTensorShape PartialTensorShape::Subshape(int begin, int end) const {
  return has_rank_ ? PartialTensorShape(Range(sizes_, begin, end)) : PartialTensorShape();
}

void PartialTensorShape::AsProto(TensorShapeProto* proto) const {
  proto->Clear();
  proto->set_unknown_rank(!has_rank_);
  for (const int64_t size : sizes_) proto->add_dim()->set_size(size);
}

std::string PartialTensorShape::DebugString() const {
  if (!has_rank_) return "<unknown>";
  std::string text = "[";
  for (const int64_t size : sizes_) {
    absl::StrAppend(&text, text.size() > 1 ? "," : "",
                    size == kUnknownDim ? "?" : absl::StrCat(size));
  }
  return text + "]";
}

int64_t TensorShape::Count(int begin, int end) const {
  uint64_t product = 1;
  for (const int64_t size : Range(dim_sizes(), begin, end)) product *= size;
  return static_cast<int64_t>(product);
}

std::ostream& operator<<(std::ostream& stream, const PartialTensorShape& shape) {
  return stream << shape.DebugString();
}

}  // namespace runnel
