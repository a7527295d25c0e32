#include "runnel/io/checkpoint/checkpoint_list.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <optional>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/pending_file.h"
#include "runnel/io/checkpoint/checkpoint_access.h"
#include "runnel/io/checkpoint/checkpoint_files.h"
#include "runnel/io/checkpoint/checkpoint_names.h"
#include "runnel/io/checkpoint/checkpoint_series.h"
#include "runnel/io/messages/message_file.h"

namespace runnel {
namespace internal {
namespace {

namespace fs = std::filesystem;

// Room for 100,000 checkpoints with long paths.
constexpr size_t kMaxListBytes = 64 << 20;

absl::StatusOr<CheckpointState> ReadList(const fs::path& folder) {
  const std::string path = folder / kCheckpointListName;
  RUNNEL_ASSIGN_OR_RETURN(const Descriptor file, OpenPlainFile(path));
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, ReadToEnd(file, path, kMaxListBytes));
  CheckpointState list;
  RUNNEL_RETURN_IF_ERROR(ParseMessage(text, MessageFormat::kText, path, list));
  return list;
}

// The last entry is the latest.
absl::Status WriteList(const Folder& folder, const std::vector<std::string>& entries) {
  CheckpointState list;
  list.set_model_checkpoint_path(entries.back());
  list.mutable_all_model_checkpoint_paths()->Add(entries.begin(), entries.end());
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, SerializeMessage(list, MessageFormat::kText));
  PendingFile file(folder, kCheckpointListName, Permissions::Of(folder, kCheckpointListName),
                   folder.PathOf(kCheckpointListName));
  file.Append(text);
  return file.Commit();
}

bool IsSameFolder(const fs::path& a, const fs::path& b) {
  std::error_code error;
  return fs::equivalent(a / ".", b / ".", error);
}

bool LiesUnder(const fs::path& path, const fs::path& folder) {
  for (fs::path above = path; above.has_relative_path();) {
    above = above.parent_path();
    if (IsSameFolder(above, folder)) return true;
  }
  return false;
}

// Whether the list beside the checkpoint at this absolute path spells it just so. Another list that
// does is then a copy of that one.
bool IsListedAtHome(const fs::path& prefix) {
  const absl::StatusOr<CheckpointState> list = ReadList(prefix.parent_path());
  return list.ok() && (list->model_checkpoint_path() == prefix.native() ||
                       std::ranges::count(list->all_model_checkpoint_paths(), prefix.native()) > 0);
}

// The checkpoint under `folder` whose path ends most like `stored`.
std::optional<fs::path> FindMoved(const fs::path& folder, const std::string& stored) {
  for (size_t at = stored.find('/'); at != std::string::npos; at = stored.find('/', at + 1)) {
    const fs::path tail = stored.substr(at + 1);
    if (tail.is_relative() && CheckpointExists(folder / tail)) return folder / tail;
  }
  return std::nullopt;
}

// The checkpoint that an entry of the list in `folder` means, if it is there. A relative path
// starts from `folder`. An absolute one may date from before the folder was moved or copied.
std::optional<fs::path> Find(const fs::path& folder, std::string stored) {
  if (stored.size() > PATH_MAX) return std::nullopt;
  if (!CheckpointExists(folder / stored))
    std::ranges::replace(stored, '\\', '/');  // Written on Windows.
  const fs::path path = stored, beside = folder / path.filename();
  if (CheckpointExists(folder / path)) {
    const bool means_beside =
        CheckpointExists(beside) &&
        (IsSameFolder((folder / path).parent_path(), folder) ||
         (path.is_absolute() && !LiesUnder(path, folder) && IsListedAtHome(path)));
    return means_beside ? beside : folder / path;
  }
  // As "C:/run/step-1" and "gs://bucket/run/step-1" are.
  const bool is_foreign = !path.empty() && path.begin()->native().ends_with(':');
  if (is_foreign || (path.is_absolute() && !LiesUnder(path, folder))) {
    return FindMoved(folder, stored);
  }
  // Early versions of TensorFlow start from where the program ran: "run/step-1" in run's own list.
  const fs::path last_folder = path.parent_path().filename();
  if (path.is_relative() && IsSameFolder(folder / ".." / last_folder, folder) &&
      CheckpointExists(beside)) {
    return beside;
  }
  return std::nullopt;
}

// The list's entries that lead to a checkpoint, oldest first. Those in the folder go by their names
// alone, so that the folder can move.
absl::StatusOr<std::vector<std::string>> ReadEntries(const fs::path& folder) {
  std::vector<std::string> entries;
  const absl::StatusOr<CheckpointState> list = ReadList(folder);
  if (absl::IsNotFound(list.status())) return entries;
  RUNNEL_RETURN_IF_ERROR(list.status());
  for (const std::string& stored : list->all_model_checkpoint_paths()) {
    const std::optional<fs::path> found = Find(folder, stored);
    if (!found) continue;
    const std::string entry = *found == folder / found->filename() ? NameOf(*found) : stored;
    std::erase(entries, entry);
    entries.push_back(entry);
  }
  return entries;
}

absl::Status Record(const CheckpointPlace& place, const CheckpointLock& lock, int max_to_keep) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<std::string> entries, ReadEntries(FolderOf(place.prefix())));
  std::erase(entries, place.name);
  entries.push_back(place.name);
  // The old ones stay listed until they are gone, so that a later save finishes a killed one's
  // work.
  RUNNEL_RETURN_IF_ERROR(WriteList(place.folder, entries));

  std::vector<std::string> series = entries;
  std::erase_if(series, [own = SeriesOf(place.name)](const std::string& entry) {
    return entry != NameOf(entry) || SeriesOf(entry) != own;
  });
  if (max_to_keep <= 0 || std::ssize(series) <= max_to_keep) return absl::OkStatus();
  series.resize(series.size() - max_to_keep);
  for (const std::string& name : series) {
    lock.Remove(name);
    std::erase(entries, name);
  }
  return WriteList(place.folder, entries);
}

}  // namespace

absl::Status WriteListedCheckpoint(const std::string& prefix,
                                   const std::vector<CheckpointTensor>& tensors, int max_to_keep) {
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointPlace place,
                          CheckpointPlace::Open(prefix, Folder::Missing::kIsMade));
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointLock lock,
                          WriteCheckpointAt(place, tensors, place.permissions()));
  return Record(place, lock, max_to_keep);
}

}  // namespace internal

absl::StatusOr<std::string> LatestCheckpoint(const std::string& folder) {
  return internal::Guarded([&]() -> absl::StatusOr<std::string> {
    std::optional<std::string> missing;
    while (true) {
      RUNNEL_ASSIGN_OR_RETURN(const CheckpointState list, internal::ReadList(folder));
      const std::string& stored = list.model_checkpoint_path();
      if (const auto found = internal::Find(folder, stored)) return found->native();
      // A save may have removed it since the list was read, and then the list has changed.
      if (std::exchange(missing, stored) != stored) continue;
      return internal::Error(
          absl::StatusCode::kNotFound,
          (std::filesystem::path(folder) / internal::kCheckpointListName).native(), ": names \"",
          stored, "\" as the latest checkpoint, but it is not there");
    }
  });
}

}  // namespace runnel
