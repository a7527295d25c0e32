#include "runnel/io/checkpoint_list.h"

#include <filesystem>
#include <mutex>
#include <vector>

#include "runnel/io/checkpoint_index.h"
#include "runnel/io/checkpoint_writer.h"
#include "runnel/io/durable_file.h"
#include "runnel/io/file.h"
#include "runnel/io/message_file.h"

namespace runnel {
namespace internal {
namespace {

namespace fs = std::filesystem;

// Room for 100,000 checkpoints with long paths.
constexpr size_t kMaxListBytes = 64 << 20;

std::string ListPath(const std::string& folder) { return fs::path(folder) / "checkpoint"; }

absl::StatusOr<CheckpointState> ReadList(const std::string& folder) {
  const std::string path = ListPath(folder);
  std::error_code error;
  if (fs::is_other(path, error)) return InvalidArgument(path, ": is not a plain file");
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, InputFile(path, kMaxListBytes).ReadAll());
  CheckpointState list;
  RUNNEL_RETURN_IF_ERROR(ParseMessage(text, MessageFormat::kText, path, list));
  return list;
}

bool Exists(const std::string& prefix) {
  std::error_code error;
  return fs::exists(IndexPath(prefix), error);
}

// The last part of a stored path, which may have been written on Windows.
std::string NameIn(const fs::path& folder, const std::string& stored) {
  const std::string name = fs::path(stored).filename();
  return Exists(folder / name) ? name : name.substr(name.rfind('\\') + 1);
}

}  // namespace

absl::Status RecordCheckpoint(const std::string& prefix, int max_to_keep) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const fs::path folder = FolderOf(prefix);
  const std::string latest = fs::path(prefix).filename();
  const absl::StatusOr<CheckpointState> old = ReadList(folder);
  if (!old.ok() && !absl::IsNotFound(old.status())) return old.status();

  // By their names alone, so that the folder can move, and nothing outside it is ever removed.
  std::vector<std::string> names;
  const CheckpointState& listed = old.ok() ? *old : CheckpointState::default_instance();
  for (const std::string& path : listed.all_model_checkpoint_paths()) {
    const std::string name = NameIn(folder, path);
    std::erase(names, name);
    if (name != latest && Exists(folder / name)) names.push_back(name);
  }
  names.push_back(latest);
  const int dropped = max_to_keep > 0 ? std::max<int>(std::ssize(names) - max_to_keep, 0) : 0;

  CheckpointState list;
  list.set_model_checkpoint_path(latest);
  list.mutable_all_model_checkpoint_paths()->Add(names.begin() + dropped, names.end());
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, SerializeMessage(list, MessageFormat::kText));
  RUNNEL_RETURN_IF_ERROR(WriteFileDurably(ListPath(folder), text));
  for (int i = 0; i < dropped; ++i) RemoveCheckpoint(folder / names[i]);
  return absl::OkStatus();
}

}  // namespace internal

absl::StatusOr<std::string> LatestCheckpoint(const std::string& folder) try {
  namespace fs = std::filesystem;
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointState list, internal::ReadList(folder));
  const fs::path stored = list.model_checkpoint_path();
  // A stored path may be absolute, and lead to the original of a folder that was copied.
  for (const fs::path& prefix :
       {fs::path(folder) / internal::NameIn(folder, stored), folder / stored}) {
    if (internal::Exists(prefix)) return prefix.native();
  }
  return internal::Error(absl::StatusCode::kNotFound, internal::ListPath(folder), ": names \"",
                         stored.native(), "\" as the latest checkpoint, but it is not there");
} catch (...) {
  return internal::CaughtException();
}

}  // namespace runnel
