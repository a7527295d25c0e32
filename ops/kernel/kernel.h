// The interface between an op and the executor. A kernel factory runs once for each set of input
// shapes, parameters and constants, after the op's shape function has accepted them. The Kernel
// that it returns only computes, and concurrent runs share it.
#pragma once

#include <functional>
#include <memory>

#include "runnel/graph/inference/shape_context.h"
#include "runnel/graph/schema/op_builder.h"
#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {

struct BandForm;
struct SessionState;
struct KernelRequest;
struct PreparedKernel;

class Kernel {
 public:
  // No work, for an op whose outputs are all views.
  Kernel() = default;

  // `body` is callable as const with a KernelContext&, and returns an absl::Status or nothing.
  template <typename Body>
    requires std::is_invocable_v<const Body&, KernelContext&>
  Kernel(Body body)
      : run_(&Call<Body>), body_(new Body(std::move(body)), [](const void* p) {
          delete static_cast<const Body*>(p);
        }) {}

  explicit operator bool() const { return run_ != nullptr; }
  absl::Status operator()(KernelContext& context) const { return run_(body_.get(), context); }

 private:
  template <typename Body>
  static absl::Status Call(const void* erased, KernelContext& context) {
    const Body& body = *static_cast<const Body*>(erased);
    if constexpr (std::is_void_v<decltype(body(context))>) {
      body(context);
      return absl::OkStatus();
    } else {
      return body(context);
    }
  }

  absl::Status (*run_)(const void*, KernelContext&) = nullptr;
  std::unique_ptr<const void, void (*)(const void*)> body_{nullptr, nullptr};
};

// What a kernel factory is told, and what it may ask for. Valid only during the factory's call.
// Unless the op is stateful, no factory is called where every output is known to be empty.
class KernelSetup {
 public:
  KernelSetup(const KernelRequest& request, PreparedKernel& prepared)
      : request_(request), prepared_(prepared) {}

  const std::string& node_name() const;
  const OpSchema& schema() const;
  const AttrMap& attrs() const;
  const Attribute& attr(absl::string_view name) const { return attrs()[name]; }

  int num_inputs() const;
  int num_outputs() const;
  DataType input_type(int i) const;
  DataType output_type(int i) const;
  const TensorShape& input(int i) const;
  // What the shape function gave. If that is not fully defined, the kernel must call
  // KernelContext::AllocateOutput.
  const TensorShape& output(int i) const;

  // The value of a constant or of a Parameter input; null for the others.
  const Tensor* constant(int i) const;
  // The elements of an int32 or int64 Parameter input.
  Dims ints(int i) const { return ReadInts(*constant(i)); }

  // Output `output` is a contiguous part of input `input`, from its element `offset` on. It then
  // costs nothing, and the kernel must not touch it.
  void ViewOutput(int output, int input, int64_t offset = 0);
  // Output 0 may be given the very memory of this input, where the two have the same size.
  void AllowInPlace(int input);
  // The kernel will not read this constant input, so its memory may be freed.
  void DropInput(int input);
  // KernelContext::scratch will give this many uninitialised bytes, aligned to 64.
  void ReserveScratch(size_t bytes);
  // The kernel takes and gives whole tensors: see KernelContext::input_tensor.
  void UseTensors();
  // The floating-point operations of one call, for scheduling and profiles. Without it, the cost is
  // taken from the bytes of the inputs and outputs.
  void set_flops(double flops);
  // Whether the output is a batch of images that is large enough to be worth computing in bands,
  // and the way to do that (band_form.h).
  bool WantsBands() const;
  void OfferBands(BandForm form);

  // An object made from constant tensors, such as packed weights, and shared by all kernels of the
  // session that ask with the same `key` and `sources` (null entries are allowed). The key names
  // the kind of object and all else that it depends on. `make` may use ParallelFor below.
  template <typename T, typename Make>
  std::shared_ptr<const T> Shared(absl::string_view key, absl::Span<const Tensor* const> sources,
                                  Make make) {
    return std::static_pointer_cast<const T>(
        SharedObject(key, sources,
                     [&]() -> std::shared_ptr<const void> { return std::make_shared<T>(make()); }));
  }
  // The object that this node keeps for the life of the session, whatever its shapes and whichever
  // plan it is in. `make` is called on first use, and again after it has failed.
  absl::StatusOr<std::shared_ptr<void>> NodeState(
      absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()> make);

  // What the session's kernels share, such as its variables. Null for a node that runs alone.
  SessionState* session() const;

  // As KernelContext::ParallelFor.
  void ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) const;

 private:
  std::shared_ptr<const void> SharedObject(absl::string_view key,
                                           absl::Span<const Tensor* const> sources,
                                           absl::FunctionRef<std::shared_ptr<const void>()> make);

  const KernelRequest& request_;
  PreparedKernel& prepared_;
};

class KernelFactory {
 public:
  using Function = std::function<absl::StatusOr<Kernel>(KernelSetup&)>;

  static std::shared_ptr<const KernelFactory> Make(Function function);

  explicit KernelFactory(Function function) : function_(std::move(function)) {}
  absl::StatusOr<Kernel> operator()(KernelSetup& setup) const { return function_(setup); }

 private:
  Function function_;
};

}  // namespace runnel::internal
