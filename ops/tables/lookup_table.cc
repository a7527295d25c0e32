#include "runnel/ops/tables/lookup_table.h"

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

std::string LookupTable::Describe() const { return Text("table \"", spec_.name, "\""); }

absl::StatusOr<TensorShape> LookupTable::ShapeOfValues(DataType key_type,
                                                       const TensorShape& keys) const {
  if (key_type != spec_.key_type) {
    return InvalidArgument(Describe(), " has keys of type ", spec_.key_type, ", not ", key_type);
  }
  const int batch_rank = keys.rank() - spec_.key_shape.rank();
  if (batch_rank < 0 || keys.Subshape(batch_rank) != spec_.key_shape) {
    return InvalidArgument(Describe(), " has keys of shape ", spec_.key_shape, ", got ", keys);
  }
  return TensorShape(Concatenate(keys.Subshape(0, batch_rank), spec_.value_shape));
}

void LookupTable::SetFault(absl::Status reason) {
  fault_ = std::move(reason);
  has_fault_ = true;
}

absl::Status LookupTable::CheckPairs(const Tensor& keys, const Tensor& values) const {
  RUNNEL_ASSIGN_OR_RETURN(const TensorShape shape, ShapeOfValues(keys.dtype(), keys.shape()));
  if (values.dtype() == spec_.value_type && values.shape() == shape) return absl::OkStatus();
  return InvalidArgument(Describe(), " needs values ", spec_.value_type, shape, " for keys ",
                         keys.shape(), ", got ", values.dtype(), values.shape());
}

absl::Status LookupTable::CheckDefaults(const Array& keys, const Array& defaults) const {
  if (defaults.type == spec_.value_type && defaults.shape == spec_.value_shape) {
    return absl::OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(const TensorShape shape, ShapeOfValues(keys.type, keys.shape));
  if (defaults.type == spec_.value_type && defaults.shape == shape) return absl::OkStatus();
  return InvalidArgument(Describe(), " needs a default value ", spec_.value_type, spec_.value_shape,
                         ", or one for each of the keys ", keys.shape, ", got ", defaults.type,
                         defaults.shape);
}

}  // namespace runnel::internal
