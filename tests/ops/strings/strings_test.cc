#include <chrono>
#include <locale>
#include <random>
#include <string>
#include <vector>

#include "re2/re2.h"
#include "runnel/proto/tensor.pb.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

Tensor Strings(const std::vector<std::string>& strings) { return AsTensor<std::string>(strings); }

TEST(NumberTextTest, IgnoresTheGlobalLocale) {
  struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale(), new DecimalComma));
  ExpectEqual(RunOp("AsString", {Tensor(1234.5f)}, {{"precision", 1}}), Tensor("1234.5"));
  ExpectEqual(RunOp("StringToNumber", {Tensor("1234.5")}), Tensor(1234.5f));
  RUNNEL_EXPECT_ERROR(RunOp("StringToNumber", {Tensor("1234,5")}), "\"1234,5\"", "float");
  std::locale::global(before);
}

TEST(NumberTextTest, CsvLinesMayKeepTheirEndings) {
  const Tensor lines = Strings({"1,a\r\n", "2,\"b\"\r", "3,\n"});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto columns,
                              RunOpOutputs("DecodeCSV", {lines, Tensor(0), Tensor("none")}));
  ExpectEqual(columns[0], AsTensor<int32_t>({1, 2, 3}));
  ExpectEqual(columns[1], Strings({"a", "b", "none"}));
}

TEST(StringsTest, RefusesAttrsThatAskForEndlessText) {
  RUNNEL_EXPECT_ERROR(RunOp("AsString", {Tensor(1)}, {{"width", 1 << 30}}), "width", "65536");
  RUNNEL_EXPECT_ERROR(RunOp("StringNGrams", {Strings({"a"}), AsTensor<int64_t>({0, 1})},
                            {{"separator", " "},
                             {"ngram_widths", std::vector<int64_t>{1 << 30}},
                             {"left_pad", "<"},
                             {"right_pad", ">"},
                             {"pad_width", -1},
                             {"preserve_short_sequences", false}}),
                      "ngram_widths", "4096");
}

TEST(StringsTest, SplitsAtASeparatorThatOverlapsItself) {
  const std::string half(1000, 'a');
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const auto tokens,
      RunOpOutputs("StringSplitV2", {Strings({half + half + "bc"}), Tensor(half + "b")}));
  EXPECT_TRUE(internal::SameBits(tokens[1], Strings({half, "c"})));
}

TEST(PatternTest, PrintsNothing) {
  ::testing::internal::CaptureStderr();
  RUNNEL_EXPECT_ERROR(RunOp("RegexFullMatch", {Tensor("a"), Tensor("(a")}), "missing )");
  ExpectEqual(RunOp("RegexReplace", {Tensor("a"), Tensor("a"), Tensor("\\3")}), Tensor("a"));
  RUNNEL_EXPECT_OK(RunOp("RegexReplace", {Tensor("a"), Tensor("a"), Tensor("\\x")}));
  RUNNEL_EXPECT_ERROR(RunOp("ParseTensor", {Tensor("\xff")}, {{"out_type", DT_FLOAT}}));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(PatternTest, AReplacementGivesWhatRe2Does) {
  // Characters of each length, then a surrogate, overlong forms, one past the last, and fragments.
  const std::vector<std::string> pieces = {"a",
                                           "a",
                                           "b",
                                           " ",
                                           "\n",
                                           "é",
                                           "€",
                                           "𝄞",
                                           "\xed\xa0\x80",
                                           "\xc0\x80",
                                           "\xe0\x80\x80",
                                           "\xf4\x90\x80\x80",
                                           "\xe2",
                                           "\x82",
                                           "\xff"};
  std::mt19937 random(1);
  std::vector<std::string> texts(200);
  for (std::string& text : texts) {
    for (size_t left = random() % 8; left > 0; --left) text += pieces[random() % pieces.size()];
  }
  for (const char* pattern :
       {"", "a*", "a*?", "(a)|b*", "a*b|a", "^", "$", "(?m)^a?", "\\b", "(.)", "\\C?", "x"}) {
    const RE2 compiled(pattern, RE2::Quiet);
    for (const char* rewrite : {"", "-", "<\\0\\\\>", "\\1\\1", "\\9", "-\\x"}) {
      SCOPED_TRACE(internal::Text(pattern, " to ", rewrite));
      std::vector<std::string> expected = texts;
      for (std::string& text : expected) RE2::GlobalReplace(&text, compiled, rewrite);
      ExpectEqual(RunOp("RegexReplace", {Strings(texts), Tensor(pattern), Tensor(rewrite)}),
                  Strings(expected));
      expected = texts;
      for (std::string& text : expected) RE2::Replace(&text, compiled, rewrite);
      ExpectEqual(RunOp("RegexReplace", {Strings(texts), Tensor(pattern), Tensor(rewrite)},
                        {{"replace_global", false}}),
                  Strings(expected));
    }
  }
}

TEST(PatternTest, ADeadlineStopsAQuadraticReplacement) {
  TestGraph g;
  const Endpoint replaced = g.Add("StaticRegexReplace", {g.Feed(Tensor(std::string(1 << 20, 'a')))},
                                  {{"pattern", "a*b|a"}, {"rewrite", "x"}});
  const auto deadline = RunOptions::Clock::now() + std::chrono::milliseconds(300);
  RUNNEL_EXPECT_ERROR(g.Run({replaced}, {}, {.deadline = deadline}), "DEADLINE_EXCEEDED");
  EXPECT_TRUE(RunOptions::Clock::now() < deadline + std::chrono::seconds(20));
}

TEST(ParseTensorTest, LimitsTheBytesOfRepeatedValues) {
  const auto parse = [](const Tensor& values, int64_t elements) {
    TensorProto proto;
    values.AsProtoField(&proto);
    proto.mutable_tensor_shape()->mutable_dim(0)->set_size(elements);
    return RunOp("ParseTensor", {Tensor(proto.SerializeAsString())},
                 {{"out_type", values.dtype()}});
  };
  const Tensor one = AsTensor<float>({1});
  ExpectEqual(parse(one, 3), AsTensor<float>({1, 1, 1}));
  RUNNEL_EXPECT_OK(parse(one, 1 + (16 << 20)).status());
  RUNNEL_EXPECT_ERROR(parse(one, 2 + (16 << 20)).status(), "[16777218]", "67108864");
  RUNNEL_EXPECT_ERROR(parse(Tensor(DT_INT8, {0}), 1 + (64 << 20)).status(), "67108864");
  RUNNEL_EXPECT_ERROR(parse(Strings({""}), 4 << 20).status(), "67108864");
  const std::string megabyte(1 << 20, 'x');
  RUNNEL_EXPECT_OK(parse(Strings({megabyte, ""}), 100).status());
  RUNNEL_EXPECT_ERROR(parse(Strings({"", megabyte}), 100).status(), "67108864");
  RUNNEL_EXPECT_ERROR(parse(one, -1).status());
}

TEST(DecodeRawTest, AnyByteButZeroIsTrue) {
  ExpectEqual(RunOp("DecodeRaw", {Tensor(std::string("\0\1\xf0", 3))}, {{"out_type", DT_BOOL}}),
              AsTensor<bool>({false, true, true}));
}

TEST(UnicodeTest, RefusesAnEncodingThatNeedsTables) {
  RUNNEL_EXPECT_ERROR(RunOp("UnicodeDecode", {Tensor("a")}, {{"input_encoding", "Shift-JIS"}}),
                      "UNIMPLEMENTED", "Shift-JIS");
}

}  // namespace
}  // namespace runnel::test
