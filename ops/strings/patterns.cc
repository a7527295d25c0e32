// Regular expressions, in RE2's syntax. Matching takes time in proportion to the text.

#include <memory>
#include <string>

#include "re2/re2.h"
#include "runnel/graph/shape_rules.h"
#include "runnel/ops/shared/excerpt.h"
#include "runnel/ops/strings/map_strings.h"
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

// Kernels for all shapes share one, and with it the automaton that it builds as it matches.
absl::StatusOr<std::shared_ptr<const RE2>> CompilePattern(KernelSetup& s) {
  const std::string& pattern = InputOrAttr(s, 1, "pattern");
  const auto shared = s.Shared<std::unique_ptr<RE2>>(
      "RE2 " + pattern, {}, [&] { return std::make_unique<RE2>(pattern, RE2::Quiet); });
  const RE2& compiled = **shared;
  if (compiled.ok()) return std::shared_ptr<const RE2>(shared, &compiled);
  return InvalidArgument("the pattern ", QuotedExcerpt(pattern), " is invalid: ", compiled.error());
}

absl::StatusOr<Kernel> RegexFullMatch(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const RE2> pattern, CompilePattern(s));
  return MapStrings(s, 60, 2,
                    [pattern](const std::string& text) { return RE2::FullMatch(text, *pattern); });
}

absl::StatusOr<Kernel> RegexReplace(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const RE2> pattern, CompilePattern(s));
  return MapStrings(s, 100, 10,
                    [pattern, rewrite = InputOrAttr(s, 2, "rewrite"),
                     everywhere = s.attr("replace_global").Bool()](std::string text) {
                      if (everywhere) {
                        RE2::GlobalReplace(&text, *pattern, rewrite);
                      } else {
                        RE2::Replace(&text, *pattern, rewrite);
                      }
                      return text;
                    });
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
