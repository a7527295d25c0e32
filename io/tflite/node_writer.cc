#include "runnel/io/tflite/node_writer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runnel/graph/graphdef/versions.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal::tflite {
namespace {

// About what a NodeDef with a few attrs takes.
constexpr size_t kBytesOfNode = 512;
constexpr size_t kMaxBytesOfSharedConstant = 32;
// The converter joins the names of all the nodes that it fused, which can make thousands of bytes.
constexpr size_t kMaxScopeBytes = 80;

struct AttrSetter {
  void operator()(bool value) { attr.set_b(value); }
  void operator()(int64_t value) { attr.set_i(value); }
  void operator()(float value) { attr.set_f(value); }
  void operator()(DataType value) { attr.set_type(value); }
  void operator()(absl::string_view value) { attr.set_s(value.data(), value.size()); }
  void operator()(Ints values) { list().mutable_i()->Add(values.begin(), values.end()); }
  void operator()(absl::Span<const float> values) {
    list().mutable_f()->Add(values.begin(), values.end());
  }
  void operator()(absl::Span<const DataType> values) {
    list().mutable_type()->Add(values.begin(), values.end());
  }
  void operator()(const PartialShape* shape) { shape->AsProto(attr.mutable_shape()); }
  void operator()(FunctionName function) {
    attr.mutable_func()->set_name(std::string(function.name));
  }
  AttrValue::ListValue& list() { return *attr.mutable_list(); }

  AttrValue& attr;
};

[[gnu::noinline]] AttrValue& MutableAttr(PendingNode& node, const std::string& name) {
  return (*node.def->mutable_attr())[name];
}

[[gnu::noinline]] const AttrValue* FindAttr(const PendingNode& node, const std::string& name) {
  const auto found = node.def->attr().find(name);
  return found == node.def->attr().end() ? nullptr : &found->second;
}

int64_t Length(const PendingNode& node, const ArgSchema& arg) {
  if (!arg.is_list()) return 1;
  const bool is_counted = !arg.number_attr.empty();
  const AttrValue* attr = FindAttr(node, is_counted ? arg.number_attr : arg.type_list_attr);
  return !attr ? -1 : is_counted ? std::max<int64_t>(attr->i(), 0) : attr->list().type_size();
}

// The argument that holds output `port`, which becomes an index into it. Null if there is none.
const ArgSchema* FindOutput(const PendingNode& node, int64_t& port) {
  for (const ArgSchema& arg : node.schema->outputs) {
    const int64_t length = std::max<int64_t>(Length(node, arg), 0);
    if (port < length) return &arg;
    port -= length;
  }
  return nullptr;
}

DataType OutputType(const PendingNode& node, int64_t port) {
  const ArgSchema* arg = FindOutput(node, port);
  if (!arg) return DT_INVALID;
  if (arg->type != DT_INVALID) return arg->type;
  if (!arg->type_list_attr.empty()) return FindAttr(node, arg->type_list_attr)->list().type(port);
  const AttrValue* attr = FindAttr(node, arg->type_attr);
  return attr ? attr->type() : node.schema->FindAttr(arg->type_attr)->default_value.Type();
}

std::string NodeName(absl::string_view tensor_name) {
  absl::ConsumeSuffix(&tensor_name, ":0");
  std::string name(tensor_name);
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '/' && c != '.' && c != '-'; },
      '_');
  return !name.empty() && absl::ascii_isalnum(name[0]) ? name : "tensor" + name;
}

absl::string_view Shortened(absl::string_view name) {
  name = name.substr(0, kMaxScopeBytes);
  return name.substr(0, name.find(';'));
}

std::string InputName(Value x, bool in_function) {
  const PendingNode& node = *x.node;
  if (!in_function) return x.port == 0 ? node.name : NodeWriter::TensorName(x);
  if (!node.schema) return node.name;
  int64_t index = x.port;
  const std::string& arg = FindOutput(node, index)->name;
  return Text(node.name, ":", arg, ":", index);
}

}  // namespace

PendingNode& NodeWriter::NewNode(absl::string_view op, Values inputs) {
  allowance_.Spend(1, kBytesOfNode + inputs.size() * 2 * kMaxScopeBytes);
  const OpSchema* schema = registry_.Find(op);
  if (!schema || schema->is_internal()) RefuseAsUnsupported("Runnel has no op ", op);
  PendingNode& node = nodes_.emplace_back();
  node.writer = this;
  node.schema = schema;
  node.name = absl::StrCat(scope_, op);
  node.def = std::make_unique<NodeDef>();
  node.def->set_op(schema->name);
  for (const Value& input : inputs) node.inputs.push_back(Capture(input));
  return node;
}

