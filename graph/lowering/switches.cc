// Branches of the first form. A node below a Switch has a guard: the conditions that must all hold
// for it to run. Nodes with one guard are gathered into regions, so no single node checks anything.

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/lowering/role.h"

namespace runnel::internal {
namespace {

// A condition is twice the number of a predicate, plus 1 if that must be true.
using Guard = std::vector<int>;  // Sorted.

// Several times the depth of any written nesting, since tf.case adds a level for each case.
constexpr size_t kMaxConditions = 1024;
constexpr size_t kMaxInheritedWaits = 8;

bool IsMerge(const Node& node) {
  return SpecOf(node).region && SpecOf(node).region->kind == Region::Kind::kMerge;
}

Guard Both(const Guard& a, const Guard& b) {
  Guard both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

// The guard that holds exactly when one of the two does, if there is such a guard.
std::optional<Guard> Either(const Guard& a, const Guard& b) {
  if (std::ranges::includes(a, b)) return b;
  if (std::ranges::includes(b, a)) return a;
  Guard differing;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(differing));
  if (differing.size() != 2 || (differing[0] ^ 1) != differing[1]) return std::nullopt;
  Guard common;
  std::ranges::set_intersection(a, b, std::back_inserter(common));
  return common;
}

class SwitchLowerer {
 public:
  SwitchLowerer(Lowering& lowering, Subgraph& subgraph)
      : lowering_(lowering), subgraph_(subgraph), editor_(subgraph) {}

  absl::Status Run() {
    RUNNEL_RETURN_IF_ERROR(GatherNodes());
    for (const Group& group : groups_) {
      RUNNEL_RETURN_IF_ERROR(CutOut(group));
      RUNNEL_RETURN_IF_ERROR(lowering_.LowerSketch(extracted_.body));
      AddRegion(group);
    }
    return editor_.Tidy();
  }

 private:
  [[gnu::noinline]] absl::Status GatherNodes() {
    std::vector<std::string> fetch_names;
    for (const Endpoint& fetch : subgraph_.results->inputs()) fetch_names.push_back(fetch.name());
    for (Node* node : std::vector(subgraph_.graph->nodes())) Replace(*node);
    RUNNEL_RETURN_IF_ERROR(editor_.Tidy());
    const IdentityChains chains(subgraph_);
    for (Node* node : subgraph_.graph->nodes()) {
      RUNNEL_RETURN_IF_ERROR(AtNode(FindGuard(*node, chains), SpecOf(*node)));
    }
    for (Node* node : subgraph_.graph->nodes()) SkipGates(*node);
    RequireFetches(fetch_names);
    RUNNEL_RETURN_IF_ERROR(editor_.Tidy());
    FindGroups();
    for (const Group& group : groups_) {
      RUNNEL_RETURN_IF_ERROR(lowering_.budget.SpendParts(std::ssize(*group.guard)));
    }
    FindUsesFromOutside();
    return absl::OkStatus();
  }

  // An Identity that stands for one output of a Switch. It waits for the predicate.
  struct Gate {
    Endpoint predicate;
    bool wanted;
  };

  struct Group {
    const Guard* guard;
    std::vector<Node*> members;
    Endpoints outputs;           // Those that are read from outside.
    std::vector<Node*> awaited;  // The members that are waited for from outside.
  };

  Node* AddMerge(const NodeSpec& like, const Endpoints& inputs, std::string refusal = "") {
    return editor_.AddRegion(like, {.kind = Region::Kind::kMerge, .refusal = std::move(refusal)},
                             inputs, like.control_inputs, {inputs[0].type(), DT_INT32, DT_BOOL});
  }

  void Replace(Node& node) {
    if (RoleOf(node) == Role::kSwitch) {
      // An Identity of the predicate's own, so that the gate follows it through redirections.
      const Endpoint predicate = editor_.AddIdentity(SpecOf(node), node.input(1));
      std::vector<Node*> waits = node.control_inputs();
      waits.push_back(predicate.node);
      for (int i = 0; i < 2; ++i) {
        const Endpoint gate = editor_.AddIdentity(SpecOf(node), node.input(0), waits);
        gates_[gate.node] = {predicate, i == 1};
        editor_.Redirect({&node, i}, gate);
      }
      editor_.Redirect(&node, editor_.AddIdentity(SpecOf(node), node.input(0), waits).node);
    } else if (RoleOf(node) == Role::kMerge) {
      Node* merge = AddMerge(SpecOf(node), node.inputs());
      for (int i = 0; i < 2; ++i) editor_.Redirect({&node, i}, {merge, i});
      editor_.Redirect(&node, merge);
    }
  }

