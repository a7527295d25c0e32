// Operators that call subgraphs, and those with state: variables, tables and random numbers.
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

std::string TypeList(const std::vector<DataType>& types) {
  const auto append = [](std::string* text, DataType type) { AppendName(*text, type); };
  return Text("(", absl::StrJoin(types, ", ", append), ")");
}

// The function of a subgraph that is to take the operator's inputs from `first_input` on.
const Function& Callee(const Operator& op, int subgraph, int first_input,
                       bool is_condition = false) {
  const Function& function = op.subgraph.translation.FunctionOf(subgraph, is_condition);
  std::vector<DataType> arguments, results;
  for (int i = first_input; i < op.num_inputs(); ++i) arguments.push_back(op.input(i).type);
  for (int i = 0; i < op.num_outputs(); ++i) results.push_back(op.output(i).type);
  if (is_condition) results = {DT_BOOL};
  if (function.argument_types != arguments || function.result_types != results) {
    Refuse("subgraph ", subgraph, " must take ", TypeList(arguments), " and give ",
           TypeList(results), ", but it takes ", TypeList(function.argument_types), " and gives ",
           TypeList(function.result_types));
  }
  return function;
}

void FinishCall(const Operator& op, Value call, const Function& first, const Function& second) {
  if (first.writes || second.writes) {
    op.graph.NoteWrite(call);
  } else if (first.reads || second.reads) {
    op.graph.NoteRead(call);
  }
  op.SetAllStored(call);
}

void If(const Operator& op) {
  const auto& options = op.options<schema::IfOptions>();
  const Function& then = Callee(op, options.then_subgraph(), 1);
  const Function& otherwise = Callee(op, options.else_subgraph(), 1);
  std::vector<Value> inputs = op.AllStored(1);
  inputs.insert(inputs.begin(), op.StoredScalar(0));
  const Value call = op.graph.Add("If", inputs,
                                  {{"then_branch", FunctionName{then.name}},
                                   {"else_branch", FunctionName{otherwise.name}},
                                   {"Tout", then.result_types}});
  FinishCall(op, call, then, otherwise);
}

void While(const Operator& op) {
  const auto& options = op.options<schema::WhileOptions>();
  const Function& condition = Callee(op, options.cond_subgraph(), 0, true);
  const Function& body = Callee(op, options.body_subgraph(), 0);
  const Value call =
      op.graph.Add("While", op.AllStored(),
                   {{"cond", FunctionName{condition.name}}, {"body", FunctionName{body.name}}});
  FinishCall(op, call, condition, body);
}

// An operator that a subgraph spells out in simpler ones.
void Composite(const Operator& op) {
  const auto* options = op.table.more_options_as_StableHLOCompositeOptions();
  if (!options) Refuse("its options are missing");
  const Function& function = Callee(op, options->subgraph(), 0);
  const Value call =
      op.graph.Add("StatefulPartitionedCall", op.AllStored(),
                   {{"f", FunctionName{function.name}}, {"Tout", function.result_types}});
  FinishCall(op, call, function, function);
}

void CallOnce(const Operator& op) {
  op.subgraph.translation.RunOnce(op.options<schema::CallOnceOptions>().subgraph());
}

void VarHandle(const Operator& op) {
  const auto& options = op.options<schema::VarHandleOptions>();
  const DataType type = op.subgraph.translation.VariableType(options);
  // The ops allow only some characters in a container's name, and give an empty name a meaning.
  const std::string name = Text("variable_", absl::BytesToHexString(View(options.container())), "/",
                                View(options.shared_name()));
  const PartialShape any_shape;
  op.SetStored(op.graph.Add("VarHandleOp", {},
                            {{"dtype", type}, {"shape", &any_shape}, {"shared_name", name}}));
}

void ReadVariable(const Operator& op) {
  const FileTensor& output = op.output();
  const Value read = op.graph.Add("ReadVariableOp", {op.Stored(0)}, {{"dtype", output.type}});
  op.graph.NoteRead(read);
  // With the shape known, what follows is planned before the run.
  if (output.shape.rank() == 0 && !output.table->has_rank()) return op.SetStored(read);
  op.SetStored(op.graph.Add("EnsureShape", {read}, {{"shape", &output.shape}}));
}

void Write(const Operator& op) { op.graph.NoteWrite(op.graph.Add(op.op, op.AllStored())); }

void Hashtable(const Operator& op) {
  const auto& options = op.options<schema::HashtableOptions>();
  op.SetStored(op.graph.Add("HashTableV2", {},
                            {{"key_dtype", DataTypeOf(options.key_type())},
                             {"value_dtype", DataTypeOf(options.value_type())},
                             {"shared_name", Text("table_", options.id())}}));
}

void HashtableFind(const Operator& op) {
  const Value found = op.graph.Add(op.op, {op.Stored(0), op.Stored(1), op.StoredScalar(2)});
  op.graph.NoteRead(found);
  op.SetStored(found);
}

void HashtableSize(const Operator& op) {
  const Value size = op.graph.Add(op.op, {op.Stored(0)});
  op.graph.NoteRead(size);
  op.SetStored(op.graph.Reshape(size, {1}));
}

void Random(const Operator& op) {
  const auto& options = op.options<schema::RandomOptions>();
  const bool draws_classes = op.op == "Multinomial";
  std::vector<Value> inputs = {op.Stored(0)};
  if (draws_classes) inputs.push_back(op.StoredScalar(1));
  op.SetStored(op.graph.Add(op.op, inputs,
                            {{draws_classes ? "output_dtype" : "dtype", op.output().type},
                             {"seed", options.seed()},
                             {"seed2", options.seed2()}}));
}

using enum Builtin;

constexpr Rule kRules[] = {
    {IF, If},
    {WHILE, While},
    {STABLEHLO_COMPOSITE, Composite},
    {CALL_ONCE, CallOnce},
    {VAR_HANDLE, VarHandle},
    {READ_VARIABLE, ReadVariable},
    {ASSIGN_VARIABLE, Write, "AssignVariableOp"},
    {HASHTABLE, Hashtable},
    {HASHTABLE_IMPORT, Write, "LookupTableImportV2"},
    {HASHTABLE_FIND, HashtableFind, "LookupTableFindV2"},
    {HASHTABLE_SIZE, HashtableSize, "LookupTableSizeV2"},
    {MULTINOMIAL, Random, "Multinomial"},
    {RANDOM_STANDARD_NORMAL, Random, "RandomStandardNormal"},
    {RANDOM_UNIFORM, Random, "RandomUniform"},
};

}  // namespace

Rules ControlRules() { return kRules; }

}  // namespace runnel::internal::tflite
