// Loading the models that TensorFlow wrote in tests/conformance/models, whole and spoilt.

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "runnel/cc_api/models/restore_plan.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/graph_file.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using test::AsTensor;
using test::ExpectEqual;

constexpr char kPrefix[] = "m/variables/variables";

const Session::NamedTensors kFeatures = {{"inputs", Tensor(DT_FLOAT, {1, 4})}};
const Session::NamedTensors kWords = {{"words", AsTensor<std::string>({"plum", "fig"})}};

class Loading : public test::InScratchFolder {
 protected:
  // Into the folder "m".
  void Copy(const std::string& model) {
    fs::copy(start_ / "tests/conformance/models" / model / "saved_model", "m",
             fs::copy_options::recursive);
  }

  static void Edit(const std::function<void(MetaGraphDef&)>& change) {
    SavedModel model;
    RUNNEL_ASSERT_OK(ReadSavedModel("m", &model));
    change(*model.mutable_meta_graphs(0));
    RUNNEL_ASSERT_OK(WriteSavedModel("m/saved_model.pb", model));
  }

  static void RemoveFromCheckpoint(const std::string& key_start) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::Open(kPrefix));
    std::vector<CheckpointTensor> kept;
    for (const std::string& name : reader.Names()) {
      if (!name.starts_with(key_start)) kept.push_back({name, reader.Read(name).value()});
    }
    RUNNEL_ASSERT_OK(WriteCheckpoint(kPrefix, kept));
  }

  static absl::StatusOr<Tensor> Compute(const Session::NamedTensors& inputs, const char* output,
                                        const LoadOptions& options = {}) {
    RUNNEL_ASSIGN_OR_RETURN(const SavedModelBundleLite model, LoadSavedModel("m", options));
    RUNNEL_ASSIGN_OR_RETURN(const auto outputs, model.Run(inputs));
    return outputs.at(output);
  }
};

TEST_F(Loading, WorksAsTensorFlowSpellsIt) {
  Copy("keras_dense_save");
  SavedModelBundle bundle;
  RUNNEL_EXPECT_ERROR(bundle.Run(kFeatures), "no model is loaded");
  RUNNEL_ASSERT_OK(LoadSavedModel(SessionOptions(), RunOptions(), "m", {"serve"}, &bundle));
  EXPECT_GT(bundle.meta_graph_def.graph_def().node_size(), 0);
  const SignatureDef& signature = bundle.GetSignatures().at(kDefaultServingSignatureDefKey);
  std::vector<Tensor> outputs, called;
  RUNNEL_ASSERT_OK(
      bundle.GetSession()->Run({{signature.inputs().at("inputs").name(), kFeatures[0].second}},
                               {signature.outputs().at("output_0").name()}, {}, &outputs));
  ExpectEqual(outputs[0], Compute(kFeatures, "output_0"));
  RUNNEL_ASSERT_OK(bundle.Prepare().value().Run({kFeatures[0].second}, &called));
  ExpectEqual(called[0], outputs[0]);
}

TEST_F(Loading, ErrorsListTheTagsAndKeysThatThereAre) {
  Copy("v1_text");
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m", {.tags = {"train"}}), "{train}", "{serve}",
                      "{gpu, train}");
  RUNNEL_EXPECT_OK(LoadSavedModel("m", {.tags = {"train", "gpu"}}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto model, LoadSavedModel("m/saved_model.pbtxt"));
  RUNNEL_EXPECT_ERROR(model.Run(kWords, "predict"), "\"predict\"", "\"serving_default\"");
  RUNNEL_EXPECT_ERROR(model.Run(kFeatures), "no input \"inputs\"", "\"words\"");
  RUNNEL_EXPECT_ERROR(model.Run({}), "needs a value for \"words\"");
}

TEST_F(Loading, VariablesCountAgainstTheMemoryLimit) {
  Copy("keras_dense_save");
  const absl::Status status = LoadSavedModel("m", {.session = {.memory_limit = 64}}).status();
  RUNNEL_EXPECT_ERROR(status, "RESOURCE_EXHAUSTED", "variables.index", "limit is 64");
  EXPECT_THAT(status.ToString(), ::testing::Not(::testing::HasSubstr("init op")));
}

TEST_F(Loading, AMissingShardIsNamed) {
  Copy("v1_text");
  ASSERT_TRUE(fs::remove("m/variables/variables.data-00001-of-00002"));
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "variables.data-00001-of-00002");
  fs::remove_all("m/variables");
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "variables.index");
}