Value NodeWriter::Complete(PendingNode& node) {
  const std::vector<ArgSchema>& args = node.schema->inputs;
  Values rest = node.inputs;
  for (size_t i = 0; i < args.size(); ++i) {
    const ArgSchema& arg = args[i];
    int64_t length = Length(node, arg);
    if (length < 0) {  // The list takes what the arguments after it leave.
      length = std::max<int64_t>(std::ssize(rest) - (args.size() - i - 1), 0);
      if (!arg.number_attr.empty()) MutableAttr(node, arg.number_attr).set_i(length);
      if (!arg.type_list_attr.empty()) {
        auto& types = *MutableAttr(node, arg.type_list_attr).mutable_list();
        for (const Value& input : rest.first(length)) types.add_type(input.type);
      }
    }
    if (length > std::ssize(rest)) Refuse(node.schema->name, " lacks its input ", arg.name);
    for (const Value& input : rest.first(length)) {
      DataType wanted = arg.type;
      if (!arg.type_attr.empty()) {
        AttrValue& attr = MutableAttr(node, arg.type_attr);
        if (!attr.has_type()) attr.set_type(input.type);
        wanted = attr.type();
      }
      if (wanted == DT_INVALID || wanted == input.type) continue;
      Refuse("input ", arg.name, " of ", node.schema->name, " must be ", wanted, ", got ",
             input.type);
    }
    rest.remove_prefix(length);
  }
  if (!rest.empty()) Refuse(node.schema->name, " is given ", rest.size(), " inputs too many");
  return {&node, 0, OutputType(node, 0)};
}

Value NodeWriter::Add(absl::string_view op, Values inputs, std::initializer_list<Attr> attrs) {
  PendingNode& node = NewNode(op, inputs);
  for (const Attr& attr : attrs) std::visit(AttrSetter{MutableAttr(node, attr.name)}, attr.value);
  return Complete(node);
}

Value NodeWriter::Add(NodeDef def, Values inputs) {
  PendingNode& node = NewNode(def.op(), inputs);
  node.def->mutable_attr()->swap(*def.mutable_attr());
  return Complete(node);
}

Value NodeWriter::Output(Value first, int64_t port) {
  const DataType type = OutputType(*first.node, port);
  if (type == DT_INVALID) Refuse(first.node->schema->name, " has no output ", port);
  return {first.node, static_cast<int>(port), type};
}

Value NodeWriter::Const(TensorProto tensor) {
  const Value value = Add("Const", {}, {{"dtype", tensor.dtype()}});
  MutableAttr(*value.node, "value").mutable_tensor()->Swap(&tensor);
  return value;
}

Value NodeWriter::Const(DataType type, Ints shape, std::string bytes) {
  TensorProto tensor;
  tensor.set_dtype(type);
  PartialShape(shape).AsProto(tensor.mutable_tensor_shape());
  tensor.set_tensor_content(std::move(bytes));
  return Const(std::move(tensor));
}

Value NodeWriter::SharedConst(DataType type, Ints shape, absl::string_view bytes) {
  if (bytes.size() > kMaxBytesOfSharedConstant) return Const(type, shape, std::string(bytes));
  const char kind[] = {static_cast<char>(type), static_cast<char>(shape.size())};
  Value& value = small_constants_[absl::StrCat(absl::string_view(kind, sizeof kind), bytes)];
  if (!value) value = Const(type, shape, std::string(bytes));
  return value;
}

Value NodeWriter::Scalar(DataType type, double value) {
  const auto of = [&](auto number) {
    return SharedConst(type, {}, {reinterpret_cast<const char*>(&number), sizeof number});
  };
  if (type == DT_FLOAT) return of(static_cast<float>(value));
  if (type == DT_DOUBLE) return of(value);
  if (!DataTypeIsInteger(type)) return Cast(Float(static_cast<float>(value)), type);
  // The low bytes come first.
  const auto whole = static_cast<int64_t>(value);
  return SharedConst(
      type, {}, {reinterpret_cast<const char*>(&whole), static_cast<size_t>(DataTypeSize(type))});
}

Value NodeWriter::IntList(Ints values) {
  const std::vector<int32_t> narrow(values.begin(), values.end());
  return SharedConst(DT_INT32, {std::ssize(narrow)},
                     {reinterpret_cast<const char*>(narrow.data()), 4 * narrow.size()});
}

Value NodeWriter::Cast(Value x, DataType type) {
  return x.type == type ? x : Add("Cast", {x}, {{"DstT", type}});
}

Value NodeWriter::Clip(Value x, double low, double high) {
  return Add("ClipByValue", {x, Scalar(x.type, low), Scalar(x.type, high)});
}

Value NodeWriter::Concat(Values parts, int axis) {
  if (parts.size() == 1) return parts[0];
  std::vector<Value> inputs(parts.begin(), parts.end());
  inputs.push_back(Int(axis));
  return Add("ConcatV2", inputs);
}

