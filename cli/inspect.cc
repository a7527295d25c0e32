// The `inspect` command.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/json_output.h"
#include "runnel/cli/model_file.h"
#include "runnel/cli/run_line.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/op_census.h"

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
               const std::vector<Signature>& signatures) {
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
    const bool is_named = !file.is_graph_def() && i < file.fetches().size();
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

}  // namespace

absl::Status Inspect(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(ModelFile file,
                          ModelFile::Read(arguments, ModelFile::Outputs::kOptional));
  const MetaGraphDef& model = file.meta_graph();
  std::vector<std::string> fetches = file.tensors().fetches;
  std::vector<Signature> signatures;
  for (const std::string& key : SignatureKeys(model.signature_def())) {
    RUNNEL_ASSIGN_OR_RETURN(signatures.emplace_back(),
                            file.notes().FindSignature(model.signature_def(), key));
    for (const Signature::Entry& output : signatures.back().outputs) {
      if (file.fetches().empty()) fetches.push_back(output.tensor.name);
    }
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::unique_ptr<Graph> graph, file.Import());
  const bool is_whole = arguments.fetches.empty();
  RUNNEL_ASSIGN_OR_RETURN(
      GraphSummary summary,
      SummarizeGraph(*graph, fetches, is_whole ? InitOps(model) : std::vector<std::string>()));
  const Effects effects(*graph);
  const bool lacks_outputs = is_whole && !file.is_graph_def() && signatures.empty();
  if (lacks_outputs) {
    // The ends of its saver are sinks too.
    std::erase_if(summary.outputs, [&](const TensorSummary& output) {
      return effects.Of(output.name) != Effect::kNone;
    });
  }
  const Signature ends = Ends(file, is_whole, summary);
  if (arguments.json) {
    std::cout << AsJson(summary, ends, signatures) << '\n';
    return absl::OkStatus();
  }
  PrintText(summary, ends, signatures);
  if (lacks_outputs) {
    std::cout << "\nThe model has no signature, so it does not say what to run. Name tensors with "
                 "--fetch,\nor export it again with a signature.\n";
  }
  const Signature* signature = file.signature() ? &*file.signature() : nullptr;
  if (!signature && is_whole) signature = Mildest(signatures, effects);
  PrintSection("To run it",
               SuggestRun(arguments, *graph, effects, summary, signature, file.is_graph_def()));
  return absl::OkStatus();
}

}  // namespace runnel::cli
