#include "runnel/executor/passes/quantization.h"

#include <algorithm>
#include <cmath>

#include "runnel/executor/passes/layer.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/nn/fake_quant.h"

namespace runnel::internal {
namespace {

// More ops than this between two layers are not worth following.
constexpr int kMaxSelections = 8;
// The attr that KeepInFloat sets.
constexpr absl::string_view kInFloat = "_in_float";

bool Is(const Endpoint& value, absl::string_view op) {
  return value.node->type_string() == op && value.node->control_inputs().empty();
}

const Tensor* Floats(const Endpoint& value) {
  return value.type() == DT_FLOAT ? ConstantOf(value) : nullptr;
}

// If `value` is `op` of something and a constant that does not add to its shape, moves `value` to
// that something and returns the constant.
const Tensor* Peel(Endpoint& value, absl::string_view op) {
  if (!Is(value, op)) return nullptr;
  const Node& node = *value.node;
  for (int i = 0; i < (node.schema().traits.commutative ? 2 : 1); ++i) {
    const Tensor* const constant = Floats(node.input(1 - i));
    const PartialShape& shape = node.input(i).shape();
    if (!constant || (constant->dims() > 0 && (shape.unknown_rank() || shape != value.shape())))
      continue;
    value = node.input(i);
    return constant;
  }
  return nullptr;
}

// NaN unless the tensor has one element, or is absent.
float Only(const Tensor* tensor, float absent = NAN) {
  return !tensor ? absent : tensor->NumElements() == 1 ? tensor->flat<float>().data()[0] : NAN;
}

float Lowest(DataType type) { return type == DT_INT8 ? -128 : 0; }

bool IsCode(float value, DataType type) {
  return value >= Lowest(type) && value <= Lowest(type) + 255 && value == std::floor(value);
}

// Products and quotients of three such scales are still normal floats.
bool IsUsualScale(float scale) { return scale >= 0x1p-40f && scale <= 0x1p40f; }

std::optional<Coded> IfValid(const Endpoint& input, const Grid& grid) {
  const bool valid = IsUsualScale(grid.scale) && IsCode(grid.zero, grid.type) &&
                     IsCode(grid.low, grid.type) && IsCode(grid.high, grid.type) &&
                     grid.low <= grid.high;
  return valid ? std::optional(Coded{input, grid}) : std::nullopt;
}

struct Dequantization {
  Endpoint codes;
  const Tensor* scale;
  const Tensor* zero;  // May be null.
};

std::optional<Dequantization> DequantizationOf(Endpoint value) {
  const Tensor* const scale = Peel(value, "Mul");
  if (!scale) return std::nullopt;
  const Tensor* const zero = Peel(value, "Sub");
  if (!Is(value, "Cast") || !IsByte(value.node->input_type(0))) return std::nullopt;
  return Dequantization{value.node->input(0), scale, zero};
}

bool IsFakeQuant(const Node& node) {
  const std::string& op = node.type_string();
  return op.starts_with("FakeQuantWithMinMax") && !op.ends_with("Gradient") &&
         node.attrs()["num_bits"].Int() <= 8 && node.control_inputs().empty() &&
         !node.attrs().Find(kInFloat);
}

// Whether `value` has been moved from a dequantise or a FakeQuant op of any width, such as 16 bits.
bool IsDequantized(Endpoint value) {
  value = BeforeMoves(value);
  if (value.node->type_string().starts_with("FakeQuant")) return true;
  if (!Peel(value, "Mul")) return false;
  Peel(value, "Sub");
  return Is(value, "Cast") && DataTypeIsInteger(value.node->input_type(0));
}

// The axes [begin, end) of the weights that number a layer's output channels.
struct ChannelAxes {
  int begin;
  int end;
};

// It asks nothing of the input's shape, which may not be known yet when constants are folded.
std::optional<ChannelAxes> ChannelAxesOf(const Node& node) {
  const AttrMap& attrs = node.attrs();
  if (node.num_inputs() < 2 || attrs["data_format"].String() == "NCHW") return std::nullopt;
  if (node.type_string() == "Conv2DBackpropInput") return ChannelAxes{2, 3};
  const absl::string_view op = Layer::FusedOp(node.type_string());
  if (op == "_FusedConv2D") return ChannelAxes{3, 4};
  if (op == "_FusedDepthwiseConv2D") return ChannelAxes{2, 4};
  if (op.empty() || node.input(1).shape().rank() != 2 || attrs["transpose_a"].Bool() ||
      attrs["adj_x"].Bool()) {
    return std::nullopt;
  }
  return attrs["transpose_b"].Bool() || attrs["adj_y"].Bool() ? ChannelAxes{0, 1}
                                                              : ChannelAxes{1, 2};
}

// An element of `constant` for each channel, as it is broadcast to `shape`. Empty if it varies
// along another axis.
std::vector<float> ByChannel(const Tensor& constant, const TensorShape& shape, ChannelAxes axes) {
  std::vector<int64_t> offsets = {0};
  int64_t stride = 1;
  for (int axis = shape.rank() - 1, own = constant.dims() - 1; axis >= 0; --axis, --own) {
    const int64_t size = own < 0 ? 1 : constant.dim_size(own);
    if (axis < axes.begin || axis >= axes.end) {
      if (size != 1) return {};
      continue;
    }
    const size_t inner = offsets.size();
    for (size_t i = inner; i < inner * shape.dim(axis); ++i) {
      offsets.push_back(offsets[i - inner] + (size == 1 ? 0 : stride));
    }
    stride *= size;
  }
  std::vector<float> values;
  values.reserve(offsets.size());
  const float* const elements = constant.flat<float>().data();
  for (const int64_t offset : offsets) values.push_back(elements[offset]);
  return values;
}

}  // namespace

std::optional<Coded> Coded::Dequantized(const Endpoint& value) {
  const std::optional<Dequantization> parts = DequantizationOf(value);
  if (!parts) return std::nullopt;
  const DataType type = parts->codes.type();
  return IfValid(parts->codes, {type, Only(parts->scale), Only(parts->zero, 0), Lowest(type),
                                Lowest(type) + 255});
}

std::optional<Coded> Coded::Quantized(const Endpoint& value) {
  if (!IsByte(value.type()) || !Is(value, "Cast") || !Is(value.node->input(0), "ClipByValue")) {
    return std::nullopt;
  }
  const Node& clip = *value.node->input(0).node;
  Endpoint input = clip.input(0);
  const float zero = Only(Peel(input, "AddV2"), 0);
  if (!Is(input, "Round")) return std::nullopt;
  input = input.node->input(0);
  // A layer may have absorbed the division.
  const float scale = Only(Peel(input, "RealDiv"), 1);
  return IfValid(
      input, {value.type(), scale, zero, Only(Floats(clip.input(1))), Only(Floats(clip.input(2)))});
}

std::optional<Coded> Coded::FakeQuantized(const Endpoint& value) {
  const Node& node = *value.node;
  if (!IsFakeQuant(node) || node.type_string().ends_with("PerChannel")) return std::nullopt;
  const auto bound = [&](const char* name, int input) {
    return node.num_inputs() == 1 ? node.attrs()[name].Float() : Only(Floats(node.input(input)));
  };
  const FakeQuantCodes codes(node.attrs(), bound("min", 1), bound("max", 2));
  return IfValid(node.input(0), {DT_UINT8, codes.step, codes.zero, codes.first, codes.last});
}

bool OnlySelects(const Node& node) {
  constexpr absl::string_view kOps[] = {
      "Reshape",      "Squeeze", "ExpandDims",   "Transpose",    "Slice",
      "StridedSlice", "Tile",    "DepthToSpace", "SpaceToDepth", "ResizeNearestNeighbor"};
  const std::string& op = node.type_string();
  // A window that lies wholly in explicit padding gives the type's lowest number.
  if (op == "MaxPool") return node.attrs()["padding"].String() != "EXPLICIT";
  return std::ranges::count(kOps, op) > 0;
}

Endpoint BeforeMoves(Endpoint value) {
  // Padding adds zeros, which lie on every grid.
  const auto moves = [&] {
    return OnlySelects(*value.node) || Is(value, "Pad") || Is(value, "SpaceToBatchND");
  };
  for (int i = 0; i < kMaxSelections && moves(); ++i) value = value.node->input(0);
  return value;
}

void KeepInFloat(Node& fake_quant) { GraphEditor::spec(fake_quant).attrs.Set(kInFloat, true); }

std::optional<Grid> GridOf(Endpoint value) {
  value = BeforeMoves(value);
  std::optional<Coded> coded = Coded::Dequantized(value);
  if (!coded) coded = Coded::FakeQuantized(value);
  return coded ? std::optional(coded->grid) : std::nullopt;
}

Node* OnlyReader(const Rewriter& rewriter, const Endpoint& value) {
  if (!rewriter.IsPrivate(value)) return nullptr;
  Node* const reader = rewriter.Consumers(value).at(0);
  return reader->num_outputs() == 1 && reader->control_inputs().empty() ? reader : nullptr;
}

simd::Activation ClampToCodes(const simd::Activation& clamp, const Grid& grid) {
  const auto code = [&](float x) {
    return std::clamp(std::nearbyint(x / grid.scale) + grid.zero, grid.low, grid.high);
  };
  return simd::Activation::Clamp(code(clamp.min), code(clamp.max));
}

Endpoint Quantize(Rewriter& rewriter, const Node& like, const Endpoint& value, const Grid& grid) {
  const auto scalar = [&](float x) { return rewriter.AddConstant(like, Tensor(x)); };
  Endpoint x{rewriter.Add(like, "RealDiv", {value, scalar(grid.scale)}), 0};
  x.node = rewriter.Add(like, "Round", {x});
  if (grid.zero != 0) x.node = rewriter.Add(like, "AddV2", {x, scalar(grid.zero)});
  x.node = rewriter.Add(like, "ClipByValue", {x, scalar(grid.low), scalar(grid.high)});
  return {rewriter.Add(like, "Cast", {x}, {{"DstT", grid.type}}), 0};
}

Endpoint Dequantize(Rewriter& rewriter, const Node& like, const Endpoint& codes, const Grid& grid) {
  const auto scalar = [&](float x) { return rewriter.AddConstant(like, Tensor(x)); };
  Endpoint x{rewriter.Add(like, "Cast", {codes}, {{"DstT", DT_FLOAT}}), 0};
  if (grid.zero != 0) x.node = rewriter.Add(like, "Sub", {x, scalar(grid.zero)});
  return {rewriter.Add(like, "Mul", {x, scalar(grid.scale)}), 0};
}

std::optional<CodedWeights> CodedWeights::Of(const Node& layer) {
  const std::optional<ChannelAxes> axes = ChannelAxesOf(layer);
  const std::optional<Dequantization> parts =
      axes ? DequantizationOf(layer.input(1)) : std::nullopt;
  const Tensor* const codes = parts ? ConstantOf(parts->codes) : nullptr;
  if (!codes || codes->NumElements() == 0) return std::nullopt;
  CodedWeights weights{parts->codes, ByChannel(*parts->scale, codes->shape(), *axes)};
  for (const float zero :
       ByChannel(parts->zero ? *parts->zero : Tensor(0.f), codes->shape(), *axes)) {
    if (!IsCode(zero, codes->dtype())) return std::nullopt;
    weights.zeros.push_back(static_cast<int64_t>(zero));
  }
  const auto is_small = [](float scale) { return std::abs(scale) <= 0x1p40f; };
  if (weights.scales.empty() || weights.zeros.empty() ||
      !std::ranges::all_of(weights.scales, is_small)) {
    return std::nullopt;
  }
  return weights;
}

bool HasOnlyWeightsCoded(const Node& layer) {
  // Fewer are better folded: they take little memory, and their layer could hardly gain.
  constexpr int64_t kFewestWeights = 512;
  if (!Layer::Of(layer) || layer.input(1).shape().num_elements() < kFewestWeights ||
      IsDequantized(layer.input(0)))
    return false;
  const std::optional<CodedWeights> weights = CodedWeights::Of(layer);
  return weights && weights->codes.type() == DT_INT8 &&
         std::ranges::count(weights->zeros, 0) == std::ssize(weights->zeros);
}

bool TakesCodes(const Node& layer) {
  return ChannelAxesOf(layer) &&
         GridOf(layer.input(layer.type_string() == "Conv2DBackpropInput" ? 2 : 0));
}

bool DecodesConstant(const Node& node) {
  return (node.type_string() == "Cast" ? IsByte(node.input_type(0)) : IsFakeQuant(node)) &&
         ConstantOf(node.input(0));
}

bool HoldsCodedWeights(const Rewriter& rewriter, Node& node) {
  if (!DecodesConstant(node)) return false;
  Endpoint weights{&node, 0};
  const auto multiplies_bytes = [](const Node* reader) {
    return reader->type_string() == "Einsum" && reader->num_inputs() == 2 &&
           std::ranges::all_of(reader->inputs(), [](const Endpoint& input) {
             return Is(input, "Cast") && input.node->input_type(0) == DT_INT8;
           });
  };
  if (std::ranges::all_of(rewriter.Consumers(weights), multiplies_bytes)) return true;
  const bool casts = node.type_string() == "Cast";
  for (const char* op : {"Sub", "Mul"}) {
    const std::vector<Node*> readers = rewriter.Consumers(weights);
    if (casts && readers.size() == 1 && readers[0]->type_string() == op) weights.node = readers[0];
  }
  return (!casts || Is(weights, "Mul")) &&
         std::ranges::all_of(rewriter.Consumers(weights), [&](const Node* reader) {
           return (TakesCodes(*reader) || HasOnlyWeightsCoded(*reader)) &&
                  reader->input(1) == weights;
         });
}

}  // namespace runnel::internal
