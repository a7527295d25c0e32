// The `inspect` command.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/json_text.h"
#include "runnel/cli/model.h"
#include "runnel/graph/graph_summary.h"

namespace runnel::cli {
namespace {

constexpr size_t kMaxProblemsPrinted = 20;

std::string TensorsAsJson(const std::vector<TensorSummary>& tensors) {
  return absl::StrJoin(tensors, ", ", [](std::string* json, const TensorSummary& tensor) {
    const PartialShape& shape = tensor.shape;
    absl::StrAppendFormat(
        json, R"({"name": %s, "dtype": %s, "shape": %s})", JsonQuoted(tensor.name),
        tensor.dtype == DT_INVALID ? "null" : JsonQuoted(DataTypeString(tensor.dtype)),
        shape.unknown_rank() ? "null" : "[" + absl::StrJoin(shape.dim_sizes(), ", ") + "]");
  });
}

void PrintJson(const GraphSummary& summary) {
  std::vector<std::string> ops, unsupported, problems;
  for (const auto& [op, use] : summary.ops) {
    ops.push_back(absl::StrCat(JsonQuoted(op), ": ", use.nodes));
    if (!use.is_supported) unsupported.push_back(JsonQuoted(op));
  }
  for (const absl::Status& problem : summary.problems) {
    problems.push_back(JsonQuoted(std::string(problem.message())));
  }
  std::cout << absl::StreamFormat(
      R"({"inputs": [%s], "outputs": [%s], "nodes": %d, "weight_bytes": %d, "ops": {%s}, )"
      R"("unsupported_ops": [%s], "problems": [%s]})"
      "\n",
      TensorsAsJson(summary.inputs), TensorsAsJson(summary.outputs), summary.nodes,
      summary.weight_bytes, absl::StrJoin(ops, ", "), absl::StrJoin(unsupported, ", "),
      absl::StrJoin(problems, ", "));
}

void PrintSection(const char* title, const std::vector<std::string>& lines) {
  if (!lines.empty()) std::cout << '\n' << title << ":\n  " << absl::StrJoin(lines, "\n  ") << '\n';
}

std::vector<std::string> TensorLines(const std::vector<TensorSummary>& tensors) {
  std::vector<std::string> lines;
  for (const auto& [name, dtype, shape] : tensors) {
    lines.push_back(absl::StrCat(name, ": ",
                                 dtype == DT_INVALID ? "unknown" : DataTypeString(dtype),
                                 shape.unknown_rank() ? "" : shape.DebugString()));
  }
  return lines;
}

void PrintText(const GraphSummary& summary) {
  std::vector<std::pair<std::string, GraphSummary::OpUse>> by_count(summary.ops.begin(),
                                                                    summary.ops.end());
  std::ranges::sort(by_count, {},
                    [](const auto& op) { return std::pair(-op.second.nodes, op.first); });
  std::vector<std::string> ops, unsupported, problems;
  for (const auto& [op, use] : by_count) {
    ops.push_back(absl::StrFormat("%6d %s", use.nodes, op));
    if (use.is_supported) continue;
    unsupported.push_back(
        absl::StrCat(op, " (node \"", use.first_node, "\"",
                     use.nodes > 1 ? absl::StrCat(" and ", use.nodes - 1, " more") : "", ")"));
  }
  for (const absl::Status& problem : summary.problems) problems.emplace_back(problem.message());
  if (problems.size() > kMaxProblemsPrinted) {
    problems.resize(kMaxProblemsPrinted);
    problems.push_back(
        absl::StrCat("and ", summary.problems.size() - kMaxProblemsPrinted, " more"));
  }
  std::cout << "Nodes: " << summary.nodes << "\nWeights: " << summary.weight_bytes << " bytes\n";
  PrintSection("Inputs", TensorLines(summary.inputs));
  PrintSection("Outputs", TensorLines(summary.outputs));
  PrintSection("Ops", ops);
  PrintSection("Unsupported ops", unsupported);
  PrintSection("Problems", problems);
}

}  // namespace

absl::Status Inspect(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const Graph> graph, LoadGraph(arguments.model));
  std::vector<std::string> fetches;
  for (const Binding& fetch : arguments.fetches) fetches.push_back(fetch.name);
  RUNNEL_ASSIGN_OR_RETURN(const GraphSummary summary, SummarizeGraph(*graph, fetches));
  arguments.json ? PrintJson(summary) : PrintText(summary);
  return absl::OkStatus();
}

}  // namespace runnel::cli
