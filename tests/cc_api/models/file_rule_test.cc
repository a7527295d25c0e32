// Which files a graph may open.

#include <fcntl.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/executor/session.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/graph_file.h"
#include "runnel/ops/kernel/linkless_file.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using test::AsTensor;

class Files : public test::InScratchFolder {
 protected:
  Files() {
    for (const char* folder : {"in", "inner", "out", "private"}) {
      fs::create_directory(folder);
      Put(fs::path(folder) / "f", folder);
    }
    const Output path =
        AddOp(root.WithOpName("path"), "Placeholder", {}, {{"dtype", DT_STRING}}).output(0);
    const Tensor names = AsTensor<std::string>({"v"}), slices(DT_STRING, {1});
    AddOp(root.WithOpName("read"), "ReadFile", {path});
    AddOp(root.WithOpName("write"), "WriteFile", {path, Tensor("new")});
    AddOp(root.WithOpName("save"), "SaveV2", {path, names, slices, 1.f});
    AddOp(root.WithOpName("restore"), "RestoreV2", {path, names, slices},
          {{"dtypes", DataTypeVector{DT_FLOAT}}});
    const Output sources =
        AddOp(root.WithOpName("sources"), "Placeholder", {}, {{"dtype", DT_STRING}}).output(0);
    AddOp(root.WithOpName("merge"), "MergeV2Checkpoints", {sources, path});
    const Output table =
        AddOp(root, "HashTableV2", {}, {{"key_dtype", DT_STRING}, {"value_dtype", DT_INT64}})
            .output(0);
    AddOp(root.WithOpName("fill"), "InitializeTableFromTextFileV2", {table, path},
          {{"key_index", -2}, {"value_index", -1}});
    AddOp(root.WithOpName("constant"), "ReadFile", {Tensor("private/f")});
    AddOp(root.WithOpName("print"), "PrintV2", {Tensor("")},
          {{"output_stream", "file://private/log"}, {"end", ""}});
    RUNNEL_EXPECT_OK(root.ToGraphDef(&graph));
    RUNNEL_EXPECT_OK(loaded.Create(graph));
  }

  static absl::Status Try(const Session& session, const std::string& node,
                          const std::string& path) {
    const bool has_output = node == "read" || node == "restore";
    const std::vector<std::string> one = {node}, none;
    return session.Run({{"path", Tensor(path)}}, has_output ? one : none, has_output ? none : one,
                       nullptr);
  }

  static absl::Status Merge(const Session& session, const std::string& source,
                            const std::string& destination) {
    return session.Run(
        {{"sources", AsTensor<std::string>({source})}, {"path", Tensor(destination)}}, {},
        {"merge"}, nullptr);
  }

  const Scope root = Scope::NewRootScope();
  GraphDef graph;
  Session loaded{SessionOptions{.readable_folders = {"in/"}, .writable_folders = {"out"}}};
};

TEST_F(Files, ALoadedGraphKeepsToTheAllowedFolders) {
  RUNNEL_EXPECT_OK(Try(loaded, "read", "in/f"));
  RUNNEL_EXPECT_OK(Try(loaded, "read", "private/../out/f"));
  RUNNEL_EXPECT_OK(Try(loaded, "write", "out/new/f"));
  RUNNEL_EXPECT_OK(Try(loaded, "save", "out/c"));
  RUNNEL_EXPECT_OK(Try(loaded, "restore", "out/c"));
  RUNNEL_EXPECT_ERROR(Try(loaded, "read", "in/absent"), "NOT_FOUND", "in/absent");
  RUNNEL_EXPECT_ERROR(Try(loaded, "read", "inner/f"), "inner\"", "readable_folders",
                      "--allow-read");
  RUNNEL_EXPECT_ERROR(Try(loaded, "write", "in/f"), "writable_folders", "--allow-write");
  RUNNEL_EXPECT_ERROR(Try(loaded, "save", "out"), "PERMISSION_DENIED");
  RUNNEL_EXPECT_ERROR(Try(loaded, "read", std::string("private/f\0/../../in/f", 21)), "NUL");
}

TEST_F(Files, NeitherDotsNorLinksLeadOut) {
  RUNNEL_ASSERT_OK(WriteCheckpoint("private/f", {{"v", Tensor(1.f)}}));
  fs::create_directory_symlink("../private", "out/folder");
  fs::create_symlink("../private/absent", "out/dangling");
  for (const char* node : {"read", "write", "save", "restore", "fill"}) {
    for (const char* path : {"out/../private/f", "out/folder/f", "out/new/../folder/f",
                             "out/folder/../private/f", "out/dangling/f"}) {
      RUNNEL_EXPECT_ERROR(Try(loaded, node, path), "PERMISSION_DENIED") << node << " " << path;
    }
  }
  RUNNEL_EXPECT_ERROR(Try(loaded, "write", "out/dangling"), "PERMISSION_DENIED");
  fs::copy("private/f.index", "in");
  fs::create_symlink("../private/f.data-00000-of-00001", "in/f.data-00000-of-00001");
  RUNNEL_EXPECT_ERROR(Try(loaded, "restore", "in/f"), "PERMISSION_DENIED", "f.data");
  EXPECT_EQ(Get("private/f"), "private");
}

