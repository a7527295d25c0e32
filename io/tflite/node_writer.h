// Collects nodes, and writes them as a GraphDef or as a function.
#pragma once

#include <deque>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/schema/op_registry.h"
#include "runnel/io/tflite/refusal.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/tensor/data_type.h"
#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal::tflite {

class NodeWriter;
struct PendingNode;

// An output of a node, or nothing.
struct Value {
  PendingNode* node = nullptr;
  int port = 0;
  DataType type = DT_INVALID;

  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;
};

using Values = absl::Span<const Value>;
using Ints = absl::Span<const int64_t>;

struct FunctionName {
  absl::string_view name;
};

// An attr for a node that is being added. It owns nothing, which keeps the callers' code small.
struct Attr {
  const char* name;
  std::variant<bool, int64_t, float, DataType, absl::string_view, Ints, absl::Span<const float>,
               absl::Span<const DataType>, const PartialShape*, FunctionName>
      value;
};

// A node whose name may still change, so its inputs are not yet text.
struct PendingNode {
  const NodeWriter* writer = nullptr;
  const OpSchema* schema = nullptr;  // Null for a function's argument.
  std::string name;
  std::unique_ptr<NodeDef> def;  // Until it is written.
  absl::InlinedVector<Value, 3> inputs;
  std::vector<PendingNode*> waits;
  int claim_to_name = 0;
};

class NodeWriter {
 public:
  // How strong a claim to a node's name is. A stronger one replaces a weaker.
  enum Claim { kOwnName, kTensorName, kInputOrOutputName };

  NodeWriter(const OpRegistry& registry, Allowance& allowance)
      : registry_(registry), allowance_(allowance) {}
  NodeWriter(const NodeWriter&) = delete;

  // Adds a node and gives its first output. Attrs that the inputs' types and number decide are
  // filled in. An input from another writer becomes an argument of this one: see captured().
  Value Add(absl::string_view op, Values inputs, std::initializer_list<Attr> attrs = {});
  // The same for an op and its attrs as a NodeDef has them.
  Value Add(NodeDef def, Values inputs);
  // Output `port` of the node that gave `first`.
  static Value Output(Value first, int64_t port);

  // Constants. Of the last four kinds, those that are equal and short share a node.
  Value Const(TensorProto tensor);
  Value Const(DataType type, Ints shape, std::string bytes);
  Value Scalar(DataType type, double value);
  Value Float(float value) { return Scalar(DT_FLOAT, value); }
  Value Int(int64_t value) { return Scalar(DT_INT32, value); }
  Value IntList(Ints values);

  // `x` itself if it has the type already.
  Value Cast(Value x, DataType type);
  Value Reshape(Value x, Ints shape) { return Add("Reshape", {x, IntList(shape)}); }
  Value Transpose(Value x, Ints order) { return Add("Transpose", {x, IntList(order)}); }
  Value Clip(Value x, double low, double high);
  Value Concat(Values parts, int axis);
  // Elements [begin, end) of the last axis. A negative bound counts from the end, and an `end` of
  // 0 is the end.
  Value SliceLastAxis(Value x, int64_t begin, int64_t end);

  // Nodes that use variables or tables run in the order of these calls, unless both only read.
  void NoteRead(Value node);
  void NoteWrite(Value node);
  bool reads() const { return !reads_.empty(); }
  bool writes() const { return last_write_ != nullptr; }
  // `x`, not ready until the writes so far are done.
  Value AfterWrites(Value x);
  // Later nodes no longer wait for the reads and writes so far.
  void ForgetOrder();

  // New nodes are named "scope/Op".
  void SetScope(absl::string_view scope);
  // Names the node after a tensor of the file, as nearly as the rules for names allow. False if
  // the node has as good a name already.
  bool Name(Value x, absl::string_view name, Claim claim);

  // Not after a value has been captured.
  Value AddArgument(DataType type);
  // `x` if it is this writer's, or else the argument that stands for it.
  Value Capture(Value x);
  // The values of other writers that became arguments, in order.
  const std::vector<Value>& captured() const { return captured_; }

  // Each ends the writer's work. After the first, TensorName gives "node:index".
  void WriteGraph(GraphDef& graph);
  void WriteFunction(absl::string_view name, Values results, FunctionDef& function);
  static std::string TensorName(Value x);

 private:
  PendingNode& NewNode(absl::string_view op, Values inputs);
  Value Complete(PendingNode& node);
  Value SharedConst(DataType type, Ints shape, absl::string_view bytes);
  void SettleNames();
  void MoveNodes(bool in_function, google::protobuf::RepeatedPtrField<NodeDef>& nodes);

  const OpRegistry& registry_;
  Allowance& allowance_;
  std::deque<PendingNode> nodes_;
  std::string scope_;
  HashMap<std::string, Value> small_constants_;
  std::vector<Value> arguments_;
  std::vector<Value> captured_;  // For the last of the arguments.
  PendingNode* last_write_ = nullptr;
  std::vector<PendingNode*> reads_;  // Since the last write.
};

}  // namespace runnel::internal::tflite