  // Null if the node always runs.
  const Guard* GuardOf(const Node* node) const {
    const auto found = guards_.find(node);
    return found == guards_.end() ? nullptr : found->second;
  }

  Guard Condition(const Endpoint& predicate, bool wanted) {
    const auto [number, is_new] = predicate_numbers_.emplace(predicate, predicates_.size());
    if (is_new) predicates_.push_back(predicate);
    return {2 * number->second + (wanted ? 1 : 0)};
  }

  Guard MergeGuard(Node& merge) {
    std::optional<Guard> guard;
    for (const Endpoint& input : merge.inputs()) {
      const Guard* own = GuardOf(input.node);
      if (!own) return {};
      guard = guard ? Either(*guard, *own) : *own;
      if (!guard) return Condition({&merge, 2}, true);
    }
    return std::move(guard).value_or(Guard());
  }

  // It stops growing once it is past the limit.
  Guard PlainGuard(const Node& node, const IdentityChains& chains) {
    Guard guard;
    if (const auto gate = gates_.find(&node); gate != gates_.end()) {
      guard = Condition(chains.Skip(gate->second.predicate), gate->second.wanted);
    }
    const auto include = [&](const Node* source) {
      const Guard* own = GuardOf(source);
      if (own && guard.size() <= kMaxConditions) guard = Both(guard, *own);
    };
    std::ranges::for_each(node.inputs(), include, &Endpoint::node);
    std::ranges::for_each(node.control_inputs(), include);
    return guard;
  }

  absl::Status FindGuard(Node& node, const IdentityChains& chains) {
    if (RoleOf(node) == Role::kControlTrigger) {
      editor_.MakeNoOp(node);
      return absl::OkStatus();
    }
    if (&node == subgraph_.results) return absl::OkStatus();
    Guard guard = IsMerge(node) ? MergeGuard(node) : PlainGuard(node, chains);
    if (guard.empty()) return absl::OkStatus();
    if (guard.size() > kMaxConditions) {
      return InvalidArgument("depends on more than ", kMaxConditions, " conditions");
    }
    const auto [known, is_new] = known_guards_.insert(std::move(guard));
    guards_[&node] = &*known;
    // A condition takes a quarter of the memory of an edge.
    return lowering_.budget.SpendParts(is_new ? std::ssize(*known) / 4 : 0);
  }

  // A guarded node takes a value from before its Switch, so a constant is one in every region.
  void SkipGates(Node& node) {
    if (IsMerge(node) || &node == subgraph_.results) return;
    NodeSpec& spec = GraphEditor::spec(node);
    std::vector<Node*>& waits = spec.control_inputs;
    for (Endpoint& input : spec.inputs) {
      if (!gates_.contains(input.node)) continue;
      // Along a chain of Switches the lists would grow, so a long one is left with its gate.
      const std::vector<Node*>& own = input.node->control_inputs();
      own.size() <= kMaxInheritedWaits ? void(waits.insert(waits.end(), own.begin(), own.end()))
                                       : waits.push_back(input.node);
      input = input.node->input(0);
    }
    std::ranges::sort(waits, {}, &Node::id);
    waits.erase(std::unique(waits.begin(), waits.end()), waits.end());
  }

  void RequireFetches(const std::vector<std::string>& names) {
    Endpoints& fetches = GraphEditor::spec(*subgraph_.results).inputs;
    for (size_t i = 0; i < fetches.size(); ++i) {
      if (!GuardOf(fetches[i].node)) continue;
      fetches[i] = {AddMerge({.name = fetches[i].node->name()}, {fetches[i]},
                             Text("tensor \"", names[i], "\" has no value: it lies in a branch ",
                                  "that was not taken")),
                    0};
    }
  }