TEST_F(Files, APathThatIsTooLongToCheckIsRefused) {
  fs::create_directory_symlink("../private", "out/folder");
  // The system opens this, but cannot examine it with the current folder's name in front.
  std::string path = "out/folder/f";
  while (path.size() + 2 <= 4095) path.insert(0, "./");
  ASSERT_EQ(Get(path), "private");
  // Each length puts the system's limit at another part of the path.
  for (; path.size() + fs::current_path().native().size() > 4080; path.erase(0, 2)) {
    for (const char* node : {"read", "write"}) {
      RUNNEL_EXPECT_ERROR(Try(loaded, node, path), "PERMISSION_DENIED") << path.size();
    }
  }
  EXPECT_EQ(Get("private/f"), "private");
}

TEST_F(Files, AProgramsOwnGraphIsFreeUntilItAsksOrImports) {
  const Session own(root.graph_as_shared_ptr());
  RUNNEL_EXPECT_OK(Try(own, "read", "private/f"));
  RUNNEL_EXPECT_ERROR(
      Try(Session(root.graph_as_shared_ptr(), {.restrict_files = true}), "read", "private/f"),
      "PERMISSION_DENIED");
  RUNNEL_ASSERT_OK(ImportGraphDef(GraphDef(), root.graph()));
  RUNNEL_EXPECT_ERROR(Try(own, "write", "private/f"), "PERMISSION_DENIED");
}

TEST_F(Files, PipesAndFoldersAreRefused) {
  for (const char* name : {"out/pipe", "out/pipe.index"}) ASSERT_EQ(mkfifo(name, 0600), 0);
  for (const char* node : {"read", "write", "save", "restore", "fill"}) {
    RUNNEL_EXPECT_ERROR(Try(loaded, node, "out/pipe"), "a pipe") << node;
  }
  RUNNEL_EXPECT_ERROR(Merge(loaded, "out/pipe", "out/c"), "a pipe");
  for (const char* node : {"read", "write"}) {
    RUNNEL_EXPECT_ERROR(Try(loaded, node, "out"), "out: is a folder");
    RUNNEL_EXPECT_ERROR(Try(loaded, node, "out/f/"), "directory");
  }
}

TEST_F(Files, WritingKeepsPermissionsAndFollowsLinksWithin) {
  fs::permissions("out/f", fs::perms(0640));
  fs::create_symlink("f", "out/link");
  RUNNEL_ASSERT_OK(Try(loaded, "write", "out/link"));
  EXPECT_EQ(Get("out/f"), "new");
  EXPECT_EQ(fs::status("out/f").permissions(), fs::perms(0640));
  fs::current_path("out");
  EXPECT_THAT(Listing(), testing::ElementsAre("f", "link"));
}

TEST_F(Files, TheAllowedFoldersDoNotMoveWithTheCurrentOne) {
  fs::create_directory("private/in");
  Put("private/in/f", "private");
  fs::current_path("private");
  RUNNEL_EXPECT_ERROR(Try(loaded, "read", "in/f"), "PERMISSION_DENIED");
  RUNNEL_EXPECT_OK(Try(loaded, "read", "../in/f"));
}

TEST_F(Files, AMergeRemovesOnlyWhatLiesInAWritableFolder) {
  for (const char* prefix : {"in/c", "out/part/c", "parts/c"}) {
    RUNNEL_ASSERT_OK(WriteCheckpoint(prefix, {{"v", Tensor(1.f)}}));
  }
  RUNNEL_EXPECT_ERROR(Merge(loaded, "in/c", "out/c"), "PERMISSION_DENIED");
  RUNNEL_EXPECT_ERROR(Merge(loaded, "out/part/c", "in/d"), "PERMISSION_DENIED");
  fs::copy("in/c.index", "out/linked.index");
  fs::create_symlink("../in/c.data-00000-of-00001", "out/linked.data-00000-of-00001");
  RUNNEL_EXPECT_ERROR(Merge(loaded, "out/linked", "out/c"), "is a link");
  RUNNEL_EXPECT_OK(Try(loaded, "restore", "in/c"));

  RUNNEL_EXPECT_OK(Merge(loaded, "out/part/c", "out/c"));
  EXPECT_FALSE(fs::exists("out/part"));
  Session wider(SessionOptions{.writable_folders = {"out", "parts"}});
  RUNNEL_ASSERT_OK(wider.Create(graph));
  RUNNEL_EXPECT_OK(Merge(wider, "parts/c", "out/d"));
  EXPECT_TRUE(fs::is_directory("parts"));
}

