// A normalisation is (x - mean) / sqrt(variance + epsilon) * scale + offset, with statistics of
// each row, or of each image's groups of channels. An RMS norm has no mean. Programs group and
// order the factors in many ways, so the nodes after the square root are multiplied out and their
// terms compared.
#include <algorithm>
#include <new>
#include <optional>

#include "runnel/executor/passes/norm_statistics.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

// Keras's spelling has the most nodes after the square root: five, of which four are in a row.
constexpr int kMaxDepth = 6;
constexpr size_t kMaxCandidates = 12;

// Which axes of x a scale and an offset may vary along, and which op can normalise it.
struct Layout {
  static std::optional<Layout> Of(const Statistics& found);

  bool is_by_rows() const { return group == 0; }
  // Whether `shape` broadcasts to x, with an element for each channel.
  bool Spans(const PartialShape& shape, const PartialShape& x) const {
    if (shape.rank() > x.rank() || shape.num_elements() != channels) return false;
    for (int axis = begin; axis < end; ++axis) {
      if (x.dim(axis) != 1 && shape.dim(axis - x.rank()) != x.dim(axis)) return false;
    }
    return true;
  }

  int begin = 0;
  int end = 0;
  int64_t channels = 0;
  int64_t group = 0;  // How many adjacent channels share their statistics.
  int first_reduced = 0;
};

std::optional<Layout> Layout::Of(const Statistics& found) {
  const PartialShape& x = found.x.shape();
  const Dims& axes = found.axes;
  const int rank = x.rank(), first = static_cast<int>(axes.front());
  if (first == rank - 1) return Layout{first, rank, x.dim(-1)};
  if (found.x.type() != DT_FLOAT || !found.is_centered() || x.num_elements() <= 0 || first == 0)
    return std::nullopt;
  const TensorShape sizes(x);
  // The reduced axes are the pixels, and after some that are kept, the channels of a group.
  int kept = first, last = rank;
  while (std::ranges::binary_search(axes, kept)) ++kept;
  while (last > kept && std::ranges::binary_search(axes, last - 1)) --last;
  if (kept - first + rank - last != std::ssize(axes)) return std::nullopt;
  if (kept < rank) return Layout{kept, rank, sizes.Count(kept), sizes.Count(last), first};
  // Channels come first. An image of rank 5 has them as groups and the channels of a group.
  const int end = rank == 5 && first == 2 ? 3 : first;
  return Layout{1, end, sizes.Count(1, end), sizes.Count(first, end), first};
}

// A signed product of some of three factors, and of at most one value with an entry for each
// channel.
struct Term {
  enum Factor { kX = 1, kMean = 2, kInverseRoot = 4 };

  bool operator==(const Term&) const = default;

  int factors = 0;
  bool negative = false;
  Endpoint parameter;
};
// A sum. No terms stand for a value that is not of this form.
using Terms = absl::InlinedVector<Term, 3>;

Terms Multiply(const Terms& a, const Terms& b) {
  Terms product;
  for (const Term& p : a) {
    for (const Term& q : b) {
      if ((p.factors & q.factors) != 0 || (p.parameter.node && q.parameter.node)) return {};
      product.push_back({p.factors | q.factors, p.negative != q.negative,
                         p.parameter.node ? p.parameter : q.parameter});
    }
  }
  return product;
}

Terms Negate(const Terms& a) { return Multiply(a, {{.negative = true}}); }

