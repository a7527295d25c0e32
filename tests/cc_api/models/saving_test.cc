// Checkpoints and exports of graphs that are built in C++.

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/models/checkpoint.h"
#include "runnel/cc_api/models/model_export.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using test::AsTensor;
using test::ExpectEqual;
using testing::ElementsAre;

// y = ids[word] * scale + prices[word] + bias + offset, with each kind of state that there is.
class Saving : public test::InScratchFolder {
 protected:
  Saving() {
    Put("words.txt", "apple\npear\nplum\n");
    const auto variable = [&](const char* name, const char* op) {
      return Add(name, op, {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape()}}).output(0);
    };
    const auto table = [&](const char* name, const char* op, DataType type) {
      return Add(name, op, {}, {{"key_dtype", DT_STRING}, {"value_dtype", type}}).output(0);
    };
    const auto read = [&](const Output& handle) {
      return Add("read", "ReadVariableOp", {handle}, {{"dtype", DT_FLOAT}}).output(0);
    };
    scale = variable("scale", "VarHandleOp");
    const Output offset = variable("offset", "VarHandleOp"), bias = variable("bias", "VariableV2");
    const Output ids = table("ids", "HashTableV2", DT_INT64);
    const Output prices = table("prices", "MutableHashTableV2", DT_FLOAT);
    fill_ids = Add("fill", "InitializeTableFromTextFileV2", {ids, Tensor("words.txt")},
                   {{"key_index", -2}, {"value_index", -1}});
    train = {Add("set", "AssignVariableOp", {scale, 10.f}),
             Add("set", "AssignVariableOp", {offset, 0.25f}), Add("set", "Assign", {bias, 0.5f}),
             Add("set", "LookupTableInsertV2",
                 {prices, AsTensor<std::string>({"plum"}), AsTensor<float>({300})})};

    words = Add("words", "Placeholder", {}, {{"dtype", DT_STRING}, {"shape", PartialShape{-1}}})
                .output(0);
    const Output id = Add("id", "LookupTableFindV2", {ids, words, Tensor(int64_t{-1})}).output(0);
    y = Add("cast", "Cast", {id}, {{"DstT", DT_FLOAT}}).output(0);
    y = Add("scaled", "Mul", {y, read(scale)}).output(0);
    const Output price = Add("price", "LookupTableFindV2", {prices, words, 0.f}).output(0);
    for (const Output& term : {price, bias, read(offset)})
      y = Add("sum", "AddV2", {y, term}).output(0);
    RUNNEL_EXPECT_OK(session.Run({}, {}, train, nullptr));
    RUNNEL_EXPECT_OK(session.Run({}, {}, {fill_ids}, nullptr));
  }

  Operation Add(const char* name, const char* op, const InputList& inputs,
                const AttrMap& attrs = {}) const {
    return AddOp(root.WithOpName(name), op, inputs, attrs);
  }

  ExportedSignature Serving() const { return {.inputs = {{"text", words}}, .outputs = {{"y", y}}}; }

  const Tensor some_words = AsTensor<std::string>({"plum", "pear", "fig"});
  const Tensor answer = AsTensor<float>({320.75, 10.75, -9.25});
  const Scope root = Scope::NewRootScope();
  const ClientSession session{root};
  Output words, scale, y;
  Operation fill_ids;
  std::vector<Operation> train;
};

TEST_F(Saving, ANewSessionGoesOnFromTheLatestCheckpoint) {
  RUNNEL_ASSERT_OK(SaveCheckpoint(session, "run/step-7"));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const std::string latest, LatestCheckpoint("run"));
  EXPECT_THAT(CheckpointReader::Open(latest)->Names(),
              ElementsAre("bias", "offset", "prices-keys", "prices-values", "scale"));
  const ClientSession later(root);
  RUNNEL_EXPECT_ERROR(SaveCheckpoint(later, "run/step-8"), "\"scale\"", "uninitialised");
  RUNNEL_ASSERT_OK(RestoreCheckpoint(later, latest));
  RUNNEL_ASSERT_OK(later.Run({}, {}, {fill_ids}, nullptr));
  std::vector<Tensor> outputs;
  RUNNEL_ASSERT_OK(later.Run({{words, some_words}}, {y}, &outputs));
  ExpectEqual(outputs[0], answer);
}

