// Exporting into a folder that holds a model, and other things.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <string>

#include "gmock/gmock.h"
#include "runnel/io/saved_model/saved_model_writer.h"
#include "runnel/tests/io/scratch_folder.h"
#include "tests/io/system_faults.h"

namespace runnel::test {
namespace {

namespace fs = std::filesystem;
using internal::Text;
using testing::ElementsAre;

class SecondExport : public InScratchFolder {
 protected:
  SecondExport() { RUNNEL_EXPECT_OK(Export({{"old", "1"}, {"both", "1"}})); }

  static absl::Status Export(const std::map<std::string, std::string>& assets,
                             const std::string& folder = "m") {
    internal::SavedModelContents model{.variables = {{"v", Tensor(1)}}, .assets = assets};
    model.meta_graph.mutable_saver_def();
    for (const auto& [name, bytes] : assets) {
      model.meta_graph.add_asset_file_def()->set_filename(name);
    }
    return internal::WriteSavedModelFolder(folder, model);
  }

  static std::set<std::string> Files() {
    std::set<std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator("m")) {
      if (!entry.is_directory()) files.insert(entry.path().lexically_relative("m"));
    }
    return files;
  }

  // Runs `test` in a child, for which alone the folder "volume" is mounted at `place`.
  static void WithMount(const char* place, const std::function<void()>& test) {
    constexpr int kCannotMount = 77;
    fs::create_directories(place);
    const pid_t child = fork();
    if (child == 0) {
      if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0 ||
          mount("volume", place, "", MS_BIND, nullptr) != 0) {
        _exit(kCannotMount);
      }
      test();
      _exit(HasFailure());
    }
    int how;
    waitpid(child, &how, 0);
    if (WEXITSTATUS(how) == kCannotMount) GTEST_SKIP() << "this user may not mount a folder";
    EXPECT_EQ(how, 0);
  }
};

TEST_F(SecondExport, RemovesOnlyWhatTheOldModelNames) {
  fs::create_directories("m/debug");
  const std::set<std::string> mine = {
      "assets/notes",      "debug/trace",           "saved_model.pbtxt",
      "variables/b.index", "variables/variables.x", "variables/variables.data-00000-of-00007"};
  for (const std::string& file : mine) Put("m/" + file, "mine");
  for (const char* file : {"m/fingerprint.pb", "m/debug/saved_model_debug_info.pb"}) Put(file, "");
  RUNNEL_ASSERT_OK(Export({{"both", "2"}, {"new", "2"}}));
  std::set<std::string> all = {"assets/both", "assets/new", "saved_model.pb",
                               "variables/variables.index",
                               "variables/variables.data-00000-of-00001"};
  all.insert(mine.begin(), mine.end());
  EXPECT_EQ(Files(), all);
  EXPECT_EQ(Get("m/assets/both"), "2");
  for (const std::string& file : mine) EXPECT_EQ(Get("m/" + file), "mine");
}

TEST_F(SecondExport, AnAssetGivesWayToAnotherFileOfItsName) {
  Put("m/assets/notes", "mine");
  for (int i = 0; i < 2; ++i) RUNNEL_ASSERT_OK(Export({{"notes", "asset"}}));
  MetaGraphDef graph;
  RUNNEL_ASSERT_OK(ReadMetaGraphDefFromSavedModel("m", {}, &graph));
  EXPECT_EQ(graph.asset_file_def(0).filename(), "notes_1");
  EXPECT_EQ(Get("m/assets/notes_1"), "asset");
  EXPECT_EQ(Get("m/assets/notes"), "mine");
}

TEST_F(SecondExport, DoesNotReplaceACheckpointThatIsNotTheModels) {
  RUNNEL_ASSERT_OK(internal::WriteSavedModelFolder("m", {}));
  EXPECT_THAT(Files(), ElementsAre("saved_model.pb"));
  Put("m/variables/variables.index", "mine");
  RUNNEL_EXPECT_ERROR(Export({}), "m/variables/variables.index", "in the way");
  EXPECT_EQ(Get("m/variables/variables.index"), "mine");
}

