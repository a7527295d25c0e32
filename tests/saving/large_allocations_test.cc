// Makes each large call of operator new fail in turn. No exception may leave the API.

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <new>
#include <string>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/checkpoint.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/drawing.h"
#include "runnel/cc_api/gradients.h"
#include "runnel/cc_api/model_export.h"
#include "runnel/cc_api/saved_model.h"
#include "runnel/cc_api/variables.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/io/scratch_folder.h"

namespace {

constexpr size_t kLargeBytes = 100'000;
std::atomic<int64_t> allocations_until_failure = -1;

}  // namespace

void* operator new(size_t bytes) {
  const bool fails = bytes >= kLargeBytes && allocations_until_failure-- == 0;
  void* const memory = fails ? nullptr : std::malloc(bytes);
  if (!memory) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace runnel {
namespace {

class LargeAllocations : public test::InScratchFolder {
 protected:
  static void FailEach(const std::function<absl::Status()>& work) {
    int refusals = 0;
    for (int64_t which = 0;; ++which) {
      allocations_until_failure = which;
      const absl::Status status = work();
      if (allocations_until_failure.exchange(-1) >= 0) {
        RUNNEL_EXPECT_OK(status);
        break;
      }
      refusals += absl::IsResourceExhausted(status);
      EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status))
          << which << ": " << status.ToString().substr(0, 200);
    }
    EXPECT_GT(refusals, 0);
  }

  const std::string long_name = std::string(kLargeBytes, 'n');
  const Tensor long_text = Tensor(long_name);
};

TEST_F(LargeAllocations, FailTheScope) {
  FailEach([&] {
    const Scope root = Scope::NewRootScope();
    const auto branch = [&](const Scope& inner) {
      return AddOp(inner, "Add", {ops::Const(inner, long_text), long_text}).output(0);
    };
    Cond(root, true, branch, branch);
    return root.ToGraph(NewGraph().get());
  });
}

TEST_F(LargeAllocations, FailGradientsAndPictures) {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Const(root, 1.f);
  const Output y = AddOp(root.WithOpName(long_name), "Neg", {x}).output(0);
  FailEach([&] { return GraphToDot(*root.graph()).status(); });
  OutputList gradients;
  allocations_until_failure = 0;
  RUNNEL_EXPECT_ERROR(AddSymbolicGradients(root, {y}, {x}, &gradients), "RESOURCE_EXHAUSTED");
}

TEST_F(LargeAllocations, FailSavingAndLoading) {
  const Scope root = Scope::NewRootScope();
  const ResourceVariable text(root, long_text);
  const ClientSession session(root);
  RUNNEL_ASSERT_OK(session.Run({}, {}, {InitializeVariables(root)}, nullptr));
  const ExportedSignature signature = {.outputs = {{long_name, text}}};
  FailEach([&] { return SaveCheckpoint(session, "c"); });
  FailEach([&] { return RestoreCheckpoint(session, "c"); });
  FailEach([&] { return ExportFrozenGraph(session, "frozen.pb", signature); });
  FailEach([&] { return ExportSavedModel(session, "m", {signature}); });
  FailEach([&] { return LoadSavedModel("m").status(); });
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto model, LoadSavedModel("m"));
  FailEach([&] { return model.Run({}).status(); });
  FailEach([&] { return model.Prepare().status(); });
  FailEach([&] { return model.Freeze().status(); });
}

}  // namespace
}  // namespace runnel
