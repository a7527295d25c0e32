#include "runnel/cli/output_files.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>

#include "runnel/base/files/file.h"
#include "runnel/base/files/file_identity.h"
#include "runnel/cli/feed_value.h"
#include "runnel/io/checkpoint/checkpoint_names.h"
#include "runnel/io/saved_model/meta_graph_file.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/io/saved_model/saved_model_layout.h"
#include "runnel/proto/graph.pb.h"

namespace runnel::cli {
namespace {

namespace fs = std::filesystem;
using internal::IdentifyFile;

// The files and folders that TensorFlow writes beside saved_model.pb.
constexpr const char* kModelParts[] = {"variables", internal::kAssetsFolder, "assets.extra",
                                       "debug",     "fingerprint.pb",        "keras_metadata.pb"};

absl::Status OverwritesInput(const std::string& output, absl::string_view role,
                             const std::string& input) {
  return InvalidArgument(output, ": writing it would overwrite an input, ", role, " ", input,
                         "; choose another file");
}

void AddModelParts(const fs::path& folder, std::vector<std::string>& paths) {
  for (const char* name : kModelParts) {
    std::error_code error;
    if (fs::is_regular_file(folder / name, error)) paths.push_back(folder / name);
    for (fs::recursive_directory_iterator
             it(folder / name, fs::directory_options::skip_permission_denied, error),
         end;
         it != end; it.increment(error)) {
      paths.push_back(it->path());
    }
  }
}

// With its folder's list of checkpoints, and the files of the one that it is restored from.
std::vector<std::string> MetaFilePaths(const fs::path& file) {
  std::vector<std::string> paths = {file, file.parent_path() / "checkpoint"};
  const absl::StatusOr<std::string> prefix = internal::CheckpointFor(file);
  if (prefix.ok())
    std::ranges::copy(internal::FilesOfCheckpoint(*prefix), std::back_inserter(paths));
  return paths;
}

std::vector<std::string> ModelPaths(const Arguments& arguments) {
  if (internal::IsMetaGraphFile(arguments.model)) return MetaFilePaths(arguments.model);
  if (!IsSavedModel(arguments.model)) return {arguments.model};
  const absl::StatusOr<std::string> found = internal::FindSavedModelFile(arguments.model);
  if (!found.ok()) return {};  // Reading the model reports it.
  const fs::path file = *found;
  std::vector<std::string> paths = {file};
  // If the file is a link, the loader also looks beside the file that it leads to.
  std::error_code error;
  for (const fs::path& home :
       {file, fs::is_symlink(file, error) ? fs::canonical(file, error) : ""}) {
    if (home.empty()) continue;
    const fs::path folder = home.parent_path();
    AddModelParts(folder, paths);
    // Only the same model may take its other name. Anything else there would hide or replace it.
    if (arguments.command == Command::kConvert) continue;
    paths.push_back(folder / internal::kSavedModelFile);
    paths.push_back(folder / internal::kSavedModelTextFile);
  }
  return paths;
}

}  // namespace

std::vector<std::string> OutputPaths(const Arguments& arguments) {
  std::vector<std::string> paths;
  for (const Binding& fetch : arguments.fetches) {
    if (!fetch.value.empty()) paths.push_back(fetch.value);
  }
  if (!arguments.out.empty()) paths.push_back(arguments.out);
  return paths;
}

absl::Status CheckOutputFiles(const Arguments& arguments) {
  const std::vector<std::string> paths = OutputPaths(arguments);
  if (paths.empty()) return absl::OkStatus();
  RUNNEL_RETURN_IF_ERROR(internal::CheckDistinctOutputs(paths));
  std::map<internal::FileIdentity, std::string> outputs;
  for (const std::string& path : paths) {
    if (const auto identity = IdentifyFile(path)) outputs.emplace(*identity, path);
  }
  const auto check = [&](const std::string& input, absl::string_view role) {
    const auto identity = input.empty() ? std::nullopt : IdentifyFile(input);
    if (!identity || !outputs.contains(*identity)) return absl::OkStatus();
    return OverwritesInput(outputs.at(*identity), role, input);
  };
  for (const std::string& path : ModelPaths(arguments)) {
    RUNNEL_RETURN_IF_ERROR(check(path, "the model's file"));
  }
  for (const Binding& feed : arguments.feeds) {
    RUNNEL_RETURN_IF_ERROR(check(FeedFile(feed.value), "the feed"));
  }
  if (HasExtension(arguments.out, ".tflite")) {
    return InvalidArgument(arguments.out,
                           ": Runnel does not write .tflite files; a GraphDef's name ",
                           "ends in .pb or .pbtxt");
  }
  return absl::OkStatus();
}

absl::Status CheckIsNotNamedBy(const GraphDef& graph, const Arguments& arguments) {
  const auto identity = IdentifyFile(arguments.out);
  if (!identity || !identity->name.empty()) return absl::OkStatus();  // Nothing is there to lose.
  const auto check = [&](const auto& nodes) {
    for (const NodeDef& node : nodes) {
      const auto value = node.attr().find("value");
      // A longer list is a vocabulary, with too many words to look up.
      constexpr int kMaxPaths = 64;
      if (value == node.attr().end() || value->second.tensor().string_val_size() > kMaxPaths)
        continue;
      for (const std::string& path : value->second.tensor().string_val()) {
        if (path.empty() || IdentifyFile(path) != identity) continue;
        return OverwritesInput(arguments.out, "the graph's file", path);
      }
    }
    return absl::OkStatus();
  };
  for (const FunctionDef& function : graph.library().function()) {
    RUNNEL_RETURN_IF_ERROR(check(function.node_def()));
  }
  return check(graph.node());
}

}  // namespace runnel::cli
