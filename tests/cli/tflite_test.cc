// The commands, on .tflite files.

#include "gmock/gmock.h"
#include "runnel/tests/cli/command_fixture.h"
#include "runnel/tests/io/tflite/test_file.h"

namespace runnel::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class CommandOnTfLite : public Command {
 protected:
  CommandOnTfLite() { Put("m.tflite", file_.Bytes()); }

  internal::tflite::TestFile file_ = internal::tflite::QuantizedDenseLayer();
  const std::string feed_ = " --feed 'x:0=[[16,36,56],[-4,-4,-4]]'";
  const std::string answer_ = "int8[2,2] [[7, 32], [0, 0]]\n";
};

TEST_F(CommandOnTfLite, TakesWholeNamesAndGoesByTheContent) {
  for (const std::string name : {"m.tflite", "M.TFLite", "m.pb", "m.pbtxt", "saved_model.pb"}) {
    Put(name, file_.Bytes());
    EXPECT_EQ(Output("run " + name + feed_), "a;b:1: " + answer_);
  }
  EXPECT_EQ(Output("run m.tflite --fetch 'a;b:1'" + feed_), "a;b:1: " + answer_);
  EXPECT_THAT(Error("run m.tflite --fetch a" + feed_), HasSubstr("outputs are: a;b:1"));
  EXPECT_THAT(Error("run m.tflite --tag serve"), HasSubstr("has no tags"));
}

TEST_F(CommandOnTfLite, TakesKeysBesideNames) {
  file_.signatures = {{"dense", 0, 0, 2}};
  Put("m.tflite", file_.Bytes());
  EXPECT_EQ(Output("run m.tflite" + feed_), "out: " + answer_);
  EXPECT_EQ(Output("run m.tflite --signature dense --feed 'in=[[16,36,56]]' --fetch 'a;b:1'"),
            "a;b:1: int8[1,2] [[7, 32]]\n");
}

TEST_F(CommandOnTfLite, InspectShowsScalesAndZeroPoints) {
  EXPECT_THAT(Output("inspect m.tflite"),
              AllOf(HasSubstr("Inputs:\n  x:0: int8[?,3], scale 0.5, zero point -4\n"),
                    HasSubstr("Outputs:\n  a;b:1: int8[?,2], scale 2, zero point 0\n"),
                    HasSubstr("runnel run m.tflite --feed 'x:0=[[1,1,1]]' --fetch 'a;b:1'")));
  EXPECT_THAT(Output("inspect m.tflite --json --fetch 'a;b:1'"),
              HasSubstr(R"("inputs":[{"name":"x:0","dtype":"int8","shape":[-1,3],"scale":0.5,)"
                        R"("zero_point":-4}],"outputs":[{"name":"a;b:1")"));
}

TEST_F(CommandOnTfLite, BecomesAGraphDef) {
  for (const std::string command : {"freeze", "convert", "quantize"}) {
    Output(command + " m.tflite out.pbtxt");
    EXPECT_EQ(Output("run out.pbtxt" + feed_), "a_b_1: " + answer_) << command;
    EXPECT_THAT(Error(command + " m.tflite m.tflite"), HasSubstr("overwrite an input"));
  }
}

TEST_F(CommandOnTfLite, IsTimedAndDrawn) {
  EXPECT_THAT(Output("bench m.tflite --seconds 0"), HasSubstr("median"));
  EXPECT_THAT(Output("profile m.tflite --seconds 0"), HasSubstr("MatMul"));
  Output("draw m.tflite m.dot");
  EXPECT_THAT(Get("m.dot"), HasSubstr("a;b:1"));
}

TEST_F(CommandOnTfLite, ADamagedFileIsNamed) {
  Put("cut.tflite", file_.Bytes().substr(0, 100));
  EXPECT_THAT(Error("inspect cut.tflite"), HasSubstr("cut.tflite: "));
}

}  // namespace
}  // namespace runnel::test
