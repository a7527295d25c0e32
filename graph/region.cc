#include "runnel/graph/region.h"

#include <algorithm>

#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/graph/inference/value_inference.h"
#include "runnel/graph/inference/widening.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using Kind = Region::Kind;

// Each pass over a loop's body infers the loops inside it again, so only the innermost get several.
constexpr int kMaxLoopPasses = 4;
constexpr int kMaxHeightForPasses = 2;

const OpSchema* SchemaOf(Kind kind, bool has_effect) {
  static const auto* const schemas = [] {
    auto* all = new std::vector<OpSchema>();
    for (const char* name : {"_If", "_Case", "_Loop", "_When", "_Merge"}) {
      all->push_back({.name = name, .traits = {.stateful = true, .reads_state = true}});
      all->push_back({.name = name, .traits = {.stateful = true}});
    }
    return all;
  }();
  return &(*schemas)[2 * static_cast<int>(kind) + (has_effect ? 1 : 0)];
}

// Makes `port` hold for `value`, and unless that is the first, for what it held for.
[[gnu::noinline]] void Include(const Endpoint& value, bool is_first, Port& port) {
  const Port& source = GraphEditor::port(value);
  if (is_first) {
    port.shape = source.shape;
    port.contents = source.contents;
  } else {
    Widen(port, source);
  }
}

[[gnu::noinline]] void InferMerge(Node& node) {
  auto& ports = GraphEditor::ports(node);
  for (int i = 0; i < node.num_inputs(); ++i) Include(node.input(i), i == 0, ports[0]);
  ports[1].shape = ports[2].shape = PartialShape::Scalar();
}

void InferBranches(Node& node, NodeEvaluator evaluator) {
  const std::vector<Feed> feeds = DescribeFeeds(node, evaluator);
  bool is_first = true;
  for (const auto& body : SpecOf(node).region->bodies) {
    const absl::StatusOr<Subgraph> inferred = Specialize(*body, feeds);
    if (!inferred.ok()) continue;
    for (int i = 0; i < node.num_outputs(); ++i) {
      Include(inferred->results->input(i), is_first, GraphEditor::ports(node)[i]);
    }
    is_first = false;
  }
}

// Widens the variables' shapes until an iteration keeps them.
void InferLoop(Node& node, NodeEvaluator evaluator) {
  const Region& loop = *SpecOf(node).region;
  auto& ports = GraphEditor::ports(node);
  for (size_t i = 0; i < ports.size(); ++i) Include(node.input(loop.carried[i]), true, ports[i]);
  for (int left = loop.height <= kMaxHeightForPasses ? kMaxLoopPasses : 1; left > 0; --left) {
    const absl::StatusOr<Subgraph> body =
        Specialize(*loop.bodies[1], DescribeFeeds(node, evaluator));
    if (!body.ok()) break;
    if (!WidenLoopVariables(absl::MakeSpan(ports), body->results->inputs())) return;
  }
  for (Port& port : ports) WidenFully(port);
}

[[gnu::noinline]] void AddDeclaredShapes(Node& node) {
  const Region& region = *SpecOf(node).region;
  auto& ports = GraphEditor::ports(node);
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].type == DT_RESOURCE) {
      ports[i].shape = PartialShape::Scalar();
    } else if (i < region.declared_shapes.size() &&
               ports[i].shape.IsCompatibleWith(region.declared_shapes[i])) {
      PartialShape merged = MergeShapes(ports[i].shape, region.declared_shapes[i]);
      if (merged.Validate().ok()) ports[i].shape = std::move(merged);
    }
  }
}

}  // namespace

int64_t PartsOf(const Node& node) {
  const Region* region = SpecOf(node).region.get();
  return 1 + std::ssize(node.control_inputs()) + node.num_inputs() + node.num_outputs() +
         (region ? region->parts : 0);
}

bool UsesState(const Node& node) {
  return node.schema().traits.stateful &&
         std::ranges::count(node.inputs(), DT_RESOURCE, &Endpoint::type) > 0;
}

void SetRegion(Region region, NodeSpec& spec) {
  bool has_effect = false;
  region.parts = 0;
  for (const auto& body : region.bodies) {
    for (const Node* node : body->graph->nodes()) {
      has_effect |= node->schema().traits.has_effect();
      region.parts += PartsOf(*node);
      if (const auto& inner = SpecOf(*node).region) {
        region.height = std::max(region.height, inner->height + 1);
      }
    }
  }
  spec.schema = SchemaOf(region.kind, has_effect);
  spec.region = std::make_shared<Region>(std::move(region));
}

void SetRegion(Region region, std::vector<Subgraph> bodies, NodeSpec& spec) {
  region.bodies.clear();
  for (Subgraph& body : bodies)
    region.bodies.push_back(std::make_shared<Subgraph>(std::move(body)));
  SetRegion(std::move(region), spec);
}

void ReplaceBodies(Node& node, std::vector<Subgraph> bodies) {
  SetRegion(*SpecOf(node).region, std::move(bodies), GraphEditor::spec(node));
}

std::vector<Feed> DescribeFeeds(const Node& node, NodeEvaluator evaluator) {
  const Region& region = *SpecOf(node).region;
  std::vector<Feed> feeds;
  for (int i = region.num_selectors(); i < node.num_inputs(); ++i) {
    const Port& port = InferValue(node.input(i), evaluator);
    feeds.push_back({.type = port.type,
                     .shape = port.shape,
                     .value = port.knowledge == Port::Knowledge::kFull ? port.value : nullptr,
                     .contents = port.contents});
  }
  for (int i = 0; i < std::ssize(region.carried); ++i) {
    const Port& port = GraphEditor::port({const_cast<Node*>(&node), i});
    feeds[region.carried[i]] = {.type = port.type, .shape = port.shape, .contents = port.contents};
  }
  return feeds;
}

void InferRegionShapes(Node& node, NodeEvaluator evaluator) {
  const Region& region = *SpecOf(node).region;
  if (region.kind == Kind::kMerge) {
    InferMerge(node);
  } else if (region.kind == Kind::kLoop) {
    InferLoop(node, evaluator);
  } else {
    InferBranches(node, evaluator);
  }
  AddDeclaredShapes(node);
}

}  // namespace runnel::internal
