// The loop that a While and a frame both become.

#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"

namespace runnel::internal {

Node* AddLoop(SketchEditor& editor, const NodeSpec& like, Endpoints inputs, Subgraph condition,
              Subgraph body, Endpoints& outputs) {
  // An input that the body hands back is no variable, so constants such as weights stay constant.
  Region loop{.kind = Region::Kind::kLoop};
  const std::vector<PartialShape>& declared = like.attrs["output_shapes"].Shapes();
  NodeSpec& results = GraphEditor::spec(*body.results);
  const IdentityChains chains(body);
  Endpoints next;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (chains.Skip(results.inputs[i]).node == body.feeds[i]) {
      SkipIdentities(results.inputs[i], &results.control_inputs);
      continue;
    }
    loop.carried.push_back(i);
    next.push_back(results.inputs[i]);
    if (declared.size() == inputs.size()) loop.declared_shapes.push_back(declared[i]);
  }
  results.inputs = next;
  loop.bodies = {std::make_shared<Subgraph>(std::move(condition)),
                 std::make_shared<Subgraph>(std::move(body))};
  Node* node = editor.AddRegion(like, std::move(loop), std::move(inputs), like.control_inputs,
                                TypesOf(next));

  const std::vector<int>& carried = SpecOf(*node).region->carried;
  for (int i = 0, output = 0; i < node->num_inputs(); ++i) {
    const bool is_carried = output < std::ssize(carried) && carried[output] == i;
    outputs.push_back(is_carried ? Endpoint{node, output++}
                                 : editor.AddIdentity(like, node->input(i), {node}));
  }
  return node;
}

}  // namespace runnel::internal
