#include "runnel/tests/fuzz/graph_mutation.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/fuzz/graph_request.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<NodeDef>;

NodeDef& AnyNode(Nodes& nodes, Mutator& mutator) { return nodes[mutator.Below(nodes.size())]; }

// Half of the time, one that some node already reads: in a function, it is spelt "node:arg:0".
std::string AnyTensor(Nodes& nodes, Mutator& mutator) {
  const NodeDef& node = AnyNode(nodes, mutator);
  if (!node.input().empty() && mutator.OneIn(2)) return mutator.Pick(node.input());
  return mutator.OneIn(8) ? Text(node.name(), ":", mutator.Below(3)) : node.name();
}

// Of another op with as many inputs, if one is soon found. It gets the attrs that it then lacks.
void ChangeOp(NodeDef& node, Mutator& mutator) {
  static const auto* const ops = new std::vector<const OpSchema*>(GlobalOpRegistry().List());
  const OpSchema* op = mutator.Pick(*ops);
  for (int tries = 0; tries < 16 && std::ssize(op->inputs) != node.input_size(); ++tries) {
    op = mutator.Pick(*ops);
  }
  node.set_op(op->name);
  for (const internal::AttrSchema& attr : op->attrs) {
    if (node.attr().contains(attr.name) || attr.default_value.kind() != AttrKind::kNone) continue;
    Attribute value;
    if (attr.kind == AttrKind::kInt) value = mutator.Integer(1);
    if (attr.kind == AttrKind::kFloat) value = mutator.Real();
    if (attr.kind == AttrKind::kBool) value = mutator.OneIn(2);
    if (attr.kind == AttrKind::kShape) value = PartialShape();
    if (attr.kind == AttrKind::kIntList) value = Dims{1, mutator.Integer(1), mutator.Integer(1), 1};
    if (attr.kind == AttrKind::kString) {
      const std::vector<std::string>& allowed = attr.allowed_values.Strings();
      value = allowed.empty() ? "text" : mutator.Pick(allowed);
    }
    // The other types follow from the inputs.
    const auto is_typed_by = [&](const internal::ArgSchema& arg) {
      return arg.type_attr == attr.name;
    };
    if (attr.kind == AttrKind::kType && std::ranges::none_of(op->inputs, is_typed_by)) {
      value = mutator.OneIn(2) ? DT_FLOAT : DT_INT32;
    }
    if (value.kind() == AttrKind::kNone) continue;
    internal::AttributeToProto(value, &(*node.mutable_attr())[attr.name]);
  }
}

// A type must change everywhere at once, or the graph is refused before it is planned.
void ReplaceType(DataType from, DataType to, Nodes& nodes) {
  const auto retype = [&](TensorProto& proto) {
    if (proto.dtype() != from) return;
    proto.set_dtype(to);
    if (DataTypeSize(from) != DataTypeSize(to)) proto.clear_tensor_content();
  };
  for (NodeDef& node : nodes) {
    for (auto& [name, value] : *node.mutable_attr()) {
      if (value.has_type() && value.type() == from) value.set_type(to);
      if (value.has_tensor()) retype(*value.mutable_tensor());
      if (!value.has_list()) continue;
      for (int& type : *value.mutable_list()->mutable_type()) type = type == from ? to : type;
      for (TensorProto& proto : *value.mutable_list()->mutable_tensor()) retype(proto);
    }
  }
}

// So must a size, in the placeholders, their feeds and the constants.
void ReplaceSize(int64_t from, int64_t to, Nodes& nodes) {
  const auto resize = [&](TensorShapeProto& shape) {
    bool has_changed = false;
    for (auto& dim : *shape.mutable_dim()) {
      if (dim.size() != from) continue;
      dim.set_size(to);
      has_changed = true;
    }
    return has_changed;
  };
  const auto resize_tensor = [&](TensorProto& proto) {
    if (resize(*proto.mutable_tensor_shape())) proto.clear_tensor_content();
  };
  for (NodeDef& node : nodes) {
    for (auto& [name, value] : *node.mutable_attr()) {
      if (value.has_shape()) resize(*value.mutable_shape());
      if (value.has_tensor()) resize_tensor(*value.mutable_tensor());
      if (!value.has_list()) continue;
      for (TensorProto& proto : *value.mutable_list()->mutable_tensor()) resize_tensor(proto);
    }
  }
}

void AddReader(GraphDef& graph, Mutator& mutator) {
  Nodes& nodes = *graph.mutable_node();
  NodeDef reader;
  reader.set_name(Text("new", nodes.size()));
  for (int count = 1 + mutator.Below(3); count > 0; --count) {
    reader.add_input(AnyTensor(nodes, mutator));
  }
  ChangeOp(reader, mutator);
  GraphRequest::AddFetch(reader.name(), graph);
  nodes.Add(std::move(reader));
}

void ChangeOnce(GraphDef& graph, Mutator& mutator) {
  constexpr DataType kTypes[] = {DT_FLOAT, DT_INT32, DT_INT64,  DT_DOUBLE,    DT_HALF,
                                 DT_UINT8, DT_BOOL,  DT_STRING, DT_COMPLEX64, DT_COMPLEX128};
  const int functions = graph.library().function_size();
  Nodes& nodes =
      functions > 0 && mutator.OneIn(2)
          ? *graph.mutable_library()->mutable_function(mutator.Below(functions))->mutable_node_def()
          : *graph.mutable_node();
  if (nodes.empty() || graph.node().empty()) return mutator.Change(graph);
  NodeDef& node = AnyNode(nodes, mutator);
  switch (mutator.Below(16)) {
    case 0:
    case 1:
    case 2:
      if (node.input().empty()) return mutator.Change(node);
      *node.mutable_input(mutator.Below(node.input_size())) = AnyTensor(nodes, mutator);
      return;
    case 3:
      return node.add_input("^" + AnyNode(nodes, mutator).name());
    case 4:
      return ChangeOp(node, mutator);
    case 5:
      return AddReader(graph, mutator);
    case 6:
      return GraphRequest::AddFetch(AnyTensor(*graph.mutable_node(), mutator), graph);
    case 7: {
      const DataType from = kTypes[mutator.Below(3)];
      return ReplaceType(from, mutator.Pick(kTypes), nodes);
    }
    case 8: {
      const int64_t from = mutator.Below(6);
      return ReplaceSize(from, mutator.Integer(from), nodes);
    }
    case 9:
    case 10:
    case 11:
      return mutator.Change(graph);
    default:
      return mutator.Change(node);
  }
}

}  // namespace

std::string MutateGraph(std::string input, Mutator& mutator) {
  GraphDef graph;
  if (mutator.OneIn(32) || !Parse(input, graph)) return mutator.Bytes(std::move(input));
  do {
    ChangeOnce(graph, mutator);
  } while (mutator.OneIn(3));
  return Serialize(graph);
}

}  // namespace runnel::fuzz