TEST_F(SecondExport, AnOldModelCannotNameFilesOutsideItsAssets) {
  Put("outside", "mine");
  Put("m/notes", "mine");
  fs::create_directory_symlink("../..", "m/assets/link");
  SavedModel model;
  MetaGraphDef& graph = *model.add_meta_graphs();
  graph.mutable_saver_def();
  const fs::path outside = fs::absolute("outside");
  for (const std::string name :
       {"../notes", "../../outside", "link/outside", "..", ".", "", outside.c_str()}) {
    graph.add_asset_file_def()->set_filename(name);
  }
  RUNNEL_ASSERT_OK(WriteSavedModel("m/saved_model.pb", model));
  RUNNEL_ASSERT_OK(Export({}));
  EXPECT_EQ(Get("outside") + Get("m/notes"), "minemine");
}

TEST_F(SecondExport, ReplacesAModelThatIsTextOrDamaged) {
  fs::remove("m/saved_model.pb");
  Put("m/saved_model.pbtxt", "meta_graphs { saver_def {} asset_file_def { filename: 'old' } }");
  RUNNEL_ASSERT_OK(Export({}));
  EXPECT_FALSE(fs::exists("m/saved_model.pbtxt") || fs::exists("m/assets/old"));
  Put("m/saved_model.pb", "damaged");
  RUNNEL_EXPECT_OK(Export({}));
}

TEST_F(SecondExport, LosesNothingThatIsWrittenMeanwhile) {
  std::ofstream log("m/log");
  int count = 0;
  const auto write = [&] {
    log << "." << std::flush;
    for (const char* folder : {"m/", "m/assets/", "m/variables/"}) Put(Text(folder, count), "mine");
    ++count;
    return 0;
  };
  RUNNEL_ASSERT_OK(AtEachStep(write, [] { return Export({{"new", "2"}}); }));
  EXPECT_GT(count, 0);
  EXPECT_EQ(Get("m/log"), std::string(count, '.'));
  for (int i = 0; i < count; ++i) {
    for (const char* folder : {"m/", "m/assets/", "m/variables/"}) {
      EXPECT_EQ(Get(Text(folder, i)), "mine") << folder << i;
    }
  }
}

TEST_F(SecondExport, ANewAssetIsAsPrivateAsTheOldOnes) {
  for (const char* file : {"m/assets/old", "m/assets/both"}) fs::permissions(file, fs::perms(0600));
  RUNNEL_ASSERT_OK(Export({{"new", "2"}}));
  EXPECT_EQ(fs::status("m/assets/new").permissions(), fs::perms(0600));
}

TEST_F(SecondExport, MayGoIntoTheCurrentFolder) {
  fs::current_path("m");
  RUNNEL_ASSERT_OK(Export({{"both", "2"}}, "."));
  EXPECT_EQ(Get("assets/both"), "2");
}

TEST_F(SecondExport, LeavesAVolumeInsideTheFolderAlone) {
  fs::create_directory("volume");
  Put("volume/data", "mine");
  for (const char* place : {"m/volume", "m/assets/volume", "m/debug"}) {
    WithMount(place, [&] {
      RUNNEL_EXPECT_OK(Export({{"both", "2"}}));
      EXPECT_EQ(Get(Text(place, "/data")), "mine");
    });
    EXPECT_EQ(Get("volume/data"), "mine") << place;
  }
}

TEST_F(SecondExport, DoesNotCrossAMountOrALinkToReachTheModelsOwnFiles) {
  fs::rename("m/assets", "volume");
  fs::create_directory_symlink("../volume", "m/assets");
  RUNNEL_EXPECT_ERROR(Export({{"both", "2"}}), "m/assets", "a link");
  fs::remove("m/assets");
  WithMount("m/assets", [] {
    RUNNEL_EXPECT_ERROR(Export({{"both", "2"}}), "m/assets", "a mount point");
    RUNNEL_EXPECT_OK(Export({}));
  });
  EXPECT_EQ(Get("volume/old") + Get("volume/both"), "11");
}

TEST_F(SecondExport, MayGoIntoAMountPoint) {
  fs::rename("m", "volume");
  WithMount("m", [] { RUNNEL_EXPECT_OK(Export({{"both", "2"}})); });
}

}  // namespace
}  // namespace runnel::test
