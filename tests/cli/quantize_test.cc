#include "gmock/gmock.h"
#include "runnel/io/tensor_file.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/cli/command_fixture.h"

namespace runnel::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// y = x * w + b, for one row of 64 at a time.
class QuantizeCommand : public Command {
 protected:
  QuantizeCommand() {
    Put("d.pbtxt", Input("x", "DT_FLOAT", "dim { size: 1 } dim { size: 64 }") +
                       Input("b", "DT_FLOAT", "dim { size: 1 }") + R"(
      node { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: [0.3, -1, 0.01]
          tensor_shape { dim { size: 64 } dim { size: 32 } } } } } })" +
                       Op("p", "MatMul", "'x', 'w'") + Op("y", "AddV2", "'p', 'b'"));
  }
};

TEST_F(QuantizeCommand, PrintsTheSizesAndTheErrorAndWritesAGraphThatRuns) {
  const std::string report = Output("quantize d.pbtxt q.pb");
  EXPECT_THAT(report, AllOf(HasSubstr(internal::Text(Get("q.pb").size(), " bytes after")),
                            HasSubstr("1 tensor of weights\n"), HasSubstr("made-up inputs"),
                            ContainsRegex("y: largest [0-9.e-]+, RMS .*%")));
  EXPECT_THAT(Output("run q.pb --feed x=random:1x64 --feed b=[1]"), HasSubstr("y: float[1,32]"));
}

TEST_F(QuantizeCommand, TakesSamplesOneByOneOrStacked) {
  RUNNEL_ASSERT_OK(WriteTensor("rows.npy", RandomTensor(DT_FLOAT, {5, 64}, 1)));
  EXPECT_THAT(
      Output("quantize d.pbtxt q.pb --feed b=[0] --feed x=rows.npy --feed x:0=random:2x1x64"),
      AllOf(HasSubstr("activations of 1 layer\n"), HasSubstr("Error on 7 samples")));
  EXPECT_THAT(Output("quantize d.pbtxt q.pb --feed b=[0] --feed x=rows.npy --weights-only"),
              AllOf(Not(HasSubstr("activations")), HasSubstr("Error on 5 samples")));
}

TEST_F(QuantizeCommand, RefusesSamplesThatDoNotFit) {
  const std::string start = "quantize d.pbtxt q.pb --feed x=random:3x64 ";
  EXPECT_THAT(Error(start), HasSubstr("needs a value for \"b\""));
  EXPECT_THAT(Error(start + "--feed 'b=[1,2]'"),
              HasSubstr("\"b\" has 2 samples, but another has 3"));
  EXPECT_THAT(Error(start + "--feed p=1"), HasSubstr("\"p\": is not an input"));
  EXPECT_EQ(Get("q.pb"), "<absent>");
}

TEST_F(QuantizeCommand, SaysWhyItCouldNotMeasure) {
  Put("open.pbtxt", Input("x", "DT_FLOAT") + Op("y", "Neg", "'x'"));
  EXPECT_THAT(
      Output("quantize open.pbtxt q.pb"),
      AllOf(HasSubstr("0 tensors"), HasSubstr("not measured"), HasSubstr("rank is unknown")));
}

TEST_F(QuantizeCommand, WritesOverNoInputAndUnderNoMisleadingName) {
  RUNNEL_ASSERT_OK(WriteTensor("x.pb", RandomTensor(DT_FLOAT, {1, 64}, 1)));
  EXPECT_THAT(Error("quantize d.pbtxt ./d.pbtxt"), HasSubstr("overwrite an input"));
  EXPECT_THAT(Error("quantize d.pbtxt x.pb --feed x=x.pb --feed b=[0]"),
              HasSubstr("overwrite an input"));
  EXPECT_THAT(Error("quantize d.pbtxt q.TFLite"), HasSubstr("does not write .tflite"));
}

TEST_F(CommandOnSavedModel, QuantizeKeepsTheKeysAndTheTables) {
  EXPECT_THAT(Output("quantize m q.pb" + feed_), HasSubstr("ids: largest 0,"));
  EXPECT_EQ(Output("run q.pb --fetch ids --feed scale=1" + feed_),
            Output("run m --fetch ids" + feed_));
}

}  // namespace
}  // namespace runnel::test