  // A merge has the guard of its outputs, but always runs.
  const Guard* OwnGuard(const Node* node) const { return IsMerge(*node) ? nullptr : GuardOf(node); }

  // Nodes with one guard share a region if the guard changes equally often on their longest ways to
  // the results. Every edge between regions then leads to a lower count, so they form no cycle.
  void FindGroups() {
    const std::vector<Node*>& nodes = subgraph_.graph->nodes();
    std::vector<int> changes(nodes.size());
    std::map<std::pair<const Guard*, int>, Group*> by_key;
    group_of_.assign(nodes.size(), nullptr);
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const Guard* guard = OwnGuard(*node);
      const int own = changes[(*node)->id()];
      const auto reach = [&](const Node* source) {
        int& count = changes[source->id()];
        count = std::max(count, own + (OwnGuard(source) == guard ? 0 : 1));
      };
      for (const Endpoint& input : (*node)->inputs()) reach(input.node);
      for (const Node* input : (*node)->control_inputs()) reach(input);
      if (!guard) continue;
      Group*& group = by_key[{guard, own}];
      if (!group) group = &groups_.emplace_back(guard);
      group->members.push_back(*node);
      group_of_[(*node)->id()] = group;
    }
  }

  void FindUsesFromOutside() {
    HashSet<Endpoint> seen;
    const auto use = [&](const Group* user, const Endpoint& value) {
      Group* group = group_of_[value.node->id()];
      if (!group || group == user || !seen.insert(value).second) return;
      value.index < 0 ? group->awaited.push_back(value.node) : group->outputs.push_back(value);
    };
    for (const Node* node : subgraph_.graph->nodes()) {
      for (const Endpoint& input : node->inputs()) use(group_of_[node->id()], input);
      for (Node* input : node->control_inputs()) use(group_of_[node->id()], {input, -1});
    }
    for (const Group& group : groups_) {
      for (const int condition : *group.guard) use(&group, predicates_[condition / 2]);
    }
  }

  [[gnu::noinline]] absl::Status CutOut(const Group& group) {
    const auto is_member = [&](const Node& node) { return group_of_[node.id()] == &group; };
    RUNNEL_ASSIGN_OR_RETURN(
        extracted_, ExtractBody(*subgraph_.graph, {}, group.outputs, group.awaited, is_member));
    return absl::OkStatus();
  }

  [[gnu::noinline]] void AddRegion(const Group& group) {
    ExtractedBody extracted = std::move(extracted_);
    Region region{.kind = Region::Kind::kWhen,
                  .bodies = {std::make_shared<Subgraph>(std::move(extracted.body))}};
    Endpoints inputs;
    for (const int condition : *group.guard) {
      inputs.push_back(predicates_[condition / 2]);
      region.wanted.push_back(condition % 2 == 1);
    }
    inputs.insert(inputs.end(), extracted.captures.begin(), extracted.captures.end());
    Node* node = editor_.AddRegion(SpecOf(*group.members[0]), std::move(region), std::move(inputs),
                                   std::move(extracted.waits), TypesOf(group.outputs));
    for (int i = 0; i < node->num_outputs(); ++i) editor_.Redirect(group.outputs[i], {node, i});
    for (const Node* member : group.awaited) editor_.Redirect(member, node);
  }

  Lowering& lowering_;
  Subgraph& subgraph_;
  SketchEditor editor_;
  HashMap<const Node*, Gate> gates_;
  Endpoints predicates_;
  HashMap<Endpoint, int> predicate_numbers_;
  std::set<Guard> known_guards_;
  HashMap<const Node*, const Guard*> guards_;
  std::deque<Group> groups_;
  std::vector<Group*> group_of_;  // By node id.
  ExtractedBody extracted_;       // Of the group at hand.
};

}  // namespace

absl::Status LowerSwitches(Lowering& lowering, Subgraph& sketch) {
  const auto is_of_a_branch = [](const Node* node) {
    const Role role = RoleOf(*node);
    return role == Role::kSwitch || role == Role::kMerge || role == Role::kControlTrigger;
  };
  if (std::ranges::none_of(sketch.graph->nodes(), is_of_a_branch)) return absl::OkStatus();
  return std::make_unique<SwitchLowerer>(lowering, sketch)->Run();
}

}  // namespace runnel::internal
