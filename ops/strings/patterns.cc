// Regular expressions, in RE2's syntax. One search takes time in proportion to the text. A global
// replacement searches once for each match, and each search may read to the end, so it can take
// time in the square of the text's length.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/ascii.h"
#include "re2/re2.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/strings/class_pattern.h"
#include "runnel/ops/strings/compiled_pattern.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

absl::Status PatternShape(ShapeContext& c) {
  if (c.num_inputs() > 1) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "pattern"));
  if (c.num_inputs() > 2) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "rewrite"));
  return UnchangedShape(c);
}

// The static ops have as an attr what the others have as an input.
const std::string& InputOrAttr(const KernelSetup& s, int input, absl::string_view attr) {
  return input < s.num_inputs() ? s.constant(input)->scalar<std::string>()()
                                : s.attr(attr).String();
}

// Kernels for all shapes share one, and with it the automata that it builds as it matches.
absl::StatusOr<std::shared_ptr<const CompiledPattern>> CompilePattern(KernelSetup& s) {
  const std::string& pattern = InputOrAttr(s, 1, "pattern");
  const auto shared = s.Shared<std::unique_ptr<CompiledPattern>>(
      "RE2 " + pattern, {}, [&] { return std::make_unique<CompiledPattern>(pattern); });
  const CompiledPattern::Loan loan(**shared);
  if (loan->ok()) return std::shared_ptr<const CompiledPattern>(shared, shared->get());
  return InvalidArgument("the pattern ", QuotedExcerpt(pattern), " is invalid: ", loan->error());
}

// Where RE2's automaton outgrows its cache, each byte may step through the whole program.
void NoteSearch(const RE2& pattern, size_t bytes) {
  NoteWork(static_cast<double>(pattern.ProgramSize()) * static_cast<double>(bytes + 1));
}

absl::StatusOr<Kernel> RegexFullMatch(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const CompiledPattern> compiled, CompilePattern(s));
  return [compiled, count = s.input(0).num_elements()](KernelContext& c) {
    const std::string* texts = c.input<std::string>(0);
    c.ParallelFor(count, 60 + 2.0 * texts[count / 2].size(), [&](int64_t begin, int64_t end) {
      const CompiledPattern::Loan pattern(*compiled);
      for (int64_t i = begin; i < end; ++i) {
        c.output<bool>()[i] = RE2::FullMatch(texts[i], *pattern);
        NoteSearch(*pattern, texts[i].size());
      }
    });
  };
}

// The length of the first character of `text` as RE2 reads UTF-8, which allows surrogates; 1 if the
// bytes are no character.
size_t CharacterBytes(absl::string_view text) {
  constexpr std::array<uint32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  if (text.empty()) return 1;
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 1;
  uint32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 1;
    code = code << 6 | (byte & 0x3f);
  }
  return code >= kLeastOfLength[length] && code <= 0x10ffff ? length : 1;
}

using Groups = std::array<re2::StringPiece, 10>;  // A rewrite can name \0 to \9.

// At least the length of what `rewrite` stands for.
size_t RewrittenBytes(absl::string_view rewrite, const Groups& groups) {
  size_t bytes = rewrite.size();
  for (size_t i = 0; i + 1 < rewrite.size(); ++i) {
    if (rewrite[i] != '\\') continue;
    if (absl::ascii_isdigit(rewrite[++i])) bytes += groups[rewrite[i] - '0'].size();
  }
  return bytes;
}

// Gives what RE2::GlobalReplace or RE2::Replace does, but can be interrupted between matches, and
// stops at the memory limit.
void Replace(absl::string_view text, const RE2& pattern, const std::string& rewrite, bool is_global,
             std::string& result) {
  Groups groups;
  const int last_group = RE2::MaxSubmatch(rewrite);
  const bool has_groups = last_group <= pattern.NumberOfCapturingGroups();
  size_t copied = 0;  // The end of the last match, once there is one.
  bool has_matched = false;
  for (size_t from = 0; has_groups && from <= text.size();) {
    NoteSearch(pattern, text.size() - from);
    if (!pattern.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED,
                       groups.data(), last_group + 1)) {
      break;
    }
    const size_t start = groups[0].data() - text.data();
    if (has_matched && start == copied && groups[0].empty()) {
      // An empty match does not count where the last match ended.
      from += CharacterBytes(text.substr(from));
      continue;
    }
    result.append(text.data() + copied, start - copied);
    AnnounceText(RewrittenBytes(rewrite, groups));
    if (!pattern.Rewrite(&result, rewrite, groups.data(), last_group + 1) && !is_global) {
      result.clear();  // A malformed rewrite leaves the text as it is.
      break;
    }
    from = copied = start + groups[0].size();
    has_matched = true;
    if (!is_global) break;
  }
  result.append(text.data() + copied, text.size() - copied);
}

absl::StatusOr<Kernel> RegexReplace(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const CompiledPattern> compiled, CompilePattern(s));
  const std::string& rewrite = InputOrAttr(s, 2, "rewrite");
  const bool is_global = s.attr("replace_global").Bool();
  const bool is_plain = is_global && rewrite.find('\\') == std::string::npos;
  const std::optional<ClassPattern> table =
      is_plain ? ClassPattern::From(*CompiledPattern::Loan(*compiled)) : std::nullopt;
  return
      [compiled, rewrite, is_global, table, count = s.input(0).num_elements()](KernelContext& c) {
        const std::string* texts = c.input<std::string>(0);
        const auto bytes = static_cast<double>(texts[count / 2].size());
        c.ParallelFor(count, table ? 20 + bytes / 2 : 100 + 10 * bytes,
                      [&](int64_t begin, int64_t end) {
                        const CompiledPattern::Loan pattern(*compiled);
                        for (int64_t i = begin; i < end; ++i) {
                          std::string& result = c.output<std::string>()[i];
                          if (table && table->Suits(texts[i])) {
                            result = table->ReplaceAll(texts[i], rewrite);
                          } else {
                            Replace(texts[i], *pattern, rewrite, is_global, result);
                          }
                        }
                      });
      };
}

}  // namespace

void RegisterPatternOps(OpRegistry& registry) {
  registry.Define("RegexFullMatch")
      .Doc("Tells whether the whole of each string matches a regular expression in RE2's syntax.")
      .Input("input: string")
      .Parameter("pattern: string")
      .Output("output: bool")
      .Shape(PatternShape)
      .Kernel(RegexFullMatch);
  registry.Define("StaticRegexFullMatch")
      .Doc("Is RegexFullMatch with the pattern as an attr.")
      .Input("input: string")
      .Output("output: bool")
      .Attr("pattern: string")
      .Shape(PatternShape)
      .Kernel(RegexFullMatch);
  registry.Define("RegexReplace")
      .Doc("Replaces a regular expression's matches with rewrite, which may refer to its groups.")
      .Input("input: string")
      .Parameter("pattern: string")
      .Parameter("rewrite: string")
      .Output("output: string")
      .Attr("replace_global: bool = true")
      .Shape(PatternShape)
      .Kernel(RegexReplace);
  registry.Define("StaticRegexReplace")
      .Doc("Is RegexReplace with the pattern and the rewrite as attrs.")
      .Input("input: string")
      .Output("output: string")
      .Attr("pattern: string")
      .Attr("rewrite: string")
      .Attr("replace_global: bool = true")
      .Shape(PatternShape)
      .Kernel(RegexReplace);
}

}  // namespace runnel::internal
