// Operators that work along an axis: sums, extremes, normalisations and transforms.
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

// The format lets the axes have any shape, and an axis be given twice. The ops do not.
Value Axes(const Operator& op) {
  NodeWriter& g = op.graph;
  const PartialShape& shape = op.input(1).shape;
  if (shape.rank() < 2 && shape.num_elements() == 1) return op.Stored(1);
  if (!op.IsConstant(1)) {
    const Value given = g.Cast(g.Reshape(op.Stored(1), {-1}), DT_INT32);
    const Value wrapped = g.Add("AddV2", {given, g.Add("Rank", {op.Stored(0)})});
    return g.Add("Unique", {g.Add("SelectV2", {g.Add("Less", {given, g.Int(0)}), wrapped, given})});
  }
  const int rank = op.input(0).shape.rank();
  Dims axes = op.GetConstant(1).Integers();
  for (int64_t& axis : axes) axis += axis < 0 && axis >= -rank ? rank : 0;
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return g.IntList(axes);
}

Value Reduced(const Operator& op, Value x) {
  const bool keeps = op.options<schema::ReducerOptions>().keep_dims();
  return op.graph.Add(op.op, {x, Axes(op)}, {{"keep_dims", keeps}});
}

void Reduce(const Operator& op) { op.SetReal(Reduced(op, op.Real(0))); }

void Extreme(const Operator& op) {
  if (op.input(0).quantization != op.output().quantization) return Reduce(op);
  op.SetStored(Reduced(op, op.Stored(0)));
}

void PlaceOfExtreme(const Operator& op) {
  op.SetStored(
      op.graph.Add(op.op, {op.Stored(0), op.StoredScalar(1)}, {{"output_type", op.output().type}}));
}

void TopK(const Operator& op) {
  op.SetAllStored(op.graph.Add("TopKV2", {op.Stored(0), op.StoredScalar(1)},
                               {{"index_type", op.output(1).type}}));
}

void Cumsum(const Operator& op) {
  const auto& options = op.options<schema::CumsumOptions>();
  op.SetReal(op.graph.Add("Cumsum", {op.Real(0), op.StoredScalar(1)},
                          {{"exclusive", options.exclusive()}, {"reverse", options.reverse()}}));
}

void UnsortedSegments(const Operator& op) {
  op.SetReal(op.graph.Add(op.op, {op.Real(0), op.Stored(1), op.StoredScalar(2)}));
}

void Softmax(const Operator& op) {
  const float beta = op.options<schema::SoftmaxOptions>().beta();
  const Value x = beta == 1 ? op.Real(0) : op.graph.Add("Mul", {op.Real(0), op.graph.Float(beta)});
  op.SetReal(op.graph.Add("Softmax", {x}));
}

void LogSoftmax(const Operator& op) { op.SetReal(op.graph.Add("LogSoftmax", {op.Real(0)})); }

void L2Normalization(const Operator& op) {
  constexpr float kMinNorm = 1e-6f;
  NodeWriter& g = op.graph;
  const Value x = op.Real(0);
  const Value squares = g.Add("Sum", {g.Add("Square", {x}), g.Int(-1)}, {{"keep_dims", true}});
  const Value norm = g.Add("Maximum", {g.Add("Sqrt", {squares}), g.Float(kMinNorm)});
  op.SetReal(g.Add("RealDiv", {x, norm}));
}

void LocalResponseNormalization(const Operator& op) {
  const auto& options = op.options<schema::LocalResponseNormalizationOptions>();
  op.SetReal(op.graph.Add("LRN", {op.Real(0)},
                          {{"depth_radius", options.radius()},
                           {"bias", options.bias()},
                           {"alpha", options.alpha()},
                           {"beta", options.beta()}}));
}

// The operator pads an input that is shorter than the transform, and the op does not.
void Rfft2d(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value x = op.Stored(0), lengths = op.Stored(1);
  const Dims known = op.IsConstant(1) ? op.GetConstant(1).Integers() : Dims();
  const PartialShape& sizes = op.input(0).shape;
  if (known.size() == 2 && sizes.dim(-2) >= known[0] && sizes.dim(-1) >= known[1])
    return Direct(op);
  const Value shape = g.Add("Shape", {x});
  const Value wanted = g.Concat({g.SliceLastAxis(shape, 0, -2), lengths}, 0);
  const Value after = g.Add("Maximum", {g.Add("Sub", {wanted, shape}), g.Int(0)});
  const Value paddings = g.Add("Pack", {g.Add("ZerosLike", {after}), after}, {{"axis", 1}});
  op.SetStored(g.Add(op.op, {g.Add("Pad", {x, paddings}), lengths}));
}

using enum Builtin;

constexpr Rule kRules[] = {
    {MEAN, Reduce, "Mean"},
    {SUM, Reduce, "Sum"},
    {REDUCE_PROD, Reduce, "Prod"},
    {REDUCE_ALL, Reduce, "All"},
    {REDUCE_ANY, Reduce, "Any"},
    {REDUCE_MAX, Extreme, "Max"},
    {REDUCE_MIN, Extreme, "Min"},
    {ARG_MAX, PlaceOfExtreme, "ArgMax"},
    {ARG_MIN, PlaceOfExtreme, "ArgMin"},
    {TOPK_V2, TopK},
    {CUMSUM, Cumsum},
    {SEGMENT_SUM, Direct, "SegmentSum"},
    {UNSORTED_SEGMENT_MAX, UnsortedSegments, "UnsortedSegmentMax"},
    {UNSORTED_SEGMENT_MIN, UnsortedSegments, "UnsortedSegmentMin"},
    {UNSORTED_SEGMENT_PROD, UnsortedSegments, "UnsortedSegmentProd"},
    {UNSORTED_SEGMENT_SUM, UnsortedSegments, "UnsortedSegmentSum"},
    {SOFTMAX, Softmax},
    {LOG_SOFTMAX, LogSoftmax},
    {L2_NORMALIZATION, L2Normalization},
    {LOCAL_RESPONSE_NORMALIZATION, LocalResponseNormalization},
    {RFFT2D, Rfft2d, "RFFT2D"},
};

}  // namespace

Rules ReductionRules() { return kRules; }

}  // namespace runnel::internal::tflite
