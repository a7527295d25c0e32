#include "runnel/executor/planning/baked_variables.h"

#include <algorithm>
#include <new>

#include "runnel/base/hash_tables.h"
#include "runnel/executor/planning/matrix_reads.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/variable_node.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/products/unpack_weights.h"

namespace runnel::internal {
namespace {

bool IsCarried(const Region& region, int input) {
  return std::ranges::binary_search(region.carried, input);
}

// Which variable each handle of one subgraph is known to stand for.
class Handles {
 public:
  [[gnu::noinline]] Handles(const Subgraph& subgraph, const std::vector<Variable*>& of_feeds,
                            SessionState& session) {
    for (size_t i = 0; i < of_feeds.size(); ++i) variables_[{subgraph.feeds[i], 0}] = of_feeds[i];
    for (Node* node : subgraph.graph->nodes()) {
      if (NamesVariable(*node)) {
        // The session keeps the variable. A faulty node is left to fail when it runs, but a passing
        // lack of memory must not hide a write.
        const absl::StatusOr<Tensor> handle = HandleOf(*node, session);
        if (absl::IsResourceExhausted(handle.status())) throw std::bad_alloc();
        variables_[{node, 0}] = dynamic_cast<Variable*>(ObjectOf(handle.value_or(Tensor())));
      }
      for (int i = 0; node->schema().traits.identity && i < node->num_outputs(); ++i) {
        if (Variable* variable = (*this)[node->input(i)]) variables_[{node, i}] = variable;
      }
    }
  }

  // Null if the value is not known to be a variable's handle.
  Variable* operator[](const Endpoint& value) const {
    const auto found = value.type() == DT_RESOURCE ? variables_.find(value) : variables_.end();
    return found == variables_.end() ? nullptr : found->second;
  }

  // Whether the node hands on a variable's handle.
  bool PassesOne(const Node& node) const {
    const auto is_variable = [&](const Endpoint& input) { return (*this)[input] != nullptr; };
    return node.schema().traits.identity && std::ranges::any_of(node.inputs(), is_variable);
  }

  std::vector<Variable*> OfFeeds(const Node& node) const {
    const Region& region = *SpecOf(node).region;
    std::vector<Variable*> feeds;
    for (int i = region.num_selectors(); i < node.num_inputs(); ++i) {
      feeds.push_back(IsCarried(region, i) ? nullptr : (*this)[node.input(i)]);
    }
    return feeds;
  }

 private:
  HashMap<Endpoint, Variable*> variables_;
};

class Baker {
 public:
  Baker(SessionState& session, ValueToBake value_of) : session_(session), value_of_(value_of) {}

  // A handle that goes where it is not followed may be written there.
  void FindWritten(const Subgraph& subgraph, const std::vector<Variable*>& of_feeds) {
    const Handles handles(subgraph, of_feeds, session_);
    matrices_.Add(subgraph, [&](const Endpoint& handle) { return handles[handle]; });
    for (const Node* node : subgraph.graph->nodes()) {
      const Region* region = SpecOf(*node).region.get();
      for (int i = 0; i < node->num_inputs(); ++i) {
        Variable* variable = handles[node->input(i)];
        if (!variable) continue;
        const bool is_safe = region ? !region->bodies.empty() && !IsCarried(*region, i)
                                    : node->schema().traits.identity ||
                                          (node != subgraph.results && OnlyReads(*node));
        if (!is_safe) written_.insert(variable);
      }
      if (!region) continue;
      for (const auto& body : region->bodies) FindWritten(*body, handles.OfFeeds(*node));
    }
  }

  Subgraph Bake(const Subgraph& subgraph, const std::vector<Variable*>& of_feeds) {
    Subgraph copy = CopySketch(subgraph);
    const Handles handles(copy, of_feeds, session_);
    // By node id: a NoOp that waits for all that a variable's handle does, if that is anything.
    std::vector<Node*> gates(copy.graph->num_nodes());
    for (Node* node : std::vector(copy.graph->nodes())) {
      BakeNode(copy, *node, handles, gates);
      if (!SpecOf(*node).region) continue;
      std::vector<Subgraph> bodies;
      for (const auto& body : SpecOf(*node).region->bodies) {
        bodies.push_back(Bake(*body, handles.OfFeeds(*node)));
      }
      ReplaceBodies(*node, std::move(bodies));
    }
    SketchEditor(copy).Tidy().IgnoreError();  // Constants make no cycle.
    return copy;
  }

 private:
  [[gnu::noinline]] void BakeNode(Subgraph& subgraph, Node& node, const Handles& handles,
                                  std::vector<Node*>& gates) {
    SkipBakedHandles(GraphEditor::spec(node), handles, gates);
    if (NamesVariable(node) || handles.PassesOne(node)) {
      std::vector<Node*> waits = node.control_inputs();
      for (const Endpoint& input : node.inputs()) {
        waits.push_back(handles[input] ? gates[input.node->id()] : input.node);
      }
      std::erase(waits, nullptr);
      if (!waits.empty())
        gates[node.id()] = SketchEditor(subgraph).AddNoOp(SpecOf(node), std::move(waits));
    } else if (!SpecOf(node).region && node.num_inputs() > 0 && &node != subgraph.results &&
               OnlyReads(node)) {
      const BakedValue* value = Value(handles[node.input(0)]);
      if (value) ReadConstant(subgraph, node, *value, gates[node.input(0).node->id()]);
    }
  }

  static bool OnlyReads(const Node& node) {
    return node.schema().traits.reads_state && std::ranges::none_of(OutputTypes(node), IsHandle);
  }

