// Calling a SavedModel by the functions of its objects. older_models.py has the module's source.

#include <filesystem>

#include "gmock/gmock.h"
#include "runnel/cc_api/models/model.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using test::AsTensor;
using test::ExpectEqual;

const Tensor kWords = AsTensor<std::string>({"fig", "plum"});

class Functions : public test::InScratchFolder {
 protected:
  Functions() {
    fs::copy(start_ / "tests/conformance/models/functions/saved_model", "m",
             fs::copy_options::recursive);
  }

  static absl::StatusOr<Tensor> Call(const Model& model, const std::string& key,
                                     const Session::NamedTensors& inputs,
                                     const char* output = "output_0") {
    RUNNEL_ASSIGN_OR_RETURN(const auto outputs, model.Run(inputs, key));
    return outputs.at(output);
  }

  // Makes encoder.call's `training=False` an ordinary argument, `flag`, with this default if any.
  static void RenameTraining(const StructuredValue* default_value) {
    SavedModel model;
    ASSERT_TRUE(model.ParseFromString(Get("m/saved_model.pb")));
    for (SavedObject& object :
         *model.mutable_meta_graphs(0)->mutable_object_graph_def()->mutable_nodes()) {
      if (object.function().concrete_functions_size() != 3) continue;
      StructuredValue& spec =
          *object.mutable_function()->mutable_function_spec()->mutable_fullargspec();
      for (auto& field : *spec.mutable_named_tuple_value()->mutable_values()) {
        StructuredValue& value = *field.mutable_value();
        if (field.key() == "args") {
          value.mutable_list_value()->mutable_values()->rbegin()->set_string_value("flag");
        } else if (field.key() == "defaults") {
          value.Clear();
          if (default_value) *value.mutable_list_value()->add_values() = *default_value;
        }
      }
    }
    Put("m/saved_model.pb", model.SerializeAsString());
  }
};

TEST_F(Functions, AreListedAndNamedInErrors) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m"));
  EXPECT_THAT(model.FunctionKeys(), testing::ElementsAre("__call__", "encoder.call", "score"));
  RUNNEL_EXPECT_ERROR(model.Run({}, "scor"), "\"scor\"", "functions are", "\"score\"");
  RUNNEL_EXPECT_ERROR(model.Run({}, "score"), "needs a value for \"words\"");
  RUNNEL_EXPECT_ERROR(model.Prepare("encoder.call#2"), "its last is encoder.call#1");
}

TEST_F(Functions, TakeNestedArgumentsAndKeepTheirVariables) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m"));
  const Session::NamedTensors inputs = {{"features/a/0", Tensor(5.f)}, {"features/b", Tensor(2.f)}};
  ExpectEqual(Call(model, "__call__", inputs), Tensor(3.f));
  ExpectEqual(Call(model, "__call__", inputs, "output_1"), Tensor(7));
}

TEST_F(Functions, TheInputsChooseAVersionThatIsNotForTraining) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m", {.only_for = {"encoder.call"}}));
  ExpectEqual(Call(model, "encoder.call", {{"x", AsTensor<float>({1, 1}, {1, 2})}}),
              AsTensor<float>({4, 7}, {1, 2}));
  ExpectEqual(Call(model, "encoder.call", {{"x", AsTensor<int32_t>({1, 1}, {1, 2})}}),
              AsTensor<float>({8, 14}, {1, 2}));
}

TEST_F(Functions, TheInputsNeverChooseOtherPythonValues) {
  const Session::NamedTensors floats = {{"x", AsTensor<float>({1, 1}, {1, 2})}};
  const Session::NamedTensors integers = {{"x", AsTensor<int32_t>({1, 1}, {1, 2})}};
  StructuredValue yes;
  yes.set_bool_value(true);
  RenameTraining(&yes);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m"));
  EXPECT_THAT(model.FunctionKeys(), testing::ElementsAre("__call__", "encoder.call",
                                                         "encoder.call(flag=False)", "score"));
  ExpectEqual(Call(model, "encoder.call", floats), AsTensor<float>({0, 0}, {1, 2}));
  RUNNEL_EXPECT_ERROR(Call(model, "encoder.call", integers), "float", "int32");
  const std::string key = "encoder.call(flag=False)";
  ExpectEqual(Call(LoadModel("m", {.only_for = {key}}).value(), key, integers),
              AsTensor<float>({8, 14}, {1, 2}));

  RenameTraining(nullptr);
  RUNNEL_EXPECT_ERROR(Call(LoadModel("m").value(), "encoder.call", floats), key,
                      "encoder.call(flag=True)");
}

TEST_F(Functions, AMissingAssetStopsOnlyTheFunctionsThatUseIt) {
  fs::remove("m/assets/words.txt");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m"));
  RUNNEL_EXPECT_ERROR(Call(model, "score", {{"words", kWords}}), "could not be filled",
                      "assets/words.txt");
  RUNNEL_EXPECT_OK(LoadModel("m", {.only_for = {"__call__"}}));
  RUNNEL_EXPECT_ERROR(LoadModel("m", {.only_for = {"score"}}), "init op", "words.txt");
}

absl::Status SizeOfMutableTable(Session& session) {
  GraphDef more;
  NodeDef& size = *more.add_node();
  size.set_name("size");
  size.set_op("LookupTableSizeV2");
  for (const Node* node : session.graph()->nodes()) {
    if (node->type_string() == "MutableHashTableV2") size.add_input(node->name());
  }
  RUNNEL_RETURN_IF_ERROR(session.Extend(more));
  std::vector<Tensor> outputs;
  return session.Run({}, {"size"}, {}, &outputs);
}

TEST_F(Functions, AMutableTableThatOneUsesIsNeverLeftEmpty) {
  constexpr char kPrefix[] = "m/variables/variables";
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::Open(kPrefix));
  std::vector<CheckpointTensor> kept;
  for (const std::string& name : reader.Names()) {
    if (!name.starts_with("prices/")) kept.push_back({name, reader.Read(name).value()});
  }
  RUNNEL_ASSERT_OK(WriteCheckpoint(kPrefix, kept));
  RUNNEL_EXPECT_ERROR(LoadModel("m"), "has no tensor \"prices/");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m", {.only_for = {"__call__"}}));
  RUNNEL_EXPECT_ERROR(SizeOfMutableTable(*model.GetSession()), "could not be filled",
                      "has no tensor \"prices/");
}

TEST_F(Functions, AFrozenOneKeepsItsDefaultAndItsAssets) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const GraphDef frozen, LoadModel("m").value().Freeze("score"));
  fs::remove_all("m");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModelFromMemory(frozen.SerializeAsString()));
  ExpectEqual(Call(model, "", {{"words", kWords}}, "text"), Tensor("apple\npear\nplum\n"));
  ExpectEqual(Call(model, "", {{"words", kWords}}, "prices"), AsTensor<float>({22.5, 15}));
  ExpectEqual(Call(model, "", {{"words", kWords}, {"scale", Tensor(2.f)}}, "prices"),
              AsTensor<float>({20, 15}));
}

}  // namespace
}  // namespace runnel
