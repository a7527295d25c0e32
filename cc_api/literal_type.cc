#include "runnel/cc_api/literal_type.h"

#include "runnel/tensor/conversion.h"

namespace runnel::internal {
namespace {

bool IsReal(DataType type) { return DataTypeIsInteger(type) || DataTypeIsFloating(type); }

}  // namespace

absl::StatusOr<Tensor> ValueAs(const Input::Initializer& value, DataType wanted) {
  RUNNEL_RETURN_IF_ERROR(value.status);
  const Tensor& tensor = value.tensor;
  if (!tensor.IsInitialized()) return InvalidArgument("the tensor is not initialised");
  if (!value.is_literal || wanted == DT_INVALID || wanted == tensor.dtype()) return tensor;
  const bool are_numbers = IsReal(tensor.dtype()) && (IsReal(wanted) || DataTypeIsComplex(wanted));
  if (are_numbers || tensor.NumElements() == 0)
    return Converted(tensor, wanted, Conversion::kExact);
  return tensor;
}

}  // namespace runnel::internal
