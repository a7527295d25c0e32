#include "runnel/tests/robustness/odd_values.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "runnel/tensor/runtime_types.h"

namespace runnel::robustness {
namespace {

using internal::VisitAnyType;

constexpr int64_t kMaxElementsToMake = 1 << 13;

constexpr int64_t Bit(int place) { return int64_t{1} << place; }

int64_t OddInt(int64_t old, Dice& dice) {
  switch (dice.Below(5)) {
    case 0:
      return static_cast<int64_t>(static_cast<uint64_t>(old) + dice.Pick({-1, 1}));
    case 1:
      return dice.Pick({0, 0, -1, -1, -2, -3, -7, 1});
    case 2:
      return SmallSize(dice);
    case 3:
      return HugeSize(dice);
    default:
      return dice.Pick<int64_t>({INT32_MIN, INT32_MIN + 1, INT32_MAX, -Bit(40), Bit(62), INT64_MAX,
                                 INT64_MAX - 1, INT64_MIN, INT64_MIN + 1, 255, 256});
  }
}

float OddFloat(Dice& dice) {
  return dice.Pick({NAN, NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_MIN, FLT_TRUE_MIN, 0.f,
                    -0.f, 1.f, -1.f, 0.5f, 1e-20f, 0x1p31f, -0x1p31f, 0x1p63f, 1e10f, -300.f});
}

std::string OddText(std::string old, Dice& dice) {
  if (old.empty() || dice.OneIn(3)) {
    return dice.Pick<std::string>({"",
                                   "",
                                   " ",
                                   std::string(1, '\0'),
                                   "\xff\xfe",
                                   "\xe2\x82",
                                   "\xf4\x90\x80\x80",
                                   "żółw",
                                   "-",
                                   "-9223372036854775808",
                                   "99999999999999999999",
                                   "1e999",
                                   "nan",
                                   "%s%n",
                                   "(",
                                   "\\",
                                   "\\9",
                                   "(a*)*",
                                   ",",
                                   "\"",
                                   "...",
                                   "->",
                                   std::string(300, 'a')});
  }
  const int64_t at = dice.Below(std::ssize(old));
  switch (dice.Below(5)) {
    case 0:
      return old.substr(0, at);
    case 1:
      return old.erase(at, 1);
    case 2:
      return old.insert(at, old.substr(dice.Below(std::ssize(old)), 1 + dice.Below(4)));
    case 3:
      old[at] = dice.Among(old);
      return old;
    default:
      old[at] = dice.Pick({'\0', '\x01', '\x7f', '\x80', '\xff'});
      return old;
  }
}

template <typename T>
T FromInt(int64_t value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return std::to_string(value);
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, uint64_t>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_integral_v<T>) {
    return std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  } else if constexpr (requires(T code) { code.value; }) {
    return static_cast<decltype(T::value)>(value);
  } else {
    return T(static_cast<float>(value));
  }
}

template <typename T>
T OddElement(const T& old, Dice& dice) {
  if constexpr (std::is_same_v<T, std::string>) {
    return OddText(old, dice);
  } else if constexpr (std::is_same_v<T, bool>) {
    return !old;
  } else if constexpr (std::is_integral_v<T>) {
    return FromInt<T>(OddInt(static_cast<int64_t>(old), dice));
  } else if constexpr (requires { old.value; }) {
    constexpr int64_t kHalf = int64_t{1} << (8 * sizeof(T) - 1);
    return FromInt<T>(dice.Pick<int64_t>({0, kHalf - 1, kHalf, 2 * kHalf - 1}));
  } else if constexpr (std::is_same_v<T, double>) {
    return dice.OneIn(6) ? dice.Pick({DBL_MAX, -DBL_MAX, DBL_TRUE_MIN}) : OddFloat(dice);
  } else {
    return T(OddFloat(dice));
  }
}

// With another length, or with one item or all changed.
template <typename T, typename Change>
std::vector<T> OddList(std::vector<T> items, Dice& dice, Change change) {
  if (items.empty() || dice.OneIn(4)) {
    const T last = items.empty() ? change(T()) : T(items.back());
    const int64_t size = std::ssize(items);
    items.resize(dice.Pick<int64_t>({0, size + 1, std::max<int64_t>(size - 1, 0), 4, 8}), last);
    return items;
  }
  const int64_t at = dice.Below(std::ssize(items));
  items[at] = change(items[at]);
  if (dice.OneIn(5)) items.assign(items.size(), T(items[at]));
  return items;
}

PartialShape OddShape(const PartialShape& old, Dice& dice) {
  if (dice.OneIn(4)) return Blurred(old, dice);
  if (dice.OneIn(6)) return {0, HugeSize(dice)};
  const std::vector<int64_t> sizes(old.dim_sizes().begin(), old.dim_sizes().end());
  return PartialShape(OddList(sizes, dice, [&](int64_t size) { return OddInt(size, dice); }));
}

}  // namespace

Dice::Dice(uint64_t seed, absl::string_view label) : state_(seed) {
  for (const char letter : label) state_ = Below(INT64_MAX) + static_cast<uint64_t>(letter);
}

int64_t Dice::Below(int64_t count) {
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return static_cast<int64_t>((bits ^ bits >> 31) % count);
}

