// Graphs, nodes and their attrs under TensorFlow's names.
#pragma once

#include "runnel/compat/node_attrs.h"
#include "runnel/compat/node_builder.h"
#include "runnel/compat/protos.h"
#include "runnel/compat/tensor.h"
#include "runnel/ops/builtin_ops.h"

namespace tensorflow {

using runnel::AddNodeAttr, runnel::GetNodeAttr, runnel::HasNodeAttr, runnel::SetAttrValue;
using AttrSlice = runnel::AttrMap;
using runnel::FakeInput;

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