TEST_F(Saving, ADenseTableIsSavedAndRestored) {
  const Output table = Add("dense", "MutableDenseHashTableV2", {Tensor(""), Tensor("-")},
                           {{"value_dtype", DT_FLOAT}, {"initial_num_buckets", 4}})
                           .output(0);
  const Operation fill = Add("set", "LookupTableInsertV2", {table, some_words, answer});
  const Output found = Add("find", "LookupTableFindV2", {table, some_words, 0.f}).output(0);
  RUNNEL_ASSERT_OK(session.Run({}, {}, {fill}, nullptr));
  RUNNEL_ASSERT_OK(SaveCheckpoint(session, "dense"));
  const ClientSession later(root);
  RUNNEL_ASSERT_OK(RestoreCheckpoint(later, "dense"));
  std::vector<Tensor> outputs;
  RUNNEL_ASSERT_OK(later.Run({found}, &outputs));
  ExpectEqual(outputs[0], answer);
}

TEST_F(Saving, AVariableThatNoSignatureNeedsIsReadOnFirstUseThoughItsFileHasGone) {
  const Tensor values = test::RandomTensor(DT_FLOAT, {1 << 18}, 1);
  const ResourceVariable spare(root.WithOpName("spare"), values);
  RUNNEL_ASSERT_OK(session.Run({}, {}, {spare.initializer()}, nullptr));
  const Output read = Add("read", "ReadVariableOp", {scale}, {{"dtype", DT_FLOAT}}).output(0);
  RUNNEL_ASSERT_OK(ExportSavedModel(
      session, "m",
      {{.outputs = {{"y", read}}}, {.key = "other", .outputs = {{"v", spare.value()}}}}));
  SavedModel saved;
  RUNNEL_ASSERT_OK(ReadSavedModel("m", &saved));
  saved.mutable_meta_graphs(0)->mutable_signature_def()->erase("other");
  RUNNEL_ASSERT_OK(WriteSavedModel("m/saved_model.pb", saved));

  RUNNEL_EXPECT_OK(LoadModel("m", {.session = {.memory_limit = 1 << 19}}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModel("m"));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model replica, model.Replicate());
  fs::remove_all("m");
  for (const Model* each : {&model, &replica}) {
    ExpectEqual(each->Run({})->at("y"), Tensor(10.f));
    std::vector<Tensor> outputs;
    RUNNEL_ASSERT_OK(each->GetSession()->Run({}, {spare.value().name()}, {}, &outputs));
    ExpectEqual(outputs[0], values);
  }
}

TEST_F(Saving, ARestoreChangesAllTheChosenVariablesOrNone) {
  const ResourceVariable extra(root.WithOpName("extra"), {1.f, 2.f});
  const CheckpointOptions both = {.variables = {scale, extra}};
  std::vector<Tensor> outputs;
  RUNNEL_ASSERT_OK(session.Run({{words, some_words}}, {y}, &outputs));  // Takes them for constants.
  const auto restore = [&](const std::vector<CheckpointTensor>& tensors) {
    RUNNEL_RETURN_IF_ERROR(WriteCheckpoint("c", tensors));
    const absl::Status status = RestoreCheckpoint(session, "c", both);
    RUNNEL_EXPECT_OK(session.Run({{words, some_words}}, {y}, &outputs));
    ExpectEqual(outputs.at(0), status.ok() ? AsTensor<float>({302.75, 1.75, -0.25}) : answer);
    return status;
  };
  const CheckpointTensor one = {"scale", Tensor(1.f)};
  RUNNEL_EXPECT_ERROR(restore({one}), "c.index", "\"extra\"");
  RUNNEL_EXPECT_ERROR(restore({one, {"extra", Tensor(DT_FLOAT, {3})}}), "extra", "[2]", "[3]");
  RUNNEL_EXPECT_ERROR(restore({one, {"extra", Tensor(DT_INT32, {2})}}), "extra", "int32");
  RUNNEL_EXPECT_OK(restore({one, {"extra", Tensor(DT_FLOAT, {2})}}));
  RUNNEL_EXPECT_ERROR(SaveCheckpoint(session, "c", {.variables = {y}}), "not a variable");
}

