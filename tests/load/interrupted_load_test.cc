#include "runnel/cc_api/models/saved_model.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel::test {
namespace {

using InterruptedLoad = InScratchFolder;

TEST_F(InterruptedLoad, StopsWhileImportingAModelThatRestoresNothing) {
  Put("saved_model.pbtxt", "meta_graphs { graph_def { node { name: 'n' op: 'NoOp' } } }");
  Cancellation stop;
  RUNNEL_EXPECT_OK(LoadSavedModel(".", {.run = {.cancellation = &stop}}));
  stop.Cancel();
  RUNNEL_EXPECT_ERROR(LoadSavedModel(".", {.run = {.cancellation = &stop}}), "CANCELLED");
}

}  // namespace
}  // namespace runnel::test
