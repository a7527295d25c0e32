// Operators that work element by element, and conversions between types.
#include <numbers>

#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

void Unary(const Operator& op) { op.SetReal(op.graph.Add(op.op, {op.Real(0)})); }

void Binary(const Operator& op) { op.SetReal(op.graph.Add(op.op, {op.Real(0), op.Real(1)})); }

template <typename Options>
void Arithmetic(const Operator& op) {
  const Value x = op.Real(0), y = op.Real(1);
  const bool truncates = op.op == "RealDiv" && DataTypeIsInteger(x.type);
  op.SetReal(op.graph.Add(truncates ? "Div" : op.op, {x, y}),
             ClampOf(op.options<Options>().activation()));
}

// Integers with the same scale are in the order of what they stand for.
void Ordering(const Operator& op) {
  const Quantization& quantization = op.input(0).quantization;
  const bool agree = op.input(1).quantization == quantization &&
                     (op.output().type == DT_BOOL || op.output().quantization == quantization);
  agree || IsWideInteger(op.input(0).type) ? Direct(op) : Binary(op);
}

// A condition of one element may have any rank.
void Select(const Operator& op) {
  const PartialShape& shape = op.input(0).shape;
  const bool is_scalar = shape.num_elements() == 1 && shape.rank() > op.input(1).shape.rank();
  const Value condition = is_scalar ? op.StoredScalar(0) : op.Stored(0);
  op.SetStored(op.graph.Add("Select", {condition, op.Stored(1), op.Stored(2)}));
}

void OfComplex(const Operator& op) {
  op.SetStored(op.graph.Add(op.op, {op.Stored(0)}, {{"Tout", op.output().type}}));
}

void AddN(const Operator& op) {
  std::vector<Value> terms;
  for (int i = 0; i < op.num_inputs(); ++i) terms.push_back(op.Real(i));
  op.SetReal(op.graph.Add("AddN", terms));
}

template <Activation kActivation>
void Activated(const Operator& op) {
  op.SetReal(op.Real(0), kActivation);
}

void Relu0To1(const Operator& op) { op.SetReal(op.graph.Clip(op.Real(0), 0, 1)); }

void LeakyRelu(const Operator& op) {
  const float alpha = op.options<schema::LeakyReluOptions>().alpha();
  op.SetReal(op.graph.Add("LeakyRelu", {op.Real(0)}, {{"alpha", alpha}}));
}

void Prelu(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value x = op.Real(0);
  op.SetReal(g.Add("SelectV2", {g.Add("Less", {x, g.Float(0)}), g.Add("Mul", {x, op.Real(1)}), x}));
}

void HardSwish(const Operator& op) {
  NodeWriter& g = op.graph;
  const Value x = op.Real(0);
  const Value gate = g.Add("Relu6", {g.Add("AddV2", {x, g.Float(3)})});
  op.SetReal(g.Add("Mul", {g.Add("Mul", {x, gate}), g.Float(1.f / 6)}));
}

void Gelu(const Operator& op) {
  using std::numbers::inv_sqrtpi_v, std::numbers::sqrt2_v;
  NodeWriter& g = op.graph;
  const Value x = op.Real(0);
  const auto times = [&](Value value, float factor) {
    return g.Add("Mul", {value, g.Float(factor)});
  };
  Value step;
  if (op.options<schema::GeluOptions>().approximate()) {
    const Value cube = g.Add("Mul", {g.Add("Square", {x}), x});
    const Value cubic = g.Add("AddV2", {x, times(cube, 0.044715f)});
    step = g.Add("Tanh", {times(cubic, sqrt2_v<float> * inv_sqrtpi_v<float>)});
  } else {
    step = g.Add("Erf", {times(x, sqrt2_v<float> / 2)});
  }
  op.SetReal(g.Add("Mul", {times(x, 0.5f), g.Add("AddV2", {step, g.Float(1)})}));
}

void Cast(const Operator& op) { op.SetStored(op.graph.Cast(op.Stored(0), op.output().type)); }

void Bitcast(const Operator& op) {
  op.SetStored(op.graph.Add("Bitcast", {op.Stored(0)}, {{"type", op.output().type}}));
}

void QuantizeOperator(const Operator& op) {
  const Quantization &from = op.input(0).quantization, &to = op.output().quantization;
  if (op.output().type != DT_INT32 || from.scales.size() != 1 || to.scales.size() != 1) {
    return op.SetReal(op.Real(0));
  }
  // A float cannot hold every int32.
  NodeWriter& g = op.graph;
  const auto with = [&](const char* name, Value x, double y) {
    return g.Add(name, {x, g.Scalar(DT_DOUBLE, y)});
  };
  Value x = with("Sub", g.Cast(op.Stored(0), DT_DOUBLE), from.zero_points[0]);
  x = g.Add("Round", {with("Mul", x, double{from.scales[0]} / to.scales[0])});
  x = g.Clip(with("AddV2", x, to.zero_points[0]), INT32_MIN, INT32_MAX);
  op.SetStored(g.Cast(x, DT_INT32));
}

