// Loops of the first form. In a frame, each variable is Merge(Enter, NextIteration). A Switch on
// the frame's one LoopCond sends it to the body, or at last to an Exit.

#include <algorithm>
#include <map>
#include <memory>

#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/variable_node.h"

namespace runnel::internal {
namespace {

constexpr int kRoot = 0;

struct Frame {
  std::string name;
  int parent = kRoot;
  int depth = 0;
  Node* condition = nullptr;
  std::vector<Node*> enters;
  std::vector<Node*> merges;
  std::vector<Node*> exits;
  std::vector<Node*> condition_waits;  // The control inputs of its Merges, Switches and Exits.
};

bool IsLoopMerge(const Node& node) {
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (IsBackEdge(node, i)) return true;
  }
  return false;
}

bool IsLoopSwitch(const Node& node) {
  return RoleOf(node) == Role::kSwitch && RoleOf(*node.input(1).node) == Role::kLoopCond;
}

bool IsFirstValue(const Node& node) {
  return RoleOf(node) == Role::kEnter && !node.attrs()["is_constant"].Bool();
}

// The Enter or the NextIteration of a loop's Merge.
Node& InputOf(const Node& merge, Role role) {
  return *merge.input(RoleOf(*merge.input(0).node) == role ? 0 : 1).node;
}

class FrameLowerer {
 public:
  FrameLowerer(Lowering& lowering, Subgraph& subgraph)
      : lowering_(lowering), subgraph_(subgraph), editor_(subgraph), frames_(1) {}

  absl::Status Run() {
    RUNNEL_RETURN_IF_ERROR(FindFrames());
    // A frame comes after the one around it.
    for (int i = static_cast<int>(frames_.size()) - 1; i > kRoot; --i) {
      if (const absl::Status status = Collapse(i); !status.ok()) return InFrame(status, i);
    }
    return editor_.Tidy();
  }

 private:
  [[gnu::noinline]] absl::Status FindFrames() {
    for (Node* node : subgraph_.graph->nodes()) {
      if (node != subgraph_.results) RUNNEL_RETURN_IF_ERROR(AtNode(Place(*node), SpecOf(*node)));
    }
    RUNNEL_RETURN_IF_ERROR(CheckResults());
    for (Node* node : subgraph_.graph->nodes()) SkipLoopSwitches(*node);
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status InFrame(const absl::Status& status, int frame) const {
    return WithContext(status, Text("loop \"", frames_[frame].name, "\""));
  }

  std::string Where(int frame) const {
    return frame == kRoot ? "outside any loop" : Text("in loop \"", frames_[frame].name, "\"");
  }

  absl::StatusOr<int> FrameOfInputs(const Node& node) const {
    std::vector<const Node*> sources(node.control_inputs().begin(), node.control_inputs().end());
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (!IsBackEdge(node, i)) sources.push_back(node.input(i).node);
    }
    const int frame = sources.empty() ? kRoot : frame_of_[sources[0]->id()];
    for (const Node* source : sources) {
      if (frame_of_[source->id()] == frame) continue;
      return InvalidArgument("its inputs must be in one loop, but \"", sources[0]->name(), "\" is ",
                             Where(frame), " and \"", source->name(), "\" is ",
                             Where(frame_of_[source->id()]));
    }
    return frame;
  }

