// How a Tensor prints.

#include <charconv>
#include <ostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "runnel/tensor/handle.h"

namespace runnel {
namespace {

constexpr int64_t kShownAtEachEnd = 3;

// The shortest text that reads back as the same number, in every locale.
template <typename Number>
std::string Shortest(Number value) {
  char digits[32];
  return std::string(digits, std::to_chars(digits, std::end(digits), value).ptr);
}

template <typename T>
std::string ElementText(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return absl::StrCat("\"", absl::Utf8SafeCHexEscape(value), "\"");
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (internal::kIsComplex<T>) {
    return absl::StrCat("(", Shortest(value.real()), ",", Shortest(value.imag()), ")");
  } else if constexpr (std::is_arithmetic_v<T>) {
    return Shortest(value);
  } else if constexpr (requires { value.value; }) {
    return Shortest(value.value);
  } else {
    return absl::StrCat(static_cast<float>(value));
  }
}

class Printer {
 public:
  Printer(const Tensor& tensor, int64_t max_entries)
      : tensor_(tensor),
        shorten_(max_entries >= 0 && tensor.NumElements() > max_entries),
        entries_left_(shorten_ ? std::max(max_entries, 2 * kShownAtEachEnd)
                               : tensor.NumElements()) {}

  std::string Print() && {
    PrintBlock(0, 0);
    return std::move(text_);
  }

 private:
  // Prints the `block`th of the sub-tensors that begin at `axis`.
  void PrintBlock(int axis, int64_t block) {
    if (axis == tensor_.dims()) {
      --entries_left_;
      internal::VisitAnyType(tensor_.dtype(), [&]<typename T>(std::type_identity<T>) {
        text_ += ElementText(static_cast<const T*>(tensor_.data())[block]);
      });
      return;
    }
    const int64_t size = tensor_.dim_size(axis);
    text_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text_ += ", ";
      if (entries_left_ == 0) {
        text_ += "...";
        break;
      }
      if (shorten_ && i == kShownAtEachEnd && size > 2 * kShownAtEachEnd) {
        text_ += "..., ";
        i = size - kShownAtEachEnd;
      }
      PrintBlock(axis + 1, block * size + i);
    }
    text_ += ']';
  }

  const Tensor& tensor_;
  const bool shorten_;
  int64_t entries_left_;
  std::string text_;
};

}  // namespace

std::string Tensor::SummarizeValue(int64_t max_entries) const {
  if (!IsInitialized()) return "<not initialised>";
  if (internal::IsHandle(type_)) {
    if (dims() > 0) return absl::StrCat("<", NumElements(), " variants>");
    const internal::Object* object = internal::ObjectOf(*this);
    return absl::StrCat("<", object ? object->Describe() : "empty", ">");
  }
  if (NumElements() == 0) return "[]";
  return Printer(*this, max_entries).Print();
}

std::string Tensor::DebugString(int64_t max_entries) const {
  return internal::Text(type_, shape_, " ", SummarizeValue(max_entries));
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << tensor.DebugString();
}

}  // namespace runnel
