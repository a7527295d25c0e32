// One subgraph of the file while it is translated: its tensors, and their values in the graph.
#pragma once

#include <vector>

#include "runnel/io/tflite/constant.h"
#include "runnel/io/tflite/translation.h"

namespace runnel::internal::tflite {

// A tensor is given by its index, which each method checks.
class Subgraph {
 public:
  // Nodes are added to `graph`.
  Subgraph(Translation& translation, int64_t index, NodeWriter& graph);

  absl::Span<const int32_t> inputs() const { return Numbers(table_.inputs()); }
  absl::Span<const int32_t> outputs() const { return Numbers(table_.outputs()); }
  int num_tensors() const { return static_cast<int>(slots_.size()); }
  const FileTensor& tensor(int64_t index) { return At(index).tensor; }
  // Whether the file tells scalars from tensors of unknown rank.
  bool marks_ranks() const { return marks_ranks_; }

  // The inputs must have been Set.
  void TranslateOperators();

  // The tensor's value in the type that the file gives it. Adds the nodes of a constant or a state.
  Value Stored(int64_t index);
  // What that stands for: float if the tensor is quantised.
  Value Real(int64_t index);
  // Stored, if that would add no node.
  Value Existing(int64_t index) { return At(index).stored; }
  // A place to keep a constant in another layout, for the next operator that wants the same.
  Value& Rearranged(int64_t index, int64_t layout);

  void Set(int64_t index, Value stored);
  // Replaces what the file says of a tensor that is about to be Set.
  void Redeclare(int64_t index, DataType type, Ints shape);
  // Gives a recurrent operator's state its value for the next run.
  void UpdateState(int64_t index, Value stored);

  bool IsConstant(int64_t index) { return At(index).source != nullptr; }
  Constant GetConstant(int64_t index);
  // Makes `index` a constant that is `source`, or what `source` stands for. It gets no node until
  // an operator needs one, so that a layer can still choose its weights' layout.
  void SetConstant(int64_t index, int64_t source, bool dequantizes);

  Translation& translation;
  NodeWriter& graph;

 private:
  struct Slot {
    FileTensor tensor;
    const FileTensor* source = nullptr;  // Of a constant: the tensor that holds the bytes.
    bool dequantizes = false;
    Value stored, real, variable;
    std::vector<std::pair<int64_t, Value>> rearranged;
  };

  Slot& At(int64_t index);

  const int64_t index_;
  const schema::Subgraph& table_;
  std::vector<Slot> slots_;
  bool marks_ranks_ = false;
};

}  // namespace runnel::internal::tflite
