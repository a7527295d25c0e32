#include "runnel/cc_api/gradients/gradient_checker.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "runnel/base/errors.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/tensor/conversion.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {
namespace {

// The elements of some tensors, end to end. A complex number is two of them.
using Numbers = std::vector<double>;

absl::Status CheckType(DataType type) {
  if (DataTypeIsFloating(type) || DataTypeIsComplex(type)) return absl::OkStatus();
  return InvalidArgument("only floating and complex tensors can be checked, got ", type);
}

int64_t CountNumbers(const Tensor& tensor) {
  return tensor.NumElements() * (DataTypeIsComplex(tensor.dtype()) ? 2 : 1);
}

// A view of the tensor's numbers, as a vector.
Tensor PartsOf(const Tensor& tensor) {
  return TensorAccess::Alias(tensor, 0, PartType(tensor.dtype()), {CountNumbers(tensor)});
}

absl::StatusOr<Numbers> ToNumbers(const std::vector<Tensor>& tensors) {
  Numbers numbers;
  for (const Tensor& tensor : tensors) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor wide,
                            Converted(PartsOf(tensor), DT_DOUBLE, Conversion::kCast));
    numbers.insert(numbers.end(), wide.flat<double>().begin(), wide.flat<double>().end());
  }
  return numbers;
}

// Tensors of the types and shapes of `models`, which hold next(), next() and so on.
absl::StatusOr<std::vector<Tensor>> Generated(const std::vector<Tensor>& models,
                                              absl::FunctionRef<double()> next) {
  std::vector<Tensor> tensors;
  for (const Tensor& model : models) {
    RUNNEL_ASSIGN_OR_RETURN(
        const Tensor parts,
        TensorOfNumbers(PartType(model.dtype()), {CountNumbers(model)}, Conversion::kCast,
                        [&](int64_t) { return Number{next(), DT_DOUBLE}; }));
    tensors.push_back(TensorAccess::Alias(parts, 0, model.dtype(), model.shape()));
  }
  return tensors;
}

// About the cube root of the type's precision, where rounding and curvature err alike.
double StepFor(const Tensor& tensor) {
  if (PartType(tensor.dtype()) == DT_DOUBLE) return 1e-5;
  return DataTypeSize(tensor.dtype()) == 2 ? 1.0 / 16 : 1e-3;
}

class Checker {
 public:
  Checker(const Scope& scope, const OutputList& xs, const std::vector<Tensor>& x_values,
          const OutputList& ys)
      : scope_(scope), session_(scope), xs_(xs), x_values_(x_values), ys_(ys) {}

  absl::Status Prepare(const std::vector<TensorShape>& y_shapes) {
    RUNNEL_ASSIGN_OR_RETURN(forward_, session_.Prepare(xs_, ys_));
    RUNNEL_RETURN_IF_ERROR(forward_.Run(x_values_, &y_values_));
    OutputList weights, gradients;
    for (size_t i = 0; i < ys_.size(); ++i) {
      if (y_values_[i].shape() != y_shapes[i]) {
        return InvalidArgument("y_shapes[", i, "] is ", y_shapes[i], ", but \"", ys_[i].name(),
                               "\" is ", y_values_[i].shape());
      }
      const AttrMap attrs = {{"dtype", ys_[i].type()}, {"shape", ys_[i].shape()}};
      weights.push_back(AddOp(scope_, "Placeholder", OutputList(), attrs).output(0));
    }
    RUNNEL_RETURN_IF_ERROR(AddSymbolicGradients(scope_, ys_, xs_, weights, &gradients));
    for (size_t i = 0; i < xs_.size(); ++i) {
      if (!gradients[i].node()) gradients[i] = AddOp(scope_, "ZerosLike", {xs_[i]}).output(0);
    }
    weights.insert(weights.begin(), xs_.begin(), xs_.end());
    RUNNEL_ASSIGN_OR_RETURN(backward_, session_.Prepare(weights, gradients));
    return absl::OkStatus();
  }

