#include "runnel/tests/fuzz/scratch_file.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

struct Folder {
  Folder() { Require(mkdtemp(path.data()) != nullptr); }
  ~Folder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "runnel-fuzz-XXXXXX";
};

}  // namespace

std::string ScratchPath(const std::string& name) {
  static const Folder folder;
  return folder.path + "/" + name;
}

ScratchFile::ScratchFile(std::string path, absl::string_view bytes) : path_(std::move(path)) {
  // WriteFile would wait for the disk on every input.
  Require(std::ofstream(path_).write(bytes.data(), std::ssize(bytes)).flush().good());
}

ScratchFile::~ScratchFile() { std::remove(path_.c_str()); }

}  // namespace runnel::fuzz
