// One Model from each format, from a file and from memory.

#include "runnel/cc_api/models/model.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "gmock/gmock.h"
#include "runnel/io/graph_file.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

using test::AsTensor;
using test::ExpectEqual;
using testing::ElementsAre;
using testing::Field;

// The first node's name lies where a .tflite file has its identifier.
constexpr char kNegate[] = R"(
  node { name: "TFL3" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "y" op: "Neg" input: "TFL3" attr { key: "T" value { type: DT_FLOAT } } }
  node { name: "v" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape {} } } }
  node { name: "set" op: "Assign" input: ["v", "TFL3"] attr { key: "T" value { type: DT_FLOAT } } })";

class AnyFormat : public test::InScratchFolder {
 protected:
  std::string Fixture(const std::string& name) const {
    return start_ / "tests/conformance/models" / name;
  }

  static void ExpectNegates(const absl::StatusOr<Model>& model) {
    RUNNEL_ASSERT_OK(model);
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs, model->Run({{"TFL3", Tensor(2.f)}}));
    ASSERT_EQ(outputs.size(), 1);
    ExpectEqual(outputs.at("y"), Tensor(-2.f));
  }
};

TEST_F(AnyFormat, AGraphDefGetsASignatureThatWritesNothing) {
  Put("g.PBTXT", kNegate);
  ExpectNegates(LoadModel("g.PBTXT"));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Signature signature, LoadModel("g.PBTXT")->GetSignature());
  EXPECT_THAT(signature.inputs, ElementsAre(Field(&Signature::Entry::key, "TFL3")));
  EXPECT_FALSE(signature.inputs[0].quantization);
  RUNNEL_EXPECT_ERROR(LoadModel("g.PBTXT", {.tags = {"serve"}}), "is a GraphDef", "no tags");
}

TEST_F(AnyFormat, TheContentTellsTheFormat) {
  GraphDef graph;
  RUNNEL_ASSERT_OK(ParseGraph(kNegate, MessageFormat::kText, &graph));
  Put("g.tflite", graph.SerializeAsString());
  ASSERT_EQ(Get("g.tflite").substr(4, 4), "TFL3");
  ExpectNegates(LoadModel("g.tflite"));
  ExpectNegates(LoadModelFromMemory(Get("g.tflite")));
  ExpectNegates(LoadModelFromMemory(kNegate));
}

TEST_F(AnyFormat, APipeIsReadOnce) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  const std::jthread writer([] { std::ofstream("pipe") << kNegate; });
  ExpectNegates(LoadModel("pipe"));
}

TEST_F(AnyFormat, ASavedModelInMemoryNeedsItsFolderForItsVariables) {
  const std::string folder = Fixture("keras_dense_save/saved_model");
  const std::string bytes = Get(folder + "/saved_model.pb");
  RUNNEL_EXPECT_ERROR(LoadModelFromMemory(bytes), "<memory>", "variables", "LoadOptions::folder");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Model model, LoadModelFromMemory(bytes, {.folder = folder}));
  const Session::NamedTensors inputs = {{"inputs", test::IotaTensor(DT_FLOAT, {1, 4})}};
  ExpectEqual(model.Run(inputs)->begin()->second, LoadModel(folder)->Run(inputs)->begin()->second);
}

TEST_F(AnyFormat, AnErrorNamesTheFileAndWhatItIs) {
  RUNNEL_EXPECT_ERROR(LoadModel("absent.tflite"), "NOT_FOUND", "absent.tflite");
  Put("m.tflite", "version https://git-lfs.github.com/spec/v1\n");
  RUNNEL_EXPECT_ERROR(LoadModel("m.tflite"), "m.tflite", "Git LFS");
  Put("m.TFLITE", "");
  RUNNEL_EXPECT_ERROR(LoadModel("m.TFLITE"), "INVALID_ARGUMENT", "m.TFLITE");
  RUNNEL_EXPECT_ERROR(Model().GetSignature(), "no model is loaded");
}

}  // namespace
}  // namespace runnel
