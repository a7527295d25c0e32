// What holds for every kind of file that Runnel replaces.

#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/records/record_file.h"
#include "runnel/io/saved_model/saved_model_writer.h"
#include "runnel/tests/io/scratch_folder.h"
#include "tests/io/system_faults.h"

namespace runnel::test {
namespace {

namespace fs = std::filesystem;
using internal::Text;
using testing::AnyOf;
using testing::ElementsAre;

struct Kind {
  const char* name;
  std::function<absl::Status(const std::string& version)> write;
  // "<broken>" unless all the parts are of one version.
  std::function<std::string()> read;
};

std::string ReadCheckpoint(const std::string& prefix) {
  const absl::StatusOr<CheckpointReader> reader = CheckpointReader::Open(prefix);
  const absl::StatusOr<Tensor> value = reader.ok() ? reader->Read("v") : reader.status();
  return value.ok() ? value->scalar<std::string>()() : "<broken>";
}

const Kind kKinds[] = {
    {"File", [](const std::string& version) { return WriteFile("f", version); },
     [] { return ReadFile("f").value_or("<broken>"); }},
    {"Records",
     [](const std::string& version) -> absl::Status {
       RUNNEL_ASSIGN_OR_RETURN(RecordWriter writer, RecordWriter::Open("r.gz"));
       RUNNEL_RETURN_IF_ERROR(writer.Write(version));
       return writer.Close();
     },
     [] {
       absl::StatusOr<RecordReader> reader = RecordReader::Open("r.gz");
       std::string record;
       return reader.ok() && reader->Next(&record) ? record : "<broken>";
     }},
    {"Checkpoint",
     [](const std::string& version) { return WriteCheckpoint("c", {{"v", Tensor(version)}}); },
     [] { return ReadCheckpoint("c"); }},
    {"Model",
     [](const std::string& version) {
       internal::SavedModelContents model{.variables = {{"v", Tensor(version)}},
                                          .assets = {{"a", version}}};
       model.meta_graph.mutable_meta_info_def()->add_tags(version);
       model.meta_graph.mutable_saver_def();
       model.meta_graph.add_asset_file_def()->set_filename("a");
       return internal::WriteSavedModelFolder("m", model);
     },
     [] {
       const std::string version = ReadCheckpoint("m/variables/variables");
       MetaGraphDef graph;
       const bool is_whole = ReadMetaGraphDefFromSavedModel("m", {version}, &graph).ok() &&
                             ReadFile("m/assets/a").value_or("") == version;
       return is_whole ? version : "<broken>";
     }}};

class Replacing : public InScratchFolder, public testing::WithParamInterface<Kind> {
 protected:
  Replacing() { RUNNEL_EXPECT_OK(GetParam().write("old")); }

  static absl::Status WriteNew() { return GetParam().write("new"); }
  static std::string Stored() { return GetParam().read(); }

