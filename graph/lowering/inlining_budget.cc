#include "runnel/graph/lowering/inlining_budget.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runnel/graph/functions/function_library.h"

namespace runnel::internal {
namespace {

constexpr int64_t kMaxNodes = 1 << 20;
// Each copy of a function has its own constants. After the first, they count as nodes too.
constexpr int64_t kBytesPerNode = 1024;
constexpr int64_t kMaxParts = 1 << 22;

}  // namespace

absl::Status NestedTooDeep() {
  return InvalidArgument("calls, branches and loops are nested more than ", kMaxNesting, " deep");
}

absl::Status InliningBudget::Spend(const std::string& function) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t size, InlinedSize(function));
  if ((spent_ += size) <= kMaxNodes) return absl::OkStatus();
  return InvalidArgument("with every call inlined, the functions have more than ", kMaxNodes,
                         " nodes");
}

absl::Status InliningBudget::SpendParts(int64_t count) {
  if ((parts_ += count) <= kMaxParts) return absl::OkStatus();
  return InvalidArgument("calls, branches and loops unfold to more than ", kMaxParts,
                         " nodes, edges and outputs");
}

absl::StatusOr<int64_t> InliningBudget::InlinedSize(const std::string& name) {
  const FunctionDef* function = LibraryOf(graph_).Find(name);
  if (!function) return 0;
  if (const auto known = sizes_.find(name); known != sizes_.end()) return known->second;
  if (std::ranges::count(callers_, name) > 0) {
    return InvalidArgument("function \"", name, "\" is recursive, which is not supported: ",
                           absl::StrJoin(callers_, " -> "), " -> ", name);
  }
  if (callers_.size() >= kMaxNesting) return NestedTooDeep();
  callers_.push_back(name);
  int64_t size = 1 + function->signature().input_arg_size() +
                 function->signature().output_arg_size() + function->node_def_size();
  const int64_t weight = static_cast<int64_t>(function->ByteSizeLong()) / kBytesPerNode;
  size += weight;
  spent_ -= weight;
  for (const NodeDef& node : function->node_def()) {
    std::vector<const std::string*> callees;
    if (!graph_.registry().Find(node.op())) callees.push_back(&node.op());
    for (const auto& [key, attr] : node.attr()) {
      if (key.starts_with('_')) continue;  // A note, such as the name of a gradient.
      if (attr.has_func()) callees.push_back(&attr.func().name());
      for (const NameAttrList& callee : attr.list().func()) callees.push_back(&callee.name());
    }
    for (const std::string* callee : callees) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t more, InlinedSize(*callee));
      size = std::min(size + more, kMaxNodes * kMaxNodes);
    }
  }
  callers_.pop_back();
  return sizes_[name] = size;
}

}  // namespace runnel::internal
