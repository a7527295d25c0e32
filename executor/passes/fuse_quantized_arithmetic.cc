// An addition, a subtraction, a multiplication or a squared difference between dequantises and a
// quantise becomes one op on the codes. A layer takes in the addition of other codes to its own.

#include <algorithm>
#include <cmath>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/ops/quantized/byte_epilogue.h"
#include "runnel/simd/quantized/byte_arithmetic.h"

namespace runnel::internal {
namespace {

using Operation = simd::ByteArithmetic::Operation;
using simd::Activation;

// Terms that cancel leave an error of 2^-24 times their size, which must stay far below one code.
constexpr float kLargestTerm = 1 << 18;
// The nodes from a layer's codes to those of a sum: a dequantise, the sum, a clamp and a quantise.
constexpr int kMaxPath = 10;

// Codes, or a constant of floats.
struct Operand {
  static std::optional<Operand> Of(const Endpoint& value) {
    if (const std::optional<Coded> coded = Coded::Dequantized(value)) {
      return Operand{coded->input, coded->grid.scale, coded->grid.zero, 255};
    }
    const Tensor* const constant = value.type() == DT_FLOAT ? ConstantOf(value) : nullptr;
    if (!constant) return std::nullopt;
    Operand operand{value, 1, 0, 0};
    for (const float x : constant->flat<float>()) {
      if (!std::isfinite(x)) return std::nullopt;
      operand.largest = std::max(operand.largest, std::abs(x));
    }
    return operand;
  }

  Endpoint value;
  float scale;
  float zero;
  float largest;  // Before the scale.
};

// As simd::ByteArithmetic, so the scales are in steps of the result.
struct Arithmetic {
  Operation operation;
  Operand operands[2];
  Grid grid;
  Activation codes;
};

// What `result` quantises.
std::optional<Arithmetic> ArithmeticOf(const Coded& result) {
  const Node* node = result.input.node;
  const Activation clamp =
      node->num_inputs() == 0 ? Activation() : ActivationOf(*node, 0).value_or(Activation());
  if (clamp.kind == Activation::Kind::kClamp) {
    if (!node->control_inputs().empty()) return std::nullopt;
    node = node->input(0).node;
  }
  const std::string& op = node->type_string();
  const bool subtracts = op == "Sub" || op == "SquaredDifference";
  if ((!subtracts && op != "AddV2" && op != "Add" && op != "Mul") ||
      !node->control_inputs().empty()) {
    return std::nullopt;
  }
  std::optional<Operand> x = Operand::Of(node->input(0)), y = x ? Operand::Of(node->input(1)) : x;
  if (!y) return std::nullopt;
  if (subtracts) y->scale = -y->scale;
  if (!IsByte(x->value.type())) std::swap(x, y);
  const Operation operation = op == "Mul"                 ? Operation::kProduct
                              : op == "SquaredDifference" ? Operation::kSquaredSum
                                                          : Operation::kSum;
  const float step =
      operation == Operation::kSum ? result.grid.scale : std::sqrt(result.grid.scale);
  for (Operand* operand : {&*x, &*y}) {
    operand->scale /= step;
    if (!(std::abs(operand->scale) * operand->largest <= kLargestTerm)) return std::nullopt;
  }
  if (!IsByte(x->value.type())) return std::nullopt;
  return Arithmetic{operation, {*x, *y}, result.grid, ClampToCodes(clamp, result.grid)};
}

bool LeadsOnlyTo(const Rewriter& rewriter, Endpoint value, const Node& end) {
  for (int i = 0; i < kMaxPath && value.node && value.node != &end; ++i) {
    value = {OnlyReader(rewriter, value), 0};
  }
  return value.node == &end;
}

// The layer that gives operand `side` of a sum, with the other as its residual; or null.
Node* AddAsResidual(Rewriter& rewriter, const Node& end, const Arithmetic& sum, int side) {
  const Operand &own = sum.operands[side], &other = sum.operands[1 - side];
  const Node& layer = *own.value.node;
  const PartialShape& shape = end.output_shape(0);
  if ((layer.type_string() != "_QuantizedConv2D" && layer.type_string() != "_QuantizedMatMul") ||
      sum.operation != Operation::kSum || layer.num_inputs() > ByteEpilogue::kResidual ||
      !IsByte(own.value.type()) || !IsByte(other.value.type()) || own.value.shape() != shape ||
      other.value.shape() != shape || !LeadsOnlyTo(rewriter, own.value, end)) {
    return nullptr;
  }
  AttrMap attrs = layer.attrs();
  ByteEpilogue epilogue(attrs);
  epilogue.output_type = sum.grid.type;
  epilogue.residual_type = other.value.type();
  epilogue.addition = {{other.value.type() == DT_INT8, static_cast<int32_t>(other.zero)},
                       own.scale,
                       other.scale,
                       sum.grid.zero - own.zero * own.scale,
                       sum.codes.min,
                       sum.codes.max};
  epilogue.WriteTo(attrs);
  return rewriter.Add(layer, layer.type_string(), {layer.input(0), layer.input(1), other.value},
                      std::move(attrs));
}

Node* AddAlone(Rewriter& rewriter, const Node& end, const Arithmetic& arithmetic) {
  const auto& [x, y] = arithmetic.operands;
  return rewriter.Add(end, "_QuantizedArithmetic", {x.value, y.value},
                      {{"Tout", arithmetic.grid.type},
                       {"operation", static_cast<int>(arithmetic.operation)},
                       {"scales", std::vector{x.scale, y.scale}},
                       {"zeros", std::vector{x.zero, y.zero, arithmetic.grid.zero}},
                       {"clamp", std::vector{arithmetic.codes.min, arithmetic.codes.max}}});
}

}  // namespace

void FuseQuantizedArithmetic(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    if (node.num_outputs() != 1) return;
    const bool gives_codes = IsByte(node.output_type(0));
    const std::optional<Coded> result =
        gives_codes ? Coded::Quantized({&node, 0}) : Coded::FakeQuantized({&node, 0});
    if (!result || !node.output_shape(0).IsFullyDefined()) return;
    const std::optional<Arithmetic> arithmetic = ArithmeticOf(*result);
    if (!arithmetic) return;
    Node* fused = AddAsResidual(rewriter, node, *arithmetic, 1);
    if (!fused) fused = AddAsResidual(rewriter, node, *arithmetic, 0);
    if (!fused) fused = AddAlone(rewriter, node, *arithmetic);
    if (!fused || fused->output_shape(0) != node.output_shape(0)) return;
    rewriter.Replace(node, gives_codes ? Endpoint{fused, 0}
                                       : Dequantize(rewriter, node, {fused, 0}, result->grid));
  });
}

}  // namespace runnel::internal
