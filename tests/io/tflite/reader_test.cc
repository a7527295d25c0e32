#include "runnel/io/tflite/reader.h"

#include <sys/mman.h>

#include <cmath>
#include <cstring>

#include "gmock/gmock.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/testing/expect_status.h"
#include "tests/io/tflite/test_file.h"

namespace runnel::internal::tflite {
namespace {

using schema::Builtin;
using schema::TensorType;

class TfLiteReader : public testing::Test {
 protected:
  absl::StatusOr<TfLiteModel> Parse() const {
    return ParseTfLite(file_.Bytes(), GlobalOpRegistry());
  }

  static const NodeDef& Weights(const TfLiteModel& model) {
    return *std::ranges::find_if(model.meta_graph.graph_def().node(), [](const NodeDef& node) {
      return node.op() == "Const" && node.attr().at("dtype").type() == DT_INT8;
    });
  }

  static std::string Content(const NodeDef& node) {
    return node.attr().at("value").tensor().tensor_content();
  }

  TestFile file_ = QuantizedDenseLayer();
  TestTensor& weights_ = file_.subgraphs[0].tensors[1];
  TestOperator& layer_ = file_.subgraphs[0].operators[0];
};

TEST_F(TfLiteReader, WritesAQuantizedLayerAsAFloatOneBetweenConversions) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const TfLiteModel model, Parse());
  std::vector<std::string> ops;
  for (const NodeDef& node : model.meta_graph.graph_def().node()) {
    if (node.op() != "Const") ops.push_back(node.op());
  }
  EXPECT_THAT(ops, testing::ElementsAre("Placeholder", "Cast", "Sub", "Mul", "Cast", "Mul",
                                        "MatMul", "RealDiv", "Round", "ClipByValue", "Cast"));
  EXPECT_EQ(Content(Weights(model)), "\1\4\2\5\3\6");
}

TEST_F(TfLiteReader, FindsTensorsByTheirWholeNames) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const TfLiteModel model, Parse());
  EXPECT_EQ(model.tensors.at("x:0").name, "x:0");
  EXPECT_EQ(model.tensors.at("x:0").scale, 0.5);
  EXPECT_EQ(model.tensors.at("x:0").zero_point, -4);
  EXPECT_EQ(model.tensors.at("a;b:1").name, "a_b_1:0");
}

TEST_F(TfLiteReader, GivesAFileWithoutSignaturesOneWhoseBatchMayChange) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const TfLiteModel model, Parse());
  const TensorInfo& x = model.meta_graph.signature_def().at("serving_default").inputs().at("x:0");
  EXPECT_EQ(x.dtype(), DT_INT8);
  EXPECT_EQ(PartialShape(x.tensor_shape()).DebugString(), "[?,3]");
}

TEST_F(TfLiteReader, GivesEachSignatureItsOwnSubgraph) {
  file_.subgraphs.push_back(file_.subgraphs[0]);
  file_.signatures = {{"first", 0, 0, 2}, {"second", 1, 0, 2}};
  RUNNEL_ASSERT_OK_AND_ASSIGN(const TfLiteModel model, Parse());
  const auto& signatures = model.meta_graph.signature_def();
  EXPECT_EQ(signatures.size(), 2);
  EXPECT_EQ(signatures.at("first").inputs().at("in").name(), "x:0");
  EXPECT_EQ(signatures.at("second").inputs().at("in").name(), "x_1:0");
  file_.signatures[1].output = 1;
  RUNNEL_EXPECT_ERROR(Parse(), "signature has tensor 1", "no value");
}

TEST_F(TfLiteReader, ReadsBytesAtAnyAddress) {
  const std::string shifted = " " + file_.Bytes();
  RUNNEL_EXPECT_OK(ParseTfLite(absl::string_view(shifted).substr(1), GlobalOpRegistry()));
}

TEST_F(TfLiteReader, ReadsBuffersPastFourGigabytes) {
  constexpr size_t kOffset = size_t{1} << 32, kSize = kOffset + 6;
  file_.buffers[1] = {.offset = kOffset, .size = 6};
  RUNNEL_EXPECT_ERROR(Parse(), "6 bytes at offset 4294967296", "past the end");
  // Only the pages that are touched take memory.
  void* pages = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  char* bytes = static_cast<char*>(pages);
  std::ranges::copy(file_.Bytes(), bytes);
  std::ranges::copy(std::string("abcdef"), bytes + kOffset);
  const absl::StatusOr<TfLiteModel> model = ParseTfLite({bytes, kSize}, GlobalOpRegistry());
  munmap(pages, kSize);
  RUNNEL_ASSERT_OK(model);
  EXPECT_EQ(Content(Weights(*model)), "adbecf");
}

