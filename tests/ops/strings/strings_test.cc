#include <locale>
#include <string>
#include <vector>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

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

TEST(PatternTest, PrintsNothing) {
  ::testing::internal::CaptureStderr();
  RUNNEL_EXPECT_ERROR(RunOp("RegexFullMatch", {Tensor("a"), Tensor("(a")}), "missing )");
  ExpectEqual(RunOp("RegexReplace", {Tensor("a"), Tensor("a"), Tensor("\\3")}), Tensor("a"));
  RUNNEL_EXPECT_OK(RunOp("RegexReplace", {Tensor("a"), Tensor("a"), Tensor("\\x")}));
  RUNNEL_EXPECT_ERROR(RunOp("ParseTensor", {Tensor("\xff")}, {{"out_type", DT_FLOAT}}));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(DecodeRawTest, AnyByteButZeroIsTrue) {
  ExpectEqual(RunOp("DecodeRaw", {Tensor(std::string("\0\1\xf0", 3))}, {{"out_type", DT_BOOL}}),
              AsTensor<bool>({false, true, true}));
}

TEST(UnicodeTest, ReadsOnlyUtf8) {
  RUNNEL_EXPECT_ERROR(RunOp("UnicodeDecode", {Tensor("a")}, {{"input_encoding", "UTF-16"}}),
                      "UNIMPLEMENTED", "UTF-16");
}

}  // namespace
}  // namespace runnel::test