TEST_F(Loading, ReadsOnlyWhatTheChosenSignatureNeeds) {
  Copy("keras_dense_export");
  const absl::StatusOr<Tensor> whole = Compute(kFeatures, "output_0");
  RemoveFromCheckpoint("variables/");  // Keras stores each weight twice.
  Edit([](MetaGraphDef& model) {
    for (FunctionDef& function :
         *model.mutable_graph_def()->mutable_library()->mutable_function()) {
      if (function.signature().name().find("save") == std::string::npos) continue;
      function.mutable_node_def(0)->set_op("Unheard");
    }
  });
  ExpectEqual(Compute(kFeatures, "output_0"), whole);
  ExpectEqual(Compute(kFeatures, "output_0", {.only_for = {"serving_default"}}), whole);
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m", {.only_for = {"absent"}}), "absent");
  RemoveFromCheckpoint("_all_variables/");
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "has no tensor \"_all_variables/");
}

TEST_F(Loading, RefusesACheckpointOfAnotherShape) {
  Copy("v1_text");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::Open(kPrefix));
  RUNNEL_ASSERT_OK(WriteCheckpoint(
      kPrefix, {{"rows", reader.Read("rows").value()}, {"bias", Tensor(DT_FLOAT, {3})}}));
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "variables.index", "bias", "[2]", "[3]");
}

TEST_F(Loading, FindsAssetsWhateverPathWasStored) {
  Copy("tables");
  for (const char* stored : {"/home/else/words.txt", "C:\\data\\words.txt"}) {
    Edit([&](MetaGraphDef& model) { model.mutable_asset_file_def(0)->set_filename(stored); });
    ExpectEqual(Compute(kWords, "ids"), AsTensor<int64_t>({2, -1}));
  }
}

TEST_F(Loading, AnAssetDoesNotLeadOutOfTheModel) {
  Copy("tables");
  fs::rename("m/assets", "private");
  fs::create_directory_symlink("../private", "m/assets");
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "PERMISSION_DENIED", "readable_folders");
  fs::remove("m/assets");
  fs::create_directory("m/assets");
  fs::create_symlink("../../private/words.txt", "m/assets/words.txt");
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "PERMISSION_DENIED");
  Edit([](MetaGraphDef& model) {
    model.mutable_asset_file_def(0)->set_filename("../../private/words.txt");
  });
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "PERMISSION_DENIED");
  RUNNEL_EXPECT_OK(LoadSavedModel("m", {.session = {.readable_folders = {"private"}}}));
}

TEST_F(Loading, TheCheckpointDoesNotLeadOutOfTheModel) {
  Copy("keras_dense_save");
  fs::rename("m/variables", "private");
  fs::create_directory_symlink("../private", "m/variables");
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "PERMISSION_DENIED", "private\"", "readable_folders");
  fs::remove("m/variables");
  fs::create_directory("m/variables");
  fs::copy("private/variables.index", "m/variables");
  const std::string shard = "variables.data-00000-of-00001";
  fs::create_symlink("../../private/" + shard, "m/variables/" + shard);
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "PERMISSION_DENIED", shard);
  RUNNEL_EXPECT_OK(LoadSavedModel("m", {.session = {.readable_folders = {"private"}}}));
}

TEST_F(Loading, FollowsLinksIntoACachesFolderOfBlobs) {
  Copy("keras_dense_save");
  fs::create_directory("blobs");
  for (const char* name :
       {"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"}) {
    const fs::path link = fs::path("m") / name, blob = fs::absolute("blobs") / link.filename();
    fs::rename(link, blob);
    fs::create_symlink(blob, link);
  }
  RUNNEL_EXPECT_OK(LoadSavedModel("m"));
}

TEST_F(Loading, AnAssetsPathTellsNothingOfFilesOutside) {
  fs::create_directories("m/assets/inner");
  fs::create_directory_symlink("../..", "m/assets/link");
  Put("m/assets/inner/a", "");
  Put("a", "");
  const auto path_for = [](const std::string& stored) {
    Put("m/saved_model.pbtxt", R"(meta_graphs { graph_def { node { name: "path" } }
      signature_def { key: "only" value { outputs { key: "path" value { name: "path:0" } } } }
      asset_file_def { tensor_info { name: "path:0" } filename: ")" +
                                   stored + "\" } }");
    return Compute({}, "path");
  };
  ExpectEqual(path_for("inner/a"), Tensor(fs::absolute("m/assets/inner/a").string()));
  for (const char* stored : {"../../a", "link/a"}) {
    ExpectEqual(path_for(stored), Tensor(fs::absolute("m/assets/a").string()));
  }
}

TEST_F(Loading, RestoringKeepsToItsDeadlineAndCancellation) {
  Copy("keras_dense_export");
  const RunOptions late = {.deadline = RunOptions::Clock::now()};
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m", {.run = late}), "DEADLINE_EXCEEDED", "restoring");
  Cancellation cancellation;
  cancellation.Cancel();
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m", {.run = {.cancellation = &cancellation}}), "CANCELLED",
                      "restoring");
}

