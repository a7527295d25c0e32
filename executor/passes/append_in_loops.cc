// A loop that adds to a tensor in each iteration, as a decoder does to its cached keys, would copy
// all of it each time. _Append writes only the new part, but needs the tensor to grow at its end.
// So where the axis is an inner one, the loop carries the tensor with that axis first. The
// Transposes that hide this from the body's other nodes are absorbed by attention and by products.

#include <algorithm>
#include <numeric>

#include "runnel/base/hash_tables.h"
#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/sketch.h"
#include "runnel/graph/region.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

struct Growth {
  int variable;  // Among the loop's outputs.
  int axis;      // In the order in which the loop carries it.
  // That order, and the one that undoes it.
  Dims order;
  Dims inverse;
};

// The concatenation that gives a variable its next value, if that begins with its present one.
Node* ConcatOf(const Subgraph& body, const Region& loop, int variable) {
  Node* const concat = SkipIdentities(body.results->input(variable)).node;
  if (concat->type_string() != "ConcatV2" || !IsPlain(concat->output_type(0))) return nullptr;
  const Node* const feed = body.feeds[loop.carried[variable]];
  return SkipIdentities(concat->input(0)).node == feed ? concat : nullptr;
}

// `body` has its shapes. With all other sizes known, no error can show the new order.
std::optional<Growth> GrowthOf(const Subgraph& body, const Region& loop, int variable) {
  const Node* const concat = ConcatOf(body, loop, variable);
  const int rank = concat ? concat->output_shape(0).rank() : -1;
  const std::optional<Dims> given =
      rank > 0 ? ConstantInts(SkipIdentities(concat->inputs().back()), 1) : std::nullopt;
  if (!given) return std::nullopt;
  const int axis = static_cast<int>(given->front() + rank) % rank;
  Growth growth = {variable, axis, Dims(rank), Dims(rank)};
  std::iota(growth.order.begin(), growth.order.end(), 0);
  for (int i = 0; i + 1 < concat->num_inputs(); ++i) {
    PartialShape others = concat->input(i).shape();
    others.RemoveDim(axis);
    if (!others.IsFullyDefined()) return std::nullopt;
  }
  if (concat->output_shape(0).Subshape(0, axis).num_elements() != 1) {
    // Few readers could absorb a Transpose that moves the last axis.
    if (axis == rank - 1) return std::nullopt;
    std::rotate(growth.order.begin(), growth.order.begin() + axis, growth.order.begin() + axis + 1);
    growth.axis = 0;
  }
  for (int i = 0; i < rank; ++i) growth.inverse[growth.order[i]] = i;
  return growth;
}

class SketchWithGrowth {
 public:
  explicit SketchWithGrowth(const Subgraph& sketch) : sketch_(CopySketch(sketch)) {}

  // The nodes that there are go on seeing the feed in its old order.
  void Reorder(int feed, const Growth& growth) {
    const Endpoint carried = {sketch_.feeds[feed], 0};
    const std::vector<Node*> readers = sketch_.graph->nodes();
    ReadInstead(readers, carried, Transposed(carried, growth.inverse));
  }

  void Append(Node& concat, int feed, const Growth& growth) {
    const std::vector<Node*> readers = sketch_.graph->nodes();
    std::vector<Node*> waits = concat.control_inputs();
    SkipIdentities(concat.input(0), &waits);
    Endpoints parts = {{sketch_.feeds[feed], 0}};
    for (int i = 1; i + 1 < concat.num_inputs(); ++i)
      parts.push_back(Transposed(concat.input(i), growth.order));
    const AttrMap attrs = {
        {"T", concat.output_type(0)}, {"N", std::ssize(parts)}, {"axis", growth.axis}};
    const Endpoint grown = {editor_.Add(SpecOf(concat), "_Append", parts, attrs, waits), 0};
    Endpoint& result = GraphEditor::spec(*sketch_.results).inputs[growth.variable];
    waits.clear();
    SkipIdentities(result, &waits);
    result = editor_.AddIdentity(SpecOf(concat), grown, waits);
    ReadInstead(readers, {&concat, 0}, Transposed(grown, growth.inverse));
    for (Node* node : readers)
      std::ranges::replace(GraphEditor::spec(*node).control_inputs, &concat, grown.node);
  }

