// The statements of a script that only compute.

#include <algorithm>
#include <string>

#include "runnel/ops/custom/register_op.h"
#include "runnel/ops/custom/shape_functions.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/random_graphs/script_builder.h"

namespace runnel::test {
namespace {

using enum Sort;

// No script runs long enough to give a pile or a list more rows.
constexpr double kMaxRows = 1 << 14;
constexpr int kMaxSummand = 256;

// Floats of rank 2.
Value PickTable(ScriptBuilder& b, double bound) {
  return b.Pick(b.dice().Among({kMatrix, kMatrix, kSquare, kPile}), bound);
}

// What broadcasts to the shape of `x`.
Value PickPartner(ScriptBuilder& b, const Value& x) {
  if (b.dice().OneIn(4)) return b.Number(x, b.dice().Between(-3, 3));
  if (x.sort != kInt && (x.sort == kPile || b.dice().OneIn(3))) return b.Pick(kRow);
  return b.Pick(x.sort);
}

Value Transposed(ScriptBuilder& b, const Value& x, Sort sort = kOther) {
  return b.Op(sort, x.bound, "Transpose", {x, b.Ints({1, 0})});
}

Value SumOfRows(ScriptBuilder& b, const Value& table) {
  const Value x = b.Within(kMaxSummand, table);
  return b.Op(kRow, x.bound * (x.sort == kPile ? kMaxRows : kMaxSide), "Sum", {x, b.Int(0)});
}

Value Stacked(ScriptBuilder& b, const Value& list) {
  return b.Op(kPile, kSmall, "TensorListStack", {list, b.Ints({b.width()})},
              {{"element_dtype", DT_FLOAT}});
}

// An int that depends on all of `value`.
Value Digest(ScriptBuilder& b, Value value) {
  if (value.sort == kList) value = Stacked(b, value);
  if (value.sort == kMatrix || value.sort == kSquare || value.sort == kPile) {
    value = SumOfRows(b, value);
  }
  if (value.sort == kRow) {
    value = b.Within(kMaxOperand, value);
    value = b.Op(kOther, value.bound * kMaxSide, "Sum", {value, b.Int(0)});
  }
  return value.sort == kInt ? value
                            : b.Op(kInt, value.bound, "Cast", {value}, {{"DstT", DT_INT32}});
}

Value IsOdd(ScriptBuilder& b, const Value& number) {
  return b.Op(kFlag, 1, "Equal", {b.Op(kInt, 1, "FloorMod", {number, b.Int(2)}), b.Int(1)});
}

void Elementwise(ScriptBuilder& b) {
  Value x = b.Pick(b.dice().Among({kMatrix, kMatrix, kSquare, kPile, kRow, kInt}));
  for (int count = b.dice().Between(1, 4); count > 0; --count) {
    x = b.Within(kMaxOperand, x);
    if (b.dice().OneIn(4)) {
      x = b.Op(x.sort, x.bound, b.dice().Among({"Neg", "Abs", x.sort == kInt ? "Sign" : "Relu"}),
               {x});
      continue;
    }
    const Value y = PickPartner(b, x);
    const std::string op = b.dice().Among({"AddV2", "AddV2", "Sub", "Mul", "Maximum", "Minimum"});
    const double bound = op == "Mul" ? x.bound * y.bound : x.bound + y.bound;
    // A twin, which is a common subexpression unless the order of the operands matters.
    if (b.dice().OneIn(4)) b.Op(x.sort, bound, op, {y, x});
    x = b.Op(x.sort, bound, op, {x, y});
  }
}

// What a product or a convolution can absorb. It makes `x` at most 8 times as large, and a little.
Value Epilogue(ScriptBuilder& b, Value x, int channels) {
  for (int count = b.dice().Between(0, 3); count > 0; --count) {
    const int choice = b.dice().Between(0, 5);
    if (choice <= 1) {
      const bool is_constant = channels != b.width() || b.dice().OneIn(2);
      const Value bias = is_constant ? b.Weights({channels}, 4) : b.Pick(kRow);
      x = b.Op(x.sort, x.bound + bias.bound, b.dice().Among({"BiasAdd", "Sub"}), {x, bias});
    } else if (choice == 2) {
      x = b.Op(x.sort, 2 * x.bound, "Mul", {b.Weights({channels}, 2), x});
    } else if (choice == 3 && (x.sort == kMatrix || x.sort == kSquare)) {
      const Value residual = b.Pick(x.sort);
      x = b.Op(x.sort, x.bound + residual.bound, "AddV2", {residual, x});
    } else if (choice == 4) {
      x = b.Op(x.sort, 2 * x.bound, "LeakyRelu", {x}, {{"alpha", 2.f}});
    } else {
      x = b.Op(x.sort, x.bound, b.dice().Among({"Relu", "Relu", "Relu6"}), {x});
    }
  }
  return x;
}

Value Product(ScriptBuilder& b) {
  const Value x = PickTable(b, kMaxSummand);
  Value weights =
      b.dice().OneIn(3) ? b.Weights({b.width(), b.width()}, 2, kSquare) : b.Pick(kSquare, kSmall);
  if (b.dice().OneIn(4)) weights = Transposed(b, weights);
  const Value product = b.Op(x.sort, kMaxSide * x.bound * weights.bound, "MatMul", {x, weights},
                             {{"transpose_b", b.dice().OneIn(4)}});
  return Epilogue(b, product, b.width());
}

void Layer(ScriptBuilder& b) {
  const Value y = Product(b);
  if (y.sort == kSquare && b.dice().OneIn(2)) Transposed(b, y, kSquare);
}

void Gram(ScriptBuilder& b) {
  b.Op(kSquare, kMaxSide * kSmall * kMaxSummand, "MatMul",
       {b.Pick(kMatrix, kSmall), b.Pick(kMatrix, kMaxSummand)}, {{"transpose_a", true}});
}

// A plan takes a user's op to be slow, so it cuts even a small graph into tasks.
REGISTER_OP("SlowCopy")
    .Input("x: float")
    .Output("y: float")
    .SetShapeFn(shape_inference::UnchangedShape)
    .SetKernelFn([](const Tensor& x) { return x.DeepCopy(); });

void Fork(ScriptBuilder& b) {
  const Value branches[] = {b.Pick(kMatrix), b.Pick(kSquare), b.Pick(kRow)};
  for (const Value& x : branches) b.Op(x.sort, x.bound, "SlowCopy", {x});
}

// Each row is an image of 4 channels.
void Convolution(ScriptBuilder& b) {
  const Value x = PickTable(b, kMaxOperand);
  Value y = b.Op(kOther, x.bound, "Reshape", {x, b.Ints({-1, 2, b.width() / 8, 4})});
  const bool is_padded = b.dice().OneIn(2);
  if (is_padded) {
    y = b.Op(kOther, y.bound, "Pad",
             {y, b.Const(AsTensor<int32_t>({0, 0, 2, 0, 1, 1, 0, 0}, {4, 2}))});
  }
  const bool is_depthwise = b.dice().OneIn(2);
  const Value filter = b.Weights({3, 3, 4, is_depthwise ? 1 : 4}, 1);
  y = b.Op(kOther, 3 * 3 * 4 * y.bound, is_depthwise ? "DepthwiseConv2dNative" : "Conv2D",
           {y, filter},
           {{"strides", std::vector<int64_t>(4, 1)}, {"padding", is_padded ? "VALID" : "SAME"}});
  y = Epilogue(b, y, 4);
  b.Op(x.sort, y.bound, "Reshape", {y, b.Ints({-1, b.width()})});
}

// Keras's UpSampling2D of a square's rows as images, and a pooling that shrinks them again.
void Upsampling(ScriptBuilder& b) {
  const Value x = b.Pick(kSquare);
  const auto move = [&](const char* op, const Value& value, const std::vector<int32_t>& sizes) {
    return b.Op(kOther, x.bound, op, {value, b.Ints(sizes)});
  };
  const int32_t side = b.width() / 8;
  Value y = move("Reshape", move("Reshape", x, {-1, 2, side, 4}), {-1, 2, 1, side, 4});
  y = move("Reshape", move("Tile", y, {1, 1, 2, 1, 1}), {-1, 4, side, 1, 4});
  y = move("Reshape", move("Tile", y, {1, 1, 1, 3, 1}), {-1, 4, 3 * side, 4});
  y = b.Op(kOther, x.bound, "MaxPool", {y},
           {{"ksize", Dims{1, 3, 4, 1}}, {"strides", Dims{1, 2, 3, 1}}, {"padding", "SAME"}});
  b.Op(kSquare, x.bound, "Reshape", {y, b.Ints({-1, b.width()})});
}

// The gates of a recurrent cell: parts of one tensor, which a formula combines.
void Gates(ScriptBuilder& b) {
  const Value x = b.Pick(b.dice().Among({kMatrix, kSquare}), kMaxSummand);
  const Value both =
      b.Op(kOther, kMaxSummand, "ConcatV2", {x, b.Pick(x.sort, kMaxSummand), b.Int(1)});
  const std::vector<Value> halves = {b.New(kOther, kMaxSummand), b.New(kOther, kMaxSummand)};
  b.Add({.op = "Split", .attrs = {{"num_split", 2}}}, {b.Int(1), both}, halves);
  const Value middle =
      b.Op(kOther, kMaxSummand, "Slice",
           {both, b.Ints({0, b.dice().Between(0, b.width())}), b.Ints({-1, b.width()})});
  const Value gated = b.Op(kOther, kMaxSummand * kMaxSummand, "Mul", {halves[1], middle});
  b.Op(x.sort, gated.bound + kMaxSummand, "Sub", {gated, halves[0]});
}

// In a loop, this may write over the square, unless something else still needs that.
void Scatter(ScriptBuilder& b) {
  const Value square = b.Pick(kSquare), row = b.Pick(kRow);
  const Value index = b.Op(kOther, kMaxSide, "FloorMod", {b.Pick(kInt), b.Int(b.width())});
  b.Op(kSquare, square.bound + row.bound,
       b.dice().Among({"TensorScatterUpdate", "TensorScatterAdd"}),
       {square, b.Op(kOther, kMaxSide, "Reshape", {index, b.Ints({1, 1})}),
        b.Op(kOther, row.bound, "ExpandDims", {row, b.Int(0)})});
}

void View(ScriptBuilder& b) {
  const Value x = PickTable(b, kMaxOperand);
  const Value y = x.sort == kPile ? x : b.Pick(x.sort);
  const double bound = std::max(x.bound, y.bound);
  switch (b.dice().Between(0, 5)) {
    case 0: {
      const Value flat = b.Op(kOther, bound, "Reshape", {x, b.Ints({-1})});
      b.Op(x.sort, bound, "Reshape", {flat, b.Op(kOther, 0, "Shape", {y})});
      break;
    }
    case 1: {
      const Value pair = b.Op(kOther, bound, "Pack", {x, y});
      b.Add({.op = "Unpack", .attrs = {{"num", 2}}}, {pair},
            {b.New(x.sort, bound), b.New(x.sort, bound)});
      break;
    }
    case 2:
      b.Add({.op = "IdentityN"}, {x, y}, {b.New(x.sort, bound), b.New(x.sort, bound)});
      break;
    case 3:
      Transposed(b, b.Op(kOther, bound, "Neg", {Transposed(b, x)}), x.sort);
      break;
    case 4: {
      const std::vector<Value> halves = {b.New(kOther), b.New(kOther)};
      b.Add({.op = "Split", .attrs = {{"num_split", 2}}}, {b.Int(1), x}, halves);
      b.Op(x.sort, bound, "ConcatV2", {halves[1], halves[0], b.Int(1)});
      break;
    }
    default: {
      // The difference must not be written over the row that it still reads.
      const Value square = b.Pick(kSquare);
      const Value row = b.Op(kOther, square.bound, "Slice",
                             {square, b.Ints({b.dice().Between(0, 7), 0}), b.Ints({1, -1})});
      b.Op(kSquare, 2 * square.bound, "Sub", {square, row});
    }
  }
}

void Scalars(ScriptBuilder& b) {
  switch (b.dice().Between(0, 4)) {
    case 0:
      IsOdd(b, Digest(b, PickTable(b, kMaxSummand)));
      break;
    case 1:
      b.Op(kFlag, 1, "Less", {b.Pick(kInt), b.Pick(kInt)});
      break;
    case 2: {
      // Known when the plan is made, but not before.
      const Value size = b.Op(kInt, kMaxRows * kMaxSide, "Size", {PickTable(b, kMaxOperand)});
      b.Op(kFlag, 1, "Greater", {size, b.Int(4 * b.width())});
      break;
    }
    case 3:
      b.Op(kFlag, 1, "LogicalOr", {b.Pick(kFlag), b.Pick(kFlag)});
      break;
    default:
      b.Op(kMatrix, kMaxOperand, "SelectV2", {b.Pick(kFlag), b.Pick(kMatrix), b.Pick(kMatrix)});
  }
}

void Piles(ScriptBuilder& b) {
  switch (b.dice().Between(0, 2)) {
    case 0:
      SumOfRows(b, PickTable(b, kMaxSummand));
      break;
    case 1:
      Grow(b, b.Pick(kPile));
      break;
    default: {
      // Its shape is known only while running.
      const Value row = b.Pick(kRow);
      const Value is_large = b.Op(kOther, 1, "Greater", {row, b.Number(row, 1)});
      const Value places =
          b.Op(kOther, 0, "Reshape", {b.Op(kOther, 0, "Where", {is_large}), b.Ints({-1})});
      const Value square = b.Pick(kSquare);
      b.Op(kPile, square.bound, "GatherV2", {square, places, b.Int(0)});
    }
  }
}

void Lists(ScriptBuilder& b) {
  const AttrMap of_floats = {{"element_dtype", DT_FLOAT}};
  const Value shape = b.Ints({b.width()});
  if (b.dice().OneIn(3)) b.Op(kList, kSmall, "TensorListFromTensor", {PickTable(b, kSmall), shape});
  const Value list = Grow(b, b.Pick(kList));
  const Value length = b.Op(kInt, kMaxRows, "TensorListLength", {list});
  const Value index = b.Op(kOther, kMaxRows, "FloorMod", {b.Pick(kInt), length});
  switch (b.dice().Between(0, 3)) {
    case 0:
      b.Op(kRow, kSmall, "TensorListGetItem", {list, index, shape}, of_floats);
      break;
    case 1:
      b.Op(kList, kSmall, "TensorListSetItem", {list, index, b.Pick(kRow, kSmall)});
      break;
    case 2:
      b.Add({.op = "TensorListPopBack", .attrs = of_floats}, {list, shape},
            {b.New(kList), b.New(kRow)});
      break;
    default:
      Stacked(b, list);
  }
}

// The next two add up to kMaxSide terms of up to kSmall. This scales the roundings of such a sum
// down to that of one number below 1.
Value ScaledDown(ScriptBuilder& b, const Value& x) {
  return b.Op(kOther, 0, "Mul", {x, b.Const(Tensor(1.f / (kMaxSide * kSmall)))});
}

// The scores are exact.
Value Attention(ScriptBuilder& b) {
  const Value queries = PickTable(b, kSmall), keys = b.Pick(kSquare, kSmall);
  Value scores = b.Op(kOther, 0, "MatMul", {queries, keys}, {{"transpose_b", true}});
  scores = b.Op(kOther, 0, "Mul", {scores, b.Const(Tensor(1.f / 64))});
  if (b.dice().OneIn(2)) {
    const Value row = b.Pick(kRow);
    const Value is_seen = b.Op(kOther, 1, "Greater", {row, b.Number(row, 0)});
    scores = b.Op(kOther, 0, "SelectV2", {is_seen, scores, b.Const(Tensor(-1e9f))});
  }
  const Value weights = b.Op(kOther, 1, "Softmax", {scores});
  return ScaledDown(b, b.Op(kOther, 0, "MatMul", {weights, b.Pick(kSquare, kSmall)}));
}

// A layer or RMS norm of rows, or an instance norm of columns.
Value Norm(ScriptBuilder& b) {
  const bool is_by_rows = !b.dice().OneIn(3);
  Value x = is_by_rows ? PickTable(b, kSmall)
                       : b.Op(kOther, 0, "ExpandDims", {b.Pick(kSquare, kSmall), b.Int(0)});
  const auto mean = [&](const Value& value) {
    return b.Op(kOther, 0, "Mean", {value, b.Ints({1})}, {{"keep_dims", true}});
  };
  if (!is_by_rows || b.dice().OneIn(2)) x = b.Op(kOther, 0, "Sub", {x, mean(x)});
  const Value spread =
      b.Op(kOther, 0, "AddV2", {mean(b.Op(kOther, 0, "Square", {x})), b.Const(Tensor(1.f))});
  return ScaledDown(b, b.Op(kOther, 0, "Mul", {x, b.Op(kOther, 0, "Rsqrt", {spread})}));
}

}  // namespace

void AddComputation(ScriptBuilder& b) {
  b.dice().Among({Elementwise, Elementwise, Elementwise, Layer, Layer, Layer, Gram, Convolution,
                  Fork, Fork, View, View, Scalars, Scalars, Piles, Lists, Upsampling, Gates,
                  Scatter})(b);
}

Value AddSmoothFunction(ScriptBuilder& b) {
  if (!b.dice().OneIn(3)) return b.dice().Among({Attention, Norm})(b);
  const Value x = b.Op(kOther, 0, "Mul", {Product(b), b.Const(Tensor(1.f / 64))});
  const std::string op = b.dice().Among({"Tanh", "Sigmoid", "Softmax"});
  const Value y = b.Op(kOther, 1, op, {x});
  return op == "Sigmoid" && b.dice().OneIn(2) ? b.Op(kOther, 0, "Mul", {x, y}) : y;
}

Value Blend(ScriptBuilder& b, const Value& value, const Value& other) {
  if (value.sort == kList) {
    const Value row = b.Within(kSmall, Blend(b, b.Pick(kRow), other));
    return b.Op(kList, kSmall, "TensorListPushBack", {value, row});
  }
  Value digest = b.Within(kSmall, Digest(b, other));
  if (value.sort == kFlag) return b.Op(kFlag, 1, "NotEqual", {value, IsOdd(b, digest)});
  if (value.sort != kInt) digest = b.Op(kOther, kSmall, "Cast", {digest}, {{"DstT", DT_FLOAT}});
  return b.Op(value.sort, value.bound + kSmall, "Sub", {value, digest});
}

Value Grow(ScriptBuilder& b, const Value& rows) {
  const Value row = b.Pick(kRow, kSmall);
  if (rows.sort == kList) return b.Op(kList, kSmall, "TensorListPushBack", {rows, row});
  return b.Op(kPile, std::max(rows.bound, row.bound), "ConcatV2",
              {rows, b.Op(kOther, row.bound, "ExpandDims", {row, b.Int(0)}), b.Int(0)});
}

}  // namespace runnel::test
