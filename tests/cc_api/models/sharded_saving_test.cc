// Several writers that run TensorFlow's sharded saver on one prefix.

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/ops/custom/op_kernel.h"
#include "runnel/ops/custom/register_op.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

using internal::Text;

std::function<void()>* pending_work = nullptr;

// Does the pending work, once.
struct InterludeOp : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext*) override {
    if (pending_work) (*std::exchange(pending_work, nullptr))();
  }
};
REGISTER_OP("Interlude").SetIsStateful();
REGISTER_KERNEL_BUILDER(Name("Interlude").Device(DEVICE_CPU), InterludeOp);

std::string Part(int i) { return absl::StrFormat("c_temp/part-%05d", i); }

// Writes each of `parts` tensors as `version`, and merges them into "c". `interlude` is called
// after the first `before` parts.
absl::Status Save(
    int version, int parts = 2, int before = 0, std::function<void()> interlude = [] {}) {
  const Scope root = Scope::NewRootScope();
  Scope next = root;
  const auto add = [&](const char* op, const InputList& inputs, const AttrMap& attrs = {}) {
    next = root.WithControlDependencies({AddOp(next, op, inputs, attrs)});
  };
  std::vector<std::string> prefixes;
  for (int i = 0; i < parts; ++i) {
    add("SaveV2", {Tensor(prefixes.emplace_back(Part(i))), test::AsTensor<std::string>({Text(i)}),
                   Tensor(DT_STRING, {1}), version});
    if (i + 1 == before) add("Interlude", OutputList());
  }
  const Operation merge =
      AddOp(next, "MergeV2Checkpoints", {test::AsTensor<std::string>(prefixes), Tensor("c")},
            {{"allow_missing_files", true}});
  pending_work = before > 0 ? &interlude : nullptr;
  return ClientSession(root, {.num_threads = 1}).Run({}, {}, {merge}, nullptr);
}

class ShardedSaving : public test::InScratchFolder {
 protected:
  // What each tensor of "c" holds; -1 if it cannot be read.
  static std::vector<int> Versions(int parts = 2) {
    const absl::StatusOr<CheckpointReader> reader = CheckpointReader::Open("c");
    std::vector<int> versions(parts, -1);
    for (int i = 0; reader.ok() && i < parts; ++i) {
      versions[i] = reader->Read(Text(i)).value_or(Tensor(-1)).scalar<int>()();
    }
    return versions;
  }
  static void ReplacePart(int i, int version) {
    RUNNEL_EXPECT_OK(WriteCheckpoint(Part(i), {{Text(i), Tensor(version)}}));
  }
};

TEST_F(ShardedSaving, AWholeSaveInBetweenTakesNoPartAway) {
  for (const int before : {1, 2}) {
    RUNNEL_EXPECT_OK(Save(1, 2, before, [] {
      RUNNEL_EXPECT_OK(Save(2));
      EXPECT_THAT(Versions(), testing::Each(2));
    }));
    EXPECT_THAT(Versions(), testing::Each(1));
    EXPECT_THAT(Listing(),
                testing::ElementsAre("c.data-00000-of-00002", "c.data-00001-of-00002", "c.index"));
  }
}

TEST_F(ShardedSaving, AnotherWritersPartIsNeitherMergedNorRemoved) {
  RUNNEL_EXPECT_OK(Save(1, 2, 2, [] { ReplacePart(1, 2); }));
  EXPECT_THAT(Versions(), testing::Each(1));
  RUNNEL_EXPECT_OK(CheckpointReader::Open(Part(1)));
}

TEST_F(ShardedSaving, LosingAPartThatIsNotHeldOpenLeavesTheOldCheckpoint) {
  RUNNEL_ASSERT_OK(Save(1, 17));
  RUNNEL_EXPECT_ERROR(Save(2, 17, 17, [] { ReplacePart(16, 3); }), "ABORTED", Part(16),
                      "another save");
  EXPECT_THAT(Versions(17), testing::Each(1));
}

TEST_F(ShardedSaving, EverySaveOfTwoProcessesSucceedsAndIsWhole) {
  const auto save_series = [](int first) {
    for (int version = first; version < first + 25; ++version) {
      RUNNEL_EXPECT_OK(Save(version));
      const std::vector<int> versions = Versions();
      EXPECT_THAT(versions, testing::Each(testing::AllOf(versions[0], testing::Gt(0))));
    }
  };
  const pid_t child = fork();
  save_series(child == 0 ? 100 : 200);
  if (child == 0) _exit(HasFailure());
  int how;
  waitpid(child, &how, 0);
  EXPECT_EQ(how, 0);
}

}  // namespace
}  // namespace runnel