TEST_F(TfLiteReader, NamesAllMissingOperatorsAtOnce) {
  file_.subgraphs.push_back({.operators = {{Builtin::SKIP_GRAM},
                                           {Builtin::SKIP_GRAM},
                                           {static_cast<Builtin>(999)},
                                           {.code = Builtin::CUSTOM, .custom_name = "Mine"},
                                           {.code = Builtin::CUSTOM, .custom_name = "FlexErf"},
                                           {.code = Builtin::CUSTOM, .custom_name = "FlexNone"}}});
  RUNNEL_EXPECT_ERROR(Parse(), "4 operators", "FlexNone, Mine, SKIP_GRAM, builtin operator 999");
  EXPECT_TRUE(absl::IsUnimplemented(Parse().status()));
}

TEST_F(TfLiteReader, RefusesAFileThatIsCutShort) {
  const std::string bytes = file_.Bytes();
  RUNNEL_EXPECT_ERROR(ParseTfLite("", GlobalOpRegistry()), "not a .tflite file");
  // The last bytes are padding.
  for (size_t size = 8; size + 8 < bytes.size(); ++size) {
    RUNNEL_EXPECT_ERROR(ParseTfLite(bytes.substr(0, size), GlobalOpRegistry()), "verifier");
  }
}

TEST_F(TfLiteReader, RefusesIndicesOutOfRange) {
  layer_.inputs[0] = 7;
  RUNNEL_EXPECT_ERROR(Parse(), "operator 0 (FULLY_CONNECTED)", "no tensor 7", "count is 3");
  layer_.inputs = {0};
  RUNNEL_EXPECT_ERROR(Parse(), "input 1 is missing");
  weights_.buffer = 2;
  RUNNEL_EXPECT_ERROR(Parse(), "tensor 1 (\"w\")", "no buffer 2");
  file_.subgraphs.clear();
  RUNNEL_EXPECT_ERROR(Parse(), "no subgraph 0");
}

TEST_F(TfLiteReader, RefusesATensorThatIsReadBeforeItIsWritten) {
  layer_.inputs[0] = 2;
  RUNNEL_EXPECT_ERROR(Parse(), "\"a;b:1\"", "read before");
}

TEST_F(TfLiteReader, RefusesAShapeThatItsBufferDoesNotFill) {
  weights_.shape = {2, 1 << 30};
  RUNNEL_EXPECT_ERROR(Parse(), "\"w\"", "needs 2147483648 bytes", "has 6");
  weights_.shape = {2, -1};
  RUNNEL_EXPECT_ERROR(Parse(), "\"w\"", "must be known", "[2,?]");
}

TEST_F(TfLiteReader, RefusesBadScales) {
  weights_.axis = 1;
  RUNNEL_EXPECT_ERROR(Parse(), "2 scales for axis 1", "[2,3]");
  weights_.zero_points = {0, 300};
  RUNNEL_EXPECT_ERROR(Parse(), "zero point 300", "int8");
  weights_.scales[0] = NAN;
  RUNNEL_EXPECT_ERROR(Parse(), "scale must be finite");
  weights_.zero_points = {0, 0, 0};
  RUNNEL_EXPECT_ERROR(Parse(), "2 scales", "3 zero points");
}

TEST_F(TfLiteReader, RefusesAResultOfAnotherType) {
  layer_ = {Builtin::RANK, {0}, {2}};
  RUNNEL_EXPECT_ERROR(Parse(), "\"a;b:1\"", "type int8", "given int32");
}

TEST_F(TfLiteReader, RefusesBadSparseWeights) {
  weights_.segments = {0, 3, 6};
  weights_.columns = {0, 1, 2, 0, 1, 2};
  RUNNEL_EXPECT_OK(Parse());
  weights_.columns[5] = 3;
  RUNNEL_EXPECT_ERROR(Parse(), "no sparse position 3");
  weights_.segments = {0, 3, 7};
  RUNNEL_EXPECT_ERROR(Parse(), "from 3 to 7 of 6");
  weights_.segments = {0, 3, 4};
  RUNNEL_EXPECT_ERROR(Parse(), "4 positions", "6 bytes");
  weights_.shape = {2, 1 << 30};
  RUNNEL_EXPECT_ERROR(Parse(), "256 times its size");
}

TEST_F(TfLiteReader, RefusesDamagedCustomOptions) {
  layer_ = {Builtin::CUSTOM, {0}, {2}, 0, "FlexNeg", {9, 40, 1}};
  RUNNEL_EXPECT_ERROR(Parse(), "FlexNeg", "3 bytes of options");
}

TEST_F(TfLiteReader, RefusesRecursionAndDeepNesting) {
  const auto calling = [](int callee) {
    return TestSubgraph{{{"a", {}, TensorType::BOOL}, {"b", {}, TensorType::BOOL}},
                        {{Builtin::IF, {0, 0}, {1}, callee}},
                        {0},
                        {1}};
  };
  file_.subgraphs = {calling(1), calling(2), calling(1)};
  RUNNEL_EXPECT_ERROR(Parse(), "subgraph 1 calls itself");
  file_.subgraphs.clear();
  for (int i = 1; i < 50; ++i) file_.subgraphs.push_back(calling(i));
  RUNNEL_EXPECT_ERROR(Parse(), "nested 32 deep");
}

}  // namespace
}  // namespace runnel::internal::tflite
