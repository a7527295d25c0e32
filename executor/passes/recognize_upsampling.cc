// Keras's UpSampling2D repeats the rows, and then the columns, each with a Tile between two
// reshapes. A resize does both in one pass, and can join a chain of layers.

#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/pattern.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using namespace pattern;

// Up to here, floats place the centre of each new pixel well within its source.
constexpr int64_t kMaxSide = 1 << 16;

// Matches a Tile that repeats each entry along `axis` of the images that have the shape `repeated`.
// Binds what it reads, and makes `repeated` the shape of those images.
auto Repeats(int axis, PartialShape& repeated, Endpoint& source) {
  return [axis, &repeated, &source](const Endpoint& tiled) {
    if (!Of(OpKind::kRepeat, Any(source))(tiled) || !ConstantOf(tiled.node->input(1))) return false;
    PartialShape images = source.shape();
    if (!images.IsFullyDefined() || images.rank() != 5 || images.dim(axis + 1) != 1) return false;
    const int64_t copies = tiled.shape().dim(axis + 1);
    PartialShape expected = images;
    expected.set_dim(axis + 1, copies);
    images.RemoveDim(axis + 1);
    PartialShape result = images;
    result.set_dim(axis, images.dim(axis) * copies);
    return expected == tiled.shape() && std::exchange(repeated, images) == result;
  };
}

Endpoint SkipReshapes(Endpoint value) {
  while (OnlyReshapes(*value.node)) value = value.node->input(0);
  return value;
}

}  // namespace

void RecognizeUpsampling(Rewriter& rewriter) {
  if (!rewriter.Has(OpKind::kRepeat)) return;
  rewriter.ForEachNode(OpKind::kReshape, [&](Node& node) {
    const PartialShape& result = node.output_shape(0);
    PartialShape shape = result;
    Endpoint columns, rows;
    if (node.output_type(0) != DT_FLOAT || !OnlyReshapes(node) || result.num_elements() == 0 ||
        !Repeats(2, shape, columns)(node.input(0)) ||
        !Repeats(1, shape, rows)(SkipReshapes(columns)) ||
        std::max(result.dim(1), result.dim(2)) > kMaxSide || !OnlyReshapes(*rows.node) ||
        rows.node->input(0).shape() != shape) {
      return;
    }
    const Endpoint size =
        rewriter.AddConstant(node, MakeInts(DT_INT32, {2}, {result.dim(1), result.dim(2)}));
    Node* const resize = rewriter.Add(node, "ResizeNearestNeighbor", {rows.node->input(0), size},
                                      {{"half_pixel_centers", true}});
    if (resize) rewriter.Replace(node, {resize, 0});
  });
}

}  // namespace runnel::internal
