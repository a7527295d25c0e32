#include "runnel/cc_api/scope.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "runnel/base/errors.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/value_inference.h"
#include "runnel/graph/subgraph.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {

using internal::GraphState;
using internal::ScopeAccess;
using internal::ScopeContext;

Scope Scope::NewRootScope() {
  auto state = std::make_shared<GraphState>();
  state->graph = NewGraph();
  state->const_schema = state->graph->registry().Find("Const");
  return Scope(std::make_shared<ScopeContext>(ScopeContext{.state = std::move(state)}));
}

Scope::Scope(std::shared_ptr<const ScopeContext> context) : context_(std::move(context)) {}
Scope::Scope(const Scope& other) = default;
Scope& Scope::operator=(const Scope& other) = default;
Scope::~Scope() = default;

Scope Scope::With(ScopeContext context) const {
  Scope scope = *this;
  scope.context_ = std::make_shared<ScopeContext>(std::move(context));
  return scope;
}

Scope Scope::Named(std::string op_name) const {
  Scope scope = *this;
  scope.op_name_ = std::move(op_name);
  scope.owns_op_name_ = false;
  return scope;
}

Scope Scope::NewSubScope(absl::string_view name) const {
  if (name.empty()) return Named("");
  ScopeContext context = *context_;
  context.prefix = Named("").GetUniqueNameForOp(name) + "/";
  return With(std::move(context)).Named("");
}

Scope Scope::WithControlDependencies(absl::Span<const Operation> operations) const {
  Scope scope = *this;
  scope.control_deps_.insert(scope.control_deps_.end(), operations.begin(), operations.end());
  return scope;
}

Scope Scope::WithControlDependencies(const Output& output) const {
  return WithControlDependencies({output.op()});
}

Scope Scope::WithNoControlDependencies() const {
  Scope scope = *this;
  scope.control_deps_.clear();
  return scope;
}

Scope Scope::WithDevice(absl::string_view device) const {
  ScopeContext context = *context_;
  context.device = std::string(device);
  return With(std::move(context));
}

Scope Scope::ColocateWith(const Operation& op) const {
  if (!graph()->Contains(op.node())) return *this;
  std::vector<std::string> groups = op.node()->attrs()["_class"].Strings();
  if (groups.empty()) groups = {"loc:@" + op.node()->name()};
  ScopeContext context = *context_;
  for (const std::string& group : groups) {
    if (std::ranges::count(context.colocation, group) == 0) context.colocation.push_back(group);
  }
  return With(std::move(context));
}

Scope Scope::ClearColocation() const {
  ScopeContext context = *context_;
  context.colocation.clear();
  return With(std::move(context));
}

Scope Scope::ExitOnError() const {
  ScopeContext context = *context_;
  context.exit_on_error = true;
  return With(std::move(context));
}

bool Scope::ok() const { return context_->state->root->status.ok(); }
absl::Status Scope::status() const { return context_->state->root->status; }

void Scope::UpdateStatus(const absl::Status& status, std::source_location where) const {
  if (status.ok()) return;
  ScopeAccess::Finish(
      *this, internal::WithContext(status, internal::Text(where.file_name(), ":", where.line())));
}

std::string Scope::NameForOp(absl::string_view default_name) const {
  std::string name = context_->prefix;
  op_name_.empty() ? name.append(default_name.data(), default_name.size()) : name.append(op_name_);
  if (owns_op_name_ && !graph()->FindNode(name)) return name;
  return context_->state->UnusedName(std::move(name));
}

std::string Scope::GetUniqueNameForOp(absl::string_view default_name) const {
  return *context_->state->reserved_names.insert(NameForOp(default_name)).first;
}

CompositeOpScopes Scope::GetCompositeOpScopes(absl::string_view default_name) const {
  const std::string name = GetUniqueNameForOp(default_name);
  ScopeContext inner = *context_;
  inner.prefix = name + "/";
  Scope last = Named(name.substr(context_->prefix.size()));
  last.owns_op_name_ = true;
  return {With(std::move(inner)).Named(""), last};
}

Graph* Scope::graph() const { return context_->state->graph.get(); }
std::shared_ptr<Graph> Scope::graph_as_shared_ptr() const { return context_->state->graph; }

Output Scope::FindOutput(absl::string_view name, std::source_location where) const {
  const absl::StatusOr<Endpoint> found = internal::FindTensor(*context_->state->root->graph, name);
  UpdateStatus(found.status(), where);
  const Endpoint output = found.value_or(Endpoint());
  return Output(ScopeAccess::Finish(*this, output.node), output.index);
}

absl::Status Scope::ToGraphDef(GraphDef* graph_def) const {
  return internal::Guarded([&]() -> absl::Status {
    if (!graph_def) return InvalidArgument("graph_def must not be null");
    if (ok()) graph()->ToGraphDef(graph_def);
    return status();
  });
}

