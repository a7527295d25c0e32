#include <algorithm>
#include <vector>

#include "runnel/executor/passes/passes.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/graph/lowering/sketch.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/region.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using Kind = Region::Kind;

constexpr int kUnknown = -1;
constexpr int kNone = -2;

bool Is(const Node& node, Kind kind) {
  return SpecOf(node).region && SpecOf(node).region->kind == kind;
}

// The body that every run takes.
int TakenBody(const Node& node) {
  const Region& region = *SpecOf(node).region;
  if (region.num_selectors() == 0) return kUnknown;
  int taken = 0;
  for (int i = 0; i < region.num_selectors(); ++i) {
    const Tensor* selector = ConstantOf(node.input(i));
    if (!selector || selector->dims() != 0) {
      taken = kUnknown;
    } else if (region.kind == Kind::kCase) {
      return region.CaseBody(selector->scalar<int32_t>()());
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

bool NeverRuns(const Node& node) { return Is(node, Kind::kWhen) && TakenBody(node) == kNone; }

// A region waits for all its inputs, and so for the effects that they follow. Whatever takes its
// place must too, also where only a branch that is not taken reads them.
class BranchInliner {
 public:
  explicit BranchInliner(Rewriter& rewriter)
      : rewriter_(rewriter), is_after_effect_(rewriter.graph().num_nodes()) {}

  // Takes the nodes in order. Returns whether it replaced this one.
  bool Visit(Node& node) {
    for (const Node* added :
         absl::MakeConstSpan(rewriter_.graph().nodes()).subspan(is_after_effect_.size())) {
      is_after_effect_.push_back(FollowsEffect(*added));
    }
    is_after_effect_[node.id()] = FollowsEffect(node);
    if (!SpecOf(node).region) return false;
    if (Is(node, Kind::kMerge)) return ResolveMerge(node);
    const int taken = TakenBody(node);
    return taken >= 0 && Inline(node, *SpecOf(node).region->bodies[taken]);
  }

 private:
  bool FollowsEffect(const Node& node) const {
    const auto is_marked = [&](const Node* source) { return is_after_effect_[source->id()]; };
    return (HasEffect(node) && !NeverRuns(node)) ||
           std::ranges::any_of(node.inputs(), is_marked, &Endpoint::node) ||
           std::ranges::any_of(node.control_inputs(), is_marked);
  }

  Node* Add(const Node& like, absl::string_view op, Endpoints inputs, std::vector<Node*> waits) {
    return rewriter_.AddCopy(like, {.name = like.name(),
                                    .schema = rewriter_.graph().registry().Find(op),
                                    .inputs = std::move(inputs),
                                    .control_inputs = std::move(waits),
                                    .source = SpecOf(like).source});
  }

  // The NoOp lets `waits` be dead, also in a graph that is raised.
  bool ReplaceAfter(Node& node, Endpoints values, std::vector<Node*> waits) {
    if (!waits.empty()) {
      Node* done = Add(node, "NoOp", {}, std::move(waits));
      for (Endpoint& value : values) {
        value = {Add(node, "Identity", {value}, {done}), 0};
        if (!value.node) return false;
      }
    }
    rewriter_.Replace(node, values);
    return true;
  }

  // A body with effects stays a region, whose control edges then need no thought. So does one with
  // a fault, which fails when it is reached.
  bool Inline(Node& node, const Subgraph& body) {
    if (node.schema().traits.has_effect() || node.num_outputs() == 0) return false;
    const auto arguments =
        absl::MakeConstSpan(node.inputs()).subspan(SpecOf(node).region->num_selectors());
    std::vector<bool> is_read(arguments.size());
    MarkReadFeeds(body, is_read);
    std::vector<Node*> waits_of_state = node.control_inputs();
    std::vector<Node*> waits_of_results;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!is_after_effect_[arguments[i].node->id()]) continue;
      waits_of_state.push_back(arguments[i].node);
      if (!is_read[i] || node.num_outputs() > 1) waits_of_results.push_back(arguments[i].node);
    }
    Node* start = waits_of_state.empty() ? nullptr : Add(node, "NoOp", {}, waits_of_state);

    std::vector<Node*> copies(body.graph->num_nodes());
    const auto translated = [&](const Node& member) {
      NodeSpec spec = SpecOf(member);
      for (Endpoint& input : spec.inputs) {
        const size_t id = input.node->id();
        input = id < arguments.size() ? arguments[id] : Endpoint{copies[id], input.index};
      }
      for (Node*& input : spec.control_inputs) input = copies[input->id()];
      std::erase(spec.control_inputs, nullptr);
      return spec;
    };
    for (const Node* member : absl::MakeConstSpan(body.graph->nodes()).subspan(arguments.size())) {
      if (member == body.results) break;
      NodeSpec spec = translated(*member);
      if (start && spec.schema->traits.stateful) spec.control_inputs.push_back(start);
      copies[member->id()] = rewriter_.AddCopy(*member, std::move(spec));
      if (!copies[member->id()]) return false;
    }
    const NodeSpec ends = translated(*body.results);
    std::ranges::copy(ends.control_inputs, std::back_inserter(waits_of_results));
    Endpoints results;
    for (int i = 0; i < node.num_outputs(); ++i) {
      results.push_back(Checked(node, ends.inputs[i], node.output_shape(i)));
      if (!results.back().node) return false;
    }
    return ReplaceAfter(node, std::move(results), std::move(waits_of_results));
  }

  // A region holds its results to their declared shapes, on which their readers rely.
  Endpoint Checked(const Node& like, const Endpoint& value, const PartialShape& shape) {
    if (value.type() == DT_RESOURCE || JoinShapes(value.shape(), shape) == shape) return value;
    return {rewriter_.Add(like, "EnsureShape", {value}, {{"shape", shape}}), 0};
  }

  // A merge is its first input that is sure to be live, if those before it are sure to be dead.
  bool ResolveMerge(Node& merge) {
    const auto may_be_dead = [](const Node* node) {
      return Is(*node, Kind::kWhen) || Is(*node, Kind::kMerge);
    };
    const Endpoints& inputs = merge.inputs();
    const auto live =
        std::ranges::find_if(inputs, [](const Endpoint& input) { return !NeverRuns(*input.node); });
    if (live == inputs.end() || may_be_dead(live->node) ||
        std::ranges::any_of(merge.control_inputs(), may_be_dead)) {
      return false;
    }
    const bool is_asked_which = rewriter_.Uses({&merge, 1}) + rewriter_.Uses({&merge, 2}) > 0;
    std::vector<Node*> waits;
    for (const Endpoint& input : inputs) {
      if (is_after_effect_[input.node->id()] && (input != *live || is_asked_which)) {
        waits.push_back(input.node);
      }
    }
    Endpoints values = {*live};
    if (is_asked_which) {
      const auto index = static_cast<int32_t>(live - inputs.begin());
      values.push_back(rewriter_.AddConstant(merge, Tensor(index)));
      values.push_back(rewriter_.AddConstant(merge, Tensor(true)));
    }
    return ReplaceAfter(merge, std::move(values), std::move(waits));
  }

  Rewriter& rewriter_;
  std::vector<bool> is_after_effect_;  // By node id.
};

}  // namespace

bool InlineTakenBranches(Rewriter& rewriter) {
  bool changed = false;
  BranchInliner inliner(rewriter);
  rewriter.ForEachNode([&](Node& node) { changed |= inliner.Visit(node); });
  return changed;
}

}  // namespace runnel::internal
