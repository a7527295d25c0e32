#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "runnel/base/hash_tables.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {
namespace {

// Larger constants are weights, which are seldom equal and would take long to compare.
constexpr size_t kMaxConstantBytes = 256;

Endpoints OrderedInputs(const Node& node) {
  Endpoints inputs = node.inputs();
  if (node.schema().traits.commutative && inputs.size() == 2 && inputs[0].type() != DT_STRING) {
    std::ranges::sort(inputs, {},
                      [](const Endpoint& in) { return std::pair(in.node->id(), in.index); });
  }
  return inputs;
}

size_t HashAttribute(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kTensor: {
      const Tensor& tensor = value.TensorValue();
      size_t hash = absl::HashOf(tensor.tensor_data(), tensor.shape().dim_sizes());
      if (tensor.dtype() != DT_STRING) return hash;
      for (const std::string& element : tensor.flat<std::string>())
        hash = absl::HashOf(hash, element);
      return hash;
    }
    case AttrKind::kString:
      return absl::HashOf(value.String());
    case AttrKind::kIntList:
      return absl::HashOf(value.Ints());
    case AttrKind::kStringList:
      return absl::HashOf(value.Strings());
    case AttrKind::kFloatList:
      return absl::HashOf(value.Floats());
    case AttrKind::kShape:
      return absl::HashOf(value.Shape().dim_sizes());
    default:
      return absl::HashOf(value.Int(), value.Float(), static_cast<int>(value.Type()));
  }
}

struct Computation {
  explicit Computation(Node& source)
      : node(&source),
        hash(absl::HashOf(&source.schema(), OrderedInputs(source), source.control_inputs())) {
    for (const AttrSchema& attr : source.schema().attrs) {
      hash = absl::HashOf(hash, HashAttribute(source.attrs()[attr.name]));
    }
  }

  bool operator==(const Computation& other) const {
    const auto same_attr = [&](const AttrSchema& attr) {
      return node->attrs()[attr.name] == other.node->attrs()[attr.name];
    };
    return hash == other.hash && &node->schema() == &other.node->schema() &&
           OrderedInputs(*node) == OrderedInputs(*other.node) &&
           node->control_inputs() == other.node->control_inputs() &&
           std::ranges::all_of(node->schema().attrs, same_attr);
  }
  template <typename H>
  friend H AbslHashValue(H state, const Computation& computation) {
    return H::combine(std::move(state), computation.hash);
  }

  Node* node;
  size_t hash;
};

}  // namespace

void MergeCommonSubexpressions(Rewriter& rewriter) {
  absl::flat_hash_set<Computation> seen;
  MakeRoom(seen, rewriter.graph().num_nodes());
  rewriter.ForEachNode([&](Node& node) {
    if (node.schema().traits.stateful || node.num_outputs() == 0) return;
    if (node.IsConstant() && node.attrs()["value"].TensorValue().TotalBytes() > kMaxConstantBytes) {
      return;
    }
    MakeRoom(seen);
    const auto [first, is_new] = seen.insert(Computation(node));
    if (is_new) return;
    Endpoints outputs;
    for (int i = 0; i < node.num_outputs(); ++i) outputs.push_back({first->node, i});
    rewriter.Replace(node, outputs);
  });
}

}  // namespace runnel::internal
