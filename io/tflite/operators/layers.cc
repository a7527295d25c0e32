// Convolutions, products, pooling and resizing.
#include <cstring>
#include <limits>

#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

absl::string_view PaddingName(schema::Padding padding) {
  if (padding == schema::Padding::SAME) return "SAME";
  if (padding == schema::Padding::VALID) return "VALID";
  Refuse("padding number ", static_cast<int>(padding), " is unknown");
}

// Adds input `bias`, if it is there, to the product of input `data` with input 1. An integer bias
// is in the units of that product, whatever scale the file gives it. Its shape does not count.
Value AddBias(const Operator& op, Value product, int bias, int data = 0) {
  if (!op.Has(bias)) return product;
  const Quantization& of_data = op.input(data).quantization;
  const Quantization& of_weights = op.input(1).quantization;
  const auto flat = [&](Value x) {
    return op.input(bias).shape.rank() == 1 ? x : op.graph.Reshape(x, {-1});
  };
  Value term;
  if (DataTypeIsInteger(op.input(bias).type) && of_data && of_weights) {
    const size_t count = of_weights.scales.size();
    Quantization units{of_weights.scales, std::vector<float>(count), {static_cast<int64_t>(count)}};
    for (float& scale : units.scales) scale *= of_data.scales[0];
    term = Dequantize(op.graph, flat(op.Stored(bias)), units);
  } else {
    term = op.graph.Cast(flat(op.Real(bias)), product.type);
  }
  return op.graph.Add("BiasAdd", {product, term});
}

template <typename Options>
void Convolve(const Operator& op, const Options& options, Value filter) {
  const int64_t strides[] = {1, options.stride_h(), options.stride_w(), 1};
  const int64_t dilations[] = {1, options.dilation_h(), options.dilation_w(), 1};
  const Value product = op.graph.Add(op.op, {op.Real(0), filter},
                                     {{"strides", Ints(strides)},
                                      {"dilations", Ints(dilations)},
                                      {"padding", PaddingName(options.padding())}});
  op.SetReal(AddBias(op, product, 2), ClampOf(options.activation()));
}

void Conv2D(const Operator& op) {
  Convolve(op, op.options<schema::Conv2DOptions>(), op.Weights(1, 3, 4));
}

void DepthwiseConv2D(const Operator& op) {
  const auto& options = op.options<schema::DepthwiseConv2DOptions>();
  const PartialShape& shape = op.input(1).shape;
  // Some files have a wrong multiplier, so the input's shape comes first.
  int64_t channels = op.input(0).shape.dim(3);
  if (channels <= 0) channels = shape.dim(3) / std::max(options.depth_multiplier(), 1);
  const Value filter =
      op.IsConstant(1)
          ? op.Weights(1, channels, [&](Constant& weights) { weights.SplitChannels(channels); })
          : op.graph.Reshape(op.Real(1), {shape.dim(1), shape.dim(2), channels, -1});
  Convolve(op, options, filter);
}

// Each image rounded to the 256 steps that span its values and 0, bit for bit as TensorFlow Lite
// rounds a float input that meets 8-bit weights.
Value RoundedToBytes(NodeWriter& g, Value x) {
  const auto extreme = [&](const char* reduce, const char* choose) {
    const Value found = g.Add(reduce, {x, g.IntList({1, 2, 3})}, {{"keep_dims", true}});
    return g.Add(choose, {found, g.Float(0)});
  };
  const Value low = extreme("Min", "Minimum");
  const Value span = g.Add("Sub", {extreme("Max", "Maximum"), low});
  const Value scale = g.Add("Maximum", {g.Add("RealDiv", {span, g.Float(255)}),
                                        g.Float(std::numeric_limits<float>::min())});
  const Value first = g.Add("Round", {g.Add("RealDiv", {low, scale})});
  Value steps = g.Add("Mul", {x, g.Add("RealDiv", {g.Float(1), scale})});
  // Halves go away from zero.
  const Value size = g.Add("Floor", {g.Add("AddV2", {g.Add("Abs", {steps}), g.Float(0.5f)})});
  steps = g.Add("Maximum", {g.Add("Mul", {g.Add("Sign", {steps}), size}), first});
  return g.Add("Mul", {g.Add("Minimum", {steps, g.Add("AddV2", {first, g.Float(255)})}), scale});
}

Value TransposedProduct(const Operator& op, Value shape, int data, schema::Padding padding,
                        int64_t stride_h, int64_t stride_w) {
  const int64_t strides[] = {1, stride_h, stride_w, 1};
  const bool is_hybrid = op.input(data).type == DT_FLOAT && op.input(1).type == DT_INT8;
  const Value x = is_hybrid ? RoundedToBytes(op.graph, op.Real(data)) : op.Real(data);
  return op.graph.Add("Conv2DBackpropInput", {shape, op.Weights(1, 2, 4), x},
                      {{"strides", Ints(strides)}, {"padding", PaddingName(padding)}});
}