Value NodeWriter::SliceLastAxis(Value x, int64_t begin, int64_t end) {
  return Add("StridedSlice", {x, IntList({0, begin}), IntList({0, end}), IntList({1, 1})},
             {{"ellipsis_mask", 1}, {"end_mask", end == 0 ? 2 : 0}});
}

void NodeWriter::NoteRead(Value node) {
  if (last_write_) node.node->waits.push_back(last_write_);
  reads_.push_back(node.node);
}

void NodeWriter::NoteWrite(Value node) {
  node.node->waits = std::exchange(reads_, {});
  if (last_write_) node.node->waits.push_back(last_write_);
  last_write_ = node.node;
}

Value NodeWriter::AfterWrites(Value x) {
  if (!last_write_) return x;
  const Value later = Add("Identity", {x});
  later.node->waits.push_back(last_write_);
  return later;
}

void NodeWriter::ForgetOrder() {
  last_write_ = nullptr;
  reads_.clear();
}

void NodeWriter::SetScope(absl::string_view scope) { scope_ = NodeName(Shortened(scope)) + "/"; }

bool NodeWriter::Name(Value x, absl::string_view name, Claim claim) {
  PendingNode& node = *x.node;
  if (x.port != 0 || !node.schema || node.claim_to_name >= claim) return false;
  node.claim_to_name = claim;
  node.name = NodeName(claim == kInputOrOutputName ? name : Shortened(name));
  return true;
}

Value NodeWriter::AddArgument(DataType type) {
  allowance_.Spend(1, kBytesOfNode);
  PendingNode& node = nodes_.emplace_back();
  node.writer = this;
  node.name = Text("argument_", arguments_.size());
  node.claim_to_name = kInputOrOutputName;
  return arguments_.emplace_back(Value{&node, 0, type});
}

Value NodeWriter::Capture(Value x) {
  if (x.type == DT_INVALID) Refuse("an input is missing");
  if (x.node->writer == this) return x;
  const auto found = std::ranges::find(captured_, x);
  if (found != captured_.end()) return arguments_.end()[found - captured_.end()];
  captured_.push_back(x);
  return AddArgument(x.type);
}

void NodeWriter::SettleNames() {
  HashMap<absl::string_view, int> uses;
  uses.reserve(nodes_.size());
  for (const Claim claim : {kInputOrOutputName, kTensorName, kOwnName}) {
    for (PendingNode& node : nodes_) {
      if (node.claim_to_name != claim) continue;
      const auto [first, is_new] = uses.try_emplace(node.name, 0);
      if (is_new) continue;
      const absl::string_view stem = first->first;
      int& count = first->second;
      do {
        node.name = absl::StrCat(stem, "_", ++count);
      } while (!uses.try_emplace(node.name, 0).second);
    }
  }
}

void NodeWriter::MoveNodes(bool in_function, google::protobuf::RepeatedPtrField<NodeDef>& nodes) {
  for (PendingNode& node : nodes_) {
    if (!node.schema) continue;
    node.def->set_name(node.name);
    for (const Value& input : node.inputs) {
      allowance_.Spend(input.node->name.size());
      node.def->add_input(InputName(input, in_function));
    }
    for (const PendingNode* wait : node.waits) node.def->add_input("^" + wait->name);
  }
  for (PendingNode& node : nodes_) {
    if (node.schema) nodes.AddAllocated(node.def.release());
  }
}

void NodeWriter::WriteGraph(GraphDef& graph) {
  SettleNames();
  MoveNodes(false, *graph.mutable_node());
  graph.mutable_versions()->set_producer(kGraphDefVersion);
}

void NodeWriter::WriteFunction(absl::string_view name, Values results, FunctionDef& function) {
  SettleNames();
  OpDef& signature = *function.mutable_signature();
  signature.set_name(std::string(name));
  signature.set_is_stateful(std::ranges::any_of(
      nodes_, [](const PendingNode& node) { return node.schema && node.schema->traits.stateful; }));
  for (const Value& argument : arguments_) {
    OpDef::ArgDef& arg = *signature.add_input_arg();
    arg.set_name(argument.node->name);
    arg.set_type(argument.type);
  }
  for (const Value& result : results) {
    OpDef::ArgDef& arg = *signature.add_output_arg();
    arg.set_name(Text("result_", signature.output_arg_size() - 1));
    arg.set_type(result.type);
    (*function.mutable_ret())[arg.name()] = InputName(result, true);
  }
  if (last_write_) {
    signature.add_control_output("writes");
    (*function.mutable_control_ret())["writes"] = last_write_->name;
  }
  MoveNodes(true, *function.mutable_node_def());
}

std::string NodeWriter::TensorName(Value x) { return absl::StrCat(x.node->name, ":", x.port); }

}  // namespace runnel::internal::tflite
