#include "runnel/executor/passes/canonical.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using enum OpKind;

constexpr std::pair<OpKind, absl::string_view> kSpellings[] = {
    {kAdd, "Add AddV2 AddN BiasAdd BiasAddV1"},
    {kSubtract, "Sub"},
    {kMultiply, "Mul"},
    {kDivide, "Div RealDiv"},
    {kNegate, "Neg"},
    {kReciprocal, "Reciprocal Inv"},
    {kSquare, "Square"},
    {kPower, "Pow"},
    {kSquaredDifference, "SquaredDifference"},
    {kSqrt, "Sqrt"},
    {kRsqrt, "Rsqrt"},
    {kGate, "Erf Erfc Tanh Sigmoid"},
    {kActivation,
     "Relu Relu6 LeakyRelu Elu Selu Softplus Maximum Minimum ClipByValue _Gelu _Swish"},
    {kSelect, "Select SelectV2"},
    {kCast, "Cast"},
    {kMean, "Mean"},
    {kSoftmax, "Softmax"},
    {kBatchNorm,
     "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 BatchNormWithGlobalNormalization"},
    {kProduct, "MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 _FusedMatMul"},
    {kEinsum, "Einsum XlaDot XlaDotV2"},
    {kConvolution, "Conv2D DepthwiseConv2dNative _FusedConv2D _FusedDepthwiseConv2D"},
    {kReshape, "Reshape Squeeze ExpandDims"},
    {kTranspose, "Transpose"},
    {kRepeat, "Tile BroadcastTo"},
    {kPad, "Pad PadV2"},
    {kSlice, "Slice StridedSlice Split SplitV"},
    {kShape, "Shape"},
    {kLoop, "_Loop"}};

bool HasEqualKnownShapes(const Node& node) {
  return std::ranges::all_of(node.inputs(), [&](const Endpoint& input) {
    return input.shape().IsFullyDefined() && input.shape() == node.input(0).shape();
  });
}

// Whether a node with one of the spellings does just what the canonical op does.
bool IsPlainCase(const Node& node, OpKind op) {
  if (op == kEinsum) {
    const auto has_results_type = [&](const Endpoint& in) {
      return in.type() == node.output_type(0);
    };
    return std::ranges::all_of(node.inputs(), has_results_type);
  }
  if (op != kAdd && op != kSelect) return true;
  const std::string& name = node.type_string();
  if (name == "AddN") return node.num_inputs() == 2 && HasEqualKnownShapes(node);
  if (name == "BiasAdd") return node.attrs()["data_format"].String() == "NHWC";
  return name != "Select" || HasEqualKnownShapes(node);
}

}  // namespace

OpKind KindOf(const Node& node) {
  static const auto* const by_name = [] {
    auto* ops = new HashMap<absl::string_view, OpKind>();
    for (const auto& [op, names] : kSpellings) {
      for (const absl::string_view name : absl::StrSplit(names, ' ')) ops->emplace(name, op);
    }
    return ops;
  }();
  if (node.num_inputs() == 0) return kOther;
  const auto found = by_name->find(absl::string_view(node.type_string()));
  return found != by_name->end() && IsPlainCase(node, found->second) ? found->second : kOther;
}

const Tensor* ConstantOf(const Endpoint& value) {
  if (!value.node->IsConstant() || !value.node->control_inputs().empty()) return nullptr;
  return &value.node->attrs()["value"].TensorValue();
}

std::optional<std::vector<double>> ConstantReals(const Endpoint& value, int64_t count) {
  const Tensor* constant = ConstantOf(value);
  if (!constant || constant->NumElements() != count) return std::nullopt;
  return ForType(FloatTypes(), constant->dtype(), [&]<typename T>() {
    const auto elements = constant->flat<T>();
    return std::optional(std::vector<double>(elements.begin(), elements.end()));
  });
}

std::optional<Dims> ConstantInts(const Endpoint& value, int64_t count) {
  const Tensor* constant = ConstantOf(value);
  if (!constant || constant->NumElements() != count) return std::nullopt;
  return ReadInts(*constant);
}

std::optional<double> ConstantScalar(const Endpoint& value, int rank) {
  const std::optional<std::vector<double>> number = ConstantReals(value, 1);
  if (!number || value.shape().rank() > std::max(rank, 0)) return std::nullopt;
  return number->front();
}

std::optional<Dims> PermutationOf(const Node& node) {
  if (KindOf(node) != kTranspose || node.input(1).shape().rank() != 1) return std::nullopt;
  const int rank = node.input(0).shape().rank();
  std::optional<Dims> permutation = ConstantInts(node.input(1), rank);
  if (!permutation) return std::nullopt;
  Dims seen(rank);
  for (int64_t& axis : *permutation) {
    if (axis < 0) axis += rank;
    if (axis < 0 || axis >= rank || seen[axis]++ > 0) return std::nullopt;
  }
  return permutation;
}

bool OnlyReshapes(const Node& node) {
  return node.schema().traits.view && node.num_outputs() == 1 && node.control_inputs().empty() &&
         node.input_type(0) == node.output_type(0) && node.input(0).shape().IsFullyDefined() &&
         node.output_shape(0).IsFullyDefined() &&
         std::all_of(node.inputs().begin() + 1, node.inputs().end(), ConstantOf);
}

}  // namespace runnel::internal
