#include "runnel/testing/expect_tensor.h"

#include <cmath>
#include <limits>

#include "gtest/gtest.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace {

using internal::TensorOrError;
using internal::Text;

// |x - y| may be at most absolute + relative * |x|, or else `steps` neighbouring numbers apart.
struct Bound {
  double absolute = 0;
  double relative = 0;
  uint64_t steps = 0;
};

double Epsilon(DataType type) {
  switch (type) {
    case DT_HALF:
      return 0x1p-10;
    case DT_BFLOAT16:
      return 0x1p-7;
    case DT_FLOAT:
    case DT_COMPLEX64:
      return std::numeric_limits<float>::epsilon();
    case DT_DOUBLE:
    case DT_COMPLEX128:
      return std::numeric_limits<double>::epsilon();
    default:
      return 0;
  }
}

// The place of a finite number among all those of its type, in order.
template <typename T>
uint64_t Ordinal(T value) {
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
  constexpr uint64_t kSign = uint64_t{1} << (8 * sizeof(T) - 1);
  const uint64_t bits = std::bit_cast<Bits>(value);
  return bits & kSign ? kSign - (bits ^ kSign) : kSign + bits;
}

uint64_t Distance(auto a, auto b) {
  return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
}

template <typename T>
bool Agree(const T& x, const T& y, const Bound& bound) {
  if constexpr (internal::kIsComplex<T>) {
    return (Agree(x.real(), y.real(), bound) && Agree(x.imag(), y.imag(), bound)) ||
           (std::isfinite(std::abs(x - y)) &&
            std::abs(x - y) <= bound.absolute + bound.relative * std::abs(x));
  } else if constexpr (std::is_integral_v<T>) {
    return Distance(x, y) <= bound.absolute + bound.relative * std::abs(static_cast<double>(x));
  } else if constexpr (std::is_floating_point_v<T> || requires { x.bits; }) {
    const double a = x, b = y;
    if (!std::isfinite(a) || !std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= bound.absolute + bound.relative * std::abs(a) ||
           Distance(Ordinal(x), Ordinal(y)) <= bound.steps;
  } else {
    return x == y;
  }
}

template <typename T>
std::string ElementText(const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    return (::testing::Message() << value).GetString();  // With all its digits.
  } else {
    return Tensor(value).SummarizeValue(1);
  }
}

Dims IndexOf(int64_t offset, const TensorShape& shape) {
  Dims index(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; offset /= shape.dim(axis--)) {
    index[axis] = offset % shape.dim(axis);
  }
  return index;
}

// Empty if the tensors agree.
std::string Difference(const Tensor& x, const Tensor& y, const Bound& bound) {
  if (!x.IsInitialized() || !y.IsInitialized()) return "a tensor is not initialised";
  if (x.dtype() != y.dtype()) return "the types differ";
  if (x.shape() != y.shape()) return "the shapes differ";
  if (internal::IsHandle(x.dtype())) {
    return x.SharesBufferWith(y) ? "" : "what lies behind handles cannot be compared";
  }
  int64_t count = 0;
  std::string first;
  internal::VisitAnyType(x.dtype(), [&]<typename T>(std::type_identity<T>) {
    const auto a = x.flat<T>(), b = y.flat<T>();
    for (int64_t i = 0; i < a.size(); ++i) {
      if (Agree(a[i], b[i], bound) || count++ > 0) continue;
      first = Text(IndexOf(i, x.shape()), ": ", ElementText(a[i]), " and ", ElementText(b[i]));
    }
  });
  if (count == 0) return "";
  return Text(count, " of ", x.NumElements(), " elements differ, first at ", first);
}

void Fail(const std::string& message, std::source_location where) {
  ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << message;
}

void Expect(TensorOrError x, TensorOrError y, const Bound& bound, std::source_location where) {
  if (!x.tensor || !y.tensor) return Fail((x.tensor ? y : x).error->ToString(), where);
  const std::string difference = Difference(*x.tensor, *y.tensor, bound);
  if (!difference.empty()) Fail(Text(difference, "\n  ", *x.tensor, "\n  ", *y.tensor), where);
}

}  // namespace

void internal::ExpectType(TensorOrError x, DataType type, std::source_location where) {
  if (!x.tensor || x.tensor->dtype() == type) return;
  Fail(Text("the tensor holds ", x.tensor->dtype(), ", not ", type), where);
}

namespace test {

void ExpectEqual(TensorOrError x, TensorOrError y, Tolerance tolerance,
                 std::source_location where) {
  Expect(x, y, {.steps = tolerance == Tolerance::kNone ? 0u : 4u}, where);
}

void ExpectClose(TensorOrError x, TensorOrError y, double atol, double rtol,
                 std::source_location where) {
  const double usual = x.tensor ? 5 * Epsilon(x.tensor->dtype()) : 0;
  Expect(x, y, {.absolute = atol < 0 ? usual : atol, .relative = rtol < 0 ? usual : rtol}, where);
}

}  // namespace test
}  // namespace runnel
