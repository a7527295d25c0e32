#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace runnel::fuzz {

// A path in a temporary folder that the process removes as it ends.
std::string ScratchPath(const std::string& name);

// A file that is there for as long as this lives.
class ScratchFile {
 public:
  ScratchFile(std::string path, absl::string_view bytes);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  const std::string& path() const { return path_; }

 private:
  const std::string path_;
};

}  // namespace runnel::fuzz
