#include "runnel/io/npy/npy.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "runnel/base/errors.h"
#include "runnel/base/memory_budget.h"
#include "runnel/io/npy/npy_header.h"

namespace runnel {
namespace {

using internal::Text;

constexpr std::pair<absl::string_view, DataType> kTypeCodes[] = {
    {"f4", DT_FLOAT},     {"f8", DT_DOUBLE},      {"f2", DT_HALF},   {"i1", DT_INT8},
    {"i2", DT_INT16},     {"i4", DT_INT32},       {"i8", DT_INT64},  {"u1", DT_UINT8},
    {"u2", DT_UINT16},    {"u4", DT_UINT32},      {"u8", DT_UINT64}, {"b1", DT_BOOL},
    {"c8", DT_COMPLEX64}, {"c16", DT_COMPLEX128}, {"i1", DT_QINT8},  {"u1", DT_QUINT8},
    {"i2", DT_QINT16},    {"u2", DT_QUINT16},     {"i4", DT_QINT32}, {"f4", DT_BFLOAT16}};

// Strings of width 0 take no room in the file, so its size does not bound their number.
constexpr int64_t kMaxZeroWidthStrings = 1 << 20;

// How one element is stored.
struct Layout {
  DataType type = DT_STRING;
  char kind = 0;
  size_t bytes = 0;
  size_t swapped_bytes = 1;  // The size of each big-endian number within the element.
};

absl::StatusOr<Layout> ParseDescr(absl::string_view descr) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  const absl::string_view code = descr.substr(has_order ? 1 : 0);
  if (code == "O") {
    return InvalidArgument("holds pickled Python objects; give the array a number or string dtype");
  }
  const auto* known = std::ranges::find(kTypeCodes, code, [](auto& entry) { return entry.first; });
  const bool is_string = code.find_first_of("SU") == 0;
  uint32_t size;
  if ((known == std::end(kTypeCodes) && !is_string) || !absl::SimpleAtoi(code.substr(1), &size)) {
    return InvalidArgument("has dtype '", absl::CHexEscape(descr), "', which no tensor can hold");
  }
  Layout layout{.type = is_string ? DT_STRING : known->second, .kind = code[0], .bytes = size};
  if (layout.kind == 'U') layout.bytes *= sizeof(char32_t);
  if (descr[0] == '>' && layout.kind != 'S') {
    layout.swapped_bytes = layout.kind == 'U'   ? sizeof(char32_t)
                           : layout.kind == 'c' ? size / 2
                                                : size;
  }
  return layout;
}

std::string ToRowMajor(absl::string_view data, const TensorShape& shape, size_t element_bytes) {
  std::string result(data.size(), '\0');
  Dims strides(shape.rank()), index(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.Count(0, axis);
  int64_t source = 0;
  for (size_t at = 0; at < result.size(); at += element_bytes) {
    std::memcpy(&result[at], &data[source * element_bytes], element_bytes);
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      source += strides[axis];
      if (++index[axis] < shape.dim(axis)) break;
      source -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

template <typename T>
T Load(absl::string_view data, size_t index) {
  T value;
  std::memcpy(&value, &data[index * sizeof(T)], sizeof(T));
  return value;
}

absl::StatusOr<std::string> Utf32ToUtf8(absl::string_view data) {
  std::string text;
  for (size_t i = 0; i < data.size() / sizeof(char32_t); ++i) {
    const auto code = Load<uint32_t>(data, i);
    const auto character = static_cast<utf8proc_int32_t>(code);
    if (character < 0 || !utf8proc_codepoint_valid(character)) {
      return InvalidArgument("a string holds ", code, ", which is not a Unicode character");
    }
    utf8proc_uint8_t bytes[4];
    text.append(bytes, bytes + utf8proc_encode_char(character, bytes));
  }
  return text;
}

// `data` is little-endian and row-major.
absl::Status Decode(absl::string_view data, const Layout& layout, Tensor& tensor) {
  if (layout.type == DT_STRING) {
    for (std::string& text : tensor.flat<std::string>()) {
      text = std::string(data.substr(0, layout.bytes));
      data.remove_prefix(layout.bytes);
      if (layout.kind == 'U') {
        RUNNEL_ASSIGN_OR_RETURN(text, Utf32ToUtf8(text));
      }
      text.erase(text.find_last_not_of('\0') + 1);
    }
  } else if (layout.type == DT_BOOL) {
    std::ranges::copy(data, tensor.flat<bool>().data());  // Makes each 0 or 1.
  } else {
    std::ranges::copy(data, static_cast<char*>(tensor.data()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SerializeStrings(const Tensor& tensor) {
  size_t width = 1;
  for (const std::string& text : tensor.flat<std::string>()) {
    if (text.ends_with('\0')) {
      return InvalidArgument(
          "a string ends in a zero byte, which NumPy would drop; use a .pb file");
    }
    width = std::max(width, text.size());
  }
  RUNNEL_RETURN_IF_ERROR(
      internal::CheckRoomFor("padding each string to the longest", tensor.NumElements(), width));
  std::string bytes = internal::FormatNpyHeader(Text("|S", width), tensor.shape());
  bytes.reserve(bytes.size() + width * tensor.NumElements());
  for (const std::string& text : tensor.flat<std::string>()) {
    bytes.append(text).append(width - text.size(), '\0');
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(absl::string_view bytes) {
  return internal::Guarded([&]() -> absl::StatusOr<Tensor> {
    RUNNEL_ASSIGN_OR_RETURN(const internal::NpyHeader header, internal::ConsumeNpyHeader(bytes));
    RUNNEL_ASSIGN_OR_RETURN(const Layout layout, ParseDescr(header.descr));
    const TensorShape shape(header.shape);
    RUNNEL_RETURN_IF_ERROR(shape.Validate());
    size_t needed;
    if (__builtin_mul_overflow(shape.num_elements(), layout.bytes, &needed) ||
        needed != bytes.size()) {
      return InvalidArgument("has ", bytes.size(), " bytes of data, but its shape ", shape,
                             " needs ", shape.num_elements(), " elements of ", layout.bytes,
                             " bytes");
    }
    if (layout.bytes == 0 && shape.num_elements() > kMaxZeroWidthStrings) {
      return InvalidArgument("has ", shape.num_elements(), " strings of width 0, but the limit is ",
                             kMaxZeroWidthStrings);
    }

    std::string rearranged;
    if (header.fortran_order || layout.swapped_bytes > 1) {
      rearranged =
          header.fortran_order ? ToRowMajor(bytes, shape, layout.bytes) : std::string(bytes);
      for (auto at = rearranged.begin(); at != rearranged.end(); at += layout.swapped_bytes) {
        std::reverse(at, at + layout.swapped_bytes);
      }
      bytes = rearranged;
    }
    RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(layout.type, shape));
    RUNNEL_RETURN_IF_ERROR(Decode(bytes, layout, tensor));
    return tensor;
  });
}

absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor) {
  return internal::Guarded([&]() -> absl::StatusOr<std::string> {
    if (!tensor.IsInitialized()) return InvalidArgument("the tensor holds nothing");
    if (tensor.dtype() == DT_STRING) return SerializeStrings(tensor);
    const auto* known =
        std::ranges::find(kTypeCodes, tensor.dtype(), [](auto& entry) { return entry.second; });
    if (known == std::end(kTypeCodes)) return InvalidArgument("NumPy has no type ", tensor.dtype());
    const char* order = DataTypeSize(tensor.dtype()) == 1 ? "|" : "<";
    std::string bytes = internal::FormatNpyHeader(Text(order, known->first), tensor.shape());
    if (tensor.dtype() == DT_BFLOAT16) {
      for (const float value : tensor.flat<bfloat16>()) {
        bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
      }
    } else {
      bytes.append(tensor.tensor_data().data(), tensor.TotalBytes());
    }
    return bytes;
  });
}

}  // namespace runnel
