// Loading .meta files with their checkpoints, as they are found years later on another machine.

#include <filesystem>
#include <functional>

#include "gmock/gmock.h"
#include "runnel/cc_api/models/checkpoint.h"
#include "runnel/cc_api/models/model.h"
#include "runnel/io/saved_model/meta_graph_file.h"
#include "runnel/io/tensor_file.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;

class MetaFile : public test::InScratchFolder {
 protected:
  // Into the folder "m".
  void Copy(const std::string& model) {
    fs::copy(start_ / "tests/conformance/models" / model, "m");
  }

  static void Edit(const std::string& path, const std::function<void(MetaGraphDef&)>& change) {
    MetaGraphDef meta_graph;
    RUNNEL_ASSERT_OK(internal::ReadMetaGraphFile(path, meta_graph));
    change(meta_graph);
    Put(path, meta_graph.SerializeAsString());
  }

  static absl::StatusOr<Tensor> Fetch(const absl::StatusOr<Model>& model, const char* name) {
    RUNNEL_RETURN_IF_ERROR(model.status());
    std::vector<Tensor> outputs;
    RUNNEL_RETURN_IF_ERROR(model->GetSession()->Run({{"words", ReadTensor("m/feed_0.pb").value()}},
                                                    {name}, {}, &outputs));
    return outputs[0];
  }

  static void ExpectAnswer(const absl::StatusOr<Model>& model) {
    test::ExpectEqual(Fetch(model, "y"), ReadTensor("m/want_0.pb"));
  }

  static void RenameCheckpoint(const std::string& from, const std::string& to) {
    for (const char* end : {".index", ".data-00000-of-00001"}) fs::rename(from + end, to + end);
  }
};

TEST_F(MetaFile, ItsSignatureLeavesOutTraining) {
  Copy("meta_trained");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m/graph.meta"));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs,
                              model.Run({{"words", ReadTensor("m/feed_0.pb").value()}}));
  ASSERT_EQ(outputs.size(), 1);
  test::ExpectEqual(outputs.at("y"), ReadTensor("m/want_0.pb"));
}

TEST_F(MetaFile, ItsSignatureNeedsNoLabels) {
  Put("g.meta", R"(graph_def {
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "labels" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "logits" op: "MatMul" input: ["x", "x"]
           attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "scores" op: "Softmax" input: "logits"
           attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "Log" op: "Log" input: "scores"
           attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "cost" op: "Mul" input: ["Log", "labels"]
           attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "gradients/MatMul" op: "MatMul" input: ["cost", "labels"]
           attr { key: "T" value { type: DT_FLOAT } } }
  })");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Signature signature,
                              LoadModel("g.meta").value().GetSignature());
  const auto is_only = [](const char* key) {
    return testing::ElementsAre(testing::Field(&Signature::Entry::key, key));
  };
  EXPECT_THAT(signature.inputs, is_only("x"));
  EXPECT_THAT(signature.outputs, is_only("scores"));
}

TEST_F(MetaFile, AVariableThatTheCheckpointLacksFailsOnlyWhatReadsIt) {
  Copy("meta_trained");
  const char* const slot = "bias/Momentum/Read/ReadVariableOp";
  ExpectAnswer(LoadModel("m/graph.meta", {.only_for = {"y"}}));
  RUNNEL_EXPECT_ERROR(Fetch(LoadModel("m/graph.meta"), slot), "bias/Momentum", "model-7.index",
                      "has no tensor \"slot\"");
  RUNNEL_EXPECT_ERROR(LoadModel("m/graph.meta", {.only_for = {slot}}), "has no tensor \"slot\"");
}

TEST_F(MetaFile, FindsTheLatestCheckpointHoweverTheListSpellsIt) {
  Copy("meta_trained");
  RUNNEL_ASSERT_OK(WriteCheckpoint("m/model-8", {{"other", Tensor(1.f)}}));
  for (const char* list : {"model_checkpoint_path: \"model-7\"",
                           "model_checkpoint_path: \"gs://bucket/run/model-7\"\n",
                           "model_checkpoint_path: \"m/model-7\"\n",
                           "\xef\xbb\xbfmodel_checkpoint_path: \"C:\\\\run\\\\model-7\"\r\n"}) {
    Put("m/checkpoint", list);
    ExpectAnswer(LoadModel("m/graph.meta"));
  }
}

TEST_F(MetaFile, ItsOwnPrefixComesBeforeTheLatest) {
  Copy("meta_trained");
  RenameCheckpoint("m/model-7", "m/best");
  RUNNEL_ASSERT_OK(WriteCheckpoint("m/model-7", {{"other", Tensor(1.f)}}));
  fs::rename("m/graph.meta", "m/best.META");
  ExpectAnswer(LoadModel("m/best.META"));
  RUNNEL_ASSERT_OK(ConvertModelFile("m/best.META", "m/best.meta.pbtxt"));
  EXPECT_THAT(Get("m/best.meta.pbtxt"), testing::StartsWith("meta_info_def {"));
  ExpectAnswer(LoadModel("m/best.meta.pbtxt"));
}

