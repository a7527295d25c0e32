// What the loader reads from a MetaGraphDef beside its graph: the savers, the collections and the
// object graph.

#include "runnel/cc_api/models/meta_file.h"
#include "runnel/cc_api/models/object_functions.h"
#include "runnel/cc_api/models/object_paths.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/graph/subgraph.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

constexpr char kSeed[] = R"(
  graph_def {
    node { name: "v" op: "VarHandleOp" attr { key: "dtype" value { type: DT_FLOAT } }
      attr { key: "shape" value { shape {} } } }
    node { name: "other" op: "VariableV2" }
    node { name: "prefix" op: "Placeholder" }
    node { name: "key" op: "Const"
      attr { key: "value" value { tensor { string_val: "v/.ATTRIBUTES/VARIABLE_VALUE" } } } }
    node { name: "read" op: "Restore" input: ["prefix", "key"] }
    node { name: "restore" op: "AssignVariableOp" input: ["v", "read"] }
    library { function {
      signature { name: "f" input_arg { name: "x" type: DT_FLOAT } input_arg { name: "y" type: DT_INT64 }
        input_arg { name: "v" type: DT_RESOURCE } input_arg { name: "path" type: DT_STRING }
        output_arg { name: "z" type: DT_FLOAT } }
      ret { key: "z" value: "x" } } } }
  saver_def { filename_tensor_name: "prefix:0" restore_op_name: "restore" }
  collection_def { key: "variables" value { bytes_list {
    value: "\n\007other:0\"\014\n\001w\022\001\004\032\001\002\"\001\002" } } }
  asset_file_def { tensor_info { name: "prefix:0" } filename: "a" }
  object_graph_def {
    nodes { children { node_id: 1 local_name: "v" } children { node_id: 2 local_name: "score" }
      slot_variables { original_variable_node_id: 1 slot_name: "m" slot_variable_node_id: 4 } }
    nodes { variable { dtype: DT_FLOAT } }
    nodes { function { concrete_functions: "f" function_spec { fullargspec { named_tuple_value {
      values { key: "args" value { list_value { values { string_value: "x" } } } }
      values { key: "defaults" value { list_value { values { float64_value: 2 } } } } } } } } }
    nodes { asset {} }
    nodes { resource {} children { node_id: 2 local_name: "_create_resource" } }
    concrete_functions { key: "f" value { bound_inputs: [1, 3]
      canonicalized_input_signature { tuple_value {
        values { tuple_value { values { tensor_spec_value { shape {} } } } }
        values { dict_value { fields { key: "y" value { type_spec_value {
          type_spec_class: RAGGED_TENSOR_SPEC } } } } } } }
      output_signature { dict_value { fields { key: "z" value { tensor_spec_value {} } } } } } } })";

Seeds MetaGraphSeeds() {
  MetaGraphDef seed;
  RequireOk(internal::ParseMessage(kSeed, MessageFormat::kText, "seed", seed));
  return {Serialize(seed)};
}

std::string MutateMetaGraph(std::string input, Mutator& mutator) {
  return mutator.BytesOf(MetaGraphDef(), std::move(input));
}

absl::Status ReadMetaGraph(absl::string_view input) {
  static_cast<void>(internal::BeginsAsMetaGraph(input));
  MetaGraphDef model;
  RUNNEL_RETURN_IF_ERROR(internal::ParseMessage(input, MessageFormat::kBinary, "input", model));
  internal::ObjectFunctions functions;
  functions.Bind(internal::PublicFunctions(model.object_graph_def()), model);
  const internal::RestorePlan plan = internal::PlanForMetaFile(model);
  const std::unique_ptr<Graph> graph = NewGraph();
  RUNNEL_RETURN_IF_ERROR(ImportGraphDef(model.graph_def(), graph.get()));
  for (const auto& guess : plan.guesses) Require(graph->FindNode(guess.candidates.at(0).resource));
  static_cast<void>(internal::InferenceOutputs(*graph));
  RUNNEL_ASSIGN_OR_RETURN(const Signature score, functions.Find("score"));
  for (const Signature::Entry& each : score.inputs) {
    RequireOk(internal::FindTensor(*graph, each.tensor.name).status());
  }
  return absl::OkStatus();
}

}  // namespace

Target MetaGraphTarget() { return {"meta_graph", MetaGraphSeeds, MutateMetaGraph, ReadMetaGraph}; }

}  // namespace runnel::fuzz
