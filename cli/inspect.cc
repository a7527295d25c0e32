// The `inspect` command.

#include <algorithm>
#include <iostream>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/cc_api/models/init_steps.h"
#include "runnel/cc_api/models/signatures.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/json_output.h"
#include "runnel/cli/model_file.h"
#include "runnel/cli/run_check.h"
#include "runnel/cli/run_line.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/graphdef/diagnoses.h"
#include "runnel/graph/op_census.h"
#include "runnel/graph/subgraph.h"
#include "runnel/io/checkpoint/checkpoint_names.h"

namespace runnel::cli {
namespace {

using internal::Effect;
using internal::Effects;

constexpr size_t kMaxProblemsPrinted = 20;

void PrintSection(const char* title, const std::vector<std::string>& lines) {
  if (!lines.empty()) std::cout << '\n' << title << ":\n  " << absl::StrJoin(lines, "\n  ") << '\n';
}

std::vector<std::string> TensorLines(const std::vector<Signature::Entry>& entries) {
  std::vector<std::string> lines;
  for (const auto& [key, tensor, default_value, quantization] : entries) {
    lines.push_back(absl::StrCat(
        key, ": ", tensor.dtype == DT_INVALID ? "unknown" : DataTypeString(tensor.dtype),
        tensor.shape.unknown_rank() ? "" : tensor.shape.DebugString()));
    if (!quantization) continue;
    absl::StrAppendFormat(&lines.back(), ", scale %.9g, zero point %d", quantization->scale,
                          quantization->zero_point);
  }
  return lines;
}

std::vector<std::string> SignatureLines(const std::vector<Signature>& signatures) {
  std::vector<std::string> lines;
  for (const auto& [key, inputs, outputs] : signatures) {
    lines.push_back(key);
    for (const std::string& line : TensorLines(inputs)) lines.push_back("  in  " + line);
    for (const std::string& line : TensorLines(outputs)) lines.push_back("  out " + line);
  }
  return lines;
}

void PrintText(const GraphSummary& summary, const Signature& ends,
               const std::vector<Signature>& signatures, const std::vector<Signature>& functions) {
  std::vector<std::pair<std::string, GraphSummary::OpUse>> by_count(summary.ops.begin(),
                                                                    summary.ops.end());
  std::ranges::sort(by_count, {},
                    [](const auto& op) { return std::pair(-op.second.nodes, op.first); });
  std::vector<std::string> ops, unsupported, problems;
  for (const auto& [op, use] : by_count) {
    ops.push_back(absl::StrFormat("%6d %s", use.nodes, op));
    if (!use.is_supported) unsupported.push_back(internal::DescribeUse(op, use));
  }
  for (const absl::Status& problem : summary.problems) problems.emplace_back(problem.message());
  if (problems.size() > kMaxProblemsPrinted) {
    problems.resize(kMaxProblemsPrinted);
    problems.push_back(
        absl::StrCat("and ", summary.problems.size() - kMaxProblemsPrinted, " more"));
  }
  std::cout << "Nodes: " << summary.nodes << "\nWeights: " << summary.weight_bytes << " bytes\n";
  PrintSection("Signatures", SignatureLines(signatures));
  PrintSection("Functions", SignatureLines(functions));
  PrintSection("Inputs", TensorLines(ends.inputs));
  PrintSection("Outputs", TensorLines(ends.outputs));
  PrintSection("Ops", ops);
  PrintSection("Unsupported ops", unsupported);
  PrintSection("Problems", problems);
}

// The summary's inputs and outputs, under the user's names, and with what the signature declares
// where inference knows less.
Signature Ends(const ModelFile& file, bool is_whole, const GraphSummary& summary) {
  const std::optional<Signature>& signature = file.signature();
  Signature ends;
  for (const TensorSummary& input : summary.inputs) {
    ends.inputs.push_back(
        {file.InputKey(input.name), input, {}, file.notes().QuantizationOf(input.name)});
  }
  if (signature && is_whole) ends.inputs = signature->inputs;
  for (size_t i = 0; i < summary.outputs.size(); ++i) {
    TensorSummary output = summary.outputs[i];
    const bool is_named = !file.is_bare_graph() && i < file.fetches().size();
    const std::string key = is_named ? file.fetches()[i].name : output.name;
    if (const Signature::Entry* declared = signature ? signature->FindOutput(key) : nullptr) {
      if (output.dtype == DT_INVALID) output.dtype = declared->tensor.dtype;
      if (output.shape.unknown_rank()) output.shape = declared->tensor.shape;
    }
    ends.outputs.push_back({key, output, {}, file.notes().QuantizationOf(output.name)});
  }
  return ends;
}

// The first of those whose effects are the mildest. Null if there are none.
const Signature* Mildest(const std::vector<Signature>& signatures, const Effects& effects) {
  const auto found = std::ranges::min_element(signatures, {}, [&](const Signature& signature) {
    Effect effect = Effect::kNone;
    for (const auto& output : signature.outputs)
      effect = std::max(effect, effects.Of(output.tensor.name));
    return effect;
  });
  return found == signatures.end() ? nullptr : &*found;
}

std::vector<std::string> OutputNames(const Signature& signature) {
  std::vector<std::string> names;
  for (const Signature::Entry& output : signature.outputs) names.push_back(output.tensor.name);
  return names;
}

// Those that the graph has.
std::vector<Node*> NodesOf(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<Node*> nodes;
  for (const std::string& name : names) {
    if (const auto node = internal::FindTarget(graph, name); node.ok()) nodes.push_back(*node);
  }
  return nodes;
}

// With the init ops; but if that shows a fault, only with the parts of them that `fetches` need.
absl::StatusOr<GraphSummary> Summarize(const Graph& graph, const std::vector<std::string>& fetches,
                                       const std::vector<std::string>& init_ops) {
  absl::StatusOr<GraphSummary> summary = SummarizeGraph(graph, fetches, init_ops);
  if (init_ops.empty() || (summary.ok() && IsFaultless(*summary))) return summary;
  const internal::ResourceNeeds needs(graph, {}, NodesOf(graph, fetches));
  return SummarizeGraph(graph, fetches,
                        internal::NeededInitSteps(graph, NodesOf(graph, init_ops), needs));
}

absl::Status InspectCheckpoint(const Arguments& arguments, const std::string& prefix) {
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(prefix));
  if (arguments.json) {
    std::cout << AsJson(reader.Entries()) << '\n';
  } else {
    std::vector<Signature::Entry> tensors;
    for (const auto& [name, dtype, shape] : reader.Entries()) {
      tensors.push_back({name, {name, dtype, shape}});
    }
    std::cout << "Checkpoint: " << prefix << '\n';
    PrintSection("Tensors", TensorLines(tensors));
  }
  // It says that a checkpoint holds no graph.
  return arguments.check ? internal::ReadModel(arguments.model).status() : absl::OkStatus();
}

void PrintNotes(const Arguments& arguments, const ModelFile& file, const Graph& graph,
                const std::vector<std::string>& fetches) {
  if (file.format() == internal::ModelFormat::kMetaGraph) {
    const absl::StatusOr<std::string> prefix = internal::CheckpointFor(arguments.model);
    PrintSection("Checkpoint", {prefix.ok() ? *prefix : std::string(prefix.status().message())});
  }
  const auto needed = internal::NeededNodes(graph, {}, {}, NodesOf(graph, fetches));
  const std::string advice = needed.ok() ? internal::PipelineAdvice(*needed) : "";
  if (!advice.empty()) PrintSection("Input pipeline", {advice});
}

}  // namespace

