// Layer normalisation is (x - mean) / sqrt(variance + epsilon) * scale + offset along the last
// axis. Programs group and order its factors in many ways, so the nodes after the square root are
// multiplied out and their terms compared.
#include <algorithm>
#include <new>
#include <optional>

#include "runnel/executor/passes/passes.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Keras's spelling has the most nodes after the square root: five, of which four are in a row.
constexpr int kMaxDepth = 6;
constexpr size_t kMaxCandidates = 12;

// Whether the node runs `op`, and could be left out without dropping a control edge.
bool Is(const Endpoint& value, absl::string_view op) {
  return value.node->type_string() == op && value.node->control_inputs().empty();
}

// A float or double constant of one element that adds no dimension to a tensor of rank `rank`.
std::optional<double> Scalar(const Endpoint& value, int rank) {
  const Tensor* constant = Rewriter::Constant(value);
  if (constant == nullptr || constant->NumElements() != 1 || constant->dims() > rank) {
    return std::nullopt;
  }
  if (constant->dtype() == DT_FLOAT) return constant->flat<float>()(0);
  if (constant->dtype() == DT_DOUBLE) return constant->flat<double>()(0);
  return std::nullopt;
}

bool IsRowMean(const Endpoint& value) {
  if (!Is(value, "Mean") || !value.node->attrs()["keep_dims"].Bool()) return false;
  const Tensor* axes = Rewriter::Constant(value.node->input(1));
  const int rank = value.node->input(0).shape().rank();
  if (axes == nullptr || axes->NumElements() != 1 || rank < 1) return false;
  const int64_t axis = ReadInts(*axes)[0];
  return axis == -1 || axis == rank - 1;
}

// The node whose two inputs, in either order, are those of the squared difference `value`.
const Node* SquaredDifference(const Endpoint& value) {
  const Node& node = *value.node;
  if (Is(value, "SquaredDifference")) return &node;
  const bool is_square =
      Is(value, "Square") || (Is(value, "Mul") && node.input(0) == node.input(1)) ||
      (Is(value, "Pow") && Scalar(node.input(1), node.input(0).shape().rank()) == 2);
  return is_square && Is(node.input(0), "Sub") ? node.input(0).node : nullptr;
}

// What has been found of a normalisation, up to the node from which the search goes on.
struct Statistics {
  Endpoint x;
  double epsilon;
  // Those that the graph lacks are null.
  Endpoint mean;
  Endpoint root;          // sqrt(variance + epsilon)
  Endpoint inverse_root;  // Its reciprocal.
  Endpoint standardized;  // (x - mean) / root
};

// For a `node` that is the Sqrt or Rsqrt of a variance and an epsilon.
std::optional<Statistics> MatchMoments(Node& node) {
  const Endpoint root{&node, 0};
  if (!Is(root, "Rsqrt") && !Is(root, "Sqrt")) return std::nullopt;
  const Endpoint sum = node.input(0);
  if (!Is(sum, "AddV2") && !Is(sum, "Add")) return std::nullopt;
  const int side = IsRowMean(sum.node->input(0)) ? 0 : 1;
  const Endpoint variance = sum.node->input(side);
  if (!IsRowMean(variance)) return std::nullopt;
  const std::optional<double> epsilon = Scalar(sum.node->input(1 - side), variance.shape().rank());
  const Node* difference = SquaredDifference(variance.node->input(0));
  if (!epsilon || difference == nullptr) return std::nullopt;

  for (const int i : {0, 1}) {
    const Endpoint mean = difference->input(i);
    if (!IsRowMean(mean) || mean.node->input(0) != difference->input(1 - i)) continue;
    Statistics found{.x = mean.node->input(0), .epsilon = *epsilon, .mean = mean};
    (Is(root, "Sqrt") ? found.root : found.inverse_root) = root;
    return found;
  }
  return std::nullopt;
}

bool IsFilledWith(const Endpoint& value, float number) {
  const Tensor* constant = Rewriter::Constant(value);
  return constant != nullptr && constant->dtype() == DT_FLOAT &&
         std::ranges::all_of(constant->flat<float>(), [&](float x) { return x == number; });
}

