#include "runnel/ops/kernel/resource.h"

#include "runnel/graph/variable_node.h"
#include "runnel/ops/kernel/session_state.h"

namespace runnel::internal {
namespace {

constexpr char kDefaultContainer[] = "localhost";

}  // namespace

Kernel ResourceHandle(KernelSetup& s, absl::string_view kind,
                      absl::FunctionRef<Handle(std::string name)> make) {
  const std::string& shared_name = s.attr("shared_name").String();
  const Attribute* by_node_name = s.attrs().Find("use_node_name_sharing");
  const bool is_private = shared_name == kAnonymousName ||
                          (shared_name.empty() && by_node_name && !by_node_name->Bool());
  const std::string& name = is_private || shared_name.empty() ? s.node_name() : shared_name;
  std::string container = s.attr("container").String();
  if (container.empty()) container = kDefaultContainer;

  const std::string key =
      Text(is_private ? "private " : "", kind, container.size(), ":", container, name);
  const auto create = [&] { return make(name); };
  Handle resource = s.session() ? s.session()->resources.Get(key, create) : create();
  s.UseTensors();
  s.set_flops(1);
  return [handle = MakeHandle(DT_RESOURCE, std::move(resource))](KernelContext& c) {
    return c.set_output(0, handle);
  };
}

KernelFactory::Function OnHandles(KernelFactory::Function factory) {
  return [factory = std::move(factory)](KernelSetup& s) -> absl::StatusOr<Kernel> {
    for (const ArgSchema& arg : s.schema().inputs) {
      if (!arg.is_ref) continue;
      return InvalidArgument("input ", arg.name, " must be a variable or a table, not a value");
    }
    return factory(s);
  };
}

}  // namespace runnel::internal
