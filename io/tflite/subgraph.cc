#include "runnel/io/tflite/subgraph.h"

#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

// Runs `work`, and puts `context()` before the message of a refusal.
template <typename Work, typename Context>
auto InContext(const Work& work, const Context& context) {
  try {
    return work();
  } catch (Refusal& refusal) {
    refusal.status = WithContext(refusal.status, context());
    throw;
  }
}

std::string Label(int64_t index, const schema::Tensor& tensor) {
  return Text("tensor ", index, " (", QuotedExcerpt(View(tensor.name())), ")");
}

}  // namespace

Subgraph::Subgraph(Translation& translation, int64_t index, NodeWriter& graph)
    : translation(translation),
      graph(graph),
      index_(index),
      table_(translation.file.subgraph(index)) {
  translation.allowance.Spend(inputs().size() + outputs().size(), sizeof(Slot));
  translation.allowance.Spend(List(table_.tensors()).size(), sizeof(Slot));
  slots_.reserve(List(table_.tensors()).size());
  for (const schema::Tensor* tensor : List(table_.tensors())) {
    InContext([&] { slots_.push_back({{translation.file, *tensor, translation.allowance}}); },
              [&] { return Text("subgraph ", index, ", ", Label(num_tensors(), *tensor)); });
    Slot& slot = slots_.back();
    if (slot.tensor.is_constant()) slot.source = &slot.tensor;
    marks_ranks_ |= tensor->has_rank();
  }
}

void Subgraph::TranslateOperators() {
  int number = 0;
  for (const schema::Operator* table : List(table_.operators())) {
    const schema::OperatorCode& code = translation.file.CodeOf(*table);
    InContext([&] { Translate(*this, *table); },
              [&] {
                return Text("subgraph ", index_, ", operator ", number, " (", OperatorName(code),
                            ")");
              });
    ++number;
  }
}

Subgraph::Slot& Subgraph::At(int64_t index) {
  CheckIndex("tensor", index, slots_.size());
  return slots_[index];
}

Value Subgraph::Stored(int64_t index) {
  Slot& slot = At(index);
  const FileTensor& tensor = slot.tensor;
  if (slot.stored) return slot.stored;
  if (slot.source) {
    Constant constant = GetConstant(index);
    slot.stored = slot.dequantizes ? std::move(constant).WriteReal(graph)
                                   : std::move(constant).WriteStored(graph);
  } else if (tensor.table->is_variable() && translation.options.keeps_state) {
    slot.variable = translation.AddState(graph, tensor);
    slot.stored = graph.Add("ReadVariableOp", {slot.variable}, {{"dtype", tensor.type}});
    graph.NoteRead(slot.stored);
  } else if (tensor.table->is_variable()) {
    slot.stored = ZeroState(graph, tensor);
  } else if (tensor.stored_shape.num_elements() == 0 || tensor.table->sparsity()) {
    slot.stored = Constant(tensor, translation.allowance).WriteStored(graph);
  } else {
    Refuse(Label(index, *tensor.table), " is read before anything gives it a value");
  }
  graph.Name(slot.stored, tensor.name, NodeWriter::kTensorName);
  return slot.stored;
}

Value Subgraph::Real(int64_t index) {
  Slot& slot = At(index);
  if (!slot.real) slot.real = Dequantize(graph, Stored(index), slot.tensor.quantization);
  return slot.real;
}

Value& Subgraph::Rearranged(int64_t index, int64_t layout) {
  auto& known = At(index).rearranged;
  for (auto& [key, value] : known) {
    if (key == layout) return value;
  }
  return known.emplace_back(layout, Value()).second;
}

void Subgraph::Set(int64_t index, Value stored) {
  Slot& slot = At(index);
  if (stored.type != slot.tensor.type) {
    Refuse(Label(index, *slot.tensor.table), " is of type ", slot.tensor.type, ", but is given ",
           stored.type);
  }
  slot.source = nullptr;
  slot.stored = stored;
  slot.real = {};
  slot.rearranged.clear();
  graph.Name(stored, slot.tensor.name, NodeWriter::kTensorName);
}

void Subgraph::Redeclare(int64_t index, DataType type, Ints shape) {
  FileTensor& tensor = At(index).tensor;
  tensor.type = type;
  tensor.shape = tensor.stored_shape = shape;
  tensor.quantization = {};
}

void Subgraph::UpdateState(int64_t index, Value stored) {
  const Slot& slot = At(index);
  if (!slot.tensor.table->is_variable()) return;
  Set(index, stored);
  if (slot.variable) graph.NoteWrite(graph.Add("AssignVariableOp", {slot.variable, stored}));
}

Constant Subgraph::GetConstant(int64_t index) {
  const Slot& slot = At(index);
  if (!slot.source) Refuse(Label(index, *slot.tensor.table), " must be a constant");
  Constant constant = InContext([&] { return Constant(*slot.source, translation.allowance); },
                                [&] { return Label(index, *slot.source->table); });
  if (slot.dequantizes) constant.Widen();
  return constant;
}

void Subgraph::SetConstant(int64_t index, int64_t source, bool dequantizes) {
  const Slot& from = At(source);
  Slot& slot = At(index);
  if (!from.source) Refuse(Label(source, *from.tensor.table), " must be a constant");
  const DataType type = dequantizes ? DT_FLOAT : from.tensor.type;
  if (slot.tensor.type != type || slot.stored) {
    Refuse(Label(index, *slot.tensor.table), " must be a new tensor of type ", type);
  }
  slot.source = from.source;
  slot.dequantizes = dequantizes || from.dequantizes;
}

}  // namespace runnel::internal::tflite
