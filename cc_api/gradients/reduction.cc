// Gradients of reductions along axes, of scans, and of reductions over segments.

#include <algorithm>
#include <cmath>

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/indexing.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

// The axes that a node reduces, ascending from the front, if they and the rank are known.
std::optional<Dims> StaticAxes(const GradientContext& c) {
  const int rank = c.input(0).rank();
  std::optional<Dims> axes = StaticInts(c.input(1));
  if (!axes || rank < 0) return std::nullopt;
  for (int64_t& axis : *axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return axes;
}

Term AllAxes(Term x) { return Op("Range", {0, RankOf(x), 1}); }

// A bool for each axis of the input.
Term IsReduced(const GradientContext& c) {
  const Term axes = Op("Reshape", {FromFront(c.input(1), c.input(0)), Dims{-1, 1}});
  return Op("Any", {Op("Equal", {axes, AllAxes(c.input(0))}), 0});
}

// `value`, of the output's shape, in one that broadcasts to the input's.
Term Kept(const GradientContext& c, Term value) {
  if (c.attr("keep_dims").Bool() || value.rank() == 0) return value;
  if (const std::optional<Dims> axes = StaticAxes(c)) {
    for (const int64_t axis : *axes) value = Op("ExpandDims", {value, axis});
    return value;
  }
  return Op("Reshape", {value, Op("SelectV2", {IsReduced(c), 1, ShapeOf(c.input(0))})});
}

void MeanGradient(GradientContext& c) {
  const Term x = c.input(0), g = c.grad();
  const std::optional<Dims> axes = StaticAxes(c);
  Dims sizes;
  for (const int64_t axis : axes.value_or(Dims())) sizes.push_back(x.dim(static_cast<int>(axis)));
  const int64_t count = axes ? PartialShape(sizes).num_elements() : -1;
  // A count may be too large for a half.
  const DataType wide = g.type() == DT_DOUBLE ? DT_DOUBLE : DT_FLOAT;
  const Term share =
      count >= 0
          ? Constant(g, 1.0 / std::max<int64_t>(count, 1))
          : CastTo(CastTo(SizeOf(c.output()), wide) / CastTo(Op("Maximum", {SizeOf(x), 1}), wide),
                   g.type());
  c.Set(0, BroadcastLike(Kept(c, g * share), x));
}

// All that equal an extreme share its gradient.
void ExtremeGradient(GradientContext& c) {
  const Term x = c.input(0);
  const Term wins = CastTo(Op("Equal", {x, Kept(c, c.output())}), x.type());
  c.Set(0, wins * Kept(c, c.grad() / c.OpWithAttrs("Sum", {wins, c.input(1)})));
}

// The product of the others is that of those before times that of those after, which needs no
// division and so is right at zeros too.
void ProductGradient(GradientContext& c) {
  const Term x = c.input(0), is_reduced = IsReduced(c), shape = ShapeOf(x);
  // The reduced axes come first.
  const Term order = Op("TopKV2", {CastTo(is_reduced, DT_INT32), RankOf(x)})[1];
  const Term moved = Op("Transpose", {x, order});
  const Term matrix =
      Op("Reshape", {moved, Packed({ProductOf(Op("SelectV2", {is_reduced, shape, 1})),
                                    ProductOf(Op("SelectV2", {is_reduced, 1, shape}))})});
  const Term others = Op("Cumprod", {matrix, 0}, {{"exclusive", true}}) *
                      Op("Cumprod", {matrix, 0}, {{"exclusive", true}, {"reverse", true}});
  const Term back = Op("Transpose", {ReshapeLike(others, moved), Op("InvertPermutation", {order})});
  c.Set(0, ReshapeLike(Conjugate(back) * Kept(c, c.grad()), x));
}

Term SumsBackwards(const GradientContext& c, Term g) {
  return c.OpWithAttrs("Cumsum", {g, c.input(1)}, {{"reverse", !c.attr("reverse").Bool()}});
}

// Dividing by x serves up to the first zero, and after it the gradient is 0. For that zero itself
// the products are formed again without it.
void CumprodGradient(GradientContext& c) {
  const Term x = c.input(0), g = c.grad(), is_zero = Op("Equal", {x, Constant(x, 0)});
  const Term zeros_so_far =
      c.OpWithAttrs("Cumsum", {CastTo(is_zero, DT_INT32), c.input(1)}, {{"exclusive", false}});
  const Term is_first = Op("LogicalAnd", {is_zero, Op("Equal", {zeros_so_far, 1})});
  const Term without = c.OpWithAttrs("Cumprod", {Op("SelectV2", {is_first, 1, x}), c.input(1)});
  const Term divided = Op("DivNoNan", {SumsBackwards(c, g * Conjugate(c.output())), Conjugate(x)});
  c.Set(0, Op("SelectV2", {is_first, SumsBackwards(c, g * Conjugate(without)), divided}));
}

// An element gets exp(x - y) of the gradient of each result y that it is part of. Those sums are
// formed in logarithms, which cannot overflow, and so for each sign of the gradient apart.
void LogSumExpScanGradient(GradientContext& c) {
  const Term x = c.input(0), zero = Constant(x, 0);
  const auto from_positive = [&](Term g) {
    const Term counts = Op("Greater", {g, zero});
    const Term logs = Op("Log", {Op("SelectV2", {counts, g, 1})}) - c.output();
    const Term terms = Op("SelectV2", {counts, logs, Constant(x, -HUGE_VAL)});
    return Op("Exp", {x + c.OpWithAttrs("CumulativeLogsumexp", {terms, c.input(1)},
                                        {{"reverse", !c.attr("reverse").Bool()}})});
  };
  const Term positive = from_positive(c.grad());
  c.Set(0, positive - from_positive(-c.grad()));
}

// All that equal the chosen element share its gradient.
void NthElementGradient(GradientContext& c) {
  const Term x = c.input(0);
  const Term wins = CastTo(Op("Equal", {x, Op("ExpandDims", {c.output(), -1})}), x.type());
  c.Set(0, wins / Op("Sum", {wins, -1}, {{"keep_dims", true}}) * Op("ExpandDims", {c.grad(), -1}));
}

// Each result is the mean of its segment. The ids leave room for a segment at each element.
void IsotonicGradient(GradientContext& c) {
  const Term x = c.input(0), g = c.grad(), size = SizeOf(x);
  const Term columns = Op("Maximum", {ProductOf(Tail(ShapeOf(x), -1)), 1});
  const Term places = Op("Range", {0, size, 1});
  const Term ids = ReshapeLike(places - Op("FloorMod", {places, columns}), x) + c.output(1);
  const Term sums = Op("UnsortedSegmentSum", {g, ids, size});
  const Term counts = Op("UnsortedSegmentSum", {OnesFor(g), ids, size});
  c.Set(0, CastTo(Rows(sums, ids) / Rows(counts, ids), x.type()));
}

// The unsorted ops take the number of segments, and leave out rows whose id is negative.
bool IsUnsorted(const GradientContext& c) { return c.num_inputs() == 3; }

// Gives each row the value of its segment.
Term Spread(const GradientContext& c, Term segments) {
  return IsUnsorted(c) ? RowsOrZeros(segments, c.input(1)) : Rows(segments, c.input(1));
}

Term OverSegments(const GradientContext& c, absl::string_view kind, Term rows) {
  if (!IsUnsorted(c)) return Op(Text("Segment", kind).c_str(), {rows, c.input(1)});
  return Op(Text("UnsortedSegment", kind).c_str(), {rows, c.input(1), c.input(2)});
}

void SegmentMeanGradient(GradientContext& c) {
  c.Set(0, Spread(c, Op("DivNoNan", {c.grad(), OverSegments(c, "Sum", OnesFor(c.input(0)))})));
}

void SegmentExtremeGradient(GradientContext& c) {
  const Term x = c.input(0), wins = Op("Equal", {x, Spread(c, c.output())});
  const Term winners = OverSegments(c, "Sum", CastTo(wins, x.type()));
  c.Set(0, Masked(wins, Spread(c, Op("DivNoNan", {c.grad(), winners}))));
}

// The product of the others needs no division at a zero. With two zeros in a segment, it is zero
// for every element.
void SegmentProductGradient(GradientContext& c) {
  const Term x = c.input(0), is_zero = Op("Equal", {x, Constant(x, 0)});
  const Term nonzero = Op("SelectV2", {is_zero, 1, x});
  const Term zeros = OverSegments(c, "Sum", CastTo(is_zero, DT_INT32));
  const Term others = Op("SelectV2", {is_zero, Spread(c, OverSegments(c, "Prod", nonzero)),
                                      Spread(c, c.output()) / nonzero});
  c.Set(0, Spread(c, Masked(Op("Less", {zeros, 2}), c.grad())) * Conjugate(others));
}

}  // namespace