  static absl::Status CheckInputRoles(const Node& node) {
    if (IsLoopMerge(node)) {
      if (node.num_inputs() == 2 && IsFirstValue(InputOf(node, Role::kEnter))) {
        return absl::OkStatus();
      }
      return InvalidArgument("a loop's Merge must take one Enter that is not constant, and one ",
                             "NextIteration");
    }
    for (const Endpoint& input : node.inputs()) {
      const Node& source = *input.node;
      if (IsFirstValue(source) || RoleOf(source) == Role::kNextIteration) {
        return InvalidArgument("only a loop's Merge may read \"", source.name(), "\"");
      }
      if (IsLoopMerge(source) && input.index != 0) {
        return InvalidArgument("value_index of a loop's Merge cannot be read");
      }
      if ((IsLoopSwitch(source) && input.index == 0) != (RoleOf(node) == Role::kExit)) {
        return InvalidArgument("an Exit, and only an Exit, must read the false output of a Switch ",
                               "on the LoopCond; this node reads \"", input.name(), "\"");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Place(Node& node) {
    RUNNEL_ASSIGN_OR_RETURN(int index, FrameOfInputs(node));
    const Role role = RoleOf(node);
    if (index == kRoot && (role == Role::kExit || role == Role::kNextIteration ||
                           role == Role::kLoopCond || IsLoopMerge(node))) {
      return InvalidArgument("must be inside a loop, which only an Enter leads into");
    }
    RUNNEL_RETURN_IF_ERROR(CheckInputRoles(node));
    Frame& frame = frames_[index];
    if (role == Role::kExit || IsLoopMerge(node) || IsLoopSwitch(node)) {
      for (Node* input : node.control_inputs()) frame.condition_waits.push_back(input);
    }
    if (IsLoopMerge(node)) frame.merges.push_back(&node);
    if (role == Role::kLoopCond && std::exchange(frame.condition, &node)) {
      return InvalidArgument("is the second LoopCond ", Where(index));
    }
    if (role == Role::kExit) {
      frame.exits.push_back(&node);
      index = frame.parent;
    } else if (role == Role::kEnter) {
      RUNNEL_RETURN_IF_ERROR(lowering_.CheckNesting(frame.depth));
      index = Child(index, node.attrs()["frame_name"].String());
      frames_[index].enters.push_back(&node);
    }
    frame_of_.push_back(index);
    return absl::OkStatus();
  }

  int Child(int parent, const std::string& name) {
    const auto [child, is_new] = children_.emplace(std::pair(parent, name), frames_.size());
    if (is_new) frames_.push_back({name, parent, frames_[parent].depth + 1});
    return child->second;
  }

  absl::Status CheckResults() const {
    std::vector<Node*> wanted = subgraph_.results->control_inputs();
    for (const Endpoint& fetch : subgraph_.results->inputs()) wanted.push_back(fetch.node);
    for (const Node* node : wanted) {
      if (frame_of_[node->id()] == kRoot) continue;
      return InvalidArgument("cannot fetch \"", node->name(), "\": it is ",
                             Where(frame_of_[node->id()]), "; fetch one of the loop's Exit nodes");
    }
    return absl::OkStatus();
  }

  // The body runs only while the condition holds, so it needs no Switch.
  static void SkipLoopSwitches(Node& node) {
    NodeSpec& spec = GraphEditor::spec(node);
    for (Endpoint& input : spec.inputs) {
      if (IsLoopSwitch(*input.node)) input = input.node->input(0);
    }
    for (Node*& input : spec.control_inputs) {
      if (IsLoopSwitch(*input)) input = input->input(0).node;
    }
  }

  // The loop's state: its Merges, then its constant Enters.
  struct State {
    Endpoints values;
    Endpoints first;
    Endpoints next;
    std::vector<Node*> outer_waits;
    std::vector<Node*> body_waits;
    HashMap<const Node*, int> places;  // Of the Merges and all the Enters.
  };

  absl::StatusOr<State> StateOf(int index) const {
    State state;
    const auto add = [&](Node* value, const Node& enter, const Endpoint& next) {
      state.places[value] = static_cast<int>(state.values.size());
      state.values.push_back({value, 0});
      state.first.push_back(enter.input(0));
      state.next.push_back(next);
    };
    for (Node* merge : frames_[index].merges) {
      const Node& next = InputOf(*merge, Role::kNextIteration);
      if (frame_of_[next.id()] != index) {
        return InvalidArgument("\"", merge->name(), "\" reads \"", next.name(), "\", which is ",
                               Where(frame_of_[next.id()]));
      }
      add(merge, InputOf(*merge, Role::kEnter), next.input(0));
      for (Node* input : next.control_inputs()) state.body_waits.push_back(input);
    }
    for (Node* enter : frames_[index].enters) {
      IsFirstValue(*enter) ? void(state.places[enter] = -1) : add(enter, *enter, {enter, 0});
      for (Node* input : enter->control_inputs()) state.outer_waits.push_back(input);
    }
    return state;
  }

  // What both the condition and the body need is computed by each.
  absl::Status CheckSharedNodes(const ExtractedBody& condition, const ExtractedBody& body) {
    const HashSet<const Node*> members(condition.members.begin(), condition.members.end());
    for (const Node* node : body.members) {
      if (!members.contains(node)) continue;
      RUNNEL_RETURN_IF_ERROR(lowering_.budget.SpendParts(PartsOf(*node)));
      if (!node->schema().traits.has_effect() &&
          !MakesAnonymousVariable(node->type_string(), node->attrs()))
        continue;
      return Error(absl::StatusCode::kUnimplemented, "\"", node->name(), "\" has effects, so the ",
                   "condition and the body can share it only through a loop variable");
    }
    return absl::OkStatus();
  }

  absl::Status Collapse(int index) {
    RUNNEL_RETURN_IF_ERROR(CutOut(index));
    lowering_.depth += frames_[index].depth - 1;
    RUNNEL_RETURN_IF_ERROR(lowering_.LowerSketch(condition_.body));
    RUNNEL_RETURN_IF_ERROR(lowering_.LowerSketch(body_.body));
    lowering_.depth -= frames_[index].depth - 1;
    return ReplaceByLoop(frames_[index]);
  }

  [[gnu::noinline]] absl::Status CutOut(int index) {
    const Frame& frame = frames_[index];
    if (!frame.condition) return InvalidArgument("there is no LoopCond");
    editor_.MakeIdentity(*frame.condition, Endpoint(frame.condition->input(0)));
    RUNNEL_ASSIGN_OR_RETURN(state_, StateOf(index));
    const auto is_member = [&](const Node& node) { return !state_.places.contains(&node); };
    RUNNEL_ASSIGN_OR_RETURN(condition_,
                            ExtractBody(*subgraph_.graph, state_.values, {{frame.condition, 0}},
                                        frame.condition_waits, is_member));
    RUNNEL_ASSIGN_OR_RETURN(body_, ExtractBody(*subgraph_.graph, state_.values, state_.next,
                                               state_.body_waits, is_member));
    return CheckSharedNodes(condition_, body_);
  }

  [[gnu::noinline]] absl::Status ReplaceByLoop(const Frame& frame) {
    const NodeSpec like{.name = frame.name,
                        .control_inputs = state_.outer_waits,
                        .source = SpecOf(*frame.condition).source};
    Endpoints last;
    AddLoop(editor_, like, state_.first, std::move(condition_.body), std::move(body_.body), last);
    for (Node* exit : frame.exits) {
      const auto place = state_.places.find(SkipIdentities(exit->input(0)).node);
      if (place == state_.places.end()) {
        return InvalidArgument("\"", exit->name(), "\" must give one of the loop's variables");
      }
      GraphEditor::spec(*exit).control_inputs.clear();
      editor_.MakeIdentity(*exit, last[place->second]);
    }
    return absl::OkStatus();
  }

  Lowering& lowering_;
  Subgraph& subgraph_;
  SketchEditor editor_;
  std::vector<Frame> frames_;
  std::map<std::pair<int, std::string>, int> children_;
  std::vector<int> frame_of_;  // By node id: the frame that the node's outputs are in.
  // Of the frame at hand.
  State state_;
  ExtractedBody condition_;
  ExtractedBody body_;
};

}  // namespace

absl::Status LowerFrames(Lowering& lowering, Subgraph& sketch) {
  const auto is_of_a_loop = [](const Node* node) {
    const Role role = RoleOf(*node);
    return role == Role::kEnter || role == Role::kExit || role == Role::kNextIteration ||
           role == Role::kLoopCond;
  };
  if (std::ranges::none_of(sketch.graph->nodes(), is_of_a_loop)) return absl::OkStatus();
  return std::make_unique<FrameLowerer>(lowering, sketch)->Run();
}

}  // namespace runnel::internal
