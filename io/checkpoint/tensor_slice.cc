#include "runnel/io/checkpoint/tensor_slice.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runnel/proto/checkpoint.pb.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Keys are in TensorFlow's "ordered code", whose bytes sort as the values do.

void AppendOrderedString(absl::string_view text, std::string& key) {
  for (const char c : text) {
    key += c;
    if (c == '\0' || c == '\xff') key += static_cast<char>(~c);
  }
  key.append("\0\1", 2);
}

// A count of bytes, and then those bytes.
void AppendOrderedByte(uint8_t value, std::string& key) {
  key += static_cast<char>(value != 0);
  if (value != 0) key += static_cast<char>(value);
}

// Big-endian, in n bytes whose first n bits are flipped.
void AppendOrderedSigned(int64_t value, std::string& key) {
  const int count = std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)) / 7 + 1;
  for (int i = 0; i < count; ++i) {
    const int flipped_bits = std::clamp(count - 8 * i, 0, 8);
    const int64_t byte = value >> std::min(8 * (count - 1 - i), 63);
    key += static_cast<char>(byte ^ (0xff00 >> flipped_bits));
  }
}

// Where the element at `index` of the whole tensor lies in a tensor that holds `slice`.
int64_t OffsetIn(const TensorSlice& slice, const TensorShape& shape, const Dims& index) {
  int64_t offset = 0;
  for (int d = 0; d < shape.rank(); ++d)
    offset = offset * shape.dim(d) + index[d] - slice.starts[d];
  return offset;
}

}  // namespace

TensorSlice TensorSlice::AllOf(const TensorShape& full) {
  return {full, Dims(full.rank(), 0), Dims(full.rank(), kWhole)};
}

absl::StatusOr<TensorSlice> TensorSlice::Parse(absl::string_view spec) {
  const auto malformed = [&] {
    return InvalidArgument("a slice must be written like \"10 20 4,3:-\", got \"", spec, "\"");
  };
  const std::vector<absl::string_view> words = absl::StrSplit(spec, ' ', absl::SkipEmpty());
  if (words.size() < 2) return malformed();
  Dims sizes(words.size() - 1);
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (!absl::SimpleAtoi(words[d], &sizes[d])) return malformed();
  }
  TensorSlice slice{.full = sizes};
  for (const absl::string_view extent : absl::StrSplit(words.back(), ':')) {
    int64_t& start = slice.starts.emplace_back(0);
    int64_t& length = slice.lengths.emplace_back(kWhole);
    if (extent == "-") continue;
    const size_t comma = extent.find(',');
    if (comma == extent.npos || !absl::SimpleAtoi(extent.substr(0, comma), &start) ||
        !absl::SimpleAtoi(extent.substr(comma + 1), &length) || length < 0) {
      return malformed();
    }
  }
  RUNNEL_RETURN_IF_ERROR(slice.Validate());
  return slice;
}

absl::Status TensorSlice::Validate() const {
  bool fits = full.IsFullyDefined() && std::ssize(starts) == full.rank();
  for (int d = 0; fits && d < full.rank(); ++d) {
    fits = lengths[d] == kWhole
               ? starts[d] == 0
               : starts[d] >= 0 && lengths[d] >= 0 && lengths[d] <= full.dim(d) - starts[d];
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument("a slice from ", starts, " with lengths ", lengths,
                         " does not lie within the shape ", full);
}

TensorShape TensorSlice::shape() const {
  Dims sizes = lengths;
  for (int d = 0; d < full.rank(); ++d) {
    if (sizes[d] == kWhole) sizes[d] = full.dim(d);
  }
  return sizes;
}

TensorSlice TensorSlice::Intersect(const TensorSlice& other) const {
  const TensorShape own = shape(), others = other.shape();
  TensorSlice shared = *this;
  for (int d = 0; d < full.rank(); ++d) {
    const int64_t end = std::min(starts[d] + own.dim(d), other.starts[d] + others.dim(d));
    shared.starts[d] = std::max(starts[d], other.starts[d]);
    shared.lengths[d] = std::max<int64_t>(end - shared.starts[d], 0);
  }
  return shared;
}

std::string TensorSlice::KeyFor(absl::string_view name) const {
  static_assert(kMaxRank <= 255);
  std::string key;
  AppendOrderedByte(0, key);
  AppendOrderedString(name, key);
  AppendOrderedByte(full.rank(), key);
  for (int d = 0; d < full.rank(); ++d) {
    AppendOrderedSigned(starts[d], key);
    AppendOrderedSigned(lengths[d], key);
  }
  return key;
}

TensorSlice SliceOf(const TensorSliceProto& proto, const TensorShape& full) {
  TensorSlice slice{.full = full};
  for (const TensorSliceProto::Extent& extent : proto.extent()) {
    slice.starts.push_back(extent.start());
    slice.lengths.push_back(extent.has_length() ? extent.length() : TensorSlice::kWhole);
  }
  return slice;
}

SliceAssembler::SliceAssembler(TensorSlice wanted, Tensor result)
    : wanted_(std::move(wanted)), result_(std::move(result)), is_filled_(result_.NumElements()) {}

bool SliceAssembler::Add(const TensorSlice& slice, const Tensor& value) {
  const TensorSlice shared = wanted_.Intersect(slice);
  const int rank = shared.full.rank();
  const int64_t row = rank > 0 ? shared.lengths.back() : 1;
  const size_t element = ElementBytes(value.dtype());
  Dims index = shared.starts;
  for (int64_t left = shared.shape().num_elements(); left > 0; left -= row) {
    const int64_t from = OffsetIn(slice, value.shape(), index);
    const int64_t to = OffsetIn(wanted_, result_.shape(), index);
    const auto flags = is_filled_.begin() + to;
    if (std::find(flags, flags + row, true) != flags + row) return false;
    std::fill(flags, flags + row, true);
    if (value.dtype() == DT_STRING) {
      std::copy_n(static_cast<const std::string*>(value.data()) + from, row,
                  static_cast<std::string*>(result_.data()) + to);
    } else {
      std::memcpy(static_cast<char*>(result_.data()) + to * element,
                  static_cast<const char*>(value.data()) + from * element, row * element);
    }
    for (int d = rank - 2; d >= 0 && ++index[d] == shared.starts[d] + shared.lengths[d]; --d) {
      index[d] = shared.starts[d];
    }
  }
  return true;
}

}  // namespace runnel::internal
