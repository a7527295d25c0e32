// The commands that write a graph: `convert`, `freeze` and `quantize`.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "runnel/cc_api/models/freezing.h"
#include "runnel/cc_api/models/quantizing.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/model_file.h"
#include "runnel/cli/output_files.h"
#include "runnel/cli/samples.h"
#include "runnel/graph/subgraph.h"
#include "runnel/io/graph_file.h"

namespace runnel::cli {
namespace {

absl::StatusOr<Model> LoadAndInitialize(ModelFile& file, const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(Model model, file.Load({}));
  for (const std::string& node : arguments.inits) {
    RUNNEL_RETURN_IF_ERROR(model.GetSession()->Run({}, {}, {node}, nullptr));
  }
  return model;
}

absl::Status Write(const GraphDef& graph, const Arguments& arguments) {
  RUNNEL_RETURN_IF_ERROR(CheckIsNotNamedBy(graph, arguments));
  return WriteGraph(arguments.out, graph);
}

// Adds the PlaceholderWithDefault nodes that the outputs need, as inputs under their own names.
absl::StatusOr<Signature> WithOptionalInputs(const Graph& graph, Signature signature) {
  std::vector<Endpoint> fetches;
  for (const Signature::Entry& output : signature.outputs) {
    RUNNEL_ASSIGN_OR_RETURN(fetches.emplace_back(),
                            internal::FindTensor(graph, output.tensor.name));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> needed,
                          internal::NeededNodes(graph, {}, fetches, {}));
  for (const Node* node : needed) {
    if (node->type_string() != "PlaceholderWithDefault") continue;
    signature.inputs.push_back({node->name(), {node->name(), node->output_type(0)}});
  }
  return signature;
}

// A graph with no signature has no other record of its optional inputs, so it keeps them if it can.
// It cannot if one switches on training, in which variables are written.
absl::StatusOr<GraphDef> FreezeBareGraph(const Session& session, const Signature& signature) {
  RUNNEL_ASSIGN_OR_RETURN(const Signature wider, WithOptionalInputs(*session.graph(), signature));
  if (wider.inputs.size() > signature.inputs.size()) {
    absl::StatusOr<GraphDef> frozen = FreezeSignature(session, wider);
    const auto is_needed = [](const NodeDef& node) { return node.op() == "Placeholder"; };
    if (frozen.ok() &&
        std::ranges::count_if(frozen->node(), is_needed) == std::ssize(signature.inputs)) {
      return frozen;
    }
  }
  return FreezeSignature(session, signature);
}

std::string Counted(size_t count, const char* noun) {
  return absl::StrFormat("%d %s%s", count, noun, count == 1 ? "" : "s");
}

void PrintErrors(const std::vector<OutputError>& errors, const std::string& inputs) {
  std::cout << "Error on " << inputs << ":\n";
  for (const OutputError& error : errors) {
    std::cout << absl::StreamFormat("  %s: largest %.3g, RMS %.3g", error.key, error.max_error,
                                    error.rms_error);
    if (error.rms_value > 0) {
      std::cout << absl::StreamFormat(" (%.2f%% of the output's RMS)",
                                      100 * error.rms_error / error.rms_value);
    }
    if (error.unlike_samples > 0) {
      std::cout << "; another shape or text in " << Counted(error.unlike_samples, "sample");
    }
    std::cout << '\n';
  }
}

}  // namespace

absl::Status Convert(const Arguments& arguments) {
  if (internal::ModelFormatOf(arguments.model) == internal::ModelFormat::kTfLite) {
    RUNNEL_ASSIGN_OR_RETURN(const internal::StoredModel model,
                            internal::ReadModel(arguments.model));
    return WriteGraph(arguments.out, model.meta_graph.graph_def());
  }
  return ConvertModelFile(
      arguments.model, arguments.out,
      arguments.drop_unknown_fields ? UnknownFields::kDrop : UnknownFields::kRefuse);
}

absl::Status Freeze(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Read(arguments, ModelFile::Outputs::kNeeded));
  RUNNEL_ASSIGN_OR_RETURN(const Model model, LoadAndInitialize(file, arguments));
  const Session& session = *model.GetSession();
  RUNNEL_ASSIGN_OR_RETURN(const Signature signature, file.WholeSignature(*session.graph()));
  RUNNEL_ASSIGN_OR_RETURN(
      const GraphDef frozen,
      (file.is_bare_graph() ? FreezeBareGraph : FreezeSignature)(session, signature));
  return Write(frozen, arguments);
}

absl::Status Quantize(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Read(arguments, ModelFile::Outputs::kNeeded));
  RUNNEL_ASSIGN_OR_RETURN(const Model model, LoadAndInitialize(file, arguments));
  const Session& session = *model.GetSession();
  RUNNEL_ASSIGN_OR_RETURN(const Signature signature, file.WholeSignature(*session.graph()));

  QuantizeOptions options{.session = SessionOptionsOf(arguments)};
  absl::Status unmeasured;
  if (arguments.feeds.empty()) {
    const absl::StatusOr<Session::NamedTensors> sample = InventSample(session, signature);
    if (sample.ok()) options.validation = {*sample};
    unmeasured = sample.status();
  } else {
    RUNNEL_ASSIGN_OR_RETURN(options.validation,
                            ReadSamples(arguments.feeds, file.tensors().feeds, signature));
    if (!arguments.weights_only) options.calibration = options.validation;
  }
  RUNNEL_ASSIGN_OR_RETURN(const QuantizedModel result,
                          QuantizeSignature(session, signature, options));
  RUNNEL_RETURN_IF_ERROR(Write(result.graph, arguments));

  std::cout << "Size: " << result.bytes_before << " bytes before, " << result.bytes_after
            << " bytes after\nIn 8 bits: " << Counted(result.weights, "tensor") << " of weights";
  if (result.integer_layers > 0) {
    std::cout << ", and the activations of " << Counted(result.integer_layers, "layer");
  }
  std::cout << '\n';
  if (!unmeasured.ok()) {
    std::cout << "The error was not measured; give samples with --feed. Made-up inputs failed: "
              << unmeasured.message() << '\n';
  } else {
    PrintErrors(result.errors, arguments.feeds.empty()
                                   ? "made-up inputs"
                                   : Counted(options.validation.size(), "sample"));
  }
  return absl::OkStatus();
}

}  // namespace runnel::cli
