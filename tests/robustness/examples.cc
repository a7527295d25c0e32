#include "runnel/tests/robustness/examples.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/conformance/recorded_case.h"

namespace runnel::robustness {
namespace {

using conformance::RecordedCase;
using internal::Text;

struct Use {
  const RecordedCase* recorded;
  const NodeDef* node;
  std::optional<Trial> trial;  // Made when it is first wanted.

  int graph_size() const { return recorded->graph.node_size(); }
};

std::map<std::string, std::vector<Use>> FindUses() {
  std::map<std::string, std::vector<Use>> uses;
  std::map<std::string, int> smallest;
  // Larger graphs are slower, and a change in one seldom reaches the node.
  const auto is_small = [&](const std::string& op, int size) {
    int& least = smallest.try_emplace(op, size).first->second;
    least = std::min(least, size);
    return size <= 2 * least + 4;
  };
  for (const std::string& family : conformance::FamilyNames()) {
    for (const RecordedCase& recorded : conformance::FamilyCases(family)) {
      if (recorded.is_refused()) continue;
      for (const NodeDef& node : recorded.graph.node()) {
        if (!is_small(node.op(), recorded.graph.node_size())) continue;
        uses[node.op()].push_back({&recorded, &node});
      }
    }
  }
  for (auto& [op, list] : uses) {
    std::erase_if(list,
                  [&](const Use& use) { return !is_small(use.node->op(), use.graph_size()); });
  }
  return uses;
}

TrialNode FromProto(const NodeDef& def) {
  TrialNode node{.name = def.name(), .op = def.op()};
  for (const std::string& input : def.input()) {
    (input.starts_with('^') ? node.control_inputs : node.inputs).push_back(input);
  }
  // A proto's map has another order in each process.
  const std::map<std::string, AttrValue> attrs(def.attr().begin(), def.attr().end());
  for (const auto& [name, value] : attrs) {
    node.attrs.Set(name, internal::AttributeFromProto(value).value_or(Attribute()));
  }
  return node;
}

// Puts their values in place of the subject's computed inputs, where they have any.
void GiveInputsDirectly(Trial& trial) {
  const std::vector<const internal::ArgSchema*> args = InputArgs(trial.subject());
  std::optional<Session> session;
  Session::NamedTensors feeds;
  for (size_t i = 0; i < args.size(); ++i) {
    const std::string input = trial.subject().inputs[i];
    if (args[i]->is_ref || internal::IsHandle(args[i]->type) || trial.Find(input)->is_given())
      continue;
    if (!session) {
      session.emplace(trial.options).Create(trial.ToGraphDef(feeds)).IgnoreError();
      for (const std::string& init : trial.inits)
        session->Run(feeds, {}, {init}, nullptr).IgnoreError();
    }
    std::vector<Tensor> values;
    if (!session->Run(feeds, {input}, {}, &values).ok() || internal::IsHandle(values[0].dtype()))
      continue;
    // The producer still runs first, since it may be a step in the making of the state.
    if (std::ranges::count(args, DT_RESOURCE, &internal::ArgSchema::type) > 0) {
      trial.subject().control_inputs.push_back("^" + trial.Find(input)->name);
    }
    trial.subject().inputs[i] = Text("given", i);
    trial.nodes.push_back({.name = Text("given", i), .value = values[0]});
  }
}

void DropUnneededNodes(Trial& trial) {
  std::vector<std::string> pending = trial.inits;
  pending.insert(pending.end(), trial.readers.begin(), trial.readers.end());
  pending.push_back(trial.subject().name);
  std::set<std::string> needed;
  while (!pending.empty()) {
    const TrialNode* node = trial.Find(pending.back());
    pending.pop_back();
    if (!node || !needed.insert(node->name).second) continue;
    pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    pending.insert(pending.end(), node->control_inputs.begin(), node->control_inputs.end());
  }
  std::erase_if(trial.nodes, [&](const TrialNode& node) { return !needed.contains(node.name); });
}

bool HasState(const OpSchema& op) {
  const auto is_state = [](const internal::ArgSchema& arg) {
    return arg.is_ref || internal::IsHandle(arg.type);
  };
  return std::ranges::any_of(op.inputs, is_state) || std::ranges::any_of(op.outputs, is_state);
}

Trial FromRecord(const OpSchema& op, const Use& use) {
  const RecordedCase& recorded = *use.recorded;
  Trial trial{.nodes = {FromProto(*use.node)},
              .library = &recorded.graph.library(),
              .inits = recorded.inits};
  for (const NodeDef& def : recorded.graph.node()) {
    const OpSchema* schema = GlobalOpRegistry().Find(def.op());
    trial.has_control_flow |= !schema || schema->traits.structural;
    if (&def == use.node) continue;
    TrialNode& node = trial.nodes.emplace_back(FromProto(def));
    if (def.op() == "Const") node.value = node.attrs["value"].TensorValue();
  }
  for (size_t i = 0; i < recorded.feeds.size(); ++i) {
    TrialNode& node = *trial.Find(recorded.feed_names[i]);
    node.value = recorded.feeds[i];
    node.inputs.clear();
  }
  std::erase(trial.inits, trial.subject().name);
  if (!trial.has_control_flow) GiveInputsDirectly(trial);
  if (trial.has_control_flow || HasState(op)) trial.readers = recorded.fetches;
  if (trial.readers.empty()) trial.inits.clear();
  DropUnneededNodes(trial);
  return trial;
}

Trial FromSignature(const OpSchema& op, Dice& dice) {
  Trial trial{.nodes = {{.name = "subject", .op = op.name}}};
  AttrMap attrs;
  for (const internal::AttrSchema& attr : op.attrs) {
    if (attr.default_value.kind() != AttrKind::kNone) {
      attrs.Set(attr.name, attr.default_value);
    } else if (attr.kind == AttrKind::kInt) {
      attrs.Set(attr.name, attr.minimum.value_or(0) + dice.Below(3));
    } else {
      attrs.Set(attr.name, OddAttr(attr, Attribute(), dice));
    }
  }
  const int64_t usual_rank = dice.Below(5), usual_size = 1 + dice.Below(3);
  for (const internal::ArgSchema& arg : op.inputs) {
    for (int64_t i = 0; i < internal::ArgLength(arg, attrs); ++i) {
      const Dims sizes(arg.is_parameter || dice.OneIn(3) ? dice.Below(2) : usual_rank, usual_size);
      const Tensor value = Converted(Tensor(1), internal::ArgType(arg, attrs, i));
      trial.nodes.push_back({.name = Text(arg.name, i), .value = Resized(value, sizes)});
      trial.subject().inputs.push_back(trial.nodes.back().name);
    }
  }
  trial.subject().attrs = attrs;
  return trial;
}

}  // namespace

Trial ExampleOf(const OpSchema& op, Dice& dice) {
  static auto& all_uses = *new std::map<std::string, std::vector<Use>>(FindUses());
  std::vector<Use>& uses = all_uses[op.name];
  if (uses.empty() || dice.OneIn(16)) return FromSignature(op, dice);
  Use& use = dice.Among(uses);
  if (!use.trial) use.trial = FromRecord(op, use);
  return *use.trial;
}

}  // namespace runnel::robustness
