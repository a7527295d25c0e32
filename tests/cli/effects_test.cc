// A command never picks or suggests a save, a restore or a write by itself.

#include "gmock/gmock.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/tests/cli/command_fixture.h"

namespace runnel::test {
namespace {

using testing::AllOf, testing::HasSubstr, testing::Not;

std::string Strings(absl::string_view name, absl::string_view value, absl::string_view dims) {
  return absl::StrFormat(
      R"(node { name: "%s" op: "Const" attr { key: "dtype" value { type: DT_STRING } }
    attr { key: "value" value { tensor { dtype: DT_STRING tensor_shape { %s } string_val: "%s" } } } })",
      name, dims, value);
}

// The ends of a saver, and an assignment, under names that do not give them away.
const std::string kEffects = Strings("prefix", "ckpt", "") +
                             Strings("names", "w", "dim { size: 1 }") +
                             Strings("slices", "", "dim { size: 1 }") + R"(
  node { name: "a" op: "SaveV2" input: ["prefix", "names", "slices", "w"]
    attr { key: "dtypes" value { list { type: DT_FLOAT } } } }
  node { name: "saved" op: "Identity" input: ["prefix", "^a"] attr { key: "T" value { type: DT_STRING } } }
  node { name: "restored" op: "RestoreV2" input: ["prefix", "names", "slices"]
    attr { key: "dtypes" value { list { type: DT_FLOAT } } } }
  node { name: "v" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { dim { size: 2 } } } } })" +
                             Op("assign", "Assign", "'v', 'w'") + Op("assigned", "Neg", "'assign'");

TEST_F(Command, SinksWithEffectsAreNotFetchedByDefault) {
  Put("m.pbtxt", kScale + kEffects);
  EXPECT_EQ(Output("run m.pbtxt --feed x=[[1,2]] --allow-write ."), "y: float[1,2] [[1, 20]]\n");
  Output("bench m.pbtxt --seconds 0 --allow-write .");
  Output("profile m.pbtxt --seconds 0 --allow-write .");
  Output("freeze m.pbtxt frozen.pbtxt --allow-write .");
  EXPECT_THAT(Get("frozen.pbtxt"), Not(HasSubstr("SaveV2")));
  EXPECT_FALSE(std::filesystem::exists("ckpt.index"));
  EXPECT_THAT(Output("inspect m.pbtxt"), HasSubstr("]]' --fetch y\n"));
  EXPECT_THAT(Output("inspect m.pbtxt --fetch saved"), Not(HasSubstr("runnel run")));

  Output("run m.pbtxt --fetch saved --allow-write .");
  EXPECT_TRUE(std::filesystem::exists("ckpt.index"));
}

TEST_F(Command, AGraphWhoseSinksAllHaveEffectsNeedsAFetch) {
  Put("m.pbtxt", kScale + kEffects + Op("last", "Mul", "'y', 'assigned'"));
  for (const char* words : {"run m.pbtxt", "bench m.pbtxt", "freeze m.pbtxt f.pb"}) {
    EXPECT_THAT(Error(words), AllOf(HasSubstr("saves, restores or writes"), HasSubstr("--fetch")));
  }
  EXPECT_THAT(Output("inspect m.pbtxt"), Not(HasSubstr("runnel run")));
}

TEST_F(Command, ASavedModelWithNoSignatureIsCalledSoAndOffersNoRun) {
  SavedModel model;
  RUNNEL_ASSERT_OK(
      ReadSavedModel(start_ / "tests/conformance/models/keras_dense_save/saved_model", &model));
  model.mutable_meta_graphs(0)->mutable_signature_def()->erase("serving_default");
  const std::string save = model.meta_graphs(0).saver_def().save_tensor_name();
  RUNNEL_ASSERT_OK(WriteSavedModel("saved_model.pb", model));
  EXPECT_THAT(Output("inspect ."), AllOf(HasSubstr("no signature"), Not(HasSubstr("runnel run")),
                                         Not(HasSubstr(save.substr(0, save.find(':')) + ":"))));
  EXPECT_THAT(Output("inspect . --fetch " + save), Not(HasSubstr("runnel run")));
  for (const char* words : {"run .", "bench .", "profile .", "freeze . f.pb"}) {
    EXPECT_THAT(Error(words), HasSubstr("no signature; name a tensor with --fetch"));
  }
}

}  // namespace
}  // namespace runnel::test
