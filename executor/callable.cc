#include "runnel/executor/callable.h"

#include "runnel/executor/program.h"

namespace runnel {

absl::Status Callable::Run(absl::Span<const Tensor> feeds, std::vector<Tensor>* outputs,
                           const RunOptions& options, Profile* profile) const {
  if (program_) return program_->Run(feeds, outputs, options, profile);
  if (outputs) outputs->clear();
  return absl::FailedPreconditionError(
      "the callable is empty: it was not prepared, or was released");
}

}  // namespace runnel
