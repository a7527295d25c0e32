#include "runnel/tests/random_graphs/interpreter.h"

#include <utility>

#include "runnel/testing/run_op.h"

namespace runnel::test {

absl::StatusOr<std::vector<Tensor>> Interpreter::Run(const Tensors& feeds) {
  for (size_t i = 0; i < feeds.size(); ++i) values_[script_.feeds[i].id] = feeds[i];
  return RunBlock(script_.main, {});
}

std::vector<Tensor> Interpreter::ValuesOf(const std::vector<int>& ids) const {
  Tensors values;
  for (const int id : ids) values.push_back(values_.at(id));
  return values;
}

absl::StatusOr<std::vector<Tensor>> Interpreter::RunBlock(const Block& block,
                                                          const Tensors& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) values_[block.parameters[i]] = arguments[i];
  for (const Statement& statement : block.statements) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensors outputs,
                            RunStatement(statement, ValuesOf(statement.inputs)));
    for (size_t i = 0; i < statement.outputs.size(); ++i) {
      values_[statement.outputs[i]] = outputs.at(i);
    }
  }
  return ValuesOf(block.results);
}

absl::StatusOr<std::vector<Tensor>> Interpreter::RunStatement(const Statement& statement,
                                                              Tensors inputs) {
  const std::vector<Block>& blocks = statement.blocks;
  switch (statement.action) {
    case Action::kOp:
    case Action::kAssert:
      return RunKernel(statement, inputs);
    case Action::kAssign:
      values_[statement.inputs[0]] = inputs[1];
      return Tensors();
    case Action::kAssignAdd:
      values_[statement.inputs[0]] = RunOp("AddV2", inputs).value();
      return Tensors();
    case Action::kCall:
      return RunBlock(blocks[0], {});
    case Action::kIf:
      return RunBlock(blocks[inputs[0].scalar<bool>()() ? 0 : 1], {});
    case Action::kCase: {
      const int32_t index = inputs[0].scalar<int32_t>()();
      return RunBlock(index >= 0 && index < std::ssize(blocks) ? blocks[index] : blocks.back(), {});
    }
    case Action::kLoop:
      return RunLoop(statement, std::move(inputs));
    default:
      return inputs;
  }
}

absl::StatusOr<std::vector<Tensor>> Interpreter::RunLoop(const Statement& loop, Tensors state) {
  while (true) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensors goes_on, RunBlock(loop.blocks[0], state));
    if (!goes_on[0].scalar<bool>()()) return state;
    RUNNEL_ASSIGN_OR_RETURN(state, RunBlock(loop.blocks[1], state));
  }
}

absl::StatusOr<std::vector<Tensor>> Interpreter::RunKernel(const Statement& statement,
                                                           const Tensors& inputs) {
  if (statement.op == "Const") return Tensors{statement.attrs["value"].TensorValue()};
  const auto [entry, is_new] = nodes_.try_emplace(&statement);
  if (is_new) {
    std::vector<internal::LoneNode::Input> types;
    for (const Tensor& input : inputs) types.push_back({input.dtype()});
    RUNNEL_RETURN_IF_ERROR(entry->second.Build(statement.op, statement.op, types, statement.attrs));
  }
  return entry->second.Run(inputs, /*are_constant=*/false);
}

}  // namespace runnel::test
