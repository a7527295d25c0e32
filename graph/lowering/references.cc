// The first step of lowering: a checked copy in which Ref values are handles.

#include <algorithm>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/schema/node_check.h"

namespace runnel::internal {
namespace {

class HandleCopier {
 public:
  HandleCopier(Copier& copier, absl::string_view prefix)
      : copier_(copier), prefix_(prefix), upgrader_(copier) {
    for (const Node* node : copier.source().nodes()) {
      if (node->type_string() == "Assign" && node->num_inputs() > 0 &&
          !node->attrs()["validate_shape"].Bool()) {
        reshaped_.insert(node->input(0).node);
      }
    }
  }

  absl::Status Copy(const Node& node) {
    RUNNEL_ASSIGN_OR_RETURN(NodeSpec spec, copier_.SpecFor(node));
    spec.name.insert(0, prefix_.data(), prefix_.size());
    if (reshaped_.contains(&node)) spec.attrs.Set("shape", PartialShape());
    RUNNEL_RETURN_IF_ERROR(AtNode(Convert(node, spec), spec));
    Node* copy = GraphEditor::Append(copier_.graph(), std::move(spec));
    GraphEditor::MakePorts(*copy);
    copier_.Record(node, copy);
    return absl::OkStatus();
  }

  // The value of the source graph's `output`, which is read now if it is a reference.
  Endpoint Value(const Endpoint& output, const std::vector<Node*>& waits) {
    const Endpoint handle = copier_.Translate(output);
    if (!IsReference(output) || output.index >= handle.node->num_outputs()) return handle;
    const ArgSchema& arg = ArgAt(output.node->schema().outputs, handle.node->attrs(), output.index);
    Node* read = GraphEditor::Append(copier_.graph(),
                                     {.name = handle.node->name(),
                                      .schema = copier_.graph().registry().Find("ReadVariableOp"),
                                      .inputs = {handle},
                                      .control_inputs = waits,
                                      .attrs = {{"dtype", ArgType(arg, handle.node->attrs(), 0)}},
                                      .source = SpecOf(*handle.node).source});
    GraphEditor::MakePorts(*read);
    return {read, 0};
  }

  absl::StatusOr<Endpoint> Result(const Endpoint& output) {
    if (!upgrader_.IsOldHandle(output)) return Value(output, {});
    return InvalidArgument("\"", output.name(),
                           "\" is the handle of an array or a stack, so it cannot be a result");
  }

  // Gives each loop's Merge its input from the iteration before.
  absl::Status CloseLoops() {
    for (const auto& [node, input] : back_edges_) {
      Node& merge = *copier_.CopyOf(*node);
      GraphEditor::spec(merge).inputs[input] = copier_.Translate(node->input(input));
      if (merge.input_type(input) == merge.output_type(0)) continue;
      return AtNode(InvalidArgument("a loop variable of type ", merge.output_type(0),
                                    " cannot become ", merge.input_type(input)),
                    SpecOf(merge));
    }
    return absl::OkStatus();
  }

 private:
  bool IsReference(const Endpoint& output) const {
    const OpSchema& schema = output.node->schema();
    return schema.on_handles && !schema.outputs.empty() && !copier_.IsFed(output) &&
           !upgrader_.IsOldHandle(output) &&
           ArgAt(schema.outputs, output.node->attrs(), output.index).is_ref;
  }

  // TensorFlow 1 reads a variable through one Identity, "name/read", which shares its memory and so
  // shows later updates. Graphs rely on that where they read after a control edge.
  bool IsStandingRead(const Endpoint& value) const {
    const Node& node = *value.node;
    return node.type_string() == "Identity" && node.num_inputs() == 1 && value.index == 0 &&
           node.control_inputs().empty() && !copier_.IsFed(value) && IsReference(node.input(0)) &&
           node.name() == node.input(0).node->name() + "/read";
  }

  // What the reads of a node's inputs wait for. Many would each have all its control edges, so they
  // get one NoOp that has.
  std::vector<Node*> WaitsOfReads(const Node& node, const NodeSpec& spec) {
    if (RoleOf(node) == Role::kMerge) return {};  // Its control inputs may be dead.
    const auto is_read = [&](const Endpoint& in) { return IsReference(in) || IsStandingRead(in); };
    if (spec.control_inputs.size() < 2 || std::ranges::count_if(node.inputs(), is_read) < 2) {
      return spec.control_inputs;
    }
    return {GraphEditor::Append(copier_.graph(), {.name = spec.name,
                                                  .schema = copier_.graph().registry().Find("NoOp"),
                                                  .control_inputs = spec.control_inputs})};
  }

  absl::Status Convert(const Node& node, NodeSpec& spec) {
    RUNNEL_RETURN_IF_ERROR(upgrader_.Rename(node, spec));
    const OpSchema& written = *spec.schema;
    if (written.on_handles) spec.schema = written.on_handles.get();
    const std::vector<Node*> waits = WaitsOfReads(node, spec);
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Endpoint& source = node.input(i);
      if (!spec.inputs[i].node) {
        back_edges_.emplace_back(&node, i);
      } else if (written.on_handles && !written.inputs.empty() &&
                 ArgAt(written.inputs, spec.attrs, i).is_ref) {
        if (IsReference(source)) continue;
        return InvalidArgument("input \"", source.name(), "\" must be a reference, such as a ",
                               "variable, but is ", copier_.IsFed(source) ? "fed" : "a value");
      } else {
        const bool reads_anew = !waits.empty() && IsStandingRead(source);
        spec.inputs[i] = Value(reads_anew ? source.node->input(0) : source, waits);
      }
    }
    if (RoleOf(node) == Role::kMerge) {
      // Until the loop is closed, the first value stands in for the later ones.
      const auto first = std::ranges::find_if(spec.inputs, &Endpoint::node);
      for (Endpoint& input : spec.inputs) {
        if (first == spec.inputs.end()) return InvalidArgument("no input enters the loop");
        if (!input.node) input = *first;
      }
    }
    RUNNEL_RETURN_IF_ERROR(upgrader_.Complete(node, spec));
    return CompleteAndCheck(spec);
  }

  Copier& copier_;
  const absl::string_view prefix_;
  ContainerUpgrader upgrader_;
  HashSet<const Node*> reshaped_;  // Variables that some run may give another shape.
  std::vector<std::pair<const Node*, int>> back_edges_;
};

}  // namespace

absl::StatusOr<Subgraph> CopyWithHandles(Copier& copier, absl::Span<Node* const> needed,
                                         absl::Span<const Endpoint> fetches,
                                         absl::Span<Node* const> targets,
                                         absl::string_view prefix) {
  HandleCopier handles(copier, prefix);
  for (const Node* node : needed) RUNNEL_RETURN_IF_ERROR(handles.Copy(*node));
  RUNNEL_RETURN_IF_ERROR(handles.CloseLoops());
  Endpoints values;
  for (const Endpoint& fetch : fetches) {
    RUNNEL_ASSIGN_OR_RETURN(values.emplace_back(), handles.Result(fetch));
  }
  RUNNEL_ASSIGN_OR_RETURN(Subgraph sketch, copier.Finish(fetches, targets));
  GraphEditor::spec(*sketch.results).inputs = std::move(values);
  return sketch;
}

}  // namespace runnel::internal
