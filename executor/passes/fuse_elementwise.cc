// A group is a root and the element-wise nodes whose results nothing outside the group reads. Only
// the root's value leaves it, so putting one node in its place cannot make a cycle.
#include <algorithm>
#include <vector>

#include "runnel/executor/passes/passes.h"
#include "runnel/ops/elementwise/fused.h"
#include "runnel/ops/kernel/narrow_floats.h"

namespace runnel::internal {
namespace {

// A formula has at most one input more than it has instructions.
constexpr int kMaxGroupInstructions = std::min(simd::kMaxInstructions, simd::kMaxInputs - 1);

// Whether the node takes its inputs exactly as broadcasting would. Some ops accept fewer shapes,
// and can give up their own check only once it has passed.
bool Broadcasts(const Node& node) {
  const std::string& op = node.type_string();
  if (op != "AddN" && op != "ClipByValue" && !op.starts_with("BiasAdd") && !op.ends_with("Grad")) {
    return true;
  }
  if (op == "BiasAdd" && node.attrs()["data_format"].String() != "NHWC") return false;
  return std::ranges::all_of(node.inputs(),
                             [](const Endpoint& input) { return input.shape().IsFullyDefined(); });
}

// Inside a formula a narrow float is held as a float, so a cast to it only rounds, and a cast from
// it changes nothing.
Formula CastFormula(const Node& cast) {
  const DataType from = cast.input_type(0);
  const DataType to = cast.output_type(0);
  if (from == to || Widened(from) != DT_FLOAT || Widened(to) != DT_FLOAT ||
      cast.attrs()["Truncate"].Bool()) {
    return {};
  }
  const bool is_half = (to == DT_FLOAT ? from : to) == DT_HALF;
  return {{{is_half ? simd::Opcode::kRoundToHalf : simd::Opcode::kRoundToBfloat16}, 0}};
}

// Of a node that can be fused: whether its instruction can be left out.
bool OnlyWidens(const Node& node) {
  return node.output_type(0) == DT_FLOAT && IsNarrowFloat(node.input_type(0));
}

// Empty if the node cannot be fused.
Formula FusableFormula(const Node& node) {
  if (node.type_string() == "Cast") return CastFormula(node);
  if (node.num_inputs() == 0 || node.output_type(0) != DT_FLOAT || !Broadcasts(node)) return {};
  return FormulaOf(node.type_string(), node.attrs(), node.num_inputs(),
                   Rewriter::Constant(node.inputs().back()));
}

// Inside a group, a smaller value would be computed again for each element that it is spread over.
bool IsAsLarge(const PartialShape& shape, const PartialShape& root) {
  return shape.IsFullyDefined() ? shape.num_elements() == root.num_elements() : shape == root;
}

class Groups {
 public:
  // Goes from the results backwards, so a node's readers have their groups before it does.
  explicit Groups(const Rewriter& rewriter) : entries_(rewriter.graph().num_nodes()) {
    const std::vector<Node*>& nodes = rewriter.graph().nodes();
    for (int id = std::ssize(nodes) - 1; id >= 0; --id) {
      const Node& node = *nodes[id];
      Entry& entry = entries_[id];
      if (const Formula formula = FusableFormula(node); !formula.empty()) {
        const int size = OnlyWidens(node) ? 0 : std::ssize(formula);
        const int readers = entry.readers_root;
        const bool joins = readers >= 0 && !rewriter.HasControlEdges(node) &&
                           entries_[readers].instructions + size <= kMaxGroupInstructions &&
                           IsAsLarge(node.output_shape(0), nodes[readers]->output_shape(0));
        entry.root = joins ? readers : id;
        entries_[entry.root].instructions += size;
        ++entries_[entry.root].members;
      }
      for (const Endpoint& input : node.inputs()) {
        int& readers = entries_[input.node->id()].readers_root;
        readers = readers == kUnread || readers == entry.root ? entry.root : kNoGroup;
      }
    }
  }

  bool IsRootOfSeveral(const Node& node) const { return entries_[node.id()].members > 1; }
  bool IsInGroup(const Node& node, const Node& root) const {
    return node.id() < std::ssize(entries_) && entries_[node.id()].root == root.id();
  }

 private:
  static constexpr int kNoGroup = -1;
  static constexpr int kUnread = -2;

  struct Entry {
    int root = kNoGroup;
    int readers_root = kUnread;  // Of the one group that holds all the node's readers.
    int members = 0;             // These two are counted at the root.
    int instructions = 0;
  };

  std::vector<Entry> entries_;
};

// Joins the formulas of a group's nodes, depth first, which keeps few values alive at a time.
class GroupFormula {
 public:
  GroupFormula(const Groups& groups, Node& root) : groups_(groups), root_(root) {
    Visit({&root, 0});
    // Storing a narrow result rounds it.
    if (IsNarrowFloat(root.output_type(0)) && formula_.size() > 1) {
      formula_.pop_back();
      origins_.pop_back();
    }
  }

  Node* AddNode(Rewriter& rewriter) && {
    const int num_inputs = inputs_.size();
    for (simd::Instruction& instruction : formula_) {
      for (int* value : {&instruction.a, &instruction.b}) {
        if (*value >= kFirstResult) *value += num_inputs - kFirstResult;
      }
    }
    // Shapes that are known have been checked, and no error will need a label.
    std::vector<std::string> labels;
    if (!std::ranges::all_of(inputs_, &PartialShape::IsFullyDefined, &Endpoint::shape)) {
      for (const Node* node : origins_) {
        labels.push_back(NodeLabel(node->name(), node->type_string(), SpecOf(*node).source));
      }
    }
    return rewriter.Add(root_, kFusedElementwiseOp, std::move(inputs_),
                        FusedElementwiseAttrs(formula_, root_.output_type(0), std::move(labels)));
  }

 private:
  // Results are numbered from here until the number of inputs is known.
  static constexpr int kFirstResult = simd::kMaxInputs;

  // Returns the value's number. The recursion is no deeper than the group is large.
  int Visit(const Endpoint& value) {
    const Node& node = *value.node;
    if (!groups_.IsInGroup(node, root_)) {
      const int number = std::ranges::find(inputs_, value) - inputs_.begin();
      if (number == std::ssize(inputs_)) inputs_.push_back(value);
      return number;
    }
    if (OnlyWidens(node)) return Visit(node.input(0));
    const auto last = std::find(origins_.rbegin(), origins_.rend(), &node);
    if (last != origins_.rend()) return kFirstResult + (origins_.rend() - last) - 1;

    std::vector<int> numbers;
    for (const Endpoint& input : node.inputs()) numbers.push_back(Visit(input));
    for (const auto& [operation, a, b] : FusableFormula(node)) {
      formula_.push_back({operation, numbers[a], numbers[b]});
      origins_.push_back(&node);
      numbers.push_back(kFirstResult + formula_.size() - 1);
    }
    return numbers.back();
  }

  const Groups& groups_;
  const Node& root_;
  Endpoints inputs_;
  Formula formula_;
  std::vector<const Node*> origins_;  // The node of each instruction.
};

}  // namespace

void FuseElementwise(Rewriter& rewriter) {
  const Groups groups(rewriter);
  rewriter.ForEachNode([&](Node& node) {
    if (!groups.IsRootOfSeveral(node)) return;
    if (Node* fused = GroupFormula(groups, node).AddNode(rewriter)) {
      rewriter.Replace(node, Endpoint{fused, 0});
    }
  });
}

}  // namespace runnel::internal
