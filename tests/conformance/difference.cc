#include "runnel/tests/conformance/difference.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "runnel/tensor/runtime_types.h"

namespace runnel::conformance {
namespace {

using internal::Text;

// The median size of the finite numbers other than 0, but at least 0.01.
double TypicalSize(const std::vector<Number>& numbers) {
  std::vector<double> sizes;
  for (const Number& number : numbers) {
    if (std::isfinite(std::abs(number)) && number != 0.0) sizes.push_back(std::abs(number));
  }
  if (sizes.empty()) return 1;
  std::sort(sizes.begin(), sizes.end());
  return std::max((sizes[sizes.size() / 2] + sizes[(sizes.size() - 1) / 2]) / 2, 0.01);
}

std::string FirstOutside(const Tensor& got, const Tensor& want, double relative, double absolute) {
  const std::vector<Number> ours = Numbers(got), theirs = Numbers(want);
  const double floor = absolute + relative * TypicalSize(theirs) / 5;
  for (size_t i = 0; i < ours.size(); ++i) {
    const double size = std::abs(theirs[i]);
    const bool good = std::isnan(size)   ? std::isnan(std::abs(ours[i]))
                      : std::isinf(size) ? ours[i] == theirs[i]
                                         : std::abs(ours[i] - theirs[i]) <= floor + relative * size;
    if (!good) return Text("element ", i, " is ", ours[i].real(), ", want ", theirs[i].real());
  }
  return "";
}

}  // namespace

double Tolerance(DataType type) {
  switch (type) {
    case DT_HALF:
      return 4e-3;
    case DT_BFLOAT16:
      return 3e-2;
    case DT_FLOAT:
    case DT_COMPLEX64:
      return 1e-4;
    case DT_DOUBLE:
    case DT_COMPLEX128:
      return 1e-9;
    default:
      return 0;
  }
}

std::vector<Number> Numbers(const Tensor& tensor) {
  std::vector<Number> numbers;
  internal::VisitAnyType(tensor.dtype(), [&]<typename T>(std::type_identity<T>) {
    if constexpr (!std::is_same_v<T, std::string>) {
      for (const T& value : tensor.flat<T>()) numbers.emplace_back(value);
    }
  });
  return numbers;
}

std::string Difference(const Tensor& got, const Tensor& want, double slack) {
  const DataType type = want.dtype();
  if (got.dtype() != type || got.shape() != want.shape()) {
    return Text("got ", got.dtype(), got.shape(), ", want ", type, want.shape());
  }
  if (Tolerance(type) > 0) return FirstOutside(got, want, slack * Tolerance(type), 0);
  if (type == DT_INT8 || type == DT_UINT8) return FirstOutside(got, want, 0, slack - 1);
  if (got.SummarizeValue(-1) == want.SummarizeValue(-1)) return "";
  return Text("got ", got, ", want ", want);
}

}  // namespace runnel::conformance
