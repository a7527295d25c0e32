#include "runnel/cc_api/input.h"

#include <cstring>

#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace {

using Initializer = Input::Initializer;

// Writes the elements of `source` to `target`, from element `offset` on.
void CopyInto(const Tensor& source, Tensor& target, int64_t offset) {
  if (source.dtype() == DT_STRING) {
    std::ranges::copy(source.flat<std::string>(), target.flat<std::string>().data() + offset);
  } else {
    std::memcpy(static_cast<char*>(target.data()) + offset * DataTypeSize(source.dtype()),
                source.data(), source.TotalBytes());
  }
}

absl::StatusOr<Tensor> Stacked(const std::initializer_list<Initializer>& rows) {
  if (rows.size() == 0) return Tensor(DT_FLOAT, {0});
  const Tensor& first = rows.begin()->tensor;
  for (const Initializer& row : rows) {
    RUNNEL_RETURN_IF_ERROR(row.status);
    if (!row.tensor.IsInitialized()) return InvalidArgument("a tensor is not initialised");
    if (internal::IsHandle(row.tensor.dtype())) {
      return InvalidArgument("the items of a list cannot be of type ", row.tensor.dtype());
    }
    if (row.tensor.shape() != first.shape()) {
      return InvalidArgument("the items of a list must have one shape, got ", first.shape(),
                             " and ", row.tensor.shape());
    }
    if (row.tensor.dtype() != first.dtype()) {
      return InvalidArgument("the items of a list must have one type, got ", first.dtype(), " and ",
                             row.tensor.dtype());
    }
  }
  TensorShape shape = first.shape();
  shape.InsertDim(0, std::ssize(rows));
  RUNNEL_ASSIGN_OR_RETURN(Tensor stacked, Tensor::Allocate(first.dtype(), shape));
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    CopyInto(rows.begin()[i].tensor, stacked, i * first.NumElements());
  }
  return stacked;
}

absl::StatusOr<Tensor> WithShape(const Tensor& values, const TensorShape& shape) {
  if (values.NumElements() != 1) return values.Reshaped(shape);
  RUNNEL_ASSIGN_OR_RETURN(Tensor filled, Tensor::Allocate(values.dtype(), shape));
  internal::VisitAnyType(values.dtype(), [&]<typename T>(std::type_identity<T>) {
    filled.flat<T>().setConstant(values.flat<T>()(0));
  });
  return filled;
}

void Keep(absl::StatusOr<Tensor> result, Initializer& initializer) {
  initializer.status = result.status();
  initializer.tensor = std::move(result).value_or(Tensor());
}

}  // namespace

Initializer::Initializer(const std::initializer_list<Initializer>& rows)
    : is_literal(std::ranges::all_of(rows, &Initializer::is_literal)) {
  Keep(Stacked(rows), *this);
}

void Initializer::Reshape(const TensorShape& shape) { Keep(WithShape(tensor, shape), *this); }

Input::Input(const Output& output) : output_(output) {}
Input::Input(const std::initializer_list<Initializer>& rows) : value_(Initializer(rows)) {}
Input::Input(const Initializer& value) : value_(value) {}
Input::Input(const Tensor& value) : value_(Initializer(value)) {}
Input::Input(const Input& other) = default;
Input& Input::operator=(const Input& other) = default;
Input::~Input() = default;

InputList::InputList(const OutputList& outputs) : inputs_(outputs.begin(), outputs.end()) {}
InputList::InputList(const std::vector<Input>& inputs) : inputs_(inputs) {}
InputList::InputList(absl::Span<const Input> inputs) : inputs_(inputs.begin(), inputs.end()) {}
InputList::InputList(std::initializer_list<Input> inputs) : inputs_(inputs) {}

}  // namespace runnel