  // A node that waits for a baked variable's handle, or a region that takes one, waits for its
  // gate instead. Then no effect keeps the handle in the graph.
  void SkipBakedHandles(NodeSpec& spec, const Handles& handles, const std::vector<Node*>& gates) {
    for (Node*& wait : spec.control_inputs) {
      const bool is_handle = NamesVariable(*wait) || handles.PassesOne(*wait);
      if (is_handle && Value(handles[{wait, 0}])) wait = gates[wait->id()];
    }
    for (Endpoint& input : spec.inputs) {
      if (!spec.region || !Value(handles[input])) continue;
      spec.control_inputs.push_back(gates[input.node->id()]);
      while (handles.PassesOne(*input.node)) input = input.node->input(input.index);
    }
    std::erase(spec.control_inputs, nullptr);
  }

  // Null unless the variable is baked.
  const BakedValue* Value(Variable* variable) {
    if (!variable || written_.contains(variable)) return nullptr;
    const auto [entry, is_new] = values_.try_emplace(variable);
    if (is_new) entry->second = value_of_(*variable, matrices_.FormOf(*variable));
    return entry->second ? &entry->second : nullptr;
  }

  // Turns the node into the plain op that does the same to `value`, after `gate` if there is one. A
  // read of the wrong type stays, and fails when it runs.
  static void ReadConstant(Subgraph& subgraph, Node& node, const BakedValue& value, Node* gate) {
    const Attribute* type = node.attrs().Find("dtype");
    if (type && BaseType(type->Type()) != value.type()) return;
    const auto constant = [&](const Tensor& tensor) {
      return Endpoint{AppendConstant(*subgraph.graph, SpecOf(node), tensor), 0};
    };
    const auto elements = [&] {
      if (!value.packed) return constant(value.plain);
      return Endpoint{SketchEditor(subgraph).Add(SpecOf(node), kUnpackWeightsOp,
                                                 {constant(value.packed->packed())},
                                                 UnpackWeightsAttrs(*value.packed)),
                      0};
    };
    NodeSpec& spec = GraphEditor::spec(node);
    const auto become = [&](absl::string_view op, Endpoints inputs, AttrMap attrs) {
      if (gate) spec.control_inputs.push_back(gate);
      spec.schema = subgraph.graph->registry().Find(op);
      spec.inputs = std::move(inputs);
      spec.attrs = std::move(attrs);
    };
    const std::string& op = node.type_string();
    if (op == "ReadVariableOp") {
      become("Identity", {elements()}, {{"T", value.type()}});
    } else if (op == "VarIsInitializedOp" || op == "IsVariableInitialized") {
      become("Identity", {constant(Tensor(true))}, {{"T", DT_BOOL}});
    } else if (op == "VariableShape") {
      become("Shape", {elements()}, {{"out_type", spec.attrs["out_type"]}});
    } else if (op == "ResourceGatherNd") {
      become("GatherNd", {elements(), node.input(1)}, {});
    } else if (const int64_t axis = spec.attrs["batch_dims"].Int();
               op == "ResourceGather" && axis >= 0) {
      become("GatherV2", {elements(), node.input(1), constant(Tensor(axis))},
             {{"batch_dims", axis}});
    }
  }

  SessionState& session_;
  ValueToBake value_of_;
  MatrixReads matrices_;
  HashSet<Variable*> written_;
  HashMap<Variable*, BakedValue> values_;
};

// A dense hash table takes its empty and deleted keys as inputs.
absl::StatusOr<Tensor> ConstantInput(const Node& node, int input) {
  const Node* source = node.input(input).node;
  // A graph that no run has checked may have a cycle.
  constexpr int kMostIdentities = 64;
  for (int i = 0; i < kMostIdentities && source && source->type_string() == "Identity"; ++i) {
    source = source->num_inputs() == 1 ? source->input(0).node : nullptr;
  }
  if (source && source->type_string() == "Const") {
    RUNNEL_ASSIGN_OR_RETURN(const Attribute value, Expanded(source->attrs()["value"]));
    const Tensor& key = value.TensorValue();
    if (key.IsInitialized() && key.dtype() == node.attrs()["key_dtype"].Type()) return key;
  }
  return absl::UnimplementedError(
      "a table whose empty or deleted key is not a constant cannot be saved, restored or frozen");
}

}  // namespace

bool HasVariables(const Subgraph& subgraph) {
  return std::ranges::any_of(subgraph.graph->nodes(), [](const Node* node) {
    const Region* region = SpecOf(*node).region.get();
    return region
               ? std::ranges::any_of(region->bodies, [](auto& body) { return HasVariables(*body); })
               : NamesVariable(*node);
  });
}

absl::StatusOr<Tensor> HandleOf(const Node& node, SessionState& session) {
  const DataType type = DT_RESOURCE;
  std::vector<Tensor> values(node.num_inputs());
  std::vector<KernelInput> inputs;
  std::vector<const Tensor*> pointers;
  for (int i = 0; i < node.num_inputs(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(values[i], ConstantInput(node, i));
    inputs.push_back({values[i].dtype(), values[i].shape(), &values[i]});
    pointers.push_back(&values[i]);
  }
  RUNNEL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                          PrepareKernel({&SpecOf(node), inputs, {&type, 1}, &session}));
  Tensor handle;
  RUNNEL_RETURN_IF_ERROR(prepared.Run(pointers, {&handle, 1}, RunEnvironment::Serial()));
  return handle;
}

Subgraph BakeVariables(const Subgraph& subgraph, SessionState& session, ValueToBake value_of) {
  Baker baker(session, value_of);
  baker.FindWritten(subgraph, {});
  Subgraph baked = baker.Bake(subgraph, {});
  PruneRegions(baked);
  return baked;
}

}  // namespace runnel::internal
