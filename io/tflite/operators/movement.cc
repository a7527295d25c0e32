// Operators that only move elements, or tell of shapes. They work on integers as they are stored.
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

Dims Widened(const Operator& op, const flatbuffers::Vector<int32_t>* list) {
  op.subgraph.translation.allowance.Spend(Numbers(list).size(), 4 * sizeof(int64_t));
  return {Numbers(list).begin(), Numbers(list).end()};
}

void Reshape(const Operator& op) {
  if (op.Has(1) && (op.input(1).shape.rank() == 1 || !op.IsConstant(1))) {
    return op.SetStored(op.graph.Add("Reshape", {op.Stored(0), op.Stored(1)}));
  }
  // Old files have the shape in the options, where [0] stands for a scalar.
  Dims shape = Widened(op, op.options<schema::ReshapeOptions>().new_shape());
  if (shape == Dims{0}) shape.clear();
  op.SetStored(op.graph.Reshape(op.Stored(0), shape));
}

void Squeeze(const Operator& op) {
  const Dims axes = Widened(op, op.options<schema::SqueezeOptions>().axes());
  op.SetStored(op.graph.Add("Squeeze", {op.Stored(0)}, {{"squeeze_dims", Ints(axes)}}));
}

void Concatenation(const Operator& op) {
  const auto& options = op.options<schema::ConcatenationOptions>();
  const Quantization& wanted = op.output().quantization;
  std::vector<Value> parts;
  for (int i = 0; i < op.num_inputs(); ++i) {
    const Quantization& given = op.input(i).quantization;
    parts.push_back(!given || !wanted || given == wanted ? op.Stored(i) : op.ToStored(op.Real(i)));
  }
  const Value whole = op.graph.Concat(parts, options.axis());
  if (op.OutputImplies(options.activation())) return op.SetStored(whole);
  op.SetReal(Dequantize(op.graph, whole, wanted), options.activation());
}

void Pack(const Operator& op) {
  const int axis = op.options<schema::PackOptions>().axis();
  op.SetStored(op.graph.Add("Pack", op.AllStored(), {{"axis", axis}}));
}

void Unpack(const Operator& op) {
  const int axis = op.options<schema::UnpackOptions>().axis();
  op.SetAllStored(
      op.graph.Add("Unpack", {op.Stored(0)}, {{"num", op.num_outputs()}, {"axis", axis}}));
}

void Split(const Operator& op) {
  op.SetAllStored(
      op.graph.Add("Split", {op.StoredScalar(0), op.Stored(1)}, {{"num_split", op.num_outputs()}}));
}

void SplitV(const Operator& op) {
  op.SetAllStored(op.graph.Add("SplitV", {op.Stored(0), op.Stored(1), op.StoredScalar(2)},
                               {{"num_split", op.num_outputs()}}));
}

void StridedSlice(const Operator& op) {
  const auto& options = op.options<schema::StridedSliceOptions>();
  const Value begin = op.Stored(1);
  const Value end =
      options.end_is_offset() ? op.graph.Add("AddV2", {begin, op.Stored(2)}) : op.Stored(2);
  op.SetStored(op.graph.Add("StridedSlice", {op.Stored(0), begin, end, op.Stored(3)},
                            {{"begin_mask", options.begin_mask()},
                             {"end_mask", options.end_mask()},
                             {"ellipsis_mask", options.ellipsis_mask()},
                             {"new_axis_mask", options.new_axis_mask()},
                             {"shrink_axis_mask", options.shrink_axis_mask()}}));
}

void Pad(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value x = op.Stored(0), paddings = op.Stored(1);
  const float zero = op.output().zero_point();
  if (!op.Has(2) && zero == 0) return op.SetStored(g.Add("Pad", {x, paddings}));
  const Value filler = op.Has(2) ? op.StoredScalar(2) : g.Scalar(x.type, zero);
  op.SetStored(g.Add("PadV2", {x, paddings, filler}));
}

void MirrorPad(const Operator& op) {
  const absl::string_view mode =
      op.options<schema::MirrorPadOptions>().is_symmetric() ? "SYMMETRIC" : "REFLECT";
  op.SetStored(op.graph.Add("MirrorPad", op.AllStored(), {{"mode", mode}}));
}

void SpaceToBatch(const Operator& op) {
  if (op.output().zero_point() == 0) return Direct(op);
  // The op pads with 0, so the zero point is taken off first. The integers wrap round, and back.
  NodeWriter& g = op.graph;
  const Value zero = g.Scalar(op.output().type, op.output().zero_point());
  const Value moved =
      g.Add(op.op, {g.Add("Sub", {op.Stored(0), zero}), op.Stored(1), op.Stored(2)});
  op.SetStored(g.Add("AddV2", {moved, zero}));
}

template <typename Options>
void MoveBlocks(const Operator& op) {
  const int size = op.options<Options>().block_size();
  op.SetStored(op.graph.Add(op.op, {op.Stored(0)}, {{"block_size", size}}));
}

void ReverseSequence(const Operator& op) {
  const auto& options = op.options<schema::ReverseSequenceOptions>();
  op.SetStored(op.graph.Add("ReverseSequence", op.AllStored(),
                            {{"seq_dim", options.seq_dim()}, {"batch_dim", options.batch_dim()}}));
}

void Shape(const Operator& op) {
  op.SetStored(op.graph.Add("Shape", {op.Stored(0)}, {{"out_type", op.output().type}}));
}

void Fill(const Operator& op) {
  op.SetStored(op.graph.Add("Fill", {op.Stored(0), op.StoredScalar(1)}));
}

void Range(const Operator& op) {
  op.SetStored(op.graph.Add("Range", {op.StoredScalar(0), op.StoredScalar(1), op.StoredScalar(2)}));
}

using enum Builtin;

constexpr Rule kRules[] = {
    {RESHAPE, Reshape},
    {EXPAND_DIMS, Direct, "ExpandDims"},
    {SQUEEZE, Squeeze},
    {TRANSPOSE, Direct, "Transpose"},
    {CONCATENATION, Concatenation},
    {PACK, Pack},
    {UNPACK, Unpack},
    {SPLIT, Split},
    {SPLIT_V, SplitV},
    {SLICE, Direct, "Slice"},
    {STRIDED_SLICE, StridedSlice},
    {PAD, Pad},
    {PADV2, Pad},
    {MIRROR_PAD, MirrorPad},
    {TILE, Direct, "Tile"},
    {BROADCAST_TO, Direct, "BroadcastTo"},
    {REVERSE_V2, Direct, "ReverseV2"},
    {REVERSE_SEQUENCE, ReverseSequence},
    {SPACE_TO_BATCH_ND, SpaceToBatch, "SpaceToBatchND"},
    {BATCH_TO_SPACE_ND, Direct, "BatchToSpaceND"},
    {SPACE_TO_DEPTH, MoveBlocks<schema::SpaceToDepthOptions>, "SpaceToDepth"},
    {DEPTH_TO_SPACE, MoveBlocks<schema::DepthToSpaceOptions>, "DepthToSpace"},
    {MATRIX_DIAG, Direct, "MatrixDiag"},
    {MATRIX_SET_DIAG, Direct, "MatrixSetDiag"},

    {SHAPE, Shape},
    {RANK, Direct, "Rank"},
    {BROADCAST_ARGS, Direct, "BroadcastArgs"},
    {FILL, Fill},
    {RANGE, Range},
    {ZEROS_LIKE, Direct, "ZerosLike"},
};

}  // namespace

Rules MovementRules() { return kRules; }

}  // namespace runnel::internal::tflite
