#include "runnel/cc_api/function_builder.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/functions/function_export.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/message_bytes.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/variable_node.h"

namespace runnel::internal {
namespace {

bool IsArgument(const Node& node) { return node.type_string() == "Placeholder"; }

// Nothing could feed the one, and the other's name is unique only within its function.
bool BelongsOutside(const Node& node) { return IsArgument(node) || NamesVariable(node); }

// A node that was imported into the function's graph has not been checked.
absl::Status CheckEdges(const Node& node) {
  for (const Endpoint& input : node.inputs()) {
    if (input.type() != DT_INVALID) continue;
    return InvalidArgument("input \"", input.name(), "\" does not exist");
  }
  return node.status();
}

// Whether a write through `handle` may reach the variable that the node `variable` names.
bool MayBeHandleOf(const Endpoint& handle, const Node& variable) {
  const Node& source = *handle.node;
  if (source.num_inputs() > 0 || IsPlaceholder(source)) return true;
  return NamesVariable(source) && source.attrs()["shared_name"] == variable.attrs()["shared_name"];
}

// Keeps stateful nodes in the order in which they come. Reads between two effects stay unordered.
class EffectOrder {
 public:
  std::vector<const Node*> WaitsOf(const Node& node) {
    std::vector<const Node*> waits;
    if (node.schema().traits.has_effect()) waits.swap(reads_);
    if (last_effect_) waits.push_back(last_effect_);
    node.schema().traits.has_effect() ? void(last_effect_ = &node) : reads_.push_back(&node);
    return waits;
  }

 private:
  const Node* last_effect_ = nullptr;
  std::vector<const Node*> reads_;
};

}  // namespace

// Two graphs that are imported into one share a function's name only if they share the function.
std::string AddToLibrary(Graph& graph, absl::string_view role, FunctionDef function) {
  const std::string bytes = CanonicalBytes(function).value_or("");  // No file holds a larger one.
  std::string name =
      absl::StrCat(role, "_", absl::Hex(std::hash<std::string>()(bytes), absl::kZeroPad16));
  function.mutable_signature()->set_name(name);
  LibraryOf(graph).Add(std::move(function));
  return name;
}

FunctionBuilder::FunctionBuilder(const Scope& outer, std::string role, Purpose purpose,
                                 std::source_location where)
    : scope_(ScopeAccess::NewFunctionScope(outer)),
      role_(std::move(role)),
      purpose_(purpose),
      where_(where) {
  ShareLibrary(*outer.graph(), *scope_.graph());
}

FunctionBuilder::~FunctionBuilder() {
  GraphState& state = ScopeAccess::state(scope_);
  state.enclosure->is_finished = true;
  // What came from a GraphDef is no more trusted with files for being in a function.
  if (GraphEditor::storage(*state.graph).has_imports) {
    GraphEditor::storage(*state.root->graph).has_imports = true;
  }
}

Output FunctionBuilder::ToOutput(const Endpoint& tensor) const {
  return Output(ScopeAccess::Finish(scope_, tensor.node), tensor.index);
}

Output FunctionBuilder::AddArgument(const Port& like) {
  return ToOutput({arguments_.emplace_back(ScopeAccess::state(scope_).AddArgument(like)), 0});
}

void FunctionBuilder::Trace(absl::FunctionRef<OutputList()> build) {
  if (!scope_.ok()) return;
  GraphState& state = ScopeAccess::state(scope_);
  const absl::Cleanup restore = [root = state.root, before = state.root->innermost] {
    root->innermost = before;
  };
  state.root->innermost = ScopeAccess::context(scope_);
  TakeResults(build());
}

void FunctionBuilder::TakeResults(const OutputList& results) {
  GraphState& state = ScopeAccess::state(scope_);
  for (size_t i = 0; i < results.size() && scope_.ok(); ++i) {
    const absl::StatusOr<Endpoint> result = Reach(state, EndpointOf(results[i]));
    if (result.ok()) {
      AddResult(*result);
    } else {
      scope_.UpdateStatus(
          InvalidArgument("result ", i, " of the ", role_, " function ", result.status().message()),
          where_);
    }
  }
}

void FunctionBuilder::Replace(const Endpoint& tensor, const Output& replacement) {
  if (!scope_.ok()) return;
  replacements_[tensor] = Replaced(ScopeAccess::state(scope_).Capture(EndpointOf(replacement)));
}

Endpoint FunctionBuilder::Replaced(const Endpoint& tensor) const {
  const auto found = replacements_.find(tensor);
  return found == replacements_.end() ? tensor : found->second;
}

// In the order in which they were built.
std::vector<Node*> FunctionBuilder::Needed(bool with_effects) const {
  const std::vector<Node*>& nodes = scope_.graph()->nodes();
  std::vector<bool> is_needed(nodes.size());
  std::vector<Node*> pending;
  const auto need = [&](Node* node) {
    if (!is_needed[node->id()]) pending.push_back(node);
    is_needed[node->id()] = true;
  };
  for (const Endpoint& result : results_) need(Replaced(result).node);
  for (Node* node : nodes) {
    if (with_effects && HasEffect(*node) && purpose_ == Purpose::kUser) need(node);
  }
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Endpoint& input : node->inputs()) need(Replaced(input).node);
    if (with_effects) std::ranges::for_each(node->control_inputs(), need);
  }
  std::ranges::copy_if(nodes, std::back_inserter(pending),
                       [&](const Node* node) { return is_needed[node->id()]; });
  return pending;
}