TEST_F(Saving, WhatIsRestoredCountsAgainstTheMemoryLimit) {
  constexpr int kBytes = 1 << 20;
  for (const Tensor& value : {Tensor(DT_UINT8, {kBytes}), Tensor(std::string(kBytes, 'x'))}) {
    const Scope scope = Scope::NewRootScope();
    const ResourceVariable first(scope.WithOpName("a"), value),
        second(scope.WithOpName("b"), value), third(scope.WithOpName("c"), value);
    RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"a", value}, {"b", value}, {"c", value}}));
    const ClientSession small(scope, {.memory_limit = 5 * kBytes / 2});
    RUNNEL_EXPECT_ERROR(RestoreCheckpoint(small, "c"), "RESOURCE_EXHAUSTED", "limit is 2621440");
    RUNNEL_EXPECT_OK(RestoreCheckpoint(small, "c", {.variables = {first}}));
  }
}

TEST_F(Saving, AnExportNeedsNothingOutsideItsFolder) {
  RUNNEL_ASSERT_OK(ExportSavedModel(session, "m", {Serving()}));
  fs::remove("words.txt");
  fs::rename("m", "moved");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto model, LoadSavedModel("moved"));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run({{"text", some_words}}));
  ExpectEqual(outputs.at("y"), answer);
  EXPECT_EQ(model.GetSession()->graph()->FindNode("set"), nullptr);
}

// scripts/check-models has TensorFlow load the stored copy. After a change to what is exported,
// store the one that this test leaves in Bazel's test outputs, and run that script.
TEST_F(Saving, AnExportIsTheOneThatTensorFlowHasRead) {
  const char* outputs = getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  const fs::path fresh = fs::path(outputs ? outputs : ".") / "saved_model";
  RUNNEL_ASSERT_OK(ExportSavedModel(session, fresh, {Serving()}));
  const fs::path stored = start_ / "tests/conformance/models/runnel_export/saved_model";
  for (const char* file : {"saved_model.pb", "variables/variables.index",
                           "variables/variables.data-00000-of-00001", "assets/words.txt"}) {
    EXPECT_TRUE(Get(fresh / file) == Get(stored / file)) << file;
  }
}

TEST_F(Saving, AFrozenGraphAnswersToKeysAndToNames) {
  RUNNEL_ASSERT_OK(ExportFrozenGraph(session, "frozen.pb", Serving()));
  fs::remove("words.txt");
  GraphDef graph;
  RUNNEL_ASSERT_OK(ReadGraph("frozen.pb", &graph));
  Session frozen;
  RUNNEL_ASSERT_OK(frozen.Create(graph));
  for (const char* input : {"text", "words"}) {
    std::vector<Tensor> outputs;
    RUNNEL_ASSERT_OK(frozen.Run({{input, some_words}}, {"y", y.name()}, {}, &outputs));
    for (const Tensor& output : outputs) ExpectEqual(output, answer);
  }
}

TEST_F(Saving, InAFrozenGraphAKeyWinsOverANodeOfThatName) {
  RUNNEL_ASSERT_OK(ExportFrozenGraph(session, "frozen.pb",
                                     {.inputs = {{"cast", words}}, .outputs = {{"scaled", y}}}));
  GraphDef graph;
  RUNNEL_ASSERT_OK(ReadGraph("frozen.pb", &graph));
  Session frozen;
  RUNNEL_ASSERT_OK(frozen.Create(graph));
  std::vector<Tensor> outputs;
  RUNNEL_ASSERT_OK(frozen.Run({{"cast", some_words}}, {"scaled"}, {}, &outputs));
  ExpectEqual(outputs[0], answer);
}

