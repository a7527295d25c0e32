// The quick paths for common text against the libraries that do the general case.

#include <bit>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "runnel/ops/strings/class_pattern.h"
#include "runnel/ops/strings/read_number.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using Texts = std::vector<std::string>;

// Of every count of pieces up to 40, and two long ones.
Texts RandomTexts(const Texts& pieces, int count) {
  std::mt19937 random(1);
  Texts texts(count);
  for (int i = 0; i < count; ++i) {
    for (int left = i == 1 ? 5000 : i == 2 ? 300 : i % 41; left > 0; --left) {
      texts[i] += pieces[random() % pieces.size()];
    }
  }
  return texts;
}

TEST(ClassPatternTest, ReplacesWhatRe2Does) {
  Texts texts = RandomTexts({"a", "b", "Z", "7", " ", "\n", "]", "-", "^", ".", ":", "\\"}, 60);
  for (const std::string& text : RandomTexts({"a", " ", "7", "é", "€", "\xe2", "\xff"}, 30)) {
    texts.push_back(text);
  }
  const Texts classes = {"a",       ".",     "\\.+",       "\\s+",         "\\W",         "[^a-z ]",
                         "[]a]+",   "[^]a]", "[a\\]\\\\]", "[[:punct:]]+", "[[:a]",       "\\pL",
                         "\\p{N}+", "[aé]+", "[-^]",       "\\n",          "[\\x{20ac}7]"};
  const Texts others = {"ab", "a*", "a+?", "[a][b]", "[a]]", "[a]|[b]", "\\b", "^", "[!-[:a:]|7]"};
  for (const Texts& patterns : {classes, others}) {
    for (const std::string& pattern : patterns) {
      SCOPED_TRACE(pattern);
      const RE2 compiled(pattern);
      EXPECT_EQ(internal::ClassPattern::From(compiled).has_value(), patterns == classes);
      for (const char* rewrite : {"", "a", "<>"}) {
        Texts expected = texts;
        for (std::string& text : expected) RE2::GlobalReplace(&text, compiled, rewrite);
        ExpectEqual(
            RunOp("RegexReplace", {AsTensor<std::string>(texts), Tensor(pattern), Tensor(rewrite)}),
            AsTensor<std::string>(expected));
      }
    }
  }
}

template <typename T, typename Reference>
void ExpectSameNumbers(const Texts& texts, Reference read) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  for (const std::string& text : texts) {
    T value = 0, expected = 0;
    const bool is_number = read(text, &expected);
    ASSERT_EQ(internal::ReadNumber(text, value), is_number) << text;
    ASSERT_TRUE(!is_number || std::bit_cast<Bits>(value) == std::bit_cast<Bits>(expected)) << text;
  }
}

TEST(ReadNumberTest, GivesWhatAbseilDoes) {
  Texts texts = {"",     "-",    "-0",    "-0.0",       "1.",         ".5",          "+1",
                 " 1 ",  "1e99", "1e999", "1e-999",     "1e-42",      "-inf",        "nan",
                 "0x10", "1..",  "1e",    "16777217.0", "2147483648", "-2147483648", "4294967296"};
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string text = std::string(i % 7, '0') + std::to_string(random() >> random() % 64);
    if (i % 3 > 0) text.insert(random() % (text.size() + 1), i % 30 == 1 ? "e" : ".");
    texts.push_back(i % 2 ? text : "-" + text);
  }
  ExpectSameNumbers<float>(texts, absl::SimpleAtof);
  ExpectSameNumbers<double>(texts, absl::SimpleAtod);
  ExpectSameNumbers<int32_t>(texts, absl::SimpleAtoi<int32_t>);
  ExpectSameNumbers<uint32_t>(texts, absl::SimpleAtoi<uint32_t>);
  ExpectSameNumbers<int64_t>(texts, absl::SimpleAtoi<int64_t>);
  ExpectSameNumbers<uint64_t>(texts, absl::SimpleAtoi<uint64_t>);
}

TEST(StringsTest, TextsOfEveryLengthAreRightOnAnyThreads) {
  const Texts texts =
      RandomTexts({"a", "z", "A", "Z", "@", "[", "`", "{", " ", "\t", "\xc1"}, 2000);
  Texts lower, upper, stripped, joined, words, fields;
  std::vector<int32_t> characters;
  for (const std::string& text : texts) {
    lower.push_back(absl::AsciiStrToLower(text));
    upper.push_back(absl::AsciiStrToUpper(text));
    stripped.emplace_back(absl::StripAsciiWhitespace(text));
    joined.push_back(text + ", " + text);
    for (const auto word : absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
      words.emplace_back(word);
    }
    for (const auto field : absl::StrSplit(text, '@')) fields.emplace_back(field);
    for (const char byte : text) characters.push_back(byte == '\xc1' ? 0xfffd : byte);
  }
  TestGraph g;
  const Endpoint x = g.Feed(AsTensor<std::string>(texts));
  const auto second = [](Endpoint first) { return Endpoint{first.node, 1}; };
  const Endpoints fetches = {
      g.Add("StringLower", {x}),
      g.Add("StringUpper", {x}),
      g.Add("StringStrip", {x}),
      g.Add("StringJoin", {x, x}, {{"separator", ", "}}),
      second(g.Add("StringSplitV2", {x, g.Const(Tensor(""))})),
      second(g.Add("StringSplitV2", {x, g.Const(Tensor("@"))})),
      g.Add("StaticRegexReplace", {x}, {{"pattern", "^\\s+|\\s+$"}, {"rewrite", ""}}),
      second(g.Add("UnicodeDecode", {x}, {{"input_encoding", "UTF-8"}}))};
  const Tensor expected[] = {AsTensor<std::string>(lower),    AsTensor<std::string>(upper),
                             AsTensor<std::string>(stripped), AsTensor<std::string>(joined),
                             AsTensor<std::string>(words),    AsTensor<std::string>(fields),
                             AsTensor<std::string>(stripped), AsTensor<int32_t>(characters)};
  for (const int threads : {1, 3}) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto results, g.Run(fetches, {.num_threads = threads}));
    for (size_t i = 0; i < results.size(); ++i) ExpectEqual(results[i], expected[i]);
  }
}

}  // namespace
}  // namespace runnel::test
