// A group is a root and the element-wise nodes whose results nothing outside the group reads. Only
// the root's value leaves it, so putting one node in its place cannot make a cycle.
#include <algorithm>
#include <vector>

#include "runnel/executor/passes/passes.h"
#include "runnel/ops/elementwise/fused.h"
#include "runnel/ops/elementwise/rule.h"
#include "runnel/ops/kernel/narrow_floats.h"

namespace runnel::internal {
namespace {

constexpr int kMaxGroupSize = std::min(simd::kMaxInstructions, simd::kMaxInputs - 1);

// Empty if the node cannot be fused.
Formula FormulaOf(const Node& node) {
  if (node.num_inputs() == 0) return {};
  return FusableFormula(node, ConstantOf(node.inputs().back()));
}

// A group has no more terms than its size, and at most one input more.
int SizeOf(const Node& node, const Formula& formula) {
  int size = 0;
  for (const FormulaTerm& term : formula) size += std::max<int>(1, term.operands.size() - 1);
  return std::max(size, node.num_inputs() - 1);
}

bool IsPlainCast(const Node& node, DataType from, DataType to) {
  return node.type_string() == "Cast" && node.input_type(0) == from && node.output_type(0) == to &&
         !node.attrs()["Truncate"].Bool();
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
      if (const Formula formula = FormulaOf(node); !formula.empty()) {
        const int size = SizeOf(node, formula);
        const int readers = entry.readers_root;
        const bool joins = readers >= 0 && !rewriter.HasControlEdges(node) &&
                           entries_[readers].size + size <= kMaxGroupSize &&
                           IsAsLarge(node.output_shape(0), nodes[readers]->output_shape(0));
        entry.root = joins ? readers : id;
        entries_[entry.root].size += size;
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
    int size = 0;
  };

  std::vector<Entry> entries_;
};

// Joins the formulas of a group's nodes, depth first, which keeps few values alive at a time.
class GroupFormula {
 public:
  GroupFormula(const Groups& groups, Node& root) : groups_(groups), root_(root) {
    Visit({&root, 0});
  }

  Node* AddNode(Rewriter& rewriter) && {
    const int num_inputs = inputs_.size();
    for (FormulaTerm& term : formula_) {
      for (int& value : term.operands) {
        if (value >= kFirstResult) value += num_inputs - kFirstResult;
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
                        FusedElementwiseAttrs(std::move(formula_), std::move(labels)));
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
    const auto last = std::find(origins_.rbegin(), origins_.rend(), &node);
    if (last != origins_.rend()) return kFirstResult + (origins_.rend() - last) - 1;

    // A cast to a narrow float and back only rounds, which the interpreter does in its registers.
    const DataType narrow = node.input_type(0);
    const Node& before = *node.input(0).node;
    if (IsNarrowFloat(narrow) && IsPlainCast(node, narrow, DT_FLOAT) &&
        groups_.IsInGroup(before, root_) && IsPlainCast(before, DT_FLOAT, narrow)) {
      using enum simd::Opcode;
      const simd::Operation round = {narrow == DT_HALF ? kRoundToHalf : kRoundToBfloat16};
      return Append(node, CodeFormula({{round}}, DT_FLOAT), before.inputs());
    }
    return Append(node, FormulaOf(node), node.inputs());
  }

  int Append(const Node& node, Formula formula, absl::Span<const Endpoint> inputs) {
    std::vector<int> numbers;
    for (const Endpoint& input : inputs) numbers.push_back(Visit(input));
    for (FormulaTerm& term : formula) {
      for (int& operand : term.operands) operand = numbers[operand];
      formula_.push_back(std::move(term));
      origins_.push_back(&node);
      numbers.push_back(kFirstResult + formula_.size() - 1);
    }
    return numbers.back();
  }

  const Groups& groups_;
  const Node& root_;
  Endpoints inputs_;
  Formula formula_;
  std::vector<const Node*> origins_;  // The node of each term.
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