TEST_F(Saving, AnExportThatCouldNotRunIsRefused) {
  RUNNEL_EXPECT_ERROR(ExportSavedModel(session, "m", {{.outputs = {{"y", y}}}}), "\"words\"");
  RUNNEL_EXPECT_ERROR(ExportSavedModel(session, "m", {{.outputs = {{"y", Output()}}}}), "empty");
  RUNNEL_EXPECT_ERROR(ExportSavedModel(session, "m", {Serving(), Serving()}), "key of its own");
  RUNNEL_EXPECT_ERROR(ExportSavedModel(ClientSession(root), "m", {Serving()}), "uninitialised");
  EXPECT_FALSE(fs::exists("m"));
}

TEST_F(Saving, ATableOfTheWrongShapeLeavesEveryOtherAsItWas) {
  Add("taxes", "MutableHashTableV2", {}, {{"key_dtype", DT_STRING}, {"value_dtype", DT_FLOAT}});
  const Tensor zero(0.f), fig = AsTensor<std::string>({"fig"});
  for (const int prices : {1, 2}) {
    RUNNEL_ASSERT_OK(WriteCheckpoint("c", {{"scale", zero},
                                           {"offset", zero},
                                           {"bias", zero},
                                           {"prices-keys", fig},
                                           {"prices-values", Tensor(DT_FLOAT, {prices})},
                                           {"taxes-keys", fig},
                                           {"taxes-values", Tensor(DT_FLOAT, {3 - prices})}}));
    RUNNEL_EXPECT_ERROR(RestoreCheckpoint(session, "c"), "keys [1]", "[2]");
    std::vector<Tensor> outputs;
    RUNNEL_ASSERT_OK(session.Run({{words, some_words}}, {y}, &outputs));
    ExpectEqual(outputs[0], answer);
  }
}

TEST_F(Saving, AnExportThatCouldNotBeLoadedIsRefused) {
  ExportedSignature signature = Serving();
  signature.key = "caf\xe9";
  RUNNEL_EXPECT_ERROR(ExportSavedModel(session, "m", {signature}), "caf?", "UTF-8");
  signature.key = "__saved_model_init_op";
  RUNNEL_EXPECT_ERROR(ExportSavedModel(session, "m", {signature}), "what a loader runs");
  signature = Serving();
  signature.outputs["\xff"] = y;
  RUNNEL_EXPECT_ERROR(ExportSavedModel(session, "m", {signature}), "UTF-8");

  GraphDef broken;
  RUNNEL_ASSERT_OK(
      ParseGraph("node { name: 'z' op: 'Neg' input: ['price', '^gone'] attr { key: 'T' value { "
                 "type: DT_FLOAT } } }",
                 MessageFormat::kText, &broken));
  RUNNEL_ASSERT_OK(ImportGraphDef(broken, root.graph()));
  signature.outputs = {{"z", root.FindOutput("z")}};
  RUNNEL_EXPECT_ERROR(ExportSavedModel(session, "m", {signature}), "\"^gone\"");
  EXPECT_FALSE(fs::exists("m"));
}

TEST_F(Saving, ALoadedModelKeepsItsAssetsThroughASecondExport) {
  const Output text = Add("text", "ReadFile", {Tensor("note")}).output(0);
  std::vector<SavedModelBundleLite> models;
  for (const char* note : {"first", "second"}) {
    Put("note", note);
    RUNNEL_ASSERT_OK(ExportSavedModel(session, "m", {{.outputs = {{"text", text}}}}));
    RUNNEL_ASSERT_OK_AND_ASSIGN(models.emplace_back(), LoadSavedModel("m"));
  }
  ExpectEqual(models[0].Run({}).value().at("text"), Tensor("first"));
  ExpectEqual(models[1].Run({}).value().at("text"), Tensor("second"));
}

TEST_F(Saving, AnAssetsNameMayHoldAnyBytes) {
  Put("caf\xe9", "milk");
  const Output text = Add("text", "ReadFile", {Tensor("caf\xe9")}).output(0);
  RUNNEL_ASSERT_OK(ExportSavedModel(session, "m", {{.outputs = {{"text", text}}}}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto model, LoadSavedModel("m"));
  ExpectEqual(model.Run({}).value().at("text"), Tensor("milk"));
}

}  // namespace
}  // namespace runnel
