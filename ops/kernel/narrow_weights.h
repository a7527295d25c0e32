// Lets a float layer take constant weights in half, bfloat16 or int8, and pack them without keeping
// a float copy.
#pragma once

#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {

// The float tensor that a layer's factory sees in place of its narrow weights. It lives only while
// the kernel is being made.
class WidenedWeights {
 public:
  // Allocates the tensor, but touches none of its pages.
  static absl::StatusOr<WidenedWeights> For(const Tensor& narrow);

  const Tensor& tensor() const { return wide_; }
  // Gives the tensor its elements, unless it has them.
  void Fill();

  // KernelSetup::Shared for that factory. The object is known by the narrow weights, so all plans
  // find it. The tensor is filled only if the object must be made.
  std::shared_ptr<const void> Shared(SessionState* session, absl::string_view key,
                                     absl::Span<const Tensor* const> sources,
                                     absl::FunctionRef<std::shared_ptr<const void>()> make);

 private:
  WidenedWeights(const Tensor& narrow, Tensor wide) : narrow_(narrow), wide_(std::move(wide)) {}

  const Tensor& narrow_;
  Tensor wide_;
  bool is_filled_ = false;
};

// Whether a node with these attrs is a layer for the tiles on bfloat16.
inline bool MultipliesBfloat16(const AttrMap& attrs) {
  return attrs.Find("Tweights") != nullptr && attrs.Find("Tinput") != nullptr;
}

// Whether the node is a fused layer whose weights, which are input 1, are narrow, and of another
// type than it multiplies.
bool HasNarrowWeights(const KernelRequest& request);

// Gives `prepared`, whose outputs are described already, its kernel.
absl::Status MakeKernelForNarrowWeights(const KernelRequest& request, PreparedKernel& prepared);

}  // namespace runnel::internal
