#include "runnel/tests/fuzz/prepared_op.h"

#include <memory>
#include <utility>

#include "runnel/executor/session.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {

PreparedOp::PreparedOp(absl::string_view op, int fed, const std::vector<Tensor>& inputs,
                       AttrMap attrs) {
  const std::shared_ptr<Graph> graph = NewGraph();
  const auto add = [&](absl::string_view type, const Endpoints& from, AttrMap with) {
    const absl::StatusOr<Node*> node =
        internal::GraphEditor::Add(*graph, {.name = Text("n", graph->num_nodes()),
                                            .schema = graph->registry().Find(type),
                                            .inputs = from,
                                            .attrs = std::move(with)});
    RequireOk(node.status());
    return *node;
  };
  Endpoints sources;
  for (const Tensor& input : inputs) {
    sources.push_back({std::ssize(sources) < fed
                           ? add("Placeholder", {}, {{"dtype", input.dtype()}})
                           : add("Const", {}, {{"dtype", input.dtype()}, {"value", input}})});
  }
  Node* node = add(op, sources, std::move(attrs));
  Endpoints outputs;
  for (int i = 0; i < node->num_outputs(); ++i) outputs.push_back({node, i});
  const Session session(graph, {.num_threads = 1});
  callable_ = session.Prepare(absl::MakeConstSpan(sources).first(fed), outputs, {}).value();
}

absl::StatusOr<std::vector<Tensor>> PreparedOp::Run(const std::vector<Tensor>& feeds) const {
  std::vector<Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(RequireNotInternal(callable_.Run(feeds, &outputs)));
  return outputs;
}

}  // namespace runnel::fuzz
