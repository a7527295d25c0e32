// Text files as editors and Windows save them, and numbers in a locale with a decimal comma.

#include <clocale>
#include <cstdlib>
#include <filesystem>
#include <locale>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "runnel/io/checkpoint/checkpoint_access.h"
#include "runnel/io/checkpoint/checkpoint_list.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/io/tensor_file.h"
#include "runnel/ops/tables/vocabulary.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

using test::AsTensor;
using test::ExpectEqual;
using test::RunOp;
using testing::HasSubstr;
using EditedText = test::InScratchFolder;

constexpr char kMark[] = "\xef\xbb\xbf";

// Forms of a text message that mean the same.
std::vector<std::string> Resaved(const std::string& text) {
  return {text, kMark + absl::StrReplaceAll(text, {{"\n", "\r\n"}}),
          absl::StrReplaceAll(text, {{"\n", " # Größe\r"}}),
          kMark + ("# A title.\r\n\r\n\t" + absl::StrReplaceAll(text, {{" ", "\t"}})),
          text.substr(0, text.size() - 1)};
}

// ASCII text in both byte orders, each with its byte-order mark.
std::vector<std::string> InUtf16(const std::string& text) {
  std::string little, big;
  for (const char c : text) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  return {"\xff\xfe" + little, "\xfe\xff" + big};
}

absl::StatusOr<Tensor> SecondColumn(const std::string& text) {
  Tensor keys, values;
  RUNNEL_RETURN_IF_ERROR(
      internal::ParseVocabulary(text, {{0, DT_STRING}, {1, DT_FLOAT}}, keys, values));
  return values;
}

TEST_F(EditedText, ATensorReadsTheSame) {
  for (const std::string& text : Resaved("dtype: DT_FLOAT\nfloat_val: 1.5\n")) {
    Put("żółw.PbTxt", text);
    ExpectEqual(ReadTensor("żółw.PbTxt"), Tensor(1.5f));
  }
}

TEST_F(EditedText, ASavedModelIsKnownAndReadsTheSame) {
  for (const std::string& text : Resaved("meta_graphs {\ngraph_def { node { name: 'ż' } }\n}\n")) {
    Put("MODÈLE.PBTXT", text);
    EXPECT_TRUE(IsSavedModel("MODÈLE.PBTXT")) << text;
    MetaGraphDef model;
    RUNNEL_ASSERT_OK(ReadMetaGraphDefFromSavedModel("MODÈLE.PBTXT", {}, &model));
    EXPECT_EQ(model.graph_def().node(0).name(), "ż");
  }
}

TEST_F(EditedText, AListOfCheckpointsMayHaveWindowsPaths) {
  const std::string list = R"(model_checkpoint_path: "C:\\runs\\ż-1"
all_model_checkpoint_paths: "C:\\runs\\ż-1"
)";
  RUNNEL_ASSERT_OK(WriteCheckpoint("ż-1", {{"v", Tensor(1)}}));
  for (const std::string& text : Resaved(list)) {
    Put("checkpoint", text);
    EXPECT_EQ(LatestCheckpoint(".").value_or(""), "./ż-1") << text;
  }
  RUNNEL_ASSERT_OK(WriteCheckpoint("ż-2", {{"v", Tensor(2)}}));
  RUNNEL_ASSERT_OK(internal::WriteListedCheckpoint("ż-2", {{"v", Tensor(1)}}, /*max_to_keep=*/1));
  EXPECT_FALSE(std::filesystem::exists("ż-1.index"));
}

TEST_F(EditedText, Utf16IsNamedAsTheCause) {
  GraphDef graph;
  SavedModel model;
  for (const std::string& text : InUtf16("node\t1\r\n")) {
    for (const char* name : {"a.pbtxt", "saved_model.pbtxt", "checkpoint"}) Put(name, text);
    RUNNEL_EXPECT_ERROR(ReadGraph("a.pbtxt", &graph), "a.pbtxt: ", "UTF-16");
    RUNNEL_EXPECT_ERROR(ReadTensor("a.pbtxt"), "a.pbtxt: ", "UTF-16");
    RUNNEL_EXPECT_ERROR(ReadSavedModel(".", &model), "saved_model.pbtxt: ", "UTF-16");
    RUNNEL_EXPECT_ERROR(LatestCheckpoint("."), "checkpoint: ", "UTF-16");
    RUNNEL_EXPECT_ERROR(SecondColumn(text), "UTF-16");
  }
}

// German, for both C and C++. It is compiled from the sources in the package `locales`.
class DecimalComma : public test::InScratchFolder {
 protected:
  void SetUp() override {
    ASSERT_EQ(std::system("localedef -i de_DE -f ISO-8859-1 ./comma"), 0);
    setenv("LOCPATH", std::filesystem::current_path().c_str(), 1);
    // With LOCPATH set, glibc 2.36 leaks when std::locale is given a name.
    std::locale::global(std::locale(std::locale::classic(), new Punctuation));
    ASSERT_NE(std::setlocale(LC_ALL, "comma"), nullptr);
    ASSERT_EQ(std::to_string(1.5), "1,500000");
  }
  ~DecimalComma() override {
    unsetenv("LOCPATH");
    std::locale::global(std::locale::classic());
  }

 private:
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
};

TEST_F(DecimalComma, ChangesNoNumberThatIsReadOrWritten) {
  const Tensor floats = AsTensor<float>({1234.5f, 1.f / 3}),
               doubles = AsTensor<double>({1234.5, 1. / 3});
  for (const Tensor& tensor : {floats, doubles}) {
    RUNNEL_ASSERT_OK(WriteTensor("t.pbtxt", tensor));
    EXPECT_THAT(Get("t.pbtxt"), HasSubstr("_val: 1234.5\n"));
    ExpectEqual(ReadTensor("t.pbtxt"), tensor);
    EXPECT_THAT(tensor.DebugString(), HasSubstr("[1234.5, 0.333"));
  }
  RUNNEL_ASSERT_OK(WriteTensor("t.npy", Tensor(DT_INT8, {12345})));
  EXPECT_THAT(Get("t.npy"), HasSubstr("(12345,)"));
  EXPECT_EQ(internal::Text(1234.5, " ", 12345), "1234.5 12345");

  ExpectEqual(SecondColumn("ä\t1234.5"), AsTensor<float>({1234.5f}));
  RUNNEL_EXPECT_ERROR(SecondColumn("ä\t0,5"), "line 1", "\"0,5\"");

  ExpectEqual(RunOp("StringFormat", {floats}), Tensor("[1234.5 0.333333343]"));
  ExpectEqual(RunOp("StringFormat", {doubles}), Tensor("[1234.5 0.33333333333333331]"));
  ExpectEqual(RunOp("AsString", {Tensor(1234.5f)}), Tensor("1234.500000"));
  ExpectEqual(RunOp("StringToNumber", {Tensor("1234.5")}), Tensor(1234.5f));
  ExpectEqual(RunOp("DecodeCSV", {Tensor("1234.5"), AsTensor<float>({0})}), Tensor(1234.5f));
  // In this locale, tolower takes the first byte of "Ä" for a capital letter.
  ExpectEqual(RunOp("StringLower", {Tensor("ÄB")}), Tensor("Äb"));
}

}  // namespace
}  // namespace runnel
