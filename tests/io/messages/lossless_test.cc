// Writing loses nothing without a word.

#include "runnel/io/graph_file.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/io/tensor_file.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

using Lossless = test::InScratchFolder;

TEST_F(Lossless, TextIsRefusedForAnUnknownFieldInsideAMap) {
  SavedModel model;
  GraphDef& graph = *model.add_meta_graphs()->mutable_graph_def();
  ASSERT_TRUE((*graph.add_node()->mutable_attr())["a"].ParseFromString("\x78\x03"));
  RUNNEL_EXPECT_ERROR(WriteGraph("g.pbtxt", graph), "g.pbtxt", "node[0].attr.value", "number 15");
  RUNNEL_EXPECT_ERROR(WriteSavedModel("m.pbtxt", model), "m.pbtxt", "UnknownFields::kDrop");
  EXPECT_TRUE(Listing().empty());
  RUNNEL_EXPECT_OK(WriteGraph("g.pbtxt", graph, UnknownFields::kDrop));
}

TEST_F(Lossless, TwoTensorsDoNotShareAFile) {
  RUNNEL_EXPECT_ERROR(WriteTensors({{"a.npy", Tensor(1)}, {"./a.npy", Tensor(2)}}), "two outputs");
  EXPECT_TRUE(Listing().empty());
}

}  // namespace
}  // namespace runnel
