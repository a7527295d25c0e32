// A command never loses its inputs, its other outputs or the fields of a model.

#include "gmock/gmock.h"
#include "runnel/tests/cli/command_fixture.h"

namespace runnel::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf, testing::HasSubstr;

TEST_F(Command, TheModelIsNeverOverwrittenUnderAnyName) {
  fs::create_directory("folder");
  fs::create_symlink("m.pbtxt", "link.dot");
  fs::create_hard_link("m.pbtxt", "hard.dot");
  fs::create_directory_symlink("..", "folder/up");
  for (const std::string command :
       {"run m.pbtxt --fetch w=", "bench m.pbtxt --seconds 0 --fetch w=", "convert m.pbtxt ",
        "profile m.pbtxt --seconds 0 --trace ", "freeze m.pbtxt ", "draw m.pbtxt ",
        "freeze link.dot "}) {
    for (const std::string name :
         {"m.pbtxt", "folder/../m.pbtxt", "folder/up/m.pbtxt", "link.dot", "hard.dot"}) {
      EXPECT_THAT(Error(command + name), AllOf(HasSubstr(name), HasSubstr("overwrite an input")));
      ASSERT_EQ(Get("m.pbtxt"), kScale) << command << name;
    }
  }
}

TEST_F(Command, AFeedIsNeverOverwritten) {
  Output("run m.pbtxt --feed x=[[1,2]] --fetch x=x.npy --fetch x=x.pb");
  const std::string array = Get("x.npy");
  for (const char* words :
       {"run m.pbtxt --feed x=x.npy --fetch y=./x.npy", "run m.pbtxt --feed x=x.pb --fetch y=x.pb",
        "run m.pbtxt --feed x=@x.npy --fetch y=x.npy",
        "profile m.pbtxt --feed x=x.npy --trace x.npy"}) {
    EXPECT_THAT(Error(words), HasSubstr("overwrite an input, the feed x."));
  }
  EXPECT_EQ(Get("x.npy"), array);
}

TEST_F(Command, AFileThatTheGraphReadsIsNeverOverwritten) {
  const std::string read = "node { name: 'y' op: 'ReadFile' input: 'x' }";
  Put("fed.pbtxt", Input("x", "DT_STRING") + read);
  Put("fixed.pbtxt", read + R"(
    node { name: "x" op: "Const" attr { key: "dtype" value { type: DT_STRING } }
      attr { key: "value" value { tensor { dtype: DT_STRING string_val: "note.pb" } } } })");
  Put("note.pb", "hello");
  fs::create_symlink("note.pb", "link.pb");
  fs::create_hard_link("note.pb", "hard.pb");
  for (const std::string command :
       {R"(run fed.pbtxt --feed 'x="note.pb"' --fetch y=)",
        "bench fixed.pbtxt --seconds 0 --fetch y=", "profile fixed.pbtxt --seconds 0 --trace ",
        "freeze fixed.pbtxt "}) {
    for (const std::string name : {"note.pb", "./link.pb", "hard.pb"}) {
      EXPECT_THAT(Error(command + name + " --allow-read ."), HasSubstr("overwrite an input"));
      ASSERT_EQ(Get(name), "hello") << command << name;
    }
    Output(command + "other.pb --allow-read .");
  }
}

TEST_F(Command, TwoOutputsNeverShareAFile) {
  fs::create_symlink("new.npy", "dangling.npy");
  Put("old.npy", "old");
  fs::create_hard_link("old.npy", "hard.npy");
  for (const std::string outputs :
       {"y=new.npy --fetch w=new.npy", "y=new.npy --fetch w=./new.npy", "y=new.npy --trace new.npy",
        "y=dangling.npy --fetch w=new.npy", "y=old.npy --fetch w=hard.npy"}) {
    EXPECT_THAT(Error("profile m.pbtxt --seconds 0 --fetch " + outputs), HasSubstr("two outputs"));
  }
  EXPECT_FALSE(fs::exists("new.npy"));
  EXPECT_EQ(Get("old.npy"), "old");
  Output("run m.pbtxt --feed x=[[1,2]] --fetch y=/dev/null --fetch w=/dev/null --fetch x=old.npy");
}