  const Subgraph& sketch() const { return sketch_; }
  Subgraph Finish() && {
    editor_.Tidy().IgnoreError();  // New nodes read only what the old ones did.
    return std::move(sketch_);
  }

 private:
  Endpoint Transposed(const Endpoint& value, const Dims& axes) {
    if (std::ranges::is_sorted(axes)) return value;
    const NodeSpec& like = SpecOf(*value.node);
    Node* order =
        AppendConstant(*sketch_.graph, like, MakeInts(DT_INT32, {std::ssize(axes)}, axes));
    return {editor_.Add(like, "Transpose", {value, {order, 0}},
                        {{"T", value.type()}, {"Tperm", DT_INT32}}),
            0};
  }

  static void ReadInstead(const std::vector<Node*>& readers, const Endpoint& from,
                          const Endpoint& to) {
    for (Node* node : readers) {
      const bool is_append = node->type_string() == "_Append";
      Endpoints& inputs = GraphEditor::spec(*node).inputs;
      std::replace(inputs.begin() + is_append, inputs.end(), from, to);
    }
  }

  Subgraph sketch_;
  SketchEditor editor_{sketch_};
};

std::vector<Growth> FindGrowths(const Graph& graph, const Node& node) {
  const Region& loop = *SpecOf(node).region;
  std::vector<int> variables;
  HashSet<const Node*> concats;
  for (int i = 0; i < node.num_outputs(); ++i) {
    const Node* const concat = ConcatOf(*loop.bodies[1], loop, i);
    if (concat && concats.insert(concat).second) variables.push_back(i);
  }
  if (variables.empty()) return {};
  const absl::StatusOr<Subgraph> body =
      Specialize(*loop.bodies[1], DescribeFeeds(node, GraphEditor::evaluator(graph)));
  std::vector<Growth> growths;
  for (size_t i = 0; body.ok() && i < variables.size(); ++i) {
    if (auto growth = GrowthOf(*body, loop, variables[i])) growths.push_back(*std::move(growth));
  }
  return growths;
}

void Rewrite(Rewriter& rewriter, Node& node) {
  // Each growth visits every node of the body.
  constexpr size_t kMaxGrowths = 512;
  const std::vector<Growth> growths = FindGrowths(rewriter.graph(), node);
  if (growths.empty() || growths.size() > kMaxGrowths) return;
  Region loop = *SpecOf(node).region;
  NodeSpec spec = SpecOf(node);
  SketchWithGrowth condition(*loop.bodies[0]), body(*loop.bodies[1]);
  std::vector<Node*> concats;
  for (const Growth& growth : growths)
    concats.push_back(ConcatOf(body.sketch(), loop, growth.variable));
  for (size_t i = 0; i < growths.size(); ++i)
    body.Append(*concats[i], loop.carried[growths[i].variable], growths[i]);
  for (const Growth& growth : growths) {
    const int feed = loop.carried[growth.variable];
    condition.Reorder(feed, growth);
    body.Reorder(feed, growth);
    spec.inputs[feed] = Transposed(rewriter, node, spec.inputs[feed], growth.order);
    if (spec.inputs[feed].node == nullptr) return;
    if (growth.variable < std::ssize(loop.declared_shapes)) {
      PartialShape& declared = loop.declared_shapes[growth.variable];
      Dims sizes;
      for (const int64_t axis : growth.order) sizes.push_back(declared.dim(static_cast<int>(axis)));
      declared = sizes;
    }
  }
  std::vector<Subgraph> bodies;
  bodies.push_back(std::move(condition).Finish());
  bodies.push_back(std::move(body).Finish());
  SetRegion(std::move(loop), std::move(bodies), spec);
  Node* const made = rewriter.AddCopy(node, std::move(spec));
  if (!made) return;
  Endpoints outputs;
  for (int i = 0; i < made->num_outputs(); ++i) outputs.push_back({made, i});
  for (const Growth& growth : growths) {
    Endpoint& output = outputs[growth.variable];
    output = Transposed(rewriter, node, output, growth.inverse);
    if (output.node == nullptr) return;
  }
  rewriter.Replace(node, outputs);
}

}  // namespace

void AppendInLoops(Rewriter& rewriter) {
  rewriter.ForEachNode(OpKind::kLoop, [&](Node& node) { Rewrite(rewriter, node); });
}

}  // namespace runnel::internal
