// Ops that give the selector of an If or a Case.

#include <algorithm>

#include "runnel/ops/control/register.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

// Whether one of the parts of an element of so many bytes is not zero.
template <typename Part>
bool IsNonzero(const void* element, size_t bytes) {
  const auto* parts = static_cast<const Part*>(element);
  return std::any_of(parts, parts + bytes / sizeof(Part),
                     [](const Part& x) { return x != Part(); });
}

absl::StatusOr<Kernel> ToBool(KernelSetup& s) {
  const DataType type = PartType(s.input_type(0));
  const auto is_nonzero = type == DT_FLOAT    ? &IsNonzero<float>
                          : type == DT_DOUBLE ? &IsNonzero<double>
                          : type == DT_STRING ? &IsNonzero<std::string>
                                              : &IsNonzero<uint8_t>;
  return [is_nonzero, bytes = ElementBytes(s.input_type(0)), is_scalar = s.input(0).rank() == 0,
          count = s.input(0).num_elements()](KernelContext& c) {
    *c.output<bool>() = is_scalar ? is_nonzero(c.input(0), bytes) : count > 0;
  };
}

absl::StatusOr<Kernel> DeviceIndex(KernelSetup& s) {
  const std::vector<std::string>& names = s.attr("device_names").Strings();
  return [index = static_cast<int32_t>(std::ranges::find(names, "CPU") - names.begin())](
             KernelContext& c) { *c.output<int32_t>() = index; };
}

}  // namespace

void RegisterConditionOps(OpRegistry& registry) {
  registry.Define("ToBool")
      .Doc("Tells whether a scalar is neither zero nor empty, or another tensor has elements.")
      .Input("input: T")
      .Output("output: bool")
      .Attr("T: type")
      .ComputesInFloat()
      .Shape(ScalarShape)
      .Kernel(ToBool);
  registry.Define("DeviceIndex")
      .Doc("Gives the place of \"CPU\" among device_names, or their number if it is absent.")
      .Output("index: int32")
      .Attr("device_names: list(string)")
      .Shape(ScalarShape)
      .Kernel(DeviceIndex);
}

}  // namespace runnel::internal
