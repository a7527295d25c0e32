// Operators that read or write at indices, or find them.
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

Value Rows(NodeWriter& g, Value table, Value indices) {
  return g.Add("GatherV2", {table, indices, g.Int(0)});
}

void Gather(const Operator& op) {
  const auto& options = op.options<schema::GatherOptions>();
  op.SetStored(op.graph.Add("GatherV2", {op.Stored(0), op.Stored(1), op.graph.Int(options.axis())},
                            {{"batch_dims", options.batch_dims()}}));
}

// Only the rows that are looked up are dequantised.
void EmbeddingLookup(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value ids = op.Stored(0);
  const FileTensor& table = op.input(1);
  Value rows = Rows(g, op.Stored(1), ids);
  if (op.output().type != DT_FLOAT || !table.quantization) return op.SetStored(rows);
  // The table is symmetric int8, which old files mark as uint8.
  if (rows.type == DT_UINT8) rows = g.Add("Bitcast", {rows}, {{"type", DT_INT8}});
  const Quantization& quantization = table.quantization;
  Value scales = Factors(g, quantization.scales, quantization.shape);
  if (std::ssize(quantization.shape) == table.shape.rank()) scales = Rows(g, scales, ids);
  op.SetStored(g.Add("Mul", {g.Cast(rows, DT_FLOAT), scales}));
}

// The inputs are ids, their sparse indices, the dense shape, weights and the table. Ids whose
// indices differ only in the last place are combined.
void SparseEmbeddingLookup(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value outer_shape = g.SliceLastAxis(op.Stored(2), 0, -1);
  const Value strides =
      g.Add("Cumprod", {outer_shape, g.Int(0)}, {{"exclusive", true}, {"reverse", true}});
  const Value places = g.Add("Mul", {g.SliceLastAxis(op.Stored(1), 0, -1), strides});
  const Value groups = g.Add("Sum", {places, g.Int(1)});
  const Value count = g.Add("Prod", {outer_shape, g.Int(0)});
  const auto sum = [&](Value x) { return g.Add("UnsortedSegmentSum", {x, groups, count}); };
  Dims column(std::max(op.input(4).shape.rank(), 1), 1);
  column[0] = -1;
  const Value weights = g.Reshape(op.Real(3), column);
  Value result = sum(g.Add("Mul", {Rows(g, op.Real(4), op.Stored(0)), weights}));
  const schema::Combiner combiner = op.options<schema::EmbeddingLookupSparseOptions>().combiner();
  if (combiner == schema::Combiner::MEAN) {
    result = g.Add("DivNoNan", {result, sum(weights)});
  } else if (combiner == schema::Combiner::SQRTN) {
    result = g.Add("DivNoNan", {result, g.Add("Sqrt", {sum(g.Add("Square", {weights}))})});
  }
  const Value row_shape = g.SliceLastAxis(g.Add("Shape", {result}), 1, 0);
  op.SetReal(g.Add("Reshape", {result, g.Concat({outer_shape, row_shape}, 0)}));
}

// The inputs are what to look up, sorted keys, and a row of values for each key.
void HashtableLookup(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value wanted = op.Stored(0), keys = op.Stored(1);
  const Value bounds = g.Add("LowerBound", {g.Reshape(keys, {1, -1}), g.Reshape(wanted, {1, -1})});
  const Value last = g.Add("Sub", {g.Add("Size", {keys}), g.Int(1)});
  const Value places = g.Add("Minimum", {g.Reshape(bounds, {-1}), last});
  const Value hits = g.Add("Equal", {Rows(g, keys, places), wanted});
  const Value rows = Rows(g, op.Stored(2), places);
  op.SetStored(g.Add("Select", {hits, rows, g.Add("ZerosLike", {rows})}));
  op.SetStored(g.Cast(hits, DT_UINT8), 1);
}

void OneHot(const Operator& op) {
  const int axis = op.options<schema::OneHotOptions>().axis();
  op.SetStored(op.graph.Add(
      "OneHot", {op.Stored(0), op.StoredScalar(1), op.StoredScalar(2), op.StoredScalar(3)},
      {{"axis", axis}}));
}

void SparseToDense(const Operator& op) {
  const Value indices = op.Stored(0);
  const Value shape = op.graph.Cast(op.Stored(1), indices.type);
  op.SetStored(op.graph.Add("SparseToDense", {indices, shape, op.Stored(2), op.StoredScalar(3)},
                            {{"validate_indices", false}}));
}

// A start that would put the update past an edge is moved back inside.
void DynamicUpdateSlice(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value x = op.Stored(0), update = op.Stored(1), start = op.Stored(2);
  const auto shape_of = [&](Value v) { return g.Add("Shape", {v}, {{"out_type", start.type}}); };
  const Value size = shape_of(update);
  const Value room = g.Add("Sub", {shape_of(x), size});
  const Value begin = g.Add("Maximum", {g.Add("Minimum", {start, room}), g.Scalar(start.type, 0)});
  const Value end = g.Add("AddV2", {begin, size});
  op.SetStored(
      g.Add("TensorStridedSliceUpdate", {x, begin, end, g.Add("OnesLike", {size}), update}));
}

void Unique(const Operator& op) {
  op.SetAllStored(op.graph.Add("Unique", {op.Stored(0)}, {{"out_idx", op.output(1).type}}));
}

using enum Builtin;

constexpr Rule kRules[] = {
    {GATHER, Gather},
    {GATHER_ND, Direct, "GatherNd"},
    {EMBEDDING_LOOKUP, EmbeddingLookup},
    {EMBEDDING_LOOKUP_SPARSE, SparseEmbeddingLookup},
    {HASHTABLE_LOOKUP, HashtableLookup},
    {ONE_HOT, OneHot},
    {SCATTER_ND, Direct, "ScatterNd"},
    {SPARSE_TO_DENSE, SparseToDense},
    {DYNAMIC_UPDATE_SLICE, DynamicUpdateSlice},
    {UNIQUE, Unique},
    {WHERE, Direct, "Where"},
};

}  // namespace

Rules IndexingRules() { return kRules; }

}  // namespace runnel::internal::tflite