void TransposeConv(const Operator& op) {
  const auto& options = op.options<schema::TransposeConvOptions>();
  const Value product = TransposedProduct(op, op.Stored(0), 2, options.padding(),
                                          options.stride_h(), options.stride_w());
  op.SetReal(AddBias(op, product, 3, 2), ClampOf(options.activation()));
}

// MediaPipe's. Its options are a C struct, and no input gives the result's shape.
void TransposeConvWithBias(const Operator& op) {
  struct {
    int32_t padding, stride_w, stride_h;
  } options;
  const absl::string_view bytes = op.subgraph.translation.file.CustomOptionsOf(op.table);
  if (bytes.size() < sizeof options) {
    Refuse("its options need ", sizeof options, " bytes, got ", bytes.size());
  }
  std::memcpy(&options, bytes.data(), sizeof options);
  const schema::Padding padding =
      options.padding == 1 ? schema::Padding::SAME : schema::Padding::VALID;
  NodeWriter& g = op.graph;
  const PartialShape& filter = op.input(1).shape;
  const PartialShape& declared = op.output().shape;
  // Each size is the input's times a factor, plus a margin.
  Dims factors = {1, options.stride_h, options.stride_w, 0}, margins = {0, 0, 0, filter.dim(0)};
  for (const int axis : {1, 2}) {
    if (declared.dim(axis) > 0) {
      factors[axis] = 0;
      margins[axis] = declared.dim(axis);
    } else if (padding == schema::Padding::VALID) {
      margins[axis] = filter.dim(axis) - factors[axis];
    }
  }
  const Value scaled = g.Add("Mul", {g.Add("Shape", {op.Stored(0)}), g.IntList(factors)});
  const Value shape = g.Add("AddV2", {scaled, g.IntList(margins)});
  op.SetReal(
      AddBias(op, TransposedProduct(op, shape, 0, padding, options.stride_h, options.stride_w), 2));
}

// The filters of these two are in TensorFlow's layout.
void Conv3D(const Operator& op) {
  const auto& options = op.options<schema::Conv3DOptions>();
  const int64_t strides[] = {1, options.stride_d(), options.stride_h(), options.stride_w(), 1};
  const int64_t dilations[] = {1, options.dilation_d(), options.dilation_h(), options.dilation_w(),
                               1};
  std::vector<Value> inputs = {op.Real(0), op.Real(1)};
  if (op.op != "Conv3D") inputs.push_back(op.Real(2));
  const Value product = op.graph.Add(op.op, inputs,
                                     {{"strides", Ints(strides)},
                                      {"dilations", Ints(dilations)},
                                      {"padding", PaddingName(options.padding())}});
  op.SetReal(AddBias(op, product, static_cast<int>(inputs.size())), ClampOf(options.activation()));
}

// Size `axis` of input 1, as a list of one element.
Value WeightsSize(const Operator& op, int axis) {
  const int64_t size = op.input(1).shape.dim(axis);
  if (size >= 0) return op.graph.IntList({size});
  return op.graph.SliceLastAxis(op.graph.Add("Shape", {op.Stored(1)}), axis, axis + 1);
}

// The shape of input 0, with the number of units in place of its last size.
Value KeptShape(const Operator& op) {
  NodeWriter& g = op.graph;
  Dims sizes = op.input(0).shape.dim_sizes();
  if (sizes.size() > 1) {
    sizes[0] = kUnknownDim;
    sizes.back() = op.input(1).shape.dim(0);
    if (*std::min_element(sizes.begin() + 1, sizes.end()) > 0) return g.IntList(sizes);
  }
  return g.Concat({g.SliceLastAxis(g.Add("Shape", {op.Stored(0)}), 0, -1), WeightsSize(op, 0)}, 0);
}

void FullyConnected(const Operator& op) {
  const auto& options = op.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != 0) RefuseAsUnsupported("shuffled weights are not supported");
  NodeWriter& g = op.graph;
  const FileTensor& input = op.input(0);
  const int64_t depth = op.input(1).shape.dim(1);
  const bool is_matrix = input.shape.rank() == 2 && input.shape.dim(1) == depth;
  Value rows;
  if (is_matrix) {
    rows = op.Real(0);
  } else {
    const Value shape =
        depth >= 0 ? g.IntList({-1, depth}) : g.Concat({g.IntList({-1}), WeightsSize(op, 1)}, 0);
    rows = Dequantize(g, g.Add("Reshape", {op.Stored(0), shape}), input.quantization);
  }
  const Value product = g.Add("MatMul", {rows, op.Weights(1, 1, 2)});
  const Value result = op.ToStored(AddBias(op, product, 2), ClampOf(options.activation()));
  const bool reshapes = options.keep_num_dims() && !is_matrix;
  op.SetStored(reshapes ? g.Add("Reshape", {result, KeptShape(op)}) : result);
}