int64_t SmallSize(Dice& dice) { return dice.Pick({0, 0, 0, 1, 1, 2, 3, 4, 5, 8, 17, 65}); }

int64_t HugeSize(Dice& dice) {
  return dice.Pick<int64_t>({Bit(28), Bit(30), INT32_MAX, Bit(31), Bit(32), Bit(32) + 1, Bit(40),
                             Bit(40), Bit(48), Bit(56)});
}

DataType AnyType(Dice& dice) {
#define RUNNEL_TYPE(T, ENUM) ENUM,
  return dice.Pick({RUNNEL_INTERNAL_FOR_EACH_TYPE(RUNNEL_TYPE)});
#undef RUNNEL_TYPE
}

DataType TypeFor(const internal::AttrSchema& attr, Dice& dice) {
  const std::vector<DataType>& allowed = attr.allowed_values.Types();
  if (dice.OneIn(12)) {
    return dice.Pick({DT_INVALID, DT_RESOURCE, DT_VARIANT, DT_COMPLEX128, DT_QINT32, DT_FLOAT8_E5M2,
                      DT_FLOAT_REF, DT_STRING});
  }
  return allowed.empty() ? AnyType(dice) : dice.Among(allowed);
}

Attribute OddAttr(const internal::AttrSchema& attr, const Attribute& old, Dice& dice) {
  const auto text = [&](const std::string& value) {
    const std::vector<std::string>& allowed = attr.allowed_values.Strings();
    return allowed.empty() || dice.OneIn(8) ? OddText(value, dice) : dice.Among(allowed);
  };
  switch (attr.kind) {
    case AttrKind::kString:
      return text(old.String());
    case AttrKind::kInt:
      return OddInt(old.Int(), dice);
    case AttrKind::kFloat:
      return OddFloat(dice);
    case AttrKind::kBool:
      return !old.Bool();
    case AttrKind::kType:
      return TypeFor(attr, dice);
    case AttrKind::kShape:
      return OddShape(old.Shape(), dice);
    case AttrKind::kTensor:
      return Tensor(AnyType(dice), TensorShape({SmallSize(dice)}));
    case AttrKind::kStringList:
      return OddList(old.Strings(), dice, text);
    case AttrKind::kIntList:
      return OddList(old.Ints(), dice, [&](int64_t value) { return OddInt(value, dice); });
    case AttrKind::kFloatList:
      return OddList(old.Floats(), dice, [&](float) { return OddFloat(dice); });
    case AttrKind::kTypeList:
      return OddList(old.Types(), dice, [&](DataType) { return TypeFor(attr, dice); });
    case AttrKind::kShapeList:
      return OddList(old.Shapes(), dice,
                     [&](const PartialShape& shape) { return OddShape(shape, dice); });
    default:
      return std::vector<int64_t>();
  }
}

Tensor WithOddElements(const Tensor& tensor, Dice& dice) {
  if (tensor.NumElements() == 0) return tensor;
  Tensor copy = tensor.DeepCopy().value();
  VisitAnyType(copy.dtype(), [&]<typename T>(std::type_identity<T>) {
    const absl::Span<T> elements(static_cast<T*>(copy.data()), copy.NumElements());
    T& chosen = dice.OneIn(4) ? elements.back() : dice.Among(elements);
    chosen = OddElement(chosen, dice);
    if (dice.OneIn(4)) {
      std::fill(elements.begin(), elements.end(), T(chosen));
    } else if (dice.OneIn(3)) {
      T& second = dice.Among(elements);
      second = dice.OneIn(2) ? T() : OddElement(second, dice);
    }
  });
  return copy;
}

Tensor Resized(const Tensor& tensor, const Dims& sizes) {
  const TensorShape shape(sizes);
  if (!shape.IsFullyDefined() || shape.num_elements() > kMaxElementsToMake) return tensor;
  Tensor resized(tensor.dtype(), shape);
  const int64_t had = tensor.NumElements(), count = resized.NumElements();
  VisitAnyType(tensor.dtype(), [&]<typename T>(std::type_identity<T>) {
    for (int64_t at = 0; had > 0 && at < count; at += had) {
      std::copy_n(static_cast<const T*>(tensor.data()), std::min(had, count - at),
                  static_cast<T*>(resized.data()) + at);
    }
  });
  return resized;
}

Tensor Converted(const Tensor& tensor, DataType type) {
  if (type == tensor.dtype() || internal::IsHandle(type) || internal::ElementBytes(type) == 0) {
    return tensor;
  }
  const Dims values =
      internal::IsIndex(tensor.dtype()) ? internal::ReadInts(tensor) : Dims{1, 0, -2, 3, -1};
  Tensor converted(type, tensor.shape());
  VisitAnyType(type, [&]<typename T>(std::type_identity<T>) {
    for (int64_t i = 0; i < converted.NumElements(); ++i) {
      static_cast<T*>(converted.data())[i] = FromInt<T>(values[i % values.size()]);
    }
  });
  return converted;
}

PartialShape Blurred(const PartialShape& shape, Dice& dice) {
  if (dice.OneIn(4)) return PartialShape();
  PartialShape blurred = shape;
  for (int i = 0; i < shape.rank(); ++i) {
    if (dice.OneIn(2)) blurred.set_dim(i, kUnknownDim);
  }
  return blurred;
}

}  // namespace runnel::robustness
