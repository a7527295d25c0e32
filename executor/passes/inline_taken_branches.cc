#include <algorithm>

#include "runnel/executor/passes/passes.h"
#include "runnel/graph/region.h"

namespace runnel::internal {
namespace {

using Kind = Region::Kind;

constexpr int kUnknown = -1;
constexpr int kNone = -2;

bool Is(const Node& node, Kind kind) {
  return node.spec().region && node.spec().region->kind == kind;
}

// The body that every run takes.
int TakenBody(const Node& node) {
  const Region& region = *node.spec().region;
  if (region.num_selectors() == 0) return kUnknown;
  int taken = 0;
  for (int i = 0; i < region.num_selectors(); ++i) {
    const Tensor* selector = Rewriter::Constant(node.input(i));
    if (!selector || selector->dims() != 0) {
      taken = kUnknown;
    } else if (region.kind == Kind::kCase) {
      const auto index = static_cast<uint32_t>(selector->scalar<int32_t>()());
      return static_cast<int>(std::min<size_t>(index, region.bodies.size() - 1));
    } else if (selector->dtype() != DT_BOOL) {
      return kUnknown;
    } else if (region.kind == Kind::kIf) {
      return selector->scalar<bool>()() ? 0 : 1;
    } else if (selector->scalar<bool>()() != region.wanted[i]) {
      return kNone;
    }
  }
  return taken;
}

// A body with effects stays a region, whose control edges then need no thought. So does one with a
// fault, which fails when it is reached.
bool Inline(Rewriter& rewriter, Node& node, const Subgraph& body) {
  if (node.schema().traits.has_effect() || node.num_outputs() == 0) return false;
  std::vector<Node*> copies(body.graph->num_nodes());
  const auto translate = [&](const Endpoint& value) {
    const int id = value.node->id();
    return id < std::ssize(body.feeds) ? node.input(node.spec().region->num_selectors() + id)
                                       : Endpoint{copies[id], value.index};
  };
  for (const Node* member : absl::MakeConstSpan(body.graph->nodes()).subspan(body.feeds.size())) {
    if (member == body.results) break;
    NodeSpec spec = member->spec();
    for (Endpoint& input : spec.inputs) input = translate(input);
    for (Node*& input : spec.control_inputs) input = copies[input->id()];
    std::erase(spec.control_inputs, nullptr);
    if (spec.schema->traits.stateful) {
      std::ranges::copy(node.control_inputs(), std::back_inserter(spec.control_inputs));
    }
    copies[member->id()] = rewriter.AddCopy(*member, std::move(spec));
    if (!copies[member->id()]) return false;
  }
  Endpoints values;
  for (const Endpoint& result : body.results->inputs()) values.push_back(translate(result));
  rewriter.Replace(node, values);
  return true;
}

// A merge is its first input that is sure to be live, if those before it are sure to be dead.
bool ResolveMerge(Rewriter& rewriter, Node& merge) {
  for (int32_t i = 0; i < merge.num_inputs(); ++i) {
    const Node& source = *merge.input(i).node;
    if (Is(source, Kind::kWhen) && TakenBody(source) == kNone) continue;
    if (Is(source, Kind::kWhen) || Is(source, Kind::kMerge)) return false;
    Endpoints values = {merge.input(i)};
    if (rewriter.Uses({&merge, 1}) + rewriter.Uses({&merge, 2}) > 0) {
      values.push_back(rewriter.AddConstant(merge, Tensor(i)));
      values.push_back(rewriter.AddConstant(merge, Tensor(true)));
    }
    rewriter.Replace(merge, values);
    return true;
  }
  return false;
}

}  // namespace

bool InlineTakenBranches(Rewriter& rewriter) {
  bool changed = false;
  rewriter.ForEachNode([&](Node& node) {
    if (!node.spec().region) return;
    if (Is(node, Kind::kMerge)) {
      changed |= ResolveMerge(rewriter, node);
    } else if (const int taken = TakenBody(node); taken >= 0) {
      changed |= Inline(rewriter, node, *node.spec().region->bodies[taken]);
    }
  });
  return changed;
}

}  // namespace runnel::internal