TEST_F(MetaFile, WithNoListItTakesTheLastOfOneSeriesAndDoesNotGuessAmongSeveral) {
  Copy("meta_trained");
  fs::remove("m/checkpoint");
  RenameCheckpoint("m/model-7", "m/model-10");
  RUNNEL_ASSERT_OK(WriteCheckpoint("m/model-9", {{"other", Tensor(1.f)}}));
  ExpectAnswer(LoadModel("m/graph.meta"));
  RenameCheckpoint("m/model-9", "m/best");
  RUNNEL_EXPECT_ERROR(LoadModel("m/graph.meta"), "which checkpoint", "m/best", "m/model-10");
  fs::create_directory("alone");
  fs::copy("m/graph.meta", "alone");
  RUNNEL_EXPECT_ERROR(LoadModel("alone/graph.meta"), "no checkpoint", "alone/graph.index");
}

TEST_F(MetaFile, ACheckpointInAnotherFolderMustBeAllowed) {
  Copy("meta_trained");
  fs::create_directory("private");
  RenameCheckpoint("m/model-7", "private/model-7");
  Put("m/checkpoint", "model_checkpoint_path: \"../private/model-7\"");
  RUNNEL_EXPECT_ERROR(LoadModel("m/graph.meta"), "PERMISSION_DENIED", "readable_folders");
  ExpectAnswer(LoadModel("m/graph.meta", {.session = {.readable_folders = {"private"}}}));
}

TEST_F(MetaFile, LoadsFromMemoryWithAFolder) {
  Copy("meta_single_file");
  const std::string bytes = Get("m/model.ckpt.meta");
  RUNNEL_EXPECT_ERROR(LoadModelFromMemory(bytes), "a .meta file", "LoadOptions::folder");
  ExpectAnswer(LoadModelFromMemory(bytes, {.folder = "m"}));
  RUNNEL_EXPECT_ERROR(LoadModel("m"), "did you mean m/model.ckpt.meta?");
  RUNNEL_EXPECT_ERROR(LoadModel("m/model.ckpt"), "is a checkpoint", "m/model.ckpt.meta");
}

TEST_F(MetaFile, ItsOwnRestoreOpReadsTheSingleFileFormat) {
  Copy("meta_single_file");
  MetaGraphDef meta_graph;
  RUNNEL_ASSERT_OK(internal::ReadMetaGraphFile("m/model.ckpt.meta", meta_graph));
  auto session = std::make_unique<Session>(SessionOptions{.readable_folders = {"m"}});
  RUNNEL_ASSERT_OK(session->Create(meta_graph.graph_def()));
  RUNNEL_ASSERT_OK(session->Run({{"save/Const", Tensor(LatestCheckpoint("m").value())}}, {},
                                {"save/restore_all", "init_all_tables"}, nullptr));
  ExpectAnswer(Model(std::move(session), {}));
}

TEST_F(MetaFile, ASavedModelMayHaveASingleFileCheckpoint) {
  Copy("meta_single_file");
  SavedModel model;
  RUNNEL_ASSERT_OK(internal::ReadMetaGraphFile("m/model.ckpt.meta", *model.add_meta_graphs()));
  RUNNEL_ASSERT_OK(WriteSavedModel("m/saved_model.pb", model));
  fs::create_directory("m/variables");
  for (const std::string end : {"-00000-of-00002", "-00001-of-00002"}) {
    fs::rename("m/model.ckpt" + end, "m/variables/variables" + end);
  }
  ExpectAnswer(LoadModel("m"));
}

TEST_F(MetaFile, UnknownOpsAndFailingInitialisersMatterOnlyWhereTheyAreUsed) {
  Copy("meta_trained");
  Edit("m/graph.meta", [](MetaGraphDef& meta_graph) {
    GraphDef& graph = *meta_graph.mutable_graph_def();
    const auto add = [&](const char* name, const char* op, std::vector<std::string> inputs) {
      NodeDef* node = graph.add_node();
      node->set_name(name);
      node->set_op(op);
      node->mutable_input()->Add(inputs.begin(), inputs.end());
    };
    add("trees", "UnheardResource", {});
    add("plant", "UnheardInitializer", {"trees"});
    add("replant", "UnheardRestore", {"trees", "save_1/RestoreV2"});
    for (NodeDef& node : *graph.mutable_node()) {
      if (node.name() == meta_graph.saver_def().restore_op_name()) node.add_input("^replant");
    }
    (*meta_graph.mutable_collection_def())["table_initializer"].mutable_node_list()->add_value(
        "plant");
  });
  ExpectAnswer(LoadModel("m/graph.meta"));
  ExpectAnswer(LoadModel("m/graph.meta", {.only_for = {"y"}}));

  Edit("m/graph.meta", [](MetaGraphDef& meta_graph) {
    for (NodeDef& node : *meta_graph.mutable_graph_def()->mutable_node()) {
      if (node.op() == "LookupTableImportV2") node.set_op("UnheardImport");
    }
  });
  RUNNEL_EXPECT_ERROR(LoadModel("m/graph.meta", {.only_for = {"y"}}), "init op", "UnheardImport");
}

}  // namespace
}  // namespace runnel
