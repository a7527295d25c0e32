// A vocabulary gives the ids that the model was trained with.

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/models/model_export.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel::test {
namespace {

const std::string kMark = "\xef\xbb\xbf";

class VocabularyFile : public InScratchFolder {
 protected:
  VocabularyFile() {
    AddOp(root_.WithOpName("fill"), "InitializeTableFromTextFileV2", {table_, path_},
          {{"key_index", -2}, {"value_index", -1}});
  }

  // Exports a model that reads `text` into "m", and gives the ids that it had before that.
  absl::StatusOr<Tensor> Export(const std::string& text, const Tensor& words) {
    Put("words.txt", text);
    const ClientSession session(root_, {.readable_folders = {"."}});
    std::vector<Tensor> results;
    RUNNEL_RETURN_IF_ERROR(session.session().Run({}, {}, {"fill"}, nullptr));
    RUNNEL_RETURN_IF_ERROR(session.Run({{words_, words}}, {ids_}, &results));
    RUNNEL_RETURN_IF_ERROR(ExportSavedModel(
        session, "m", {{.inputs = {{"words", words_}}, .outputs = {{"ids", ids_}}}}));
    return results[0];
  }

  static absl::StatusOr<Tensor> LoadedIds(const Tensor& words) {
    RUNNEL_ASSIGN_OR_RETURN(const SavedModelBundleLite model, LoadSavedModel("m"));
    RUNNEL_ASSIGN_OR_RETURN(auto outputs, model.Run({{"words", words}}));
    return outputs["ids"];
  }

  const Scope root_ = Scope::NewRootScope();
  const Output path_ = ops::Const(root_, "words.txt");
  const Output table_ =
      AddOp(root_, "HashTableV2", {}, {{"key_dtype", DT_STRING}, {"value_dtype", DT_INT64}})
          .output(0);
  const Output words_ = AddOp(root_, "Placeholder", {}, {{"dtype", DT_STRING}}).output(0);
  const Output ids_ =
      AddOp(root_, "LookupTableFindV2", {table_, words_, ops::Const(root_, int64_t{-1})}).output(0);
};

TEST_F(VocabularyFile, KeepsACarriageReturnInsideAToken) {
  const Tensor words = AsTensor<std::string>({"a\rb", "ab", "\r", "c"});
  ExpectEqual(Export("a\rb\nab\r\n\r\r\nc\r", words), AsTensor<int64_t>({0, 1, 2, 3}));
  ExpectEqual(LoadedIds(words), AsTensor<int64_t>({0, 1, 2, 3}));
}

TEST_F(VocabularyFile, IsExportedAsItWasUnderstood) {
  const Tensor words = AsTensor<std::string>({"a", "b"});
  for (const std::string& text : {kMark + "a\nb\n\n\r\n", std::string("a\rb\r")}) {
    ExpectEqual(Export(text, words), AsTensor<int64_t>({0, 1}));
    ExpectEqual(LoadedIds(words), AsTensor<int64_t>({0, 1}));
    EXPECT_EQ(Get("m/assets/words.txt"), "a\nb\n");
  }
}

// The expected values are TensorFlow 2.19's.
TEST_F(VocabularyFile, AsAnAssetIsReadByteForByte) {
  const Tensor words = AsTensor<std::string>({"a", kMark + "a", "b", "a\rb", "\xff\xfe"});
  std::filesystem::copy(start_ / "tests/conformance/models/tables/saved_model", "m",
                        std::filesystem::copy_options::recursive);
  const std::string path = std::filesystem::directory_iterator("m/assets")->path();
  const auto ids_with = [&](const std::string& asset) {
    std::filesystem::remove(path);
    Put(path, asset);
    return LoadedIds(words);
  };
  ExpectEqual(ids_with(kMark + "a\r\na\r\nb\n\r"), AsTensor<int64_t>({1, 0, 2, -1, -1}));
  ExpectEqual(ids_with("a\rb\r"), AsTensor<int64_t>({-1, -1, -1, 0, -1}));
  ExpectEqual(ids_with("\xff\xfe\nb"), AsTensor<int64_t>({-1, -1, 1, -1, 0}));
  RUNNEL_EXPECT_ERROR(ids_with("a\nb\n\n"), "m/assets/", "line 3 is empty");
}

TEST_F(VocabularyFile, InAnExportThatCopiedItUntidiedIsTidied) {
  const Tensor words = AsTensor<std::string>({"a", "b"});
  RUNNEL_ASSERT_OK(Export("a", words));
  Put("m/assets/words.txt", kMark + "a\r\nb\r\n\r\n");
  ExpectEqual(LoadedIds(words), AsTensor<int64_t>({0, 1}));
}

}  // namespace
}  // namespace runnel::test