  // Everything in the current folder, with its type, mode, owner and group.
  static std::map<std::string, std::string> Tree() {
    std::map<std::string, std::string> tree;
    for (const auto& entry : fs::recursive_directory_iterator(".")) {
      struct stat facts;
      lstat(entry.path().c_str(), &facts);
      tree[entry.path()] = Text(facts.st_mode, " ", facts.st_uid, ":", facts.st_gid);
    }
    return tree;
  }
};

INSTANTIATE_TEST_SUITE_P(Of, Replacing, testing::ValuesIn(kKinds),
                         [](const auto& info) { return info.param.name; });

TEST_P(Replacing, AKilledWriterLeavesOneVersionAndTheNextSweepsUp) {
  const auto before = Tree();
  int step = 0;
  for (; KillAtStep(step, WriteNew); ++step) {
    EXPECT_THAT(Stored(), AnyOf("old", "new")) << step;
    RUNNEL_ASSERT_OK(GetParam().write("old"));
    EXPECT_EQ(Tree(), before) << step;
  }
  EXPECT_GE(step, 3);
  EXPECT_EQ(Stored(), "new");
}

TEST_P(Replacing, TheStatusTellsWhichVersionAFailedStepLeaves) {
  for (int failing = 0, steps = 1; failing < steps; ++failing) {
    RUNNEL_ASSERT_OK(GetParam().write("old"));
    steps = 0;
    const auto status = AtEachStep([&] { return steps++ == failing ? ENOSPC : 0; }, WriteNew);
    EXPECT_EQ(Stored(), status.ok() ? "new" : "old") << failing;
  }
}

TEST_P(Replacing, GoesOnAfterSignalsAndSyncsEveryFileAndItsFolder) {
  int calls = 0;
  RUNNEL_EXPECT_OK(AtEachStep([&] { return calls++ % 2 == 0 ? EINTR : 0; }, WriteNew));
  EXPECT_EQ(Stored(), "new");
  for (const auto& entry : fs::recursive_directory_iterator(".")) {
    if (!entry.is_regular_file()) continue;
    EXPECT_TRUE(WasSynced(entry.path().c_str())) << entry;
    EXPECT_TRUE(WasSynced(entry.path().parent_path().c_str())) << entry;
  }
}

TEST_P(Replacing, NeedsNoHardLinks) {
  has_hard_links = false;
  const auto expect_whole = [] {
    EXPECT_THAT(Stored(), AnyOf("old", "new"));
    return 0;
  };
  RUNNEL_EXPECT_OK(AtEachStep(expect_whole, WriteNew));
  has_hard_links = true;
  EXPECT_EQ(Stored(), "new");
}

TEST_P(Replacing, KeepsModeAndOwnerAndIsNeverOpenToMore) {
  for (const auto& entry : fs::recursive_directory_iterator(".")) {
    fs::permissions(entry, fs::perms(entry.is_directory() ? 0700 : 0600));
    if (geteuid() == 0) std::ignore = chown(entry.path().c_str(), 1234, 5678);
  }
  const auto before = Tree();
  const auto expect_private = [] {
    for (const auto& entry : fs::recursive_directory_iterator(".")) {
      if (entry.is_symlink() || entry.path().native().ends_with("-lock")) continue;
      EXPECT_EQ(entry.status().permissions() & fs::perms(0077), fs::perms::none) << entry;
    }
    return 0;
  };
  RUNNEL_EXPECT_OK(AtEachStep(expect_private, WriteNew));
  EXPECT_EQ(Tree(), before);
}

TEST_P(Replacing, ProcessesThatWriteAtOnceAllSucceed) {
  const auto before = Tree();
  std::vector<pid_t> children;
  for (const char* version : {"a", "bb", "ccc"}) {
    children.push_back(fork());
    if (children.back() != 0) continue;
    // Yielding at each step mixes the writers up, even on one core.
    const auto write = [&] { return GetParam().write(version); };
    for (int i = 0; i < 20; ++i) {
      if (!AtEachStep([] { return usleep(1); }, write).ok()) _exit(1);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int how;
    waitpid(child, &how, 0);
    EXPECT_EQ(how, 0);
  }
  EXPECT_THAT(Stored(), AnyOf("a", "bb", "ccc"));
  EXPECT_EQ(Tree(), before);
}

using Sweeping = InScratchFolder;

TEST_F(Sweeping, TakesWhatWasLeftUnderOtherNames) {
  const auto save = [](int step) { return WriteCheckpoint(Text("c-", step), {{"v", Tensor(1)}}); };
  for (int step = 0; KillAtStep(step, [&] { return save(step); }); ++step) {
    // A save that got as far as its index is a checkpoint like any other.
    if (fs::remove(Text("c-", step, ".index")))
      fs::remove(Text("c-", step, ".data-00000-of-00001"));
  }
  // Only the last save, which was not killed, is there.
  EXPECT_THAT(Listing(), ElementsAre(testing::EndsWith("-of-00001"), testing::EndsWith(".index")));
}

TEST_F(Sweeping, SparesLiveWritersAndOtherFiles) {
  const std::set<std::string> others = {".runnel-notes.tmp", "a.tmp", "r.unfinished"};
  for (const std::string& name : others) Put(name, "mine");
  RUNNEL_ASSERT_OK_AND_ASSIGN(RecordWriter writer, RecordWriter::Open("r"));
  Put("r", "by this process");
  EXPECT_FALSE(KillAtStep(-1, [] { return WriteFile("r", "by another"); }));
  RUNNEL_EXPECT_OK(writer.Close());
  fs::remove("r");
  EXPECT_EQ(Listing(), others);
}

using Permissions = InScratchFolder;

TEST_F(Permissions, AnAccessControlListIsKept) {
  // The owner may read and write, user 1234 may read, and the group and the others may do nothing.
  const uint16_t list[] = {2, 0,      1,      6,  0xffff, 0xffff, 2,      4,  1234, 0,      4,
                           0, 0xffff, 0xffff, 16, 4,      0xffff, 0xffff, 32, 0,    0xffff, 0xffff};
  constexpr char kName[] = "system.posix_acl_access";
  Put("f", "old");
  if (setxattr("f", kName, list, sizeof(list), 0) != 0) GTEST_SKIP() << "the file system has none";
  Put("f", "new");
  uint16_t kept[std::size(list)] = {};
  getxattr("f", kName, kept, sizeof(kept));
  EXPECT_THAT(kept, testing::ElementsAreArray(list));
}

}  // namespace
}  // namespace runnel::test
