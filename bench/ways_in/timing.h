// What the benchmarks of this folder share.
#pragma once

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "absl/status/status.h"

namespace ways_in {

// Times `step`, which returns a status. It is called once before the clock starts.
template <typename Step>
void Time(benchmark::State& state, Step step) {
  absl::Status status = step();
  while (status.ok() && state.KeepRunning()) status = step();
  if (!status.ok()) state.SkipWithError(status.ToString().c_str());
}

// A folder in memory, so that no disk is timed. It is removed with its files.
class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directory(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(const char* name) const { return path_ / name; }

 private:
  const std::filesystem::path path_ = "/dev/shm/ways_in." + std::to_string(getpid());
};

}  // namespace ways_in