void BatchMatMul(const Operator& op) {
  const auto& options = op.options<schema::BatchMatMulOptions>();
  // With a result of int32, the product is of the integers less their zero points, with no scales.
  const auto operand = [&](int i) {
    if (op.output().type != DT_INT32) return op.Real(i);
    const Value x = op.graph.Cast(op.Stored(i), DT_INT32);
    const float zero = op.input(i).zero_point();
    return zero == 0 ? x : op.graph.Add("Sub", {x, op.graph.Scalar(DT_INT32, zero)});
  };
  op.SetReal(op.graph.Add("BatchMatMulV2", {operand(0), operand(1)},
                          {{"adj_x", options.adj_x()}, {"adj_y", options.adj_y()}}));
}

Value Pool(const Operator& op, const char* pool, Value x) {
  const auto& options = op.options<schema::Pool2DOptions>();
  const int64_t window[] = {1, options.height(), options.width(), 1};
  const int64_t strides[] = {1, options.stride_h(), options.stride_w(), 1};
  return op.graph.Add(pool, {x},
                      {{"ksize", Ints(window)},
                       {"strides", Ints(strides)},
                       {"padding", PaddingName(options.padding())}});
}

Activation PoolClamp(const Operator& op) {
  return ClampOf(op.options<schema::Pool2DOptions>().activation());
}

void AveragePool(const Operator& op) { op.SetReal(Pool(op, "AvgPool", op.Real(0)), PoolClamp(op)); }

void MaxPool(const Operator& op) {
  if (op.OutputImplies(PoolClamp(op))) return op.SetStored(Pool(op, "MaxPool", op.Stored(0)));
  op.SetReal(Pool(op, "MaxPool", op.Real(0)), PoolClamp(op));
}

void L2Pool(const Operator& op) {
  const Value mean = Pool(op, "AvgPool", op.graph.Add("Square", {op.Real(0)}));
  op.SetReal(op.graph.Add("Sqrt", {mean}), PoolClamp(op));
}

template <typename Options>
Value Resize(const Operator& op, const Options& options, Value x, Value size) {
  return op.graph.Add(op.op, {x, size},
                      {{"align_corners", options.align_corners()},
                       {"half_pixel_centers", options.half_pixel_centers()}});
}

void ResizeBilinear(const Operator& op) {
  const auto& options = op.options<schema::ResizeBilinearOptions>();
  const Value size =
      op.Has(1) ? op.Stored(1) : op.graph.IntList({options.new_height(), options.new_width()});
  const Value resized = Resize(op, options, op.Real(0), size);
  if (op.output().quantization || op.output().type == DT_FLOAT) return op.SetReal(resized);
  op.SetStored(op.graph.Cast(op.graph.Add("Round", {resized}), op.output().type));
}

void ResizeNearestNeighbor(const Operator& op) {
  const auto& options = op.options<schema::ResizeNearestNeighborOptions>();
  op.SetStored(Resize(op, options, op.Stored(0), op.Stored(1)));
}

using enum Builtin;

constexpr Rule kRules[] = {
    {CONV_2D, Conv2D, "Conv2D"},
    {DEPTHWISE_CONV_2D, DepthwiseConv2D, "DepthwiseConv2dNative"},
    {TRANSPOSE_CONV, TransposeConv},
    {CUSTOM, TransposeConvWithBias, "", "Convolution2DTransposeBias"},
    {CONV_3D, Conv3D, "Conv3D"},
    {CONV_3D_TRANSPOSE, Conv3D, "Conv3DBackpropInputV2"},
    {FULLY_CONNECTED, FullyConnected},
    {BATCH_MATMUL, BatchMatMul},
    {AVERAGE_POOL_2D, AveragePool},
    {MAX_POOL_2D, MaxPool},
    {L2_POOL_2D, L2Pool},
    {RESIZE_BILINEAR, ResizeBilinear, "ResizeBilinear"},
    {RESIZE_NEAREST_NEIGHBOR, ResizeNearestNeighbor, "ResizeNearestNeighbor"},
};

}  // namespace

Rules LayerRules() { return kRules; }

}  // namespace runnel::internal::tflite
