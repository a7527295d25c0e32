// The command on .meta files, checkpoints and functions, and what it says of models that cannot
// run.

#include "gmock/gmock.h"
#include "runnel/tests/cli/command_fixture.h"

namespace runnel::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class OlderFiles : public Command {
 protected:
  // Into the folder "m".
  void Copy(const std::string& model) {
    std::filesystem::copy(start_ / "tests/conformance/models" / model, "m",
                          std::filesystem::copy_options::recursive);
  }

  // What `inspect --check` says of a model that cannot run.
  std::string Refusal(const std::string& words) {
    return Error("inspect " + words + " --check >/dev/null");
  }

  const std::string feed_ = " --feed words=m/feed_0.pb";
};

TEST_F(OlderFiles, EachCommandTakesAMetaFile) {
  Copy("meta_trained");
  const std::string answer = Output("run m/graph.meta" + feed_);
  EXPECT_THAT(answer, testing::StartsWith("y: "));
  EXPECT_THAT(Output("inspect m/graph.meta --check"),
              AllOf(HasSubstr("m/model-7"), HasSubstr("--fetch y"), Not(HasSubstr("--init"))));
  for (const char* words : {"bench m/graph.meta --seconds 0", "profile m/graph.meta --seconds 0",
                            "draw m/graph.meta g.dot", "quantize m/graph.meta q.pb",
                            "convert m/graph.meta m/text.pbtxt", "freeze m/graph.meta f.pb"}) {
    Output(words);
  }
  EXPECT_EQ(Output("run m/text.pbtxt" + feed_), answer);
  EXPECT_EQ(Output("run f.pb" + feed_), answer);
  EXPECT_EQ(Output("run f.pb --feed scale=5" + feed_),
            Output("run m/graph.meta --feed scale=5" + feed_));
  EXPECT_THAT(Error("freeze m/graph.meta m/model-7.data-00000-of-00001"), HasSubstr("overwrite"));
}

TEST_F(OlderFiles, AMetaFileNeedsItsCheckpointUnlessItIsInitialised) {
  Copy("meta_trained");
  std::filesystem::remove("m/model-7.index");
  EXPECT_THAT(Refusal("m/graph.meta"), HasSubstr("no checkpoint"));
  Output("run m/graph.meta --init init --fetch y" + feed_);
}

TEST_F(OlderFiles, FreezingDropsASwitchForTrainingThatIsOffByDefault) {
  const std::string type = "attr { key: 'dtype' value { type: DT_FLOAT } }";
  const std::string flag = "attr { key: 'dtype' value { type: DT_BOOL } }";
  const std::string shape = "attr { key: 'shape' value { shape { unknown_rank: true } } }";
  Put("m.pbtxt", kScale + "node { name: 'v' op: 'VariableV2' " + type + shape + " }" +
                     "node { name: 'off' op: 'Const' " + flag +
                     "attr { key: 'value' value { tensor { dtype: DT_BOOL } } } }" +
                     "node { name: 'trains' op: 'PlaceholderWithDefault' input: 'off' " + flag +
                     shape + " }" + Op("init", "Assign", "'v', 'w'") +
                     Op("xs", "Switch", "'x', 'trains'") + Op("vs", "RefSwitch", "'v', 'trains'") +
                     Op("update", "Assign", "'vs:1', 'xs:1'") + Op("infer", "Sub", "'xs', 'vs'") +
                     Op("z", "Merge", "'infer', 'update'"));
  EXPECT_THAT(Refusal("m.pbtxt --fetch z"), HasSubstr("variable \"v\" has no value"));
  Output("inspect m.pbtxt --fetch z --check --init init");
  Output("freeze m.pbtxt f.pb --init init --fetch z");
  EXPECT_THAT(Output("run f.pb --feed 'x=[[2,30]]'"), HasSubstr("[[1, 20]]"));
}