void RegisterReductionGradients(GradientTable& table) {
  table.Add("Sum",
            [](GradientContext& c) { c.Set(0, BroadcastLike(Kept(c, c.grad()), c.input(0))); });
  table.Add("Mean", MeanGradient);
  table.Add("Max Min", ExtremeGradient);
  table.Add("Prod", ProductGradient);
  table.Add("EuclideanNorm", [](GradientContext& c) {
    const Term ratio = c.grad() / c.output();
    // The norm is real, whatever its type.
    const bool is_complex = DataTypeIsComplex(ratio.type());
    c.Set(0, c.input(0) * Kept(c, is_complex ? (ratio + Conjugate(ratio)) * 0.5 : ratio));
  });
  table.Add("Cumsum", [](GradientContext& c) { c.Set(0, SumsBackwards(c, c.grad())); });
  table.Add("Cumprod", CumprodGradient);
  table.Add("CumulativeLogsumexp", LogSumExpScanGradient);
  table.Add("NthElement", NthElementGradient);
  table.Add("IsotonicRegression", IsotonicGradient);
  table.Add("SegmentSum SegmentSumV2 UnsortedSegmentSum",
            [](GradientContext& c) { c.Set(0, Spread(c, c.grad())); });
  table.Add("SegmentMean", SegmentMeanGradient);
  table.Add("SegmentMax SegmentMin SegmentMaxV2 SegmentMinV2 UnsortedSegmentMax UnsortedSegmentMin",
            SegmentExtremeGradient);
  table.Add("SegmentProd SegmentProdV2 UnsortedSegmentProd", SegmentProductGradient);
}

}  // namespace runnel::internal
