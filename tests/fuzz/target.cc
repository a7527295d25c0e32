#include "runnel/tests/fuzz/target.h"

#include <memory>
#include <stdexcept>

#include "runnel/base/memory_budget.h"

namespace runnel::fuzz {

absl::Status Target::Run(absl::string_view input) const {
  using internal::MemoryBudget;
  const auto budget = std::make_shared<MemoryBudget>(memory_limit, [] {});
  const MemoryBudget::Scope scope(memory_limit > 0 ? budget.get() : nullptr);
  return RequireNotInternal(parse(input));
}

std::vector<Target> AllTargets() {
  return {WavTarget(),        NpyTarget(),        TensorProtoTarget(), ExampleTarget(),
          RecordTarget(),     CheckpointTarget(), GraphTarget(),       TfLiteTarget(),
          SlicedFileTarget(), MetaGraphTarget()};
}

void Require(bool holds, std::source_location where) {
  if (!holds) RequireOk(absl::UnknownError("a property does not hold"), where);
}

void RequireOk(const absl::Status& status, std::source_location where) {
  if (status.ok()) return;
  throw std::logic_error(Text(where.file_name(), ":", where.line(), ": ", status.ToString()));
}

absl::Status RequireNotInternal(const absl::Status& status, std::source_location where) {
  if (absl::IsInternal(status)) RequireOk(status, where);
  return status;
}

}  // namespace runnel::fuzz
