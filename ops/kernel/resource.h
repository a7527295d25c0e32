// What variables and tables have in common: a session keeps them by name, and ops take them by
// handle, whether the signature says `resource` or `Ref`.
#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/tensor/handle.h"

namespace runnel::internal {

class Resource : public Object {
 public:
  // Lets go of the contents. Returns whether there were any.
  virtual bool Clear() = 0;
};

// The kernel of an op that gives the session's resource of this `kind`, by the node's container and
// shared name. `make` is told what messages should call the resource, on its first use.
Kernel ResourceHandle(KernelSetup& s, absl::string_view kind,
                      absl::FunctionRef<Handle(std::string name)> make);

// `factory`, for an op with a Ref input. It refuses a node whose input has not become a handle.
KernelFactory::Function OnHandles(KernelFactory::Function factory);

// As ObjectAs. The kernel need not use tensors, so its other inputs can stay in the arena.
template <typename T>
absl::StatusOr<T*> ResourceInput(const KernelContext& c, int input) {
  const Handle& handle = *c.input<Handle>(input);
  if (T* resource = dynamic_cast<T*>(handle.get())) return resource;
  return WrongObject(MakeHandle(DT_RESOURCE, handle), T::kKind);
}

}  // namespace runnel::internal