TEST_F(CommandOnSavedModel, NoFileOfTheModelIsOverwritten) {
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator("m")) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  ASSERT_GE(files.size(), 4);
  for (const std::string& file : files) {
    for (const std::string command :
         {"freeze m ", "convert m/ ", "bench m/saved_model.pb --fetch ids="}) {
      EXPECT_THAT(Error(command + file), HasSubstr("overwrite an input")) << command << file;
    }
  }
  Output("freeze m m/frozen.pb");
}

TEST_F(CommandOnSavedModel, OnlyConvertWritesTheModelsOtherName) {
  Output("convert m m/saved_model.pbtxt");
  Output("convert m/saved_model.pbtxt m/saved_model.pb");
  fs::remove("m/saved_model.pb");
  EXPECT_THAT(Error("freeze m m/saved_model.pb"), HasSubstr("overwrite an input"));
  EXPECT_FALSE(fs::exists("m/saved_model.pb"));
}

TEST_F(Command, ConvertKeepsEveryFieldOfATensorFlow2Model) {
  for (const char* name : {"tables", "keras_dense_export", "keras_lstm_save"}) {
    const fs::path model = start_ / "tests/conformance/models" / name / "saved_model";
    Output("convert " + model.native() + " direct.pb");
    Output("convert " + model.native() + " text.pbtxt");
    Output("convert text.pbtxt back.pb");
    EXPECT_THAT(Get("text.pbtxt"), HasSubstr("bare_concrete_function {")) << name;
    EXPECT_TRUE(Get("back.pb") == Get("direct.pb")) << name;
  }
}

TEST_F(Command, ConvertDropsAFieldOnlyIfToldTo) {
  Put("newer.pbtxt", "node { name: 'a' cost: 3 }");
  Put("newer.pb",
      "\x0a\x05\x0a\x01"
      "a"
      "\x78\x03");
  Put("model.pbtxt", "meta_graphs { object_graph_def { nodes { colour: 1 } } }");
  Put("model.pb", "\x08\x01\x12\x02\x78\x03");
  for (const auto& [files, field] : std::vector<std::pair<std::string, std::string>>{
           {"newer.pbtxt out.pb", "NodeDef has no field \"cost\""},
           {"newer.pbtxt out.pbtxt", "newer.pbtxt:1:"},
           {"newer.pb out.pbtxt", "GraphDef.node[0] has the unknown field number 15"},
           {"model.pbtxt out.pb", "\"colour\""},
           {"model.pb out.pbtxt", "SavedModel.meta_graphs[0] has"}}) {
    EXPECT_THAT(Error("convert " + files),
                AllOf(HasSubstr(field), HasSubstr("--drop-unknown-fields")));
    EXPECT_FALSE(fs::exists("out.pb") || fs::exists("out.pbtxt"));
    Output("convert --drop-unknown-fields " + files);
    EXPECT_TRUE(fs::remove("out.pb") || fs::remove("out.pbtxt"));
  }
  Output("convert newer.pb out.pb");
  EXPECT_EQ(Get("out.pb"), Get("newer.pb"));
}

TEST_F(Command, ATensorProtoThatWouldChangeValueIsRefused) {
  Put("t.pbtxt", "dtype: DT_INT64 int_val: 3");
  EXPECT_THAT(Error(Echo("DT_INT64", "t.pbtxt")),
              HasSubstr("belong in int64_val, but it has int_val"));
  Put("t.pbtxt", "dtype: DT_UINT8 int_val: 300");
  EXPECT_THAT(Error(Echo("DT_UINT8", "t.pbtxt")), HasSubstr("uint8 cannot hold 300"));
  Put("t.pbtxt", "dtype: DT_QINT8 int_val: 128");
  EXPECT_THAT(Error(Echo("DT_QINT8", "t.pbtxt")), HasSubstr("qint8 cannot hold 128"));
  Put("t.pbtxt", "dtype: DT_FLOAT values: 3");
  EXPECT_THAT(Error(Echo("DT_FLOAT", "t.pbtxt")), HasSubstr("no field \"values\""));
  Put("t.pbtxt", "dtype: DT_INT8 int_val: -128");
  EXPECT_EQ(Output(Echo("DT_INT8", "t.pbtxt")), "x: int8[] -128\n");
}

}  // namespace
}  // namespace runnel::test
