#include "runnel/executor/callable.h"

#include "runnel/executor/program.h"

namespace runnel {
namespace {

absl::Status EmptyCallable() {
  return absl::FailedPreconditionError(
      "the callable is empty: it was not prepared, or was released");
}

}  // namespace

absl::Status Callable::Run(absl::Span<const Tensor> feeds, std::vector<Tensor>* outputs,
                           const RunOptions& options, Profile* profile) const {
  if (program_) return program_->Run(feeds, outputs, options, profile);
  if (outputs) outputs->clear();
  return EmptyCallable();
}

absl::Status Callable::WarmUp(const std::vector<TensorShape>& shapes,
                              const RunOptions& options) const {
  return program_ ? program_->WarmUp(shapes, options) : EmptyCallable();
}

}  // namespace runnel
