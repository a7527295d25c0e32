// A folder's list of checkpoints: which is the latest, and which a save removes.

#include <filesystem>
#include <set>
#include <string>

#include "gmock/gmock.h"
#include "runnel/cc_api/models/checkpoint.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using internal::Text;
using testing::ElementsAre;
using testing::HasSubstr;

class CheckpointList : public test::InScratchFolder {
 protected:
  CheckpointList() { RUNNEL_EXPECT_OK(session.Run({}, {}, {InitializeVariables(root)}, nullptr)); }

  void Save(const std::string& prefix, int max_to_keep = 0) const {
    RUNNEL_EXPECT_OK(SaveCheckpoint(session, prefix, {.max_to_keep = max_to_keep}));
  }

  static void List(const std::string& folder, const std::string& stored) {
    Put(folder + "/checkpoint", Text("model_checkpoint_path: '", stored,
                                     "'\r\nall_model_checkpoint_paths: '", stored, "'\r\n"));
  }
  static std::string Latest(const std::string& folder = "run") {
    return LatestCheckpoint(folder).value_or("<none>");
  }
  static std::set<std::string> Checkpoints() {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator("run")) {
      if (entry.path().extension() == ".index") names.insert(entry.path().stem());
    }
    return names;
  }

  const Scope root = Scope::NewRootScope();
  const ResourceVariable variable{root, 1.f};
  const ClientSession session{root};
};

TEST_F(CheckpointList, GivesTheLatestAndDropsTheOldest) {
  RUNNEL_EXPECT_ERROR(LatestCheckpoint("."), "NOT_FOUND");
  for (const char* prefix : {"a/c-1", "a/c-10", "a/c-2", "a/c-10"}) Save(prefix, 2);
  fs::rename("a", "b");
  EXPECT_EQ(Latest("b"), "b/c-10");
  fs::current_path("b");
  EXPECT_THAT(Listing(), ElementsAre("c-10.data-00000-of-00001", "c-10.index",
                                     "c-2.data-00000-of-00001", "c-2.index", "checkpoint"));
  Put("checkpoint", "model_checkpoint_path: \"/elsewhere/c-2\"\r\nlast_preserved_timestamp: 1.5");
  EXPECT_EQ(Latest("."), "./c-2");
  fs::resize_file("checkpoint", (64 << 20) + 1);  // Sparse.
  RUNNEL_EXPECT_ERROR(LatestCheckpoint("."), "checkpoint", "limit is 67108864");
}

TEST_F(CheckpointList, ASaveRemovesOnlyItsOwnSeries) {
  for (const char* name : {"best", "best-1", "step", "step-1.ema", "step-1-2"}) {
    Save(Text("run/", name));
  }
  for (const int step : {8, 9, 10, 11}) Save(Text("run/step-", step), 2);
  EXPECT_THAT(Checkpoints(), ElementsAre("best", "best-1", "step", "step-1-2", "step-1.ema",
                                         "step-10", "step-11"));
  for (const char* name : {"best", "step-2.ema"}) Save(Text("run/", name), 1);
  EXPECT_THAT(Checkpoints(), ElementsAre("best", "best-1", "step", "step-1-2", "step-10", "step-11",
                                         "step-2.ema"));
}

TEST_F(CheckpointList, AnEntryForAnotherFolderRemovesNothing) {
  for (const char* prefix : {"run/c-1", "run/best/c-1"}) Save(prefix);
  List("run", "best/c-1");
  Save("run/c-2", 1);
  EXPECT_THAT(Checkpoints(), ElementsAre("c-1", "c-2"));
  EXPECT_TRUE(fs::exists("run/best/c-1.index"));
  EXPECT_THAT(Get("run/checkpoint"), HasSubstr("\"best/c-1\""));
}

TEST_F(CheckpointList, TheLatestIsWhereTheListSays) {
  for (const char* prefix : {"run/c-1", "run/best/c-1", "best/c-1"}) Save(prefix);
  const std::string inner = fs::absolute("run/best/c-1"), outer = fs::absolute("best/c-1");
  for (const auto& [stored, wanted] : std::initializer_list<std::pair<std::string, std::string>>{
           {"best/c-1", "run/best/c-1"},
           {"best\\\\c-1", "run/best/c-1"},
           {"../best/c-1", "run/../best/c-1"},
           {inner, inner},
           {outer, outer},
           {"/moved/run/best/c-1", "run/best/c-1"},
           {"C:\\\\run\\\\c-1", "run/c-1"},
           {"./run/c-1", "run/c-1"},
           {"gone/c-1", "<none>"},
           {fs::absolute("run/gone/c-1"), "<none>"},
           {"", "<none>"}}) {
    List("run", stored);
    EXPECT_EQ(Latest(), wanted) << stored;
  }
}

TEST_F(CheckpointList, ACopiedFolderHasItsOwnCheckpoints) {
  Save("original/c-1");
  List("original", fs::absolute("original/c-1"));
  fs::copy("original", "run");
  EXPECT_EQ(Latest(), "run/c-1");
  Save("run/c-2", 1);
  EXPECT_THAT(Checkpoints(), ElementsAre("c-2"));
  EXPECT_EQ(Latest("original"), "original/c-1");
}

TEST_F(CheckpointList, KeepsItsMode) {
  Save("run/c-1");
  fs::permissions("run/checkpoint", fs::perms(0600));
  Save("run/c-2");
  EXPECT_EQ(fs::status("run/checkpoint").permissions(), fs::perms(0600));
}

}  // namespace
}  // namespace runnel
