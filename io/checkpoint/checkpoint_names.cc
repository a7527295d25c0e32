#include "runnel/io/checkpoint/checkpoint_names.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/input_file.h"
#include "runnel/io/checkpoint/checkpoint_index.h"
#include "runnel/io/checkpoint/checkpoint_list.h"
#include "runnel/io/checkpoint/checkpoint_series.h"
#include "runnel/io/checkpoint/sorted_table.h"
#include "runnel/io/messages/message_format.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

constexpr absl::string_view kShardEnd = R"(-?????-of-?????)";
constexpr size_t kShardDigits = 5;

bool IsFile(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool IsTable(const std::string& path) {
  if (!IsFile(path)) return false;  // Opening a pipe would disturb its writer.
  const absl::StatusOr<Descriptor> file = OpenPlainFile(path);
  return file.ok() && EndsAsTable(*file);
}

// Whether `path` ends as kShardEnd does, with digits for any of the question marks.
bool EndsAsShard(absl::string_view path) {
  const auto fits = [](char c, char wanted) {
    return c == wanted || (wanted == '?' && absl::ascii_isdigit(c));
  };
  return path.size() > kShardEnd.size() &&
         std::ranges::equal(path.substr(path.size() - kShardEnd.size()), kShardEnd, fits);
}

std::string WithoutShard(const std::string& path) {
  return EndsAsShard(path) ? path.substr(0, path.size() - kShardEnd.size()) : path;
}

// 0 unless `path` ends as a shard does, and with a number.
int NumShardsIn(absl::string_view path) {
  int count = 0;
  return EndsAsShard(path) && absl::SimpleAtoi(path.substr(path.size() - kShardDigits), &count)
             ? count
             : 0;
}

// Sorted, and spelt as `sibling` spells its folder.
std::set<std::string> FilesBeside(const fs::path& sibling) {
  std::set<std::string> paths;
  std::error_code error;
  const fs::path folder = sibling.parent_path();
  for (fs::directory_iterator it(folder.empty() ? "." : folder, error), end; it != end;
       it.increment(error)) {
    paths.insert(folder / it->path().filename());
  }
  return paths;
}

// "run/model" for "run/model.meta", "run/model.meta.pbtxt" and "run/model.pbtxt".
std::string PrefixOfMetaFile(fs::path path) {
  if (MessageFormatOf(path.native()) == MessageFormat::kText || HasExtension(path.native(), ".pb"))
    path.replace_extension();
  if (HasExtension(path.native(), ".meta")) path.replace_extension();
  return path;
}

}  // namespace

std::vector<std::string> SlicedFilesOf(const std::string& prefix) {
  if (IsFile(prefix)) return {prefix};
  const bool is_pattern =
      EndsAsShard(prefix) && prefix[prefix.size() - kShardEnd.size() + 1] == '?';
  const std::string stem = is_pattern ? WithoutShard(prefix) : prefix;
  const int stated = is_pattern ? NumShardsIn(prefix) : 0;
  for (const std::string& path : FilesBeside(prefix)) {
    const int count = NumShardsIn(path);
    if (count == 0 || (stated > 0 && count != stated) ||
        fs::path(WithoutShard(path)).filename() != fs::path(stem).filename()) {
      continue;
    }
    std::vector<std::string> shards;
    for (int i = 0; i < count; ++i)
      shards.push_back(absl::StrFormat("%s-%05d-of-%05d", stem, i, count));
    return shards;
  }
  return {};
}

bool CheckpointExists(const std::string& prefix) {
  std::error_code error;
  return fs::path(prefix).has_filename() &&
         (fs::exists(IndexPath(prefix), error) || !SlicedFilesOf(prefix).empty());
}

std::vector<std::string> FilesOfCheckpoint(const std::string& prefix) {
  if (!IsFile(IndexPath(prefix))) return SlicedFilesOf(prefix);
  std::vector<std::string> paths = {IndexPath(prefix)};
  const fs::path data = fs::path(prefix + ".data").filename();
  for (const std::string& path : FilesBeside(prefix)) {
    if (fs::path(WithoutShard(path)).filename() == data) paths.push_back(path);
  }
  return paths;
}

std::string CheckpointNamedBy(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return CheckpointExists(path) ? path : "";
  const std::string stem = WithoutShard(path), prefix = fs::path(stem).replace_extension();
  if (stem != path && stem.ends_with(".data")) return IsFile(IndexPath(prefix)) ? prefix : "";
  if (!IsTable(path)) return "";
  return path.ends_with(".index") ? std::string(fs::path(path).replace_extension()) : stem;
}

absl::StatusOr<std::string> CheckpointFor(const std::string& meta_file) {
  const std::string own = PrefixOfMetaFile(meta_file);
  if (own != meta_file ? CheckpointExists(own) : IsFile(IndexPath(own))) return own;
  const fs::path folder = fs::path(meta_file).parent_path();
  const absl::StatusOr<std::string> latest = LatestCheckpoint(folder);
  if (!absl::IsNotFound(latest.status())) return latest;

  std::set<std::string> present;
  for (const std::string& path : FilesBeside(meta_file)) present.insert(CheckpointNamedBy(path));
  present.erase("");
  const bool has_list = IsFile(folder / kCheckpointListName);
  if (present.empty()) {
    return Error(absl::StatusCode::kNotFound, meta_file, ": has no checkpoint beside it, such as ",
                 IndexPath(own), has_list ? Text("; ", latest.status().message()) : "");
  }
  const auto is_of_first = [&](const std::string& prefix) {
    return SeriesOf(prefix) == SeriesOf(*present.begin());
  };
  if (present.size() == 1 || (!has_list && std::ranges::all_of(present, is_of_first))) {
    // In one series, a longer name has a number with more digits.
    return *std::ranges::max_element(
        present, {}, [](const std::string& prefix) { return std::pair(prefix.size(), prefix); });
  }
  return Error(absl::StatusCode::kNotFound, meta_file,
               ": nothing tells which checkpoint is its own: ", absl::StrJoin(present, ", "),
               "; copy it to the prefix of the one to use, as in ", *present.rbegin(), ".meta");
}

}  // namespace runnel::internal
