#include "runnel/io/npy/npy_header.h"

#include <charconv>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace runnel::internal {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr size_t kDataAlignment = 64;
constexpr size_t kMaxBytesShown = 120;

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, with its keys in any order.
class DictReader {
 public:
  explicit DictReader(absl::string_view text) : rest_(text) {}

  bool Read(NpyHeader& header) {
    bool has_descr = false, has_order = false, has_shape = false;
    if (!Take("{")) return false;
    while (!Take("}")) {
      std::string key;
      if (!ReadString(key) || !Take(":")) return false;
      if (key == "descr" && ReadString(header.descr)) {
        has_descr = true;
      } else if (key == "fortran_order" && ReadBool(header.fortran_order)) {
        has_order = true;
      } else if (key == "shape" && ReadTuple(header.shape)) {
        has_shape = true;
      } else {
        return false;
      }
      Take(",");
    }
    return has_descr && has_order && has_shape;
  }

 private:
  bool Take(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  bool ReadString(std::string& value) {
    const size_t end = Take("'") ? rest_.find('\'') : Take("\"") ? rest_.find('"') : rest_.npos;
    if (end == rest_.npos) return false;
    value = std::string(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return true;
  }

  bool ReadBool(bool& value) {
    value = Take("True");
    return value || Take("False");
  }

  bool ReadTuple(Dims& sizes) {
    sizes.clear();
    if (!Take("(")) return false;
    while (!Take(")")) {
      int64_t size;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) return false;
      sizes.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's long integers.
      if (!Take(",")) return Take(")");
    }
    return true;
  }

  absl::string_view rest_;
};

}  // namespace

absl::StatusOr<NpyHeader> ConsumeNpyHeader(absl::string_view& bytes) {
  if (absl::StartsWith(bytes, "PK\x03\x04")) {
    return InvalidArgument("is a .npz archive; save one array with numpy.save");
  }
  if (!absl::ConsumePrefix(&bytes, kMagic) || bytes.size() < kVersionBytes + sizeof(uint32_t)) {
    return InvalidArgument("does not begin as a .npy file does");
  }
  const int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3) {
    return InvalidArgument("has .npy version ", version, "; Runnel reads 1 to 3");
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + kVersionBytes, length_bytes);
  bytes.remove_prefix(kVersionBytes + length_bytes);
  if (length > bytes.size()) return InvalidArgument("ends inside its header of ", length, " bytes");
  const absl::string_view text = absl::StripAsciiWhitespace(bytes.substr(0, length));
  bytes.remove_prefix(length);

  NpyHeader header;
  if (DictReader(text).Read(header)) return header;
  if (absl::StrContains(text, "'descr': [")) {
    return InvalidArgument("holds a structured array; save each field as an array of its own");
  }
  return InvalidArgument("has a damaged header: ",
                         absl::CHexEscape(text.substr(0, kMaxBytesShown)));
}

std::string FormatNpyHeader(absl::string_view descr, const TensorShape& shape) {
  std::string dict =
      Text("{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
           absl::StrJoin(shape.dim_sizes(), ", "), shape.rank() == 1 ? "," : "", "), }");
  const size_t unpadded = kMagic.size() + kVersionBytes + sizeof(uint16_t) + dict.size() + 1;
  dict.append(-unpadded % kDataAlignment, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(dict.size()),
                                     static_cast<char>(dict.size() >> 8)};
  return Text(kMagic, absl::string_view(version_and_length, sizeof(version_and_length)), dict);
}

}  // namespace runnel::internal
