// Saving and exporting while other threads or processes do, or load.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "gmock/gmock.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/models/checkpoint.h"
#include "runnel/cc_api/models/model_export.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

using internal::Text;

// Gives its version twice: from its graph, and from its checkpoint.
struct Version {
  explicit Version(int version)
      : variable(root.WithOpName("v"), version),
        constant(AddOp(root, "Identity", {version}).output(0)) {
    RUNNEL_EXPECT_OK(session.Run({}, {}, {InitializeVariables(root)}, nullptr));
  }

  absl::Status Export() const {
    return ExportSavedModel(session, "m", {{.outputs = {{"a", variable}, {"b", constant}}}});
  }

  const Scope root = Scope::NewRootScope();
  const ResourceVariable variable;
  const Output constant;
  const ClientSession session{root, {.num_threads = 1}};
};

class ConcurrentSaving : public test::InScratchFolder {
 protected:
  // Calls `read` again and again while another thread writes versions 1 to 30.
  static void ReadWhileWriting(const std::function<absl::Status(int)>& write,
                               const std::function<void()>& read) {
    RUNNEL_ASSERT_OK(write(0));
    std::atomic<bool> is_done = false;
    const std::jthread writer([&] {
      for (int version = 1; version <= 30; ++version) RUNNEL_EXPECT_OK(write(version));
      is_done = true;
    });
    while (!is_done && !HasFailure()) read();
  }
};

TEST_F(ConcurrentSaving, ALoaderGetsOneWholeModel) {
  ReadWhileWriting([](int version) { return Version(version).Export(); },
                   [] {
                     RUNNEL_ASSERT_OK_AND_ASSIGN(const auto model, LoadSavedModel("m"));
                     RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run({}));
                     EXPECT_EQ(outputs.at("a").scalar<int>()(), outputs.at("b").scalar<int>()());
                   });
}

TEST_F(ConcurrentSaving, AReaderGetsOneWholeCheckpoint) {
  const auto write = [](int version) {
    // A long index takes a while to parse, before the shard is opened.
    std::vector<CheckpointTensor> tensors;
    for (int i = 0; i < 500; ++i) tensors.push_back({Text(i), Tensor(version)});
    return WriteCheckpoint("c", tensors);
  };
  ReadWhileWriting(write, [] {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::Open("c"));
    RUNNEL_EXPECT_OK(reader.Read("0"));
  });
}

TEST_F(ConcurrentSaving, ProcessesShareAFoldersList) {
  const Version model(1);
  const auto save_series = [&](const char* series) {
    absl::Status status;
    for (int step = 1; step <= 12; ++step) {
      status.Update(SaveCheckpoint(model.session, Text(series, step), {.max_to_keep = 1}));
    }
    return status;
  };
  const pid_t child = fork();
  if (child == 0) _exit(!save_series("a-").ok());
  RUNNEL_EXPECT_OK(save_series("b-"));
  int how;
  waitpid(child, &how, 0);
  EXPECT_EQ(how, 0);
  EXPECT_THAT(Listing(),
              testing::ElementsAre("a-12.data-00000-of-00001", "a-12.index",
                                   "b-12.data-00000-of-00001", "b-12.index", "checkpoint"));
  for (const char* name : {"a-12", "b-12"})
    EXPECT_THAT(Get("checkpoint"), testing::HasSubstr(name));
}

}  // namespace
}  // namespace runnel