// Keras 2 reshapes the rows into the channels of a batch norm in training, and `node` back.
std::optional<Statistics> MatchBatchNorm(Node& node) {
  const Endpoint result{&node, 0};
  if (!Is(result, "Reshape") || !Is(node.input(0), "FusedBatchNormV3") ||
      node.input(0).index != 0) {
    return std::nullopt;
  }
  const Node& norm = *node.input(0).node;
  const Endpoint channels = norm.input(0);
  if (!norm.attrs()["is_training"].Bool() || norm.attrs()["data_format"].String() != "NCHW" ||
      !Is(channels, "Reshape") || !IsFilledWith(norm.input(1), 1) ||
      !IsFilledWith(norm.input(2), 0)) {
    return std::nullopt;
  }
  const Endpoint x = channels.node->input(0);
  if (!x.shape().IsFullyDefined() || x.shape() != result.shape() || channels.shape().dim(0) != 1 ||
      channels.shape().Subshape(2).num_elements() != x.shape().dim(-1)) {
    return std::nullopt;
  }
  return Statistics{.x = x, .epsilon = norm.attrs()["epsilon"].Float(), .standardized = result};
}

// A signed product of some of three factors, and of at most one value with an entry for each
// column.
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
  explicit Expansion(const Statistics& found) : found_(found) {}

  std::optional<Match> MatchAt(Node& node) const {
    if (node.num_outputs() != 1) return std::nullopt;
    Terms terms = Endpoint{&node, 0} == found_.standardized ? Of({&node, 0}, 0) : Open(node, 0);
    std::ranges::sort(terms, std::greater(), &Term::factors);
    if (terms.size() < 2 || terms.size() > 3) return std::nullopt;
    const Endpoint scale = terms[0].parameter;
    if (terms[0] != Term{Term::kMean | Term::kInverseRoot, true, scale} ||
        terms[1] != Term{Term::kX | Term::kInverseRoot, false, scale}) {
      return std::nullopt;
    }
    if (terms.size() == 2) return Match{&node, scale};
    if (terms[2].factors != 0 || terms[2].negative || !terms[2].parameter.node) return std::nullopt;
    return Match{&node, scale, terms[2].parameter};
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
    const PartialShape& shape = value.shape();
    const std::optional<double> scalar = Scalar(value, x.rank());
    if (scalar == 1) return {Term()};
    const bool spans_columns =
        shape.rank() <= x.rank() && shape.dim(-1) == x.dim(-1) && shape.num_elements() == x.dim(-1);
    return scalar || spans_columns ? Terms{{.parameter = value}} : Terms();
  }

  Terms Open(const Node& node, int depth) const {
    const std::string& op = node.type_string();
    const auto input = [&](int i) { return Of(node.input(i), depth + 1); };
    if (op == "Neg") return Negate(input(0));
    if (op == "Mul") return Multiply(input(0), input(1));
    if (op == "AddV2" || op == "Add") return Add(input(0), input(1));
    if (op == "Sub") return Add(input(0), Negate(input(1)));
    if (op == "Reciprocal" && node.input(0) == found_.root) return {{Term::kInverseRoot}};
    if ((op == "RealDiv" || op == "Div") && node.input(1) == found_.root) {
      return Multiply(input(0), {{Term::kInverseRoot}});
    }
    return {};
  }

  const Statistics& found_;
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

// `parameter` with an entry for each column, or `absent` for each if there is none.
Endpoint ForEachColumn(Rewriter& rewriter, const Node& like, const Endpoint& parameter,
                       double absent, int64_t columns) {
  if (parameter.node && parameter.shape().num_elements() == columns) return parameter;
  Tensor filled(like.output_type(0), {columns});
  if (!filled.IsInitialized()) throw std::bad_alloc();
  const double value = parameter.node ? *Scalar(parameter, kMaxRank) : absent;
  if (filled.dtype() == DT_FLOAT)
    std::ranges::fill(filled.flat<float>(), static_cast<float>(value));
  if (filled.dtype() == DT_DOUBLE) std::ranges::fill(filled.flat<double>(), value);
  return rewriter.AddConstant(like, filled);
}

}  // namespace

void RecognizeLayerNorm(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    std::optional<Statistics> found = MatchMoments(node);
    if (!found) found = MatchBatchNorm(node);
    if (!found || (found->x.type() != DT_FLOAT && found->x.type() != DT_DOUBLE)) return;
    // Beyond this, the constants that may have to be made would be large.
    constexpr int64_t kMaxColumns = 1 << 18;
    const int64_t columns = found->x.shape().dim(-1);
    if (columns < 1 || columns > kMaxColumns) return;
    const std::optional<Match> match = FindEnd(rewriter, Expansion(*found), node);
    if (!match) return;
    Node& end = *match->end;
    Node* norm = rewriter.Add(end, "_LayerNorm",
                              {found->x, ForEachColumn(rewriter, end, match->scale, 1, columns),
                               ForEachColumn(rewriter, end, match->offset, 0, columns)},
                              {{"epsilon", Tensor(found->epsilon)}});
    if (norm != nullptr) rewriter.Replace(end, Endpoint{norm, 0});
  });
}

}  // namespace runnel::internal