Terms Add(Terms a, const Terms& b) {
  if (a.empty() || b.empty()) return {};
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// The scale and the offset of a whole normalisation. Those that it lacks are null.
struct Match {
  Node* end;
  Endpoint scale;
  Endpoint offset;
};

class Expansion {
 public:
  Expansion(const Statistics& found, const Layout& layout) : found_(found), layout_(layout) {}

  std::optional<Match> MatchAt(Node& node) const {
    if (node.num_outputs() != 1) return std::nullopt;
    Terms terms = Endpoint{&node, 0} == found_.standardized ? Of({&node, 0}, 0) : Open(node, 0);
    std::ranges::sort(terms, std::greater(), &Term::factors);
    if (terms.empty()) return std::nullopt;
    const Endpoint scale = terms[0].parameter;
    Terms wanted = {{Term::kX | Term::kInverseRoot, false, scale}};
    if (found_.is_centered())
      wanted.insert(wanted.begin(), Term{Term::kMean | Term::kInverseRoot, true, scale});
    if (terms == wanted) return Match{&node, scale};
    const Endpoint offset = terms.back().parameter;
    wanted.push_back({.parameter = offset});
    return offset.node && terms == wanted ? std::optional(Match{&node, scale, offset})
                                          : std::nullopt;
  }

 private:
  Terms Of(const Endpoint& value, int depth) const {
    if (value == found_.x) return {{Term::kX}};
    if (value == found_.mean) return {{Term::kMean}};
    if (value == found_.inverse_root) return {{Term::kInverseRoot}};
    if (value == found_.standardized) {
      return Multiply({{Term::kX}, {Term::kMean, true}}, {{Term::kInverseRoot}});
    }
    if (depth < kMaxDepth && value.node->control_inputs().empty()) {
      Terms terms = Open(*value.node, depth);
      if (std::ranges::any_of(terms, &Term::factors)) return terms;
    }
    const PartialShape& x = found_.x.shape();
    const std::optional<double> scalar = ConstantScalar(value, x.rank());
    if (scalar == 1) return {Term()};
    return scalar || layout_.Spans(value.shape(), x) ? Terms{{.parameter = value}} : Terms();
  }

  Terms Open(const Node& node, int depth) const {
    const OpKind op = KindOf(node);
    const auto input = [&](int i) { return Of(node.input(i), depth + 1); };
    if (op == OpKind::kNegate) return Negate(input(0));
    if (op == OpKind::kMultiply) return Multiply(input(0), input(1));
    if (op == OpKind::kAdd) return Add(input(0), input(1));
    if (op == OpKind::kSubtract) return Add(input(0), Negate(input(1)));
    if (op == OpKind::kReciprocal && node.input(0) == found_.root) return {{Term::kInverseRoot}};
    if (op == OpKind::kDivide && node.input(1) == found_.root) {
      return Multiply(input(0), {{Term::kInverseRoot}});
    }
    return {};
  }

  const Statistics& found_;
  const Layout& layout_;
};

// The nearest node from `start` on at which a normalisation is whole, carried on through the scale
// and the offset if nothing else reads what comes before them.
std::optional<Match> FindEnd(const Rewriter& rewriter, const Expansion& expansion, Node& start) {
  std::vector<Node*> candidates = {&start};
  std::optional<Match> match;
  for (size_t i = 0; i < std::min(candidates.size(), kMaxCandidates) && !match; ++i) {
    match = expansion.MatchAt(*candidates[i]);
    if (candidates[i]->num_outputs() != 1) continue;
    for (Node* consumer : rewriter.Consumers({candidates[i], 0})) candidates.push_back(consumer);
  }
  while (match && rewriter.IsPrivate({match->end, 0})) {
    const std::optional<Match> longer = expansion.MatchAt(*rewriter.Consumers({match->end, 0})[0]);
    if (!longer) break;
    match = longer;
  }
  return match;
}

// `parameter` with an entry for each channel, or `absent` for each if there is none.
Endpoint ForEachChannel(Rewriter& rewriter, const Node& like, const Endpoint& parameter,
                        double absent, int64_t channels) {
  if (parameter.node && parameter.shape().num_elements() == channels) return parameter;
  Tensor filled(like.output_type(0), {channels});
  if (!filled.IsInitialized()) throw std::bad_alloc();
  const double value = parameter.node ? *ConstantScalar(parameter, kMaxRank) : absent;
  if (filled.dtype() == DT_FLOAT)
    std::ranges::fill(filled.flat<float>(), static_cast<float>(value));
  if (filled.dtype() == DT_DOUBLE) std::ranges::fill(filled.flat<double>(), value);
  return rewriter.AddConstant(like, filled);
}

AttrMap AttrsFor(const Statistics& found, const Layout& layout) {
  if (layout.is_by_rows())
    return {{"epsilon", Tensor(found.epsilon)}, {"centers", found.is_centered()}};
  const TensorShape x(found.x.shape());
  const int images = std::min(layout.begin, layout.first_reduced);
  return {{"epsilon", found.epsilon},
          {"group", layout.group},
          {"sizes", Dims{x.Count(0, images), x.Count(images, layout.begin), layout.channels,
                         x.Count(layout.end)}}};
}

}  // namespace

void RecognizeNorms(Rewriter& rewriter) {
  if (!rewriter.Has({OpKind::kMean, OpKind::kBatchNorm})) return;
  rewriter.ForEachNode({OpKind::kSqrt, OpKind::kRsqrt, OpKind::kReshape}, [&](Node& node) {
    const std::optional<Statistics> found = Statistics::EndingAt(node);
    if (!found || (found->x.type() != DT_FLOAT && found->x.type() != DT_DOUBLE)) return;
    // Beyond this, the constants that may have to be made would be large.
    constexpr int64_t kMaxChannels = 1 << 18;
    const std::optional<Layout> layout = Layout::Of(*found);
    if (!layout || layout->channels < 1 || layout->channels > kMaxChannels) return;
    const std::optional<Match> match = FindEnd(rewriter, Expansion(*found, *layout), node);
    if (!match) return;
    Node& end = *match->end;
    Node* norm =
        rewriter.Add(end, layout->is_by_rows() ? "_LayerNorm" : "_GroupNorm",
                     {found->x, ForEachChannel(rewriter, end, match->scale, 1, layout->channels),
                      ForEachChannel(rewriter, end, match->offset, 0, layout->channels)},
                     AttrsFor(*found, *layout));
    if (norm != nullptr) rewriter.Replace(end, Endpoint{norm, 0});
  });
}

}  // namespace runnel::internal
