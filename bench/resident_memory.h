// How much of the process is in RAM.
#pragma once

#include <malloc.h>

#include <fstream>
#include <string>

namespace runnel {

// A field of /proc/self/status: "VmRSS:" for the present, or "VmHWM:" for the peak.
inline double Megabytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

inline void ResetPeakMemory() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;
}

}  // namespace runnel
