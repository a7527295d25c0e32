// Graphs, nodes and their attrs under TensorFlow's names.
#pragma once

#include "runnel/compat/protos.h"
#include "runnel/compat/tensor.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/node_def/node_attrs.h"
#include "runnel/ops/node_def/node_builder.h"

namespace tensorflow {

using runnel::AddNodeAttr, runnel::GetNodeAttr, runnel::HasNodeAttr, runnel::SetAttrValue;
using runnel::AttrSlice, runnel::Graph, runnel::Node;
using runnel::FakeInput, runnel::NodeBuilder, runnel::NodeDefBuilder;

// Stands for the global registry, where a Graph or a builder takes one.
struct OpRegistry {
  static OpRegistry Global() { return {}; }

  operator const runnel::OpRegistry&() const { return runnel::GlobalOpRegistry(); }
  operator const runnel::OpRegistry*() const { return &runnel::GlobalOpRegistry(); }
};

namespace graph {

inline void SetDefaultDevice(const std::string& device, GraphDef* graph_def) {
  for (NodeDef& node : *graph_def->mutable_node()) {
    if (node.device().empty()) node.set_device(device);
  }
}

}  // namespace graph
}  // namespace tensorflow
