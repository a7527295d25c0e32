#include "runnel/graph/tensor_name.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace runnel::internal {
namespace {

// Comparing costs the product of two lengths, for every node of the graph.
constexpr size_t kMaxLengthToCompare = 256;

// The edits that turn `a` into `b`, with case ignored, or at least `limit` if they are that many.
size_t EditDistance(absl::string_view a, absl::string_view b, size_t limit) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) >= limit) return limit;
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool differs = absl::ascii_tolower(letter) != absl::ascii_tolower(b[j - 1]);
      diagonal = std::exchange(row[j], std::min({diagonal + differs, row[j] + 1, row[j - 1] + 1}));
    }
    if (*std::min_element(row.begin(), row.end()) >= limit) return limit;
  }
  return row.back();
}

}  // namespace

TensorName ParseTensorName(absl::string_view name) {
  if (absl::ConsumePrefix(&name, "^")) return {name, 0, true};
  const size_t colon = name.find_last_not_of("0123456789");
  int index = 0;
  if (colon != absl::string_view::npos && name[colon] == ':' &&
      absl::SimpleAtoi(name.substr(colon + 1), &index)) {
    return {name.substr(0, colon), index};
  }
  return {name};
}

std::string Suggestion(absl::string_view name, absl::Span<const absl::string_view> candidates) {
  if (name.size() > kMaxLengthToCompare) return "";
  const std::string in_scope = absl::StrCat("/", name);
  const absl::string_view* nearest = nullptr;
  size_t limit = std::max<size_t>(name.size() / 2, 1) + 1;
  for (const absl::string_view& candidate : candidates) {
    // A forgotten scope counts as one edit.
    const size_t distance =
        absl::EndsWith(candidate, in_scope) ? 1 : EditDistance(name, candidate, limit);
    if (distance < limit) {
      limit = distance;
      nearest = &candidate;
    }
  }
  return nearest ? absl::StrCat("; did you mean \"", *nearest, "\"?") : "";
}

}  // namespace runnel::internal
