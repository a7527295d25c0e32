#include "tests/io/system_faults.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <set>
#include <utility>

namespace runnel::test {
namespace {

thread_local const std::function<int()>* present_step = nullptr;
thread_local std::set<ino_t> synced_files;

bool StepFails() {
  const auto* const step = std::exchange(present_step, nullptr);  // It may write files itself.
  const int number = step ? (*step)() : 0;
  present_step = step;
  if (number != 0) errno = number;
  return number != 0;
}

}  // namespace

extern "C" int fsync(int descriptor) {
  if (StepFails()) return -1;
  if (struct stat facts; fstat(descriptor, &facts) == 0) synced_files.insert(facts.st_ino);
  return 0;
}

extern "C" int renameat(int from_folder, const char* from, int to_folder, const char* to) noexcept {
  if (StepFails()) return -1;
  return static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, 0));
}

extern "C" int linkat(int from_folder, const char* from, int to_folder, const char* to,
                      int flags) noexcept {
  if (has_hard_links) {
    return static_cast<int>(syscall(SYS_linkat, from_folder, from, to_folder, to, flags));
  }
  errno = EPERM;
  return -1;
}

absl::Status AtEachStep(const std::function<int()>& step,
                        const std::function<absl::Status()>& work) {
  synced_files.clear();
  present_step = &step;
  const absl::Status status = work();
  present_step = nullptr;
  return status;
}

bool KillAtStep(int number, const std::function<absl::Status()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(!AtEachStep([&] { return number-- == 0 ? raise(SIGKILL) : 0; }, work).ok());
  int how;
  waitpid(child, &how, 0);
  return WIFSIGNALED(how) && WTERMSIG(how) == SIGKILL;
}

bool WasSynced(const char* path) {
  struct stat facts;
  return stat(path, &facts) == 0 && synced_files.contains(facts.st_ino);
}

}  // namespace runnel::test