TEST(RestorePlans, LeaveTheWorkToAnOpThatRepeatsALongKey) {
  MetaGraphDef model;
  model.mutable_saver_def()->set_filename_tensor_name("prefix");
  model.mutable_saver_def()->set_restore_op_name("all");
  const auto add = [&](const std::string& name, const char* op, std::vector<std::string> inputs) {
    NodeDef* node = model.mutable_graph_def()->add_node();
    node->set_name(name);
    node->set_op(op);
    node->mutable_input()->Add(inputs.begin(), inputs.end());
    return node;
  };
  add("prefix", "Const", {});
  add("v", "VarHandleOp", {});
  Tensor(std::string(1 << 20, 'k'))
      .AsProtoField((*add("key", "Const", {})->mutable_attr())["value"].mutable_tensor());
  add("read", "RestoreV2", {"prefix", "key", "key"});
  NodeDef* all = add("all", "NoOp", {});
  for (int i = 0; i < 40; ++i) {
    all->add_input("^" + add(internal::Text("set", i), "AssignVariableOp", {"v", "read"})->name());
    if (i == 1) {
      EXPECT_EQ(internal::RestorePlan(model).assignments.value().size(), 2);
    }
  }
  EXPECT_FALSE(internal::RestorePlan(model).assignments.has_value());
}

TEST(RestorePlans, MatchEachObjectOnceWhateverItsChildrenAre) {
  SavedObjectGraph objects;
  TrackableObjectGraph saved;
  for (int i = 0; i < 3; ++i) {
    objects.add_nodes();
    auto& attribute = *saved.add_nodes()->add_attributes();
    attribute.set_name("VARIABLE_VALUE");
    attribute.set_checkpoint_key(internal::Text("key", i));
  }
  const std::pair<int, int> children[] = {{0, 0}, {-1, 2}, {2, 99}, {1, 1}, {2, 1}};
  for (const auto& [object, match] : children) {
    ObjectReference& own = *objects.mutable_nodes(0)->add_children();
    own.set_local_name(internal::Text(object, " ", match));
    own.set_node_id(object);
    ObjectReference& other = *saved.mutable_nodes(0)->add_children() = own;
    other.set_node_id(match);
  }
  EXPECT_THAT(internal::VariableKeys(objects, saved),
              testing::UnorderedElementsAre(testing::Pair(0, "key0"), testing::Pair(1, "key1")));
}

TEST_F(Loading, FollowsATreeOfLinks) {
  Copy("tables");
  for (const auto& entry : fs::recursive_directory_iterator("m")) {
    const fs::path link = "links" / fs::relative(entry.path(), "m");
    fs::create_directories(link.parent_path());
    if (entry.is_regular_file()) fs::create_symlink(fs::absolute(entry.path()), link);
  }
  RUNNEL_EXPECT_OK(LoadSavedModel("links"));
}

TEST_F(Loading, TextMayHoldMessagesThatRunnelLacks) {
  fs::create_directory("m");
  Put("m/saved_model.pbtxt", R"(meta_graphs {
    meta_info_def { any_info { [type.googleapis.com/other.Notes] { author: "a" } } }
    object_graph_def { nodes { user_object { identifier: "root" } } }
    graph_def { node { name: "path" op: "Placeholder" } node { name: "read" op: "ReadFile" input: "path" } }
    collection_def { key: "saved_model_assets" value { any_list { value {
      [type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "path:0" } filename: "a" }
    } } } }
    signature_def { key: "only" value { outputs { key: "text" value { name: "read:0" } } } } })");
  fs::create_directory("m/assets");
  Put("m/assets/a", "hello");
  ExpectEqual(Compute({}, "text"), Tensor("hello"));
}

TEST_F(Loading, FilesOfOtherKindsAreCalledWhatTheyAre) {
  Copy("keras_dense_save");
  GraphDef graph;
  RUNNEL_EXPECT_ERROR(ReadGraph("m/saved_model.pb", &graph), "is a SavedModel", "LoadSavedModel");
  RUNNEL_EXPECT_ERROR(LoadSavedModel("."), "no saved_model.pb", "did you mean ./m?");
  for (const auto& [bytes, kind] : std::vector<std::pair<std::string, std::string>>{
           {"\x89HDF\r\n\x1a\n", "HDF5"},
           {"PK\x03\x04\x14", ".keras"},
           {std::string("\x1c\0\0\0TFL3", 8), ".tflite"},
           {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"}}) {
    Put("m/saved_model.pb", bytes);
    RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "saved_model.pb", kind);
    RUNNEL_EXPECT_ERROR(ReadGraph("m/saved_model.pb", &graph), kind);
  }
  graph.add_node()->set_name("n");
  graph.mutable_node(0)->set_op("NoOp");
  RUNNEL_ASSERT_OK(WriteGraph("m/saved_model.pb", graph));
  RUNNEL_EXPECT_ERROR(LoadSavedModel("m"), "is a GraphDef");
  EXPECT_FALSE(IsSavedModel("m/saved_model.pb"));
}

}  // namespace
}  // namespace runnel
