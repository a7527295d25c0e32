#include "runnel/executor/threads/sleeping_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string_view>
#include <thread>

namespace runnel::internal {
namespace {

// The file begins "123 (name) R ", and the name may hold any 15 bytes.
bool IsRunning(const char* thread) {
  char text[64];
  std::snprintf(text, sizeof(text), "/proc/self/task/%.20s/stat", thread);
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const std::string_view line(text, std::max<ssize_t>(read(file, text, sizeof(text)), 0));
  close(file);
  const size_t name_end = line.rfind(')');
  return name_end != line.npos && line.substr(name_end).starts_with(") R");
}

bool OthersSleep() {
  DIR* const threads = opendir("/proc/self/task");
  if (!threads) return true;
  int running = 0;
  for (const dirent* entry; running < 2 && (entry = readdir(threads));) {
    running += entry->d_name[0] != '.' && IsRunning(entry->d_name);
  }
  closedir(threads);
  return running < 2;
}

}  // namespace

bool WaitUntilOthersSleep(std::chrono::milliseconds patience) noexcept {
  const auto end = std::chrono::steady_clock::now() + patience;
  while (!OthersSleep()) {
    if (std::chrono::steady_clock::now() >= end) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

}  // namespace runnel::internal
