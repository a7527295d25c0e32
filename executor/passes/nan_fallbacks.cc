#include "runnel/executor/passes/nan_fallbacks.h"

#include <algorithm>

#include "runnel/base/hash_tables.h"
#include "runnel/base/interruption.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/graph/copier.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/widening.h"
#include "runnel/graph/lowering/sketch.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// A stage is what follows from FakeQuant ops as far as the stateful nodes, which may not run twice.
// Each branch may copy most of the graph, so later stages than these stay in float.
constexpr size_t kMaxStages = 8;

bool FakeQuantizes(Node* node) { return Coded::FakeQuantized({node, 0}).has_value(); }

bool ReadsBytes(const Node* node) {
  return node->type_string() == "Cast" && IsByte(node->input_type(0));
}

bool IsPure(const Node& node) { return !node.schema().traits.stateful; }

// For each stage, the inputs by which other nodes read it.
std::vector<std::vector<Endpoint*>> FindExits(const Graph& graph) {
  std::vector<std::vector<Endpoint*>> exits(kMaxStages);
  // By node id: 2 * s + 1 within stage s, and an even number between stages.
  std::vector<size_t> levels;
  for (Node* node : graph.nodes()) {
    size_t level = 0;
    for (const Endpoint& input : node->inputs()) level = std::max(level, levels[input.node->id()]);
    for (const Node* input : node->control_inputs()) level = std::max(level, levels[input->id()]);
    if (!IsPure(*node)) level += level % 2;
    if (FakeQuantizes(node) && level / 2 >= kMaxStages) KeepInFloat(*node);
    if (FakeQuantizes(node)) level |= 1;
    for (Endpoint& input : GraphEditor::spec(*node).inputs) {
      const size_t from = levels[input.node->id()];
      if (from % 2 == 1 && from != level) exits[from / 2].push_back(&input);
    }
    levels.push_back(level);
  }
  return exits;
}

Endpoints AddFeeds(Subgraph& body, const Endpoints& values) {
  Endpoints feeds;
  for (const Endpoint& value : values) {
    body.feeds.push_back(SketchEditor(body).Add(
        {.name = value.node->name(), .schema = FeedSchema()}, {value.type()}));
    feeds.push_back({body.feeds.back(), 0});
  }
  return feeds;
}

// A branch that computes `values` anew, or else hands them on. Its selector is a constant for now.
Node* AddBranch(Subgraph& subgraph, const Endpoints& values) {
  // Only a faulty pass could have made a cycle; value() then throws, and planning reports it.
  ExtractedBody written = ExtractBody(*subgraph.graph, {}, values, {}, IsPure).value();
  for (Node* node : written.body.graph->nodes()) {
    if (FakeQuantizes(node)) KeepInFloat(*node);
  }
  AddFeeds(written.body, values);
  SketchEditor(written.body).Tidy().IgnoreError();

  Subgraph kept = NewSubgraph(*subgraph.graph);
  AddFeeds(kept, written.captures);
  kept.results = SketchEditor(kept).Add(
      {.name = "results", .schema = ResultsSchema(), .inputs = AddFeeds(kept, values)}, {});

  const NodeSpec& like = SpecOf(*values[0].node);
  Endpoints inputs = {{AppendConstant(*subgraph.graph, like, Tensor(false)), 0}};
  inputs.insert(inputs.end(), written.captures.begin(), written.captures.end());
  inputs.insert(inputs.end(), values.begin(), values.end());
  Region region{.kind = Region::Kind::kIf,
                .bodies = {std::make_shared<Subgraph>(std::move(written.body)),
                           std::make_shared<Subgraph>(std::move(kept))}};
  Node* const branch =
      SketchEditor(subgraph).AddRegion(like, std::move(region), std::move(inputs), {}, {});
  for (const Endpoint& value : values) {
    GraphEditor::ports(*branch).push_back(PortWithoutValue(value));
  }
  return branch;
}

// The values of a FakeQuant op are bounded, so their sum is NaN only if one of them is.
Endpoint SumOf(Rewriter& rewriter, const Node& like, const Endpoint& value) {
  const Endpoint flat = rewriter.AddConstant(like, MakeInts(DT_INT32, {1}, {-1}));
  Node* const elements = rewriter.Add(like, "Reshape", {value, flat});
  return {rewriter.Add(like, "Sum", {{elements, 0}, rewriter.AddConstant(like, Tensor(0))}), 0};
}

}  // namespace

NanFallbacks::NanFallbacks(Subgraph& subgraph) {
  const std::vector<Node*>& nodes = subgraph.graph->nodes();
  if (std::ranges::none_of(nodes, FakeQuantizes) || std::ranges::none_of(nodes, ReadsBytes)) return;
  for (const std::vector<Endpoint*>& exits : FindExits(*subgraph.graph)) {
    if (exits.empty()) continue;
    StopIfInterrupted();
    Endpoints values;
    HashMap<Endpoint, int> outputs;
    for (const Endpoint* exit : exits) {
      if (outputs.emplace(*exit, static_cast<int>(values.size())).second) values.push_back(*exit);
    }
    Node* const branch = AddBranch(subgraph, values);
    for (Endpoint* exit : exits) *exit = {branch, outputs[*exit]};
    branches_.push_back(SpecOf(*branch).region);
  }
  if (!branches_.empty()) SketchEditor(subgraph).Tidy().IgnoreError();
}

void NanFallbacks::Connect(Rewriter& rewriter) const {
  if (branches_.empty()) return;
  Endpoint total;  // Of all the floats so far that became codes.
  HashSet<Endpoint> summed;
  rewriter.ForEachNode([&](Node& node) {
    if (std::ranges::count(branches_, SpecOf(node).region) > 0) {
      if (!total.node) {
        return rewriter.Replace(node, absl::MakeConstSpan(node.inputs()).last(node.num_outputs()));
      }
      return rewriter.Replace(*node.input(0).node, {rewriter.Add(node, "IsNan", {total}), 0});
    }
    const std::optional<Coded> coded =
        node.num_outputs() == 1 ? Coded::Quantized({&node, 0}) : std::nullopt;
    if (!coded) return;
    // A MaxPool on the way may turn a NaN into a number that is off the grid.
    const Endpoint source = BeforeMoves(coded->input);
    if (!Coded::FakeQuantized(source) || !summed.insert(source).second) return;
    const Endpoint sum = SumOf(rewriter, node, source);
    total = total.node ? Endpoint{rewriter.Add(node, "AddV2", {total, sum}), 0} : sum;
  });
}

}  // namespace runnel::internal