Endpoints FunctionBuilder::UnrepeatableValues() const {
  Endpoints values;
  if (purpose_ == Purpose::kGradient) return values;
  for (Node* node : Needed(false)) {
    for (int i = 0; IsStateful(*node) && i < node->num_outputs(); ++i) {
      if (node->output_type(i) != DT_RESOURCE) values.push_back({node, i});
    }
  }
  return values;
}

bool FunctionBuilder::HasState() const {
  return std::ranges::any_of(Needed(true), [](const Node* node) { return IsStateful(*node); });
}

void FunctionBuilder::CollectWrittenHandles(HashSet<Endpoint>& handles) const {
  for (const Node* node : scope_.graph()->nodes()) {
    if (!HasEffect(*node)) continue;
    for (const Endpoint& input : node->inputs()) {
      if (input.type() == DT_RESOURCE) handles.insert(ScopeAccess::state(scope_).Source(input));
    }
  }
}

void FunctionBuilder::SettleBareVariables(const HashSet<Endpoint>& written) {
  GraphState& state = ScopeAccess::state(scope_);
  HashMap<const Node*, Endpoint> outer_reads;
  for (Node* node : std::vector(state.graph->nodes())) {
    const auto bare = state.enclosure->bare_reads.find(node);
    if (bare == state.enclosure->bare_reads.end()) continue;
    Node* const value = bare->second;
    const auto reaches = [&](const Endpoint& handle) {
      return MayBeHandleOf(handle, *value->input(0).node);
    };
    if (std::ranges::any_of(written, reaches)) {
      for (GraphState* around = &state; around->enclosure;) {
        around = around->enclosure->outer.get();
        around->read_in_place.insert(value);
      }
      continue;
    }
    Endpoint& outer = outer_reads[value];
    if (!outer.node) outer = state.enclosure->outer->ReadBare(*value);
    replacements_[{node, 0}] = state.Capture(outer);
  }
}

void FunctionBuilder::CollectCaptures(Endpoints& captures) const {
  const std::vector<Node*> needed = Needed(true);
  const Enclosure& enclosure = *ScopeAccess::state(scope_).enclosure;
  const HashSet<Endpoint> known(captures.begin(), captures.end());
  for (const Endpoint& tensor : enclosure.captures) {
    const int id = enclosure.stand_ins.at(tensor)->id();
    if (!known.contains(tensor) && std::ranges::binary_search(needed, id, {}, &Node::id)) {
      captures.push_back(tensor);
    }
  }
}

void FunctionBuilder::PassThrough(const Endpoints& captures) {
  for (const Endpoint& tensor : captures) AddResult(ScopeAccess::state(scope_).Capture(tensor));
}

std::vector<Operation> FunctionBuilder::Waits() const {
  std::vector<Operation> waits;
  HashSet<Node*> seen;
  for (Node* node : ScopeAccess::state(scope_).enclosure->waits) {
    if (seen.insert(node).second) waits.emplace_back(node);
  }
  return waits;
}

std::string FunctionBuilder::Write(const Endpoints& captures) {
  GraphState& state = ScopeAccess::state(scope_);
  std::vector<Node*> arguments = arguments_;
  for (const Endpoint& tensor : captures) arguments.push_back(state.Capture(tensor).node);

  FunctionWriter writer;
  for (const Node* node : arguments) writer.AddArgument(node->name(), *node);
  for (size_t i = 0; i < results_.size(); ++i) {
    writer.AddResult(Text("result_", i), Replaced(results_[i]));
  }
  EffectOrder order;
  int num_effects = 0;
  for (const Node* node : Needed(true)) {
    if (const auto found = forbidden_.find(node); found != forbidden_.end()) {
      ScopeAccess::Finish(scope_, found->second);
    }
    if (writer.IsArgument(*node)) continue;
    if (const absl::Status status = CheckEdges(*node); !status.ok()) {
      ScopeAccess::Finish(scope_, AtNode(status, SpecOf(*node)));
      return "";
    }
    if (purpose_ == Purpose::kUser && BelongsOutside(*node)) {
      const absl::Status rule =
          InvalidArgument("placeholders and variables must be made outside a Cond or While");
      ScopeAccess::Finish(scope_, AtNode(rule, SpecOf(*node)));
    }
    Endpoints inputs;
    for (const Endpoint& input : node->inputs()) inputs.push_back(Replaced(input));
    std::vector<const Node*> waits;
    if (purpose_ == Purpose::kUser && IsStateful(*node)) {
      waits = order.WaitsOf(*node);
      if (HasEffect(*node)) writer.AddEffect(Text("effect_", num_effects++), *node);
    }
    for (const Node* wait : node->control_inputs()) {
      if (!IsArgument(*wait) && std::ranges::count(waits, wait) == 0) waits.push_back(wait);
    }
    writer.AddNode(*node, inputs, waits);
  }
  return scope_.ok() ? AddToLibrary(*scope_.graph(), role_, std::move(writer).Finish()) : "";
}

}  // namespace runnel::internal