TEST_F(OlderFiles, InspectListsACheckpoint) {
  Copy("meta_single_file");
  for (const std::string path : {"m/model.ckpt", "m/model.ckpt-00001-of-00002"}) {
    EXPECT_THAT(Output("inspect " + path), HasSubstr("rows: float[80,2]"));
  }
  EXPECT_THAT(Output("inspect m/model.ckpt --json"),
              HasSubstr(R"({"tensors":[{"name":"bias","dtype":"float","shape":[2]},)"));
}

TEST_F(OlderFiles, FunctionsServeAsSignatures) {
  Copy("functions/saved_model");
  EXPECT_THAT(Output("inspect m --check"),
              AllOf(HasSubstr("encoder.call#1\n    in  x: int32[?,2]"), HasSubstr("--signature")));
  EXPECT_THAT(Error("run m"), HasSubstr("functions: __call__, encoder.call, score"));
  EXPECT_THAT(Output("run m --signature encoder.call --feed 'x=[[1.0,1]]'"), HasSubstr("7"));
  EXPECT_THAT(Output("run m --signature encoder.call --feed 'x=[[1,1]]'"), HasSubstr("14"));
  EXPECT_THAT(Output(R"(run m --signature score --feed 'words=["fig"]' --fetch prices)"),
              HasSubstr("22.5"));
}

TEST_F(OlderFiles, AnIteratorOrAQueueIsToBeFedInstead) {
  const std::string shapes =
      "value { list { shape { dim { size: -1 } dim { size: 2 } } shape {} } }";
  const std::string types = "value { list { type: [DT_FLOAT, DT_INT64] } }";
  Put("m.pbtxt",
      "node { name: 'it' op: 'IteratorV2' } node { name: 'next' op: 'IteratorGetNext' "
      "input: 'it' attr { key: 'output_types' " +
          types + " } attr { key: 'output_shapes' " + shapes + " } }" + Op("y", "Neg", "'next'"));
  const auto advises =
      AllOf(HasSubstr("tf.data"), HasSubstr(R"("next:0" (float[?,2]))"), Not(HasSubstr("next:1")));
  EXPECT_THAT(Error("run m.pbtxt"), advises);
  EXPECT_THAT(Refusal("m.pbtxt"), advises);
  EXPECT_THAT(Output("run m.pbtxt --feed 'next:0=[[1,2]]'"), HasSubstr("-2"));

  Put("m.pbtxt", "node { name: 'q' op: 'FIFOQueueV2' attr { key: 'shapes' " + shapes +
                     " } } node { name: 'next' op: 'QueueDequeueManyV2' input: ['q', 'q'] "
                     "attr { key: 'component_types' " +
                     types + " } }" + Op("y", "Neg", "'next'"));
  EXPECT_THAT(Error("run m.pbtxt"), AllOf(HasSubstr("queue"), HasSubstr("(float[?,?,2])")));
}

TEST_F(OlderFiles, ABadlyFrozenVariableStopsOnlyWhatNeedsItsNode) {
  for (const char* op : {"Assign", "AssignSub", "RefSwitch", "ReadVariableOp", "ResourceGather"}) {
    Put("m.pbtxt", kScale + Op("left", op, "'w', 'x'"));
    EXPECT_THAT(Error("run m.pbtxt --fetch left --feed 'x=[[1,2]]'"),
                AllOf(HasSubstr("badly frozen"), HasSubstr("\"w\""), HasSubstr(op)));
    EXPECT_THAT(Refusal("m.pbtxt --fetch left"), HasSubstr("badly frozen"));
    Output("inspect m.pbtxt --fetch y --check");
    EXPECT_THAT(Output("run m.pbtxt --fetch y --feed 'x=[[1,2]]'"), HasSubstr("20"));
  }
}

TEST_F(OlderFiles, AKerasFileGetsTheLineThatExportsIt) {
  Put("net.h5", "\x89HDF\r\n\x1a\n");
  Put("net.keras", "PK\x03\x04\x14");
  for (const std::string name : {"net.h5", "net.keras"}) {
    EXPECT_THAT(Error("run " + name), HasSubstr("keras.models.load_model(\"" + name +
                                                "\", compile=False).export(\"exported\")"));
  }
}

}  // namespace
}  // namespace runnel::test
