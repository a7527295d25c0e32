// The gate for every path that a kernel opens. SessionOptions says what a graph may touch.
#pragma once

#include <string>

#include "runnel/base/files/folder.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"

namespace runnel::internal {

class KernelSetup;
struct CheckpointPlace;
struct FileRules;

// A kernel factory makes one, and the kernel keeps it and asks it on each run. The op must be
// stateful, so that planning never runs it: a node that runs alone, with no session, may open
// nothing. What the rules forbid is PERMISSION_DENIED, with the way to allow it.
class FileAccess {
 public:
  explicit FileAccess(const KernelSetup& setup);
  explicit FileAccess(const FileRules* rules) : rules_(rules) {}

  // What may be written may be read.
  absl::StatusOr<std::string> Read(const std::string& path) const;
  // As WriteFile. It also makes the file's folder.
  absl::Status Write(const std::string& path, absl::string_view bytes) const;
  // An allowed folder itself stays, since it is an entry of one that is not.
  void RemoveIfEmpty(const std::string& folder) const;

  absl::StatusOr<CheckpointReader> OpenCheckpoint(const std::string& prefix) const;
  // Where to write, move or remove the checkpoint at `prefix`.
  absl::StatusOr<CheckpointPlace> WritableCheckpoint(const std::string& prefix,
                                                     Folder::Missing missing) const;

 private:
  bool is_trusted() const;

  const FileRules* rules_;
};

// Lets the graph of the SavedModel in `model_file` open the checkpoint at `prefix`, though only as
// a checkpoint. Its files may be links, as caches and build tools make them, but only to the folder
// of `model_file`, to that of the file which it links to, or to one that `rules` allow.
void AllowOwnCheckpoint(const std::string& model_file, const std::string& prefix, FileRules& rules);

// Opens the file now, if `rules` allow it, and has the graph read that one from now on, even if
// another takes its path.
void HoldFile(const std::string& path, FileRules& rules);

}  // namespace runnel::internal
