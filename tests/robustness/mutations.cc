#include "tests/robustness/mutations.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/robustness/examples.h"

namespace runnel::robustness {
namespace {

using internal::IsHandle;
using internal::IsIndex;
using internal::Text;

// Each of these returns false if the trial has nothing for it to change.
using Mutation = bool (*)(Trial&, Dice&);

const OpSchema& SubjectSchema(const Trial& trial) {
  return *GlobalOpRegistry().Find(trial.subject().op);
}

// Null if there is none. The subject's own inputs, and integers, are likelier.
Tensor* PickTensor(Trial& trial, Dice& dice) {
  std::vector<Tensor*> tensors;
  for (TrialNode& node : trial.nodes) {
    if (!node.is_given()) continue;
    const bool is_input = std::ranges::count(trial.subject().inputs, node.name) > 0;
    tensors.insert(tensors.end(), (is_input ? 4 : 1) * (IsIndex(node.value.dtype()) ? 2 : 1),
                   &node.value);
  }
  return tensors.empty() ? nullptr : dice.Among(tensors);
}

bool ChangeElements(Trial& trial, Dice& dice) {
  Tensor* tensor = PickTensor(trial, dice);
  if (!tensor || tensor->NumElements() == 0) return false;
  *tensor = WithOddElements(*tensor, dice);
  return true;
}

bool ChangeOneShape(Trial& trial, Dice& dice) {
  Tensor* tensor = PickTensor(trial, dice);
  if (!tensor) return false;
  Dims sizes = tensor->shape().dim_sizes();
  switch (dice.Below(sizes.empty() ? 3 : 8)) {
    case 0:
      sizes.insert(sizes.begin() + dice.Below(sizes.size() + 1), SmallSize(dice));
      break;
    case 1:
      sizes.resize(dice.Pick({0, 1, 2, 9, kMaxRank}), 1);
      break;
    case 2:
      sizes = dice.Pick<Dims>({{0}, {0, HugeSize(dice)}, {HugeSize(dice), 0}});
      break;
    case 3:
      sizes.erase(sizes.begin() + dice.Below(sizes.size()));
      break;
    case 4:
      dice.Among(sizes) += dice.Pick({-1, 1});
      break;
    case 5:
      dice.Among(sizes) = HugeSize(dice);
      dice.Among(sizes) = 0;
      break;
    default:
      dice.Among(sizes) = SmallSize(dice);
  }
  *tensor = Resized(*tensor, sizes);
  return true;
}

// Changes the shapes of all tensors and in all attrs alike, so that they may still agree. With
// `in_values`, also the short integer vectors that may be shapes.
void ChangeShapes(Trial& trial, bool in_values, const std::function<void(Dims&)>& change) {
  for (TrialNode& node : trial.nodes) {
    if (node.is_given()) {
      Tensor& value = node.value;
      const bool is_shape =
          in_values && IsIndex(value.dtype()) && value.dims() == 1 && value.NumElements() <= 5;
      Dims sizes = is_shape ? internal::ReadInts(value) : value.shape().dim_sizes();
      change(sizes);
      value = is_shape ? internal::MakeInts(value.dtype(), TensorShape({std::ssize(sizes)}), sizes)
                       : Resized(value, sizes);
    }
    for (const auto& [name, attr] : AttrMap(node.attrs)) {
      if (attr.kind() != AttrKind::kShape || attr.Shape().unknown_rank()) continue;
      Dims sizes = attr.Shape().dim_sizes();
      change(sizes);
      node.attrs.Set(name, PartialShape(sizes));
    }
  }
}

// One dimension becomes small or empty. Or it becomes empty, and another huge.
bool ChangeSizesAlike(Trial& trial, Dice& dice) {
  const Tensor* tensor = PickTensor(trial, dice);
  if (!tensor || tensor->dims() == 0) return false;
  const Dims model = tensor->shape().dim_sizes();
  std::map<int64_t, int64_t> new_sizes;  // By axis of the model.
  if (model.size() > 1 && !dice.OneIn(3)) {
    const int64_t empty = dice.Below(model.size());
    new_sizes[empty] = 0;
    new_sizes[(empty + 1 + dice.Below(model.size() - 1)) % model.size()] = HugeSize(dice);
  } else {
    const int64_t size = SmallSize(dice);
    new_sizes[dice.Below(model.size())] = size;
  }
  const bool by_place = dice.OneIn(2);
  ChangeShapes(trial, dice.OneIn(2), [&](Dims& sizes) {
    const Dims old = sizes;
    for (const auto& [axis, size] : new_sizes) {
      for (int64_t i = 0; i < std::ssize(old); ++i) {
        const bool in_place = i == axis || !by_place || old.size() != model.size();
        if (old[i] == model[axis] && in_place) sizes[i] = size;
      }
    }
  });
  return true;
}

bool AddDimensionsAlike(Trial& trial, Dice& dice) {
  const Tensor* tensor = PickTensor(trial, dice);
  if (!tensor) return false;
  const size_t least_rank = tensor->dims();
  const Dims added =
      dice.Pick<Dims>({{0}, {1}, {2}, {0, HugeSize(dice)}, {HugeSize(dice), 0}, Dims(7, 1)});
  const bool in_front = dice.OneIn(2);
  ChangeShapes(trial, false, [&](Dims& sizes) {
    if (sizes.size() < least_rank) return;
    sizes.insert(in_front ? sizes.begin() : sizes.end(), added.begin(), added.end());
  });
  return true;
}

bool ChangeAttr(Trial& trial, Dice& dice) {
  TrialNode& node = dice.OneIn(6) ? dice.Among(trial.nodes) : trial.subject();
  const OpSchema* schema = GlobalOpRegistry().Find(node.op);
  if (node.is_given() || !schema || schema->attrs.empty()) return false;
  const internal::AttrSchema& attr = dice.Among(schema->attrs);
  // Alone, another type is nearly always refused at once.
  if (attr.kind == AttrKind::kType && !dice.OneIn(4)) return false;
  const Attribute* old = node.attrs.Find(attr.name);
  node.attrs.Set(attr.name, OddAttr(attr, old ? *old : attr.default_value, dice));
  return true;
}

bool ChangeOneType(Trial& trial, Dice& dice) {
  Tensor* tensor = PickTensor(trial, dice);
  if (tensor) *tensor = Converted(*tensor, AnyType(dice));
  return tensor != nullptr;
}

// A type attr changes, with the inputs that it governs, or with all of that type in the graph.
bool ChangeTypesAlike(Trial& trial, Dice& dice) {
  const OpSchema& schema = SubjectSchema(trial);
  if (schema.attrs.empty() || trial.subject().is_given()) return false;
  const internal::AttrSchema& attr = dice.Among(schema.attrs);
  if (attr.kind != AttrKind::kType) return false;
  const DataType old = trial.subject().attrs[attr.name].Type(), type = TypeFor(attr, dice);
  trial.subject().attrs.Set(attr.name, type);
  const std::vector<const internal::ArgSchema*> args = InputArgs(trial.subject());
  for (size_t i = 0; i < args.size(); ++i) {
    TrialNode* input = trial.Find(trial.subject().inputs[i]);
    if (!input || !input->is_given() || args[i]->type_attr != attr.name) continue;
    input->value = Converted(input->value, type);
  }
  if (trial.readers.empty() || dice.OneIn(3)) return true;
  for (TrialNode& node : trial.nodes) {
    if (node.is_given() && node.value.dtype() == old) node.value = Converted(node.value, type);
    for (const auto& [name, value] : AttrMap(node.attrs)) {
      if (value == Attribute(old)) node.attrs.Set(name, type);
    }
  }
  return true;
}

// The lists of one length lose or gain a tensor. Without any, two inputs change places.
bool ChangeInputs(Trial& trial, Dice& dice) {
  TrialNode& subject = trial.subject();
  const std::vector<const internal::ArgSchema*> args = InputArgs(subject);
  if (args.empty()) return false;
  const std::string& length = dice.Among(args)->number_attr;
  if (length.empty()) {
    std::string& first = dice.Among(subject.inputs);
    std::swap(first, dice.Among(subject.inputs));
    return args.size() > 1;
  }
  const bool grows = dice.OneIn(2);
  int64_t count = 0;
  for (int64_t i = std::ssize(args) - 1; i >= 0; --i) {
    if (args[i]->number_attr != length || (i > 0 && args[i - 1] == args[i])) continue;
    const auto place = subject.inputs.begin() + i;
    grows ? subject.inputs.insert(place, std::string(*place)) : subject.inputs.erase(place);
    count = std::ranges::count(args, args[i]);
  }
  subject.attrs.Set(length, count + (grows ? 1 : -1));
  return true;
}

// An input comes from any op that makes a resource, a variant or a reference.
bool ChangeProducer(Trial& trial, Dice& dice) {
  const std::vector<const internal::ArgSchema*> args = InputArgs(trial.subject());
  if (args.empty()) return false;
  const int64_t index = dice.Below(args.size());
  const internal::ArgSchema& arg = *args[index];
  const bool wants_state = arg.is_ref || IsHandle(arg.type);
  if (!wants_state && (arg.type_attr.empty() || !dice.OneIn(4))) return false;
  static const auto& ops = *new std::vector<const OpSchema*>(GlobalOpRegistry().List());
  std::vector<const OpSchema*> producers;
  for (const OpSchema* op : ops) {
    if (op->outputs.empty() || op->traits.structural) continue;
    const internal::ArgSchema& made = op->outputs[0];
    if (arg.is_ref ? made.is_ref : IsHandle(made.type) && (!wants_state || made.type == arg.type)) {
      producers.push_back(op);
    }
  }
  const OpSchema& producer = *dice.Among(producers);
  Trial other = ExampleOf(producer, dice);
  if (other.has_control_flow) return false;
  const std::string prefix = Text("other", trial.nodes.size(), "/");
  trial.subject().inputs[index] = prefix + other.subject().name;
  if (!wants_state) trial.subject().attrs.Set(arg.type_attr, producer.outputs[0].type);
  for (const std::string& init : other.inits) trial.inits.push_back(prefix + init);
  for (TrialNode& node : other.nodes) {
    node.name.insert(0, prefix);
    for (std::string& input : node.inputs) input.insert(0, prefix);
    for (std::string& input : node.control_inputs) input.insert(1, prefix);
    trial.nodes.push_back(std::move(node));
  }
  return true;
}

void ChooseSupplies(Trial& trial, Dice& dice) {
  const int64_t fed_in_four = dice.Pick({0, 2, 2, 4});
  for (TrialNode& node : trial.nodes) {
    // A constant with a control input lies in a branch or a loop, where nothing can be fed.
    if (!node.is_given() || !node.control_inputs.empty() || dice.Below(4) >= fed_in_four) continue;
    const Tensor& value = node.value;
    const bool can_pack = IsIndex(value.dtype()) && value.dims() == 1 && value.NumElements() > 1 &&
                          value.NumElements() <= 8;
    node.supply = can_pack && dice.OneIn(3) ? Supply::kPacked : Supply::kFed;
    node.declared = value.shape();
    if (dice.OneIn(2)) node.declared = Blurred(node.declared, dice);
  }
}

}  // namespace

void Mutate(Trial& trial, Dice& dice) {
  static constexpr Mutation kMutations[] = {
      ChangeElements,   ChangeElements,     ChangeElements,   ChangeElements,   ChangeElements,
      ChangeOneShape,   ChangeOneShape,     ChangeSizesAlike, ChangeSizesAlike, ChangeSizesAlike,
      ChangeSizesAlike, AddDimensionsAlike, ChangeAttr,       ChangeAttr,       ChangeAttr,
      ChangeAttr,       ChangeAttr,         ChangeTypesAlike, ChangeTypesAlike, ChangeTypesAlike,
      ChangeOneType,    ChangeInputs,       ChangeProducer,   ChangeProducer};
  constexpr int kMaxAttempts = 32;  // NoOp has nothing to change.
  int wanted = dice.Pick({1, 1, 1, 2, 2, 3});
  for (int i = 0; i < kMaxAttempts && wanted > 0; ++i)
    wanted -= dice.Among(kMutations)(trial, dice);
  ChooseSupplies(trial, dice);
  trial.options.optimize = dice.OneIn(2);
  trial.options.num_threads = dice.OneIn(16) ? 2 : 1;
}

}  // namespace runnel::robustness
