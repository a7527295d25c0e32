#include "runnel/ops/products/einsum_equation.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_split.h"
#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

constexpr absl::string_view kEllipsis = "...";

// The subscripts of one tensor.
struct Term {
  std::string letters;
  size_t ellipsis = std::string::npos;  // The number of letters before it.

  bool has_ellipsis() const { return ellipsis != std::string::npos; }
};

absl::StatusOr<Term> ParseTerm(absl::string_view text) {
  Term term{std::string(text), text.find(kEllipsis)};
  if (term.has_ellipsis()) term.letters.erase(term.ellipsis, kEllipsis.size());
  if (term.letters.find('.') != std::string::npos) {
    return InvalidArgument("dots must form a single \"...\", got \"", text, "\"");
  }
  if (std::ssize(term.letters) > kMaxRank) {
    return InvalidArgument("a tensor may have at most ", kMaxRank, " subscripts, got ",
                           term.letters.size());
  }
  return term;
}

// Labels [0, broadcast_rank) are the ellipsis's, and those after it follow `alphabet`.
Dims Labels(const Term& term, int ellipsis_rank, int broadcast_rank, const std::string& alphabet) {
  Dims labels;
  for (const char letter : term.letters) labels.push_back(broadcast_rank + alphabet.find(letter));
  for (int i = 1; i <= ellipsis_rank; ++i) {
    labels.insert(labels.begin() + term.ellipsis, broadcast_rank - i);
  }
  return labels;
}

absl::Status MergeSizes(const Dims& labels, const PartialShape& shape, int broadcast_rank,
                        const std::string& alphabet, Dims& sizes) {
  for (int axis = 0; axis < std::ssize(labels); ++axis) {
    int64_t& size = sizes[labels[axis]];
    const int64_t here = shape.dim(axis);
    const bool broadcasts = labels[axis] < broadcast_rank;
    if (broadcasts && here == 1) continue;
    if (broadcasts && size == 1) size = here;
    if (!DimsAgree(size, here)) {
      const std::string label =
          broadcasts ? std::string(kEllipsis) : alphabet.substr(labels[axis] - broadcast_rank, 1);
      return InvalidArgument("subscript \"", label, "\" has size ", size, ", but size ", here,
                             " on axis ", axis, " of ", shape);
    }
    size = MergeDims(size, here);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EinsumEquation> EinsumEquation::Parse(absl::string_view text,
                                                     absl::Span<const PartialShape> operands) {
  const std::vector<absl::string_view> sides = absl::StrSplit(text, "->");
  if (sides.size() != 2) return InvalidArgument("there must be exactly one \"->\"");
  const std::vector<absl::string_view> inputs = absl::StrSplit(sides[0], ',');
  if (inputs.size() != operands.size() || inputs.size() > 2) {
    return InvalidArgument("there must be one or two inputs, each with its subscripts; got ",
                           operands.size(), " inputs and subscripts for ", inputs.size());
  }

  EinsumEquation equation;
  std::vector<Term> terms;
  std::vector<int> ellipsis_ranks;
  std::string alphabet;
  for (size_t i = 0; i < inputs.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const Term term, ParseTerm(inputs[i]));
    const int extra =
        operands[i].unknown_rank() ? 0 : operands[i].rank() - std::ssize(term.letters);
    if (extra < 0 || (extra > 0 && !term.has_ellipsis())) {
      return InvalidArgument("subscripts \"", inputs[i], "\" do not fit input ", i, ", which is ",
                             operands[i]);
    }
    if (operands[i].unknown_rank() && term.has_ellipsis()) equation.output_rank_known = false;
    for (const char letter : term.letters) {
      if (alphabet.find(letter) == std::string::npos) alphabet += letter;
    }
    terms.push_back(term);
    ellipsis_ranks.push_back(extra);
  }

  const int broadcast_rank = std::ranges::max(ellipsis_ranks);
  equation.sizes.assign(broadcast_rank, 1);
  equation.sizes.resize(broadcast_rank + alphabet.size(), kUnknownDim);
  for (size_t i = 0; i < terms.size(); ++i) {
    equation.operands.push_back(Labels(terms[i], ellipsis_ranks[i], broadcast_rank, alphabet));
    RUNNEL_RETURN_IF_ERROR(
        MergeSizes(equation.operands[i], operands[i], broadcast_rank, alphabet, equation.sizes));
  }

  RUNNEL_ASSIGN_OR_RETURN(const Term output, ParseTerm(sides[1]));
  if (const size_t stray = output.letters.find_first_not_of(alphabet); stray != std::string::npos) {
    return InvalidArgument("the output's subscript \"", output.letters.substr(stray, 1),
                           "\" is in no input");
  }
  if (!output.has_ellipsis()) {
    if (broadcast_rank > 0) {
      return InvalidArgument("the output needs a \"...\" for ", broadcast_rank, " dimensions");
    }
    equation.output_rank_known = true;
  }
  equation.output = Labels(output, broadcast_rank, broadcast_rank, alphabet);
  return equation;
}

PartialShape EinsumEquation::OutputShape() const {
  if (!output_rank_known) return {};
  Dims shape;
  for (const int64_t label : output) shape.push_back(sizes[label]);
  return shape;
}

}  // namespace runnel::internal
