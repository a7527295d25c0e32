// A residual network shrinks its image with 1 x 1 convolutions of stride 2, which read a quarter of
// the pixels that the layers before them compute.

#include <algorithm>

#include "runnel/executor/passes/layer_size.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// How many layers back the stride may move.
constexpr int kMaxLayers = 4;

struct Convolution {
  static std::optional<Convolution> Of(const Node& node) {
    const std::optional<Layer> layer = Layer::Of(node);
    // The kernels may see an image of one column as one row.
    if (!layer || layer->is_product() || layer->input.shape().dim(2) == 1) return std::nullopt;
    const std::optional<LayerSize> size = LayerSize::Of(*layer, node.output_shape(0));
    return size ? std::optional(Convolution{*layer, *size->convolution}) : std::nullopt;
  }

  // The distance between the pixels that it reads, if it reads one for each result; otherwise 0.
  int64_t step() const {
    const auto picks = [&](const simd::ConvolutionAxis& axis) {
      return axis.filter == 1 && axis.padding == 0 && axis.stride == shape.width.stride &&
             axis.output == simd::CeilDiv(axis.input, axis.stride);
    };
    return picks(shape.height) && picks(shape.width) ? shape.width.stride : 0;
  }

  // Has it compute only every `factor`-th of its results, each way.
  void MultiplyStrides(int64_t factor) {
    std::vector<int64_t> strides = {1}, paddings = {0, 0};
    for (const simd::ConvolutionAxis& axis : {shape.height, shape.width}) {
      const size_t reach = (axis.output - 1) * axis.stride + (axis.filter - 1) * axis.dilation + 1;
      strides.push_back(axis.stride * factor);
      paddings.push_back(axis.padding);
      paddings.push_back(reach - std::min(reach, axis.padding + axis.input));
    }
    strides.push_back(1);
    paddings.resize(8);
    layer.attrs.Set("strides", strides);
    layer.attrs.Set("padding", "EXPLICIT");
    layer.attrs.Set("explicit_paddings", paddings);
  }

  // Has it read `pixels`, which are just those that it picked.
  void ReadDensely(const Endpoint& pixels) {
    layer.input = pixels;
    layer.attrs.Set("strides", std::vector<int64_t>{1, 1, 1, 1});
  }

  Layer layer;
  simd::ConvolutionShape shape;
};

Endpoint Sliced(Rewriter& rewriter, const Node& like, const Endpoint& image, int64_t step) {
  const auto ints = [&](const Dims& values) {
    return rewriter.AddConstant(like, MakeInts(DT_INT64, {4}, values));
  };
  return {rewriter.Add(like, "StridedSlice",
                       {image, ints({0, 0, 0, 0}), ints(image.shape().dim_sizes()),
                        ints({1, step, step, 1})}),
          0};
}

// Every `step`-th pixel of the node's results. Null unless it is a convolution that can give them.
Node* Thinned(Rewriter& rewriter, const Node& node, int64_t step, int layers) {
  std::optional<Convolution> convolution = layers > 0 ? Convolution::Of(node) : std::nullopt;
  if (!convolution) return nullptr;
  Layer& layer = convolution->layer;
  const auto before = [&](const Endpoint& value) {
    return rewriter.IsPrivate(value) ? Thinned(rewriter, *value.node, step, layers - 1) : nullptr;
  };
  if (Node* const input = convolution->step() == 1 ? before(layer.input) : nullptr) {
    convolution->ReadDensely({input, 0});
  } else {
    convolution->MultiplyStrides(step);
  }
  if (layer.residual) {
    Node* const residual = before(*layer.residual);
    layer.residual =
        residual ? Endpoint{residual, 0} : Sliced(rewriter, node, *layer.residual, step);
    if (!layer.residual->node) return nullptr;
  }
  return layer.Add(rewriter, node);
}

}  // namespace

void SkipUnreadPixels(Rewriter& rewriter) {
  rewriter.ForEachNode(OpKind::kConvolution, [&](Node& node) {
    if (!Convolution::Of(node) || rewriter.HasControlEdges(node)) return;
    const Endpoint image = {&node, 0};
    const std::vector<Node*> readers = rewriter.Consumers(image);
    int64_t step = 0;
    for (const Node* reader : readers) {
      const std::optional<Convolution> next = Convolution::Of(*reader);
      if (!next || next->step() < 2 || (step != 0 && step != next->step()) ||
          reader->input(0) != image || std::ranges::count(reader->inputs(), image) > 1) {
        return;
      }
      step = next->step();
    }
    Node* const thinned = Thinned(rewriter, node, step, kMaxLayers);
    if (!thinned) return;
    for (Node* reader : readers) {
      Convolution next = *Convolution::Of(*reader);
      next.ReadDensely({thinned, 0});
      next.layer.Replace(rewriter, *reader);
    }
  });
}

}  // namespace runnel::internal