void DequantizeOperator(const Operator& op) {
  const FileTensor& input = op.input(0);
  const bool is_narrow_float = input.type == DT_HALF || input.type == DT_BFLOAT16;
  if (op.IsConstant(0) && (input.quantization || is_narrow_float)) {
    return op.subgraph.SetConstant(op.OutputIndex(0), op.InputIndex(0), true);
  }
  // Integers that have no scale have a scale of 0.
  const Value x = op.graph.Cast(op.Real(0), DT_FLOAT);
  const bool lacks_scale = DataTypeIsInteger(input.type) && !input.quantization;
  op.SetStored(lacks_scale ? op.graph.Add("ZerosLike", {x}) : x);
}

void Densify(const Operator& op) {
  if (!op.IsConstant(0)) return op.SetStored(op.Stored(0));
  op.subgraph.SetConstant(op.OutputIndex(0), op.InputIndex(0), false);
}

void FakeQuant(const Operator& op) {
  const auto& options = op.options<schema::FakeQuantOptions>();
  op.SetReal(op.graph.Add("FakeQuantWithMinMaxArgs", {op.Real(0)},
                          {{"min", options.min()},
                           {"max", options.max()},
                           {"num_bits", options.num_bits()},
                           {"narrow_range", options.narrow_range()}}));
}

void Bucketize(const Operator& op) {
  const auto boundaries = Numbers(op.options<schema::BucketizeOptions>().boundaries());
  op.subgraph.translation.allowance.Spend(boundaries.size(), sizeof(float));
  op.SetStored(op.graph.Add("Bucketize", {op.Real(0)}, {{"boundaries", boundaries}}));
}

using enum Builtin;

constexpr Rule kRules[] = {
    {ADD, Arithmetic<schema::AddOptions>, "AddV2"},
    {SUB, Arithmetic<schema::SubOptions>, "Sub"},
    {MUL, Arithmetic<schema::MulOptions>, "Mul"},
    {DIV, Arithmetic<schema::DivOptions>, "RealDiv"},
    {ADD_N, AddN},
    {ATAN2, Binary, "Atan2"},
    {FLOOR_DIV, Binary, "FloorDiv"},
    {FLOOR_MOD, Binary, "FloorMod"},
    {POW, Binary, "Pow"},
    {SQUARED_DIFFERENCE, Binary, "SquaredDifference"},

    {EQUAL, Ordering, "Equal"},
    {NOT_EQUAL, Ordering, "NotEqual"},
    {GREATER, Ordering, "Greater"},
    {GREATER_EQUAL, Ordering, "GreaterEqual"},
    {LESS, Ordering, "Less"},
    {LESS_EQUAL, Ordering, "LessEqual"},
    {MAXIMUM, Ordering, "Maximum"},
    {MINIMUM, Ordering, "Minimum"},

    {BITWISE_XOR, Direct, "BitwiseXor"},
    {RIGHT_SHIFT, Direct, "RightShift"},
    {LOGICAL_AND, Direct, "LogicalAnd"},
    {LOGICAL_NOT, Direct, "LogicalNot"},
    {LOGICAL_OR, Direct, "LogicalOr"},
    {SELECT, Select},
    {SELECT_V2, Direct, "SelectV2"},
    {COMPLEX_ABS, OfComplex, "ComplexAbs"},
    {IMAG, OfComplex, "Imag"},
    {REAL, OfComplex, "Real"},

    {ABS, Unary, "Abs"},
    {CEIL, Unary, "Ceil"},
    {COS, Unary, "Cos"},
    {EXP, Unary, "Exp"},
    {FLOOR, Unary, "Floor"},
    {LOG, Unary, "Log"},
    {NEG, Unary, "Neg"},
    {ROUND, Unary, "Round"},
    {RSQRT, Unary, "Rsqrt"},
    {SIGN, Unary, "Sign"},
    {SIN, Unary, "Sin"},
    {SQRT, Unary, "Sqrt"},
    {SQUARE, Unary, "Square"},

    {ELU, Unary, "Elu"},
    {GELU, Gelu},
    {HARD_SWISH, HardSwish},
    {LEAKY_RELU, LeakyRelu},
    {LOGISTIC, Unary, "Sigmoid"},
    {PRELU, Prelu},
    {RELU, Activated<Activation::RELU>},
    {RELU6, Activated<Activation::RELU6>},
    {RELU_0_TO_1, Relu0To1},
    {RELU_N1_TO_1, Activated<Activation::RELU_N1_TO_1>},
    {TANH, Unary, "Tanh"},

    {BITCAST, Bitcast},
    {BUCKETIZE, Bucketize},
    {CAST, Cast},
    {DENSIFY, Densify},
    {DEQUANTIZE, DequantizeOperator},
    {FAKE_QUANT, FakeQuant},
    {QUANTIZE, QuantizeOperator},
};

}  // namespace

Rules ElementwiseRules() { return kRules; }

}  // namespace runnel::internal::tflite