absl::Status Inspect(const Arguments& arguments) {
  if (const std::string prefix = internal::CheckpointNamedBy(arguments.model); !prefix.empty()) {
    return InspectCheckpoint(arguments, prefix);
  }
  RUNNEL_ASSIGN_OR_RETURN(ModelFile file,
                          ModelFile::Read(arguments, ModelFile::Outputs::kOptional));
  const MetaGraphDef& model = file.meta_graph();
  std::vector<Signature> signatures, functions;
  for (const std::string& key : SignatureKeys(model.signature_def())) {
    RUNNEL_ASSIGN_OR_RETURN(signatures.emplace_back(),
                            file.notes().FindSignature(model.signature_def(), key));
  }
  for (const std::string& key : file.notes().functions.Keys()) {
    std::ranges::move(file.notes().functions.Versions(key), std::back_inserter(functions));
  }
  internal::StoredModel copy = arguments.check ? file.stored() : internal::StoredModel();
  RUNNEL_ASSIGN_OR_RETURN(const std::unique_ptr<Graph> graph, file.Import());
  const Effects effects(*graph);

  // What is described, and the one call that is suggested and checked.
  const bool is_whole = arguments.fetches.empty();
  const std::vector<Signature>& offered = signatures.empty() ? functions : signatures;
  std::vector<std::string> fetches = file.tensors().fetches, called = fetches;
  std::optional<Signature> signature = file.signature();
  if (file.fetches().empty() && !offered.empty()) {
    for (const Signature& each : offered)
      std::ranges::move(OutputNames(each), std::back_inserter(fetches));
    if (!signature) signature = *Mildest(offered, effects);
    called = OutputNames(*signature);
  } else if (is_whole && file.is_bare_graph()) {
    called = internal::DefaultOutputs(file.format(), *graph);
    if (const auto implied = internal::SignatureFor(*graph, called);
        implied.ok() && !file.is_graph_def()) {
      fetches = called;
      signature = *implied;
    }
  }
  RUNNEL_ASSIGN_OR_RETURN(
      GraphSummary summary,
      Summarize(*graph, fetches, is_whole ? InitOps(model) : std::vector<std::string>()));
  const bool lacks_outputs = is_whole && !file.is_bare_graph() && !signature;
  if (lacks_outputs) {
    // The ends of its saver are sinks too.
    std::erase_if(summary.outputs, [&](const TensorSummary& output) {
      return effects.Of(output.name) != Effect::kNone;
    });
  }
  const Signature ends = Ends(file, is_whole, summary);
  if (arguments.json) {
    std::cout << AsJson(summary, ends, signatures, functions) << '\n';
  } else {
    PrintText(summary, ends, signatures, functions);
    PrintNotes(arguments, file, *graph, called);
    if (lacks_outputs) {
      std::cout
          << "\nThe model has no signature, so it does not say what to run. Name tensors with "
             "--fetch,\nor export it again with a signature.\n";
    }
    PrintSection("To run it", SuggestRun(arguments, *graph, effects, summary,
                                         signature ? &*signature : nullptr, file.is_graph_def()));
  }
  if (!arguments.check) return absl::OkStatus();
  return internal::WithContext(CheckCanRun(arguments, file, std::move(copy), called),
                               "the model cannot run");
}

}  // namespace runnel::cli
