#include "runnel/io/tflite/reader.h"

#include <map>

#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/utf8.h"
#include "runnel/io/saved_model/saved_model_layout.h"
#include "runnel/io/tflite/operators/rules.h"
#include "runnel/io/tflite/subgraph.h"

namespace runnel::internal {
namespace tflite {
namespace {

// A subgraph that a caller can run. Its nodes are in the graph itself, not in a function.
class Entry {
 public:
  Entry(Translation& translation, int64_t index, NodeWriter& graph)
      : subgraph_(translation, index, graph) {
    graph.ForgetOrder();
    for (const int input : subgraph_.inputs()) {
      const PartialShape shape = ShapeOf(input);
      const DataType type = subgraph_.tensor(input).type;
      SetEnd(input, graph.Add("Placeholder", {}, {{"dtype", type}, {"shape", &shape}}));
    }
    subgraph_.TranslateOperators();
    for (const int output : subgraph_.outputs()) {
      if (!ends_.contains(output)) SetEnd(output, graph.AfterWrites(subgraph_.Stored(output)));
    }
  }

  // The rest is for after the graph has been written.
  void AddTensorNames(HashMap<std::string, TfLiteTensor>& tensors) {
    // Names need not be unique, and the first use of one wins.
    const auto add = [&](int index, Value value) {
      const FileTensor& tensor = subgraph_.tensor(index);
      if (!value || tensor.name.empty()) return;
      TfLiteTensor place{NodeWriter::TensorName(value)};
      if (tensor.quantization.scales.size() == 1) {
        place.scale = tensor.quantization.scales[0];
        place.zero_point = static_cast<int64_t>(tensor.quantization.zero_points[0]);
      }
      tensors.emplace(tensor.name, std::move(place));
    };
    for (const auto& [index, value] : ends_) add(index, value);
    for (int i = 0; i < subgraph_.num_tensors(); ++i) add(i, subgraph_.Existing(i));
  }

  void Describe(const schema::Signature& table, SignatureDef& signature) {
    for (const schema::SignatureEntry* entry : List(table.inputs())) {
      Describe(entry->tensor(), (*signature.mutable_inputs())[Key(View(entry->name()))]);
    }
    for (const schema::SignatureEntry* entry : List(table.outputs())) {
      Describe(entry->tensor(), (*signature.mutable_outputs())[Key(View(entry->name()))]);
    }
  }

  void DescribeByTensorNames(SignatureDef& signature) {
    const auto describe = [&](absl::Span<const int32_t> indices, auto& infos) {
      for (const int index : indices) {
        std::string key = Key(subgraph_.tensor(index).name);
        if (key.empty() || infos.count(key) > 0) key = ends_[index].node->name;
        Describe(index, infos[key]);
      }
    };
    describe(subgraph_.inputs(), *signature.mutable_inputs());
    describe(subgraph_.outputs(), *signature.mutable_outputs());
  }

  // Protocol Buffers holds only UTF-8 in a key.
  std::string Key(absl::string_view name) {
    subgraph_.translation.allowance.Spend(sizeof(SignatureDef) + name.size());
    if (ValidUtf8(name) != name) Refuse("the name ", QuotedExcerpt(name), " is not UTF-8");
    return std::string(name);
  }

 private:
  PartialShape ShapeOf(int64_t index) {
    const FileTensor& tensor = subgraph_.tensor(index);
    const bool lacks_rank = subgraph_.marks_ranks() && !tensor.table->has_rank();
    return tensor.shape.rank() == 0 && lacks_rank ? PartialShape() : tensor.shape;
  }

  void SetEnd(int index, Value value) {
    NodeWriter& graph = subgraph_.graph;
    const absl::string_view name = subgraph_.tensor(index).name;
    subgraph_.translation.allowance.Spend(name.size(), 4);
    if (!graph.Name(value, name, NodeWriter::kInputOrOutputName)) {
      value = graph.Add("Identity", {value});
      graph.Name(value, name, NodeWriter::kInputOrOutputName);
    }
    subgraph_.Set(index, ends_[index] = value);
  }

  void Describe(int64_t index, TensorInfo& info) {
    const auto end = ends_.find(index);
    if (end == ends_.end()) {
      Refuse("a signature has tensor ", index, ", which is no input or output of its subgraph");
    }
    subgraph_.translation.allowance.Spend(end->second.node->name.size() +
                                          64 * ShapeOf(index).dim_sizes().size());
    info.set_name(NodeWriter::TensorName(end->second));
    info.set_dtype(end->second.type);
    ShapeOf(index).AsProto(info.mutable_tensor_shape());
  }

  Subgraph subgraph_;
  std::map<int64_t, Value> ends_;  // The inputs and outputs.
};

TfLiteModel Read(absl::string_view bytes, const OpRegistry& registry,
                 const TfLiteOptions& options) {
  TfLiteModel model;
  GraphDef& graph_def = *model.meta_graph.mutable_graph_def();
  Translation translation(bytes, registry, options, *graph_def.mutable_library());
  CheckForMissingOperators(translation);
  const auto& signatures = List(translation.file.model().signatures());

  NodeWriter graph(registry, translation.allowance);
  std::map<int64_t, Entry> entries;
  const auto entry = [&](int64_t index) -> Entry& {
    return entries.try_emplace(index, translation, index, graph).first->second;
  };
  entry(0);
  for (const schema::Signature* signature : signatures) entry(signature->subgraph());
  const Value initializer = translation.AddInitializer(graph);
  graph.WriteGraph(graph_def);
  if (graph_def.library().function().empty()) graph_def.clear_library();

  for (auto& [index, subgraph] : entries) subgraph.AddTensorNames(model.tensors);
  auto& defs = *model.meta_graph.mutable_signature_def();
  for (const schema::Signature* signature : signatures) {
    Entry& subgraph = entry(signature->subgraph());
    subgraph.Describe(*signature, defs[subgraph.Key(View(signature->key()))]);
  }
  if (defs.empty()) entry(0).DescribeByTensorNames(defs[std::string("serving_default")]);
  if (initializer) {
    const std::string key = kInitOpKey;
    (*defs[key].mutable_outputs())[key].set_name(initializer.node->name);
  }
  return model;
}

}  // namespace
}  // namespace tflite

absl::StatusOr<TfLiteModel> ParseTfLite(absl::string_view bytes, const OpRegistry& registry,
                                        const TfLiteOptions& options) {
  return Guarded([&]() -> absl::StatusOr<TfLiteModel> {
    try {
      return tflite::Read(bytes, registry, options);
    } catch (const tflite::Refusal& refusal) {
      return refusal.status;
    }
  });
}

}  // namespace runnel::internal
