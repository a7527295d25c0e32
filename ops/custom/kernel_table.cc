#include "runnel/ops/custom/kernel_table.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "runnel/base/errors.h"
#include "runnel/base/fork_gate.h"

namespace runnel::internal {
namespace {

struct Table {
  Mutex mutex;
  std::set<std::string> ops;
  std::multimap<std::string, std::pair<KernelRule, OpKernelMaker>> kernels;
};

Table& GlobalTable() {
  static Table* const table = new Table();
  return *table;
}

bool Serves(const KernelRule& rule, const AttrMap& attrs) {
  return rule.device == DEVICE_CPU && std::ranges::all_of(rule.types, [&](const auto& constraint) {
           const auto allowed = [&](DataType type) {
             return std::ranges::count(constraint.second, type) > 0;
           };
           const Attribute& value = attrs[constraint.first];
           if (value.Is(AttrKind::kTypeList)) return std::ranges::all_of(value.Types(), allowed);
           return allowed(value.Type());
         });
}

// " with T = float"
std::string TypeAttrsText(const AttrMap& attrs) {
  std::string text;
  for (const auto& [name, value] : attrs) {
    if (value.kind() != AttrKind::kType && value.kind() != AttrKind::kTypeList) continue;
    text += Text(text.empty() ? " with " : ", ", name, " = ", value);
  }
  return text;
}

absl::StatusOr<OpKernelMaker> FindMaker(const std::string& op, const AttrMap& attrs) {
  Table& table = GlobalTable();
  const std::lock_guard lock(table.mutex);
  std::vector<OpKernelMaker> makers;
  for (auto [entry, end] = table.kernels.equal_range(op); entry != end; ++entry) {
    if (Serves(entry->second.first, attrs)) makers.push_back(entry->second.second);
  }
  if (makers.size() == 1) return makers[0];
  if (makers.empty()) {
    return Error(absl::StatusCode::kNotFound, "no CPU kernel is registered for ", op,
                 TypeAttrsText(attrs));
  }
  return InvalidArgument(makers.size(), " kernels are registered for ", op, TypeAttrsText(attrs));
}

absl::Status Compute(OpKernel& kernel, KernelContext& c) {
  OpKernelContext context(kernel, c);
  kernel.Compute(&context);
  RUNNEL_RETURN_IF_ERROR(context.status());
  // The kernel may have assigned another tensor through the pointer that it was given.
  for (int i = 0; i < kernel.num_outputs(); ++i) {
    if (const Tensor* output = context.mutable_output(i)) {
      RUNNEL_RETURN_IF_ERROR(c.set_output(i, *output));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddUserOp(const std::string& name) {
  const std::lock_guard lock(GlobalTable().mutex);
  GlobalTable().ops.insert(name);
}

bool IsUserOp(const OpSchema& schema) {
  const std::lock_guard lock(GlobalTable().mutex);
  return GlobalTable().ops.contains(schema.name);
}

void AddUserKernel(KernelRule rule, OpKernelMaker make) {
  const std::lock_guard lock(GlobalTable().mutex);
  GlobalTable().kernels.emplace(rule.op, std::pair(rule, std::move(make)));
}

absl::StatusOr<std::shared_ptr<void>> MakeOpKernel(const std::string& node, const OpSchema& schema,
                                                   const AttrMap& attrs) {
  RUNNEL_ASSIGN_OR_RETURN(const OpKernelMaker make, FindMaker(schema.name, attrs));
  OpKernelConstruction construction(node, schema, attrs);
  std::shared_ptr<OpKernel> kernel = make(&construction);
  RUNNEL_RETURN_IF_ERROR(construction.status());
  return std::shared_ptr<void>(std::move(kernel));
}

absl::StatusOr<Kernel> UserKernel(KernelSetup& setup) {
  setup.UseTensors();
  RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<void> state, setup.NodeState([&] {
    return MakeOpKernel(setup.node_name(), setup.schema(), setup.attrs());
  }));
  return [kernel = std::static_pointer_cast<OpKernel>(state)](KernelContext& c) {
    return Compute(*kernel, c);
  };
}

}  // namespace runnel::internal
