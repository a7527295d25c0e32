#pragma once

#include <optional>
#include <string>

#include "re2/re2.h"
#include "runnel/ops/strings/byte_set.h"

namespace runnel::internal {

// A regular expression that is one character or one class of them, alone or with a +, such as
// [^a-z ] or \s+. Most that clean text are of this kind. A table finds their matches in a cycle or
// two a byte, where RE2 takes hundreds of cycles to start each search.
class ClassPattern {
 public:
  // Nothing if the pattern is of another kind.
  static std::optional<ClassPattern> From(const RE2& pattern);

  // False if `text` is not ASCII and the class has more than ASCII. RE2 must then do the work.
  bool Suits(absl::string_view text) const;

  // Gives `text` with `replacement` in the place of each match.
  std::string ReplaceAll(absl::string_view text, absl::string_view replacement) const;

 private:
  ClassPattern() = default;

  ByteSet members_;
  bool repeats_;
  bool is_ascii_;
};

}  // namespace runnel::internal