  absl::StatusOr<double> LargestError() {
    RUNNEL_ASSIGN_OR_RETURN(const Numbers xs, ToNumbers(x_values_));
    RUNNEL_ASSIGN_OR_RETURN(const Numbers ys, ToNumbers(y_values_));
    RUNNEL_ASSIGN_OR_RETURN(Tensor jacobian,
                            Tensor::Allocate(DT_DOUBLE, {std::ssize(ys), std::ssize(xs)}));
    for (size_t y = 0; y < ys.size(); ++y) {
      RUNNEL_ASSIGN_OR_RETURN(const Numbers row, SymbolicRow(y));
      std::ranges::copy(row, jacobian.flat<double>().data() + y * xs.size());
    }
    double step = 0, largest = 0;
    for (const auto* values : {&x_values_, &y_values_}) {
      for (const Tensor& value : *values) step = std::max(step, StepFor(value));
    }
    for (size_t x = 0; x < xs.size(); ++x) {
      const double scaled = step * std::max(1.0, std::abs(xs[x]));
      RUNNEL_ASSIGN_OR_RETURN(const Point above, Moved(xs, x, scaled));
      RUNNEL_ASSIGN_OR_RETURN(const Point below, Moved(xs, x, -scaled));
      if (above.ys.size() != ys.size() || below.ys.size() != ys.size()) {
        return InvalidArgument("the shapes of ys change with the values of xs");
      }
      for (size_t y = 0; y < ys.size(); ++y) {
        const double slope = (above.ys[y] - below.ys[y]) / (above.x - below.x);
        const double error = std::abs(slope - jacobian.flat<double>()(y * xs.size() + x));
        if (std::isnan(error)) return error;
        largest = std::max(largest, error);
      }
    }
    return largest;
  }

 private:
  struct Point {
    double x;  // The moved number, as its type rounds it.
    Numbers ys;
  };

  // The gradient of one number of the outputs.
  absl::StatusOr<Numbers> SymbolicRow(size_t y) const {
    size_t i = 0;
    RUNNEL_ASSIGN_OR_RETURN(std::vector<Tensor> feeds,
                            Generated(y_values_, [&] { return i++ == y ? 1.0 : 0.0; }));
    feeds.insert(feeds.begin(), x_values_.begin(), x_values_.end());
    std::vector<Tensor> gradients;
    RUNNEL_RETURN_IF_ERROR(backward_.Run(feeds, &gradients));
    for (size_t x = 0; x < xs_.size(); ++x) {
      if (gradients[x].shape() == x_values_[x].shape()) continue;
      return InvalidArgument("the gradient for \"", xs_[x].name(), "\" is ", gradients[x].shape(),
                             ", but must be ", x_values_[x].shape());
    }
    return ToNumbers(gradients);
  }

  absl::StatusOr<Point> Moved(Numbers xs, size_t x, double step) const {
    xs[x] += step;
    size_t i = 0;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> feeds,
                            Generated(x_values_, [&] { return xs[i++]; }));
    std::vector<Tensor> results;
    RUNNEL_RETURN_IF_ERROR(forward_.Run(feeds, &results));
    RUNNEL_ASSIGN_OR_RETURN(const Numbers rounded, ToNumbers(feeds));
    RUNNEL_ASSIGN_OR_RETURN(Numbers ys, ToNumbers(results));
    return Point{rounded[x], std::move(ys)};
  }

  const Scope& scope_;
  ClientSession session_;
  const OutputList& xs_;
  std::vector<Tensor> x_values_;
  const OutputList& ys_;
  std::vector<Tensor> y_values_;
  Callable forward_;
  Callable backward_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> CheckerValues(DataType type,
                                                  const std::vector<TensorShape>& shapes) {
  return Guarded([&]() -> absl::StatusOr<std::vector<Tensor>> {
    RUNNEL_RETURN_IF_ERROR(CheckType(type));
    std::vector<Tensor> models;
    for (const TensorShape& shape : shapes) {
      RUNNEL_ASSIGN_OR_RETURN(models.emplace_back(), Tensor::Allocate(type, shape));
    }
    std::mt19937 random;
    return Generated(models, [&] { return std::ldexp(random() >> 8, -24); });
  });
}

absl::StatusOr<double> GradientError(const Scope& scope, const OutputList& xs,
                                     const std::vector<Tensor>& x_values, const OutputList& ys,
                                     const std::vector<TensorShape>& y_shapes, DataType y_type) {
  return Guarded([&]() -> absl::StatusOr<double> {
    RUNNEL_RETURN_IF_ERROR(scope.status());
    if (xs.size() != x_values.size() || ys.size() != y_shapes.size()) {
      return InvalidArgument("each tensor needs a shape: got ", xs.size(), " xs with ",
                             x_values.size(), " and ", ys.size(), " ys with ", y_shapes.size());
    }
    for (const Tensor& value : x_values) RUNNEL_RETURN_IF_ERROR(CheckType(value.dtype()));
    for (const Output& y : ys) {
      RUNNEL_RETURN_IF_ERROR(CheckType(y.type()));
      if (y_type == DT_INVALID || y.type() == y_type) continue;
      return InvalidArgument("\"", y.name(), "\" is ", y.type(), ", but Y_T is ", y_type);
    }
    Checker checker(scope, xs, x_values, ys);
    RUNNEL_RETURN_IF_ERROR(checker.Prepare(y_shapes));
    return checker.LargestError();
  });
}

}  // namespace runnel::internal