namespace internal {

std::string GraphState::UnusedName(std::string name) {
  const auto is_taken = [&] { return graph->FindNode(name) || reserved_names.contains(name); };
  auto suffix = last_suffixes.find(name);
  if (suffix == last_suffixes.end()) {
    if (!is_taken()) return name;
    suffix = last_suffixes.emplace(name, 0).first;
  }
  name += '_';
  const size_t stem = name.size();
  do {
    name.resize(stem);
    const absl::AlphaNum digits(++suffix->second);
    name.append(digits.data(), digits.size());
  } while (is_taken());
  return name;
}

Attribute GraphState::ValueAttr(Tensor&& value) {
  if (value.dims() > 0 || !IsPlain(value.dtype())) return std::move(value);
  Attribute& recent = recent_scalars[absl::HashOf(value.tensor_data()) % recent_scalars.size()];
  const Tensor& held = recent.TensorValue();
  if (held.dtype() != value.dtype() || held.tensor_data() != value.tensor_data()) {
    recent = std::move(value);
  }
  return recent;
}

bool GraphState::Sees(const Node* node) const {
  const GraphState* state = this;
  while (!state->graph->Contains(node)) {
    if (!state->enclosure) return false;
    state = state->enclosure->outer.get();
  }
  return true;
}

Endpoint GraphState::Capture(const Endpoint& tensor) {
  std::vector<GraphState*> between;
  for (GraphState* state = this; !state->graph->Contains(tensor.node);
       state = state->enclosure->outer.get()) {
    between.push_back(state);
  }
  Endpoint outer = tensor;
  for (; !between.empty(); between.pop_back()) {
    Enclosure& inner = *between.back()->enclosure;
    Node*& stand_in = inner.stand_ins[outer];
    if (!stand_in) {
      // Shape functions ask for the values of axes and sizes.
      if (IsIndex(outer.type())) InferValue(outer, GraphEditor::evaluator(*graph));
      stand_in = between.back()->AddArgument(GraphEditor::port(outer));
      inner.captures.push_back(outer);
      inner.sources[stand_in] = inner.outer->Source(outer);
    }
    outer = {stand_in, 0};
  }
  return outer;
}

Endpoint GraphState::Source(Endpoint tensor) const {
  if (!enclosure) return tensor;
  const auto source = enclosure->sources.find(tensor.node);
  return source == enclosure->sources.end() ? tensor : source->second;
}

Endpoint GraphState::ReadBare(Node& value) {
  if (!enclosure) return {&value, 0};
  const absl::StatusOr<Node*> read =
      internal::GraphEditor::Add(*graph, {.name = UnusedName("Read"),
                                          .schema = &value.schema(),
                                          .inputs = {Capture(value.input(0))},
                                          .attrs = {{"dtype", value.attrs()["dtype"]}},
                                          .source = SpecOf(value).source});
  root->status.Update(read.status());
  if (!read.ok()) return {&value, 0};
  enclosure->bare_reads[*read] = &value;
  read_in_place.insert(&value);
  return {*read, 0};
}

Node* GraphState::BareVariable(const Node* node) const {
  if (!root->innermost) return nullptr;
  for (const GraphState* state = root->innermost->state.get(); state->enclosure;
       state = state->enclosure->outer.get()) {
    const auto found = state->enclosure->bare_reads.find(node);
    if (found != state->enclosure->bare_reads.end()) return found->second;
  }
  return nullptr;
}

Node* GraphState::AddArgument(const Port& like) {
  Node* node =
      GraphEditor::Append(*graph, {.name = UnusedName("arg"),
                                   .schema = graph->registry().Find("Placeholder"),
                                   .attrs = {{"dtype", like.type}, {"shape", like.shape}}});
  internal::MakeRoom(GraphEditor::storage(*graph).named);
  GraphEditor::storage(*graph).named.emplace(node);
  GraphEditor::ports(*node).push_back(like);
  return node;
}

std::optional<Scope> ScopeAccess::ScopeOf(const Operation& op) {
  if (!op.context_) return std::nullopt;
  const auto& innermost = op.context_->state->root->innermost;
  return Scope(innermost && innermost->state != op.context_->state ? innermost : op.context_);
}

std::optional<Scope> ScopeAccess::RunningLambda(const Operation& op) {
  if (!op.context_ || !op.context_->state->root->innermost) return std::nullopt;
  return Scope(op.context_->state->root->innermost);
}

Scope ScopeAccess::NewFunctionScope(const Scope& outer) {
  auto inner = std::make_shared<GraphState>();
  inner->graph = NewGraph();
  inner->enclosure = Enclosure{.outer = outer.context_->state};
  inner->root = state(outer).root;
  inner->const_schema = state(outer).const_schema;
  return Scope(std::make_shared<ScopeContext>(
      ScopeContext{.state = std::move(inner), .exit_on_error = outer.context_->exit_on_error}));
}

NodeSpec ScopeAccess::NewSpec(const Scope& scope, const OpSchema* schema,
                              absl::string_view default_name, std::source_location where) {
  const ScopeContext& context = *scope.context_;
  NodeSpec spec{.name = scope.NameForOp(default_name),
                .schema = schema,
                .device = context.device,
                .source = {where.file_name(), static_cast<int>(where.line())}};
  GraphState& state = *context.state;
  for (const Operation& op : scope.control_deps_) {
    const bool is_outer = state.enclosure && state.enclosure->outer->Sees(op.node());
    (is_outer ? state.enclosure->waits : spec.control_inputs).push_back(op.node());
  }
  spec.attrs.reserve(schema->attrs.size());
  if (!context.colocation.empty()) spec.attrs.Set("_class", context.colocation);
  return spec;
}

Operation ScopeAccess::Finish(const Scope& scope, const absl::StatusOr<Node*>& node) {
  if (!node.ok()) {
    state(scope).root->status.Update(node.status());
    if (scope.context_->exit_on_error) {
      std::fprintf(stderr, "%s\n", scope.status().ToString().c_str());
      std::exit(EXIT_FAILURE);
    }
  }
  Operation op(node.value_or(nullptr));
  op.context_ = scope.context_;
  return op;
}

}  // namespace internal
}  // namespace runnel
