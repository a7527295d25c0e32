#include "runnel/io/tflite/translation.h"

#include <algorithm>

#include "runnel/io/tflite/subgraph.h"

namespace runnel::internal::tflite {
namespace {

// Each level takes a few frames of the stack.
constexpr int kMaxDepth = 32;

Value StateHandle(NodeWriter& graph, const FileTensor& tensor, size_t number) {
  return graph.Add("VarHandleOp", {},
                   {{"dtype", tensor.type},
                    {"shape", &tensor.stored_shape},
                    {"shared_name", Text("recurrent_state_", number)}});
}

}  // namespace

Value ZeroState(NodeWriter& graph, const FileTensor& tensor) {
  // TensorFlow Lite starts at the zero point only in int8.
  const Value zero = graph.Scalar(tensor.type, tensor.type == DT_INT8 ? tensor.zero_point() : 0);
  return graph.Add("Fill", {graph.IntList(tensor.stored_shape.dim_sizes()), zero});
}

const Function& Translation::FunctionOf(int64_t subgraph, bool is_condition) {
  const auto [entry, is_new] = functions_.try_emplace({subgraph, is_condition});
  Function& function = entry->second;
  if (!is_new && function.name.empty()) Refuse("subgraph ", subgraph, " calls itself");
  if (!is_new) return function;
  if (++depth_ > kMaxDepth) Refuse("subgraphs may be nested ", kMaxDepth, " deep, and no more");
  NodeWriter graph(registry, allowance);
  Subgraph body(*this, subgraph, graph);
  for (const int input : body.inputs()) {
    const DataType type = function.argument_types.emplace_back(body.tensor(input).type);
    body.Set(input, graph.AddArgument(type));
  }
  body.TranslateOperators();
  std::vector<Value> results;
  for (const int output : body.outputs()) {
    const Value result = body.Stored(output);
    results.push_back(is_condition ? graph.Reshape(result, {}) : graph.Add("Identity", {result}));
    function.result_types.push_back(result.type);
  }
  function.reads = graph.reads();
  function.writes = graph.writes();
  function.name = AddFunction(graph, "subgraph", results);
  --depth_;
  return function;
}

std::string Translation::AddFunction(NodeWriter& graph, absl::string_view stem, Values results) {
  std::string name = Text(stem, "_function_", library_.function_size());
  graph.WriteFunction(name, results, *library_.add_function());
  return name;
}

void Translation::RunOnce(int64_t subgraph) {
  const Function& function = FunctionOf(subgraph);
  if (!function.argument_types.empty() || !function.result_types.empty()) {
    Refuse("subgraph ", subgraph, " runs once, so it can have neither inputs nor outputs");
  }
  allowance.Spend(run_once_.size());
  if (std::ranges::count(run_once_, &function) == 0) run_once_.push_back(&function);
}

Value Translation::AddState(NodeWriter& graph, const FileTensor& tensor) {
  states_.push_back(tensor);
  return StateHandle(graph, tensor, states_.size() - 1);
}

Value Translation::AddInitializer(NodeWriter& graph) {
  graph.ForgetOrder();
  graph.SetScope("initialize");
  for (size_t i = 0; i < states_.size(); ++i) {
    const Value handle = StateHandle(graph, states_[i], i);
    graph.NoteWrite(graph.Add("AssignVariableOp", {handle, ZeroState(graph, states_[i])}));
  }
  for (const Function* function : run_once_) {
    graph.NoteWrite(
        graph.Add("StatefulPartitionedCall", {},
                  {{"f", FunctionName{function->name}}, {"Tout", function->result_types}}));
  }
  if (!graph.writes()) return {};
  const Value done = graph.Add("NoOp", {});
  graph.NoteWrite(done);
  graph.Name(done, "initialize", NodeWriter::kTensorName);
  return done;
}

Translation::VariableName Translation::NameOf(const schema::VarHandleOptions& handle) {
  const VariableName name(View(handle.container()), View(handle.shared_name()));
  allowance.Spend(name.first.size() + name.second.size(), 16);
  return name;
}

void Translation::FindVariableTypes(const schema::Subgraph& subgraph) {
  std::map<int, const schema::VarHandleOptions*> handles;  // By tensor.
  for (const schema::Operator* op : List(subgraph.operators())) {
    const Builtin code = BuiltinOf(file.CodeOf(*op));
    const auto inputs = Numbers(op->inputs()), outputs = Numbers(op->outputs());
    if (code == Builtin::VAR_HANDLE && !outputs.empty()) {
      handles[outputs[0]] = &OrDefaults(op->options_as_VarHandleOptions());
    }
    const bool reads = code == Builtin::READ_VARIABLE && !inputs.empty() && !outputs.empty();
    if (!reads && (code != Builtin::ASSIGN_VARIABLE || inputs.size() < 2)) continue;
    const auto handle = handles.find(inputs[0]);
    if (handle == handles.end()) continue;
    const int value = reads ? outputs[0] : inputs[1];
    CheckIndex("tensor", value, List(subgraph.tensors()).size());
    variable_types_->emplace(NameOf(*handle->second),
                             DataTypeOf(subgraph.tensors()->Get(value)->type()));
  }
}

DataType Translation::VariableType(const schema::VarHandleOptions& handle) {
  if (!variable_types_) {
    variable_types_.emplace();
    for (const schema::Subgraph* subgraph : List(file.model().subgraphs())) {
      FindVariableTypes(*subgraph);
    }
  }
  const auto found = variable_types_->find(NameOf(handle));
  return found == variable_types_->end() ? DT_FLOAT : found->second;
}

}  // namespace runnel::internal::tflite