TEST_F(Files, NeitherPlanningNorFreezingNorPrintingOpensOne) {
  RUNNEL_EXPECT_ERROR(loaded.Run({}, {"constant"}, {}, nullptr), "PERMISSION_DENIED");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const GraphDef frozen, loaded.Freeze({.fetches = {"constant"}}));
  EXPECT_THAT(SerializeGraph(frozen, MessageFormat::kText).value(),
              testing::HasSubstr("op: \"ReadFile\""));
  RUNNEL_EXPECT_ERROR(
      internal::EvaluateNode(*root.graph()->FindNode("constant"), {Tensor("private/f")}),
      "outside a session");
  RUNNEL_EXPECT_OK(loaded.Run({}, {}, {"print"}, nullptr));
  EXPECT_FALSE(fs::exists("private/log"));
}

TEST_F(Files, ALinkThatAppearsAfterTheCheckIsNotFollowed) {
  fs::create_directory_symlink("../private", "out/folder");
  fs::create_symlink("../private/f", "out/file");
  ASSERT_EQ(mkfifo("out/pipe", 0600), 0);
  for (const char* name : {"folder/f", "file", "pipe"}) {
    const fs::path path = fs::canonical("out") / name;
    RUNNEL_EXPECT_ERROR(internal::OpenLinkless(path, name), name);
    RUNNEL_EXPECT_ERROR(internal::WriteLinkless(path, name, "new"), name);
  }
  EXPECT_EQ(Get("private/f"), "private");
}

TEST_F(Files, AFolderThatKeepsTurningIntoALinkDoesNotLeadOut) {
  fs::create_directory("out/a");
  fs::create_directory_symlink("../private", "out/b");
  const std::jthread swapper([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      renameat2(AT_FDCWD, "out/a", AT_FDCWD, "out/b", RENAME_EXCHANGE);
      std::this_thread::yield();
    }
  });
  for (int i = 0; i < 300; ++i) {
    Try(loaded, "write", "out/a/f").IgnoreError();
    std::vector<Tensor> read;
    if (!loaded.Run({{"path", Tensor("out/a/f")}}, {"read"}, {}, &read).ok()) continue;
    ASSERT_EQ(read[0].scalar<std::string>()(), "new");
  }
  EXPECT_EQ(Get("private/f"), "private");
}

TEST_F(Files, NorDoesItLeadACheckpointOut) {
  RUNNEL_ASSERT_OK(WriteCheckpoint("private/c", {{"v", Tensor(2.f)}}));
  RUNNEL_ASSERT_OK(WriteCheckpoint("out/a/c", {{"v", Tensor(1.f)}}));
  fs::create_directory_symlink("../private", "out/b");
  const std::jthread swapper([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      renameat2(AT_FDCWD, "out/a", AT_FDCWD, "out/b", RENAME_EXCHANGE);
      std::this_thread::sleep_for(std::chrono::microseconds(10));
    }
  });
  for (int i = 0; i < 2000; ++i) {
    if (i % 40 == 0) Try(loaded, "save", "out/a/d").IgnoreError();
    if (i % 40 == 20) Merge(loaded, "out/a/d", "out/a/e").IgnoreError();
    std::vector<Tensor> read;
    if (!loaded.Run({{"path", Tensor("out/a/c")}}, {"restore"}, {}, &read).ok()) continue;
    ASSERT_EQ(read[0].scalar<float>()(), 1);
  }
  EXPECT_EQ(std::distance(fs::directory_iterator("private"), {}), 3);
}

TEST_F(Files, SavingAndMergingKeepACheckpointsMode) {
  const char* const files[] = {"out/c.index", "out/c.data-00000-of-00001"};
  RUNNEL_ASSERT_OK(Try(loaded, "save", "out/c"));
  for (const char* file : files) fs::permissions(file, fs::perms(0600));
  for (const char* prefix : {"out/c", "out/part/c"}) RUNNEL_ASSERT_OK(Try(loaded, "save", prefix));
  RUNNEL_ASSERT_OK(Merge(loaded, "out/part/c", "out/c"));
  for (const char* file : files) EXPECT_EQ(fs::status(file).permissions(), fs::perms(0600)) << file;
}

TEST_F(Files, AFileCountsAgainstTheMemoryLimitBeforeItIsRead) {
  fs::resize_file("in/f", int64_t{1} << 30);  // Sparse.
  const SessionOptions options = {.memory_limit = 1 << 20, .readable_folders = {"in"}};
  Session limited(options);
  RUNNEL_ASSERT_OK(limited.Create(graph));
  RUNNEL_EXPECT_ERROR(Try(limited, "read", "in/f"), "RESOURCE_EXHAUSTED", "in/f", "1073741824");
  RUNNEL_EXPECT_ERROR(Try(Session(root.graph_as_shared_ptr(), options), "read", "in/f"),
                      "RESOURCE_EXHAUSTED", "in/f", "1073741824");
}

}  // namespace
}  // namespace runnel
