#include "runnel/executor/runtime.h"

#include <filesystem>
#include <string>
#include <vector>

#include "runnel/executor/program.h"

namespace runnel::internal {
namespace {

// So that what a graph may open does not move with the current folder.
std::vector<std::string> Absolute(std::vector<std::string> folders) {
  std::error_code error;  // It leaves an empty name, which allows nothing.
  for (std::string& folder : folders) folder = std::filesystem::absolute(folder, error);
  return folders;
}

}  // namespace

Runtime::Runtime(const SessionOptions& options)
    : optimize(options.optimize), pool(options), budget(MakeBudget(options.memory_limit)) {
  kernels.optimize = optimize;
  kernels.files().Set(Absolute(options.readable_folders), Absolute(options.writable_folders),
                      options.restrict_files);
}

std::shared_ptr<MemoryBudget> Runtime::MakeBudget(size_t limit) const {
  if (limit == 0) return nullptr;
  return std::make_shared<MemoryBudget>(limit, [roll = roll_] {
    const std::lock_guard lock(roll->mutex);
    for (const Program* program : roll->programs) program->FreeIdleMemory();
  });
}

void Runtime::Enrol(const Program* program) {
  const std::lock_guard lock(roll_->mutex);
  roll_->programs.insert(program);
}

void Runtime::Withdraw(const Program* program) {
  const std::lock_guard lock(roll_->mutex);
  roll_->programs.erase(program);
}

}  // namespace runnel::internal
