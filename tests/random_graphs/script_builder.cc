#include "runnel/tests/random_graphs/script_builder.h"

#include <cmath>
#include <utility>

#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

Tensor WholeFloats(Dice& dice, const TensorShape& shape, int bound) {
  Tensor tensor(DT_FLOAT, shape);
  for (float& element : tensor.flat<float>()) {
    element = static_cast<float>(dice.Between(-bound, bound));
  }
  return tensor;
}

}  // namespace

DataType TypeOf(Sort sort) {
  return sort == Sort::kInt ? DT_INT32 : sort == Sort::kFlag ? DT_BOOL : DT_FLOAT;
}

PartialShape ShapeOf(Sort sort, int rows, int width) {
  if (TypeOf(sort) != DT_FLOAT) return PartialShape::Scalar();
  if (sort == Sort::kRow) return PartialShape{width};
  return PartialShape{sort == Sort::kSquare ? width : rows, width};
}

Tensor RandomValue(Dice& dice, Sort sort, int rows, int width) {
  if (sort == Sort::kInt) return Tensor(dice.Between(-2, 6));
  if (sort == Sort::kFlag) return Tensor(dice.OneIn(2));
  return WholeFloats(dice, TensorShape(ShapeOf(sort, rows, width)), 4);
}

Block ScriptBuilder::Nested(absl::FunctionRef<std::vector<Value>(Block&)> fill, bool stay) {
  Block block;
  Block* const outer = std::exchange(block_, &block);
  const size_t count = in_sight_.size();
  for (const Value& result : fill(block)) block.results.push_back(result.id);
  if (!stay) KeepInSight(count);
  block_ = outer;
  return block;
}

Value ScriptBuilder::New(Sort sort, double bound) {
  const Value value{static_cast<int>(is_read_.size()), sort, bound};
  is_read_.push_back(false);
  if (sort != Sort::kOther) in_sight_.push_back(value);
  return value;
}

void ScriptBuilder::Add(Statement statement, const std::vector<Value>& inputs,
                        const std::vector<Value>& outputs) {
  for (const Value& input : inputs) {
    statement.inputs.push_back(input.id);
    is_read_[input.id] = true;
  }
  for (const Value& output : outputs) statement.outputs.push_back(output.id);
  statement.style = static_cast<uint32_t>(dice_.Bits());
  block_->statements.push_back(std::move(statement));
}

Value ScriptBuilder::Op(Sort sort, double bound, std::string op, const std::vector<Value>& inputs,
                        AttrMap attrs) {
  const Value output = New(sort, bound);
  Add({.op = std::move(op), .attrs = std::move(attrs)}, inputs, {output});
  return output;
}

Value ScriptBuilder::Const(const Tensor& value, Sort sort, double bound) {
  return Op(sort, bound, "Const", {}, {{"dtype", value.dtype()}, {"value", value}});
}

Value ScriptBuilder::Ints(const std::vector<int32_t>& values) {
  return Const(AsTensor<int32_t>(values));
}

Value ScriptBuilder::Number(const Value& like, int value) {
  const Tensor number = like.sort == Sort::kInt ? Tensor(value) : Tensor(static_cast<float>(value));
  return Const(number, Sort::kOther, std::abs(value));
}

Value ScriptBuilder::Weights(const TensorShape& shape, int bound, Sort sort) {
  return Const(WholeFloats(dice_, shape, bound), sort, bound);
}

Value ScriptBuilder::Pick(Sort sort, double bound) {
  std::vector<Value> choices;
  for (const Value& value : in_sight_) {
    if (value.sort == sort) choices.push_back(value);
  }
  const int last = static_cast<int>(choices.size()) - 1;
  return Within(bound, choices.at(dice_.OneIn(2) ? last : dice_.Between(0, last)));
}

Value ScriptBuilder::Within(double bound, const Value& value) {
  if (value.bound <= bound) return value;
  if (value.sort != Sort::kInt && dice_.OneIn(3)) {
    return Op(value.sort, 9, "ClipByValue", {value, Number(value, -9), Number(value, 9)});
  }
  return Op(value.sort, 13, "FloorMod", {value, Number(value, 13)});
}

std::vector<Value> ScriptBuilder::Unread(size_t first) const {
  std::vector<Value> values;
  for (size_t i = in_sight_.size(); i-- > first;) {
    if (!is_read_[in_sight_[i].id]) values.push_back(in_sight_[i]);
  }
  return values;
}

}  // namespace runnel::test
