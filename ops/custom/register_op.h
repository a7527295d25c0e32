// Adding ops from a user's program. docs/custom-ops.md has a whole example.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "runnel/ops/custom/op_kernel.h"
#include "runnel/ops/custom/shape_functions.h"

// REGISTER_OP("Twice").Input("x: float").Output("y: float"); goes on with OpDefBuilder's calls. A
// mistake in the definition is the error of every use of the op.
#define REGISTER_OP(name) RUNNEL_INTERNAL_REGISTRATION = ::runnel::OpDefBuilder(name)

// REGISTER_KERNEL_BUILDER(Name("Twice").Device(DEVICE_CPU), TwiceOp); goes with a REGISTER_OP,
// before or after it. A CPU kernel for a built-in op makes every use of that op an error.
#define REGISTER_KERNEL_BUILDER(builder, ...)                                        \
  RUNNEL_INTERNAL_REGISTRATION(                                                      \
      ::runnel::register_kernel::builder,                                            \
      [](::runnel::OpKernelConstruction* c) -> std::unique_ptr<::runnel::OpKernel> { \
        return std::make_unique<__VA_ARGS__>(c);                                     \
      })

#define RUNNEL_INTERNAL_REGISTRATION                                                   \
  [[maybe_unused]] static const ::runnel::internal::Registration RUNNEL_INTERNAL_JOIN( \
      runnel_registration_, __COUNTER__)

namespace runnel {

inline constexpr char DEVICE_CPU[] = "CPU";
// Kernels for it are accepted, and never used.
inline constexpr char DEVICE_GPU[] = "GPU";

namespace internal {

struct Registration;

using OpKernelMaker = std::function<std::unique_ptr<OpKernel>(OpKernelConstruction*)>;

// The nodes that a kernel serves.
struct KernelRule {
  std::string op;
  std::string device = DEVICE_CPU;
  std::vector<std::pair<std::string, DataTypeVector>> types;  // Those allowed, by attr.
};

inline constexpr size_t kMaxLambdaInputs = 8;

// Calls `function` with as many of the context's inputs as it takes.
template <typename Function, typename... Tensors>
absl::StatusOr<Tensor> CallOnInputs(const Function& function, const OpKernelContext& context,
                                    const Tensors&... inputs) {
  if constexpr (std::is_invocable_v<const Function&, const Tensors&...>) {
    return function(inputs...);
  } else {
    static_assert(sizeof...(inputs) < kMaxLambdaInputs,
                  "a kernel function takes an OpKernelContext*, or a const Tensor& for each input");
    return CallOnInputs(function, context, inputs..., context.input(sizeof...(inputs)));
  }
}

}  // namespace internal

// docs/adding-ops.md gives the grammar of the specs, which is TensorFlow's.
class OpDefBuilder {
 public:
  using ShapeFn = std::function<absl::Status(shape_inference::InferenceContext*)>;

  explicit OpDefBuilder(std::string name) : name_(std::move(name)) {}

  OpDefBuilder& Input(std::string spec);
  OpDefBuilder& Output(std::string spec);
  OpDefBuilder& Attr(std::string spec);
  OpDefBuilder& Doc(std::string text);
  // Without one, the outputs' shapes are unknown until the kernel has run.
  OpDefBuilder& SetShapeFn(ShapeFn function);
  // The op has effects, or may give other results for the same inputs. Other ops may be computed
  // ahead of time, merged with a twin, or skipped where their outputs are empty.
  OpDefBuilder& SetIsStateful();
  OpDefBuilder& SetIsCommutative();

  // The short form, in place of an OpKernel. `function` either takes a const Tensor& for each input
  // and returns the one output, as a Tensor or an absl::StatusOr<Tensor>; or it takes an
  // OpKernelContext*, and returns an absl::Status or nothing.
  template <typename Function>
  OpDefBuilder& SetKernelFn(Function function) {
    compute_ = [function = std::move(function)](OpKernelContext* context) {
      if constexpr (!std::is_invocable_v<const Function&, OpKernelContext*>) {
        const absl::StatusOr<Tensor> output = internal::CallOnInputs(function, *context);
        output.ok() ? context->set_output(0, *output) : context->SetStatus(output.status());
      } else if constexpr (std::is_void_v<decltype(function(context))>) {
        function(context);
      } else {
        context->SetStatus(function(context));
      }
    };
    return *this;
  }

 private:
  friend struct internal::Registration;

  std::string name_;
  std::string doc_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::vector<std::string> attrs_;
  bool is_stateful_ = false;
  bool is_commutative_ = false;
  ShapeFn shape_function_;
  std::function<void(OpKernelContext*)> compute_;
};

namespace register_kernel {

// The first argument of REGISTER_KERNEL_BUILDER.
class Name {
 public:
  explicit Name(std::string op) : rule_{.op = std::move(op)} {}

  Name& Device(std::string device);
  // The kernel serves only nodes whose attr is that type, or one of those.
  template <typename T>
  Name& TypeConstraint(std::string attr) {
    return TypeConstraint(std::move(attr), {DataTypeToEnum<T>::value});
  }
  Name& TypeConstraint(std::string attr, absl::Span<const DataType> allowed);
  Name& TypeConstraint(std::string attr, std::initializer_list<DataType> allowed) {
    return TypeConstraint(std::move(attr), absl::Span<const DataType>(allowed));
  }
  Name& TypeConstraint(std::string attr, DataType allowed) {
    return TypeConstraint(std::move(attr), {allowed});
  }
  // All memory is the host's.
  Name& HostMemory(absl::string_view /*argument*/) { return *this; }

 private:
  friend struct internal::Registration;

  internal::KernelRule rule_;
};

}  // namespace register_kernel

// Making one registers an op or a kernel.
struct internal::Registration {
  Registration(const OpDefBuilder& op);
  Registration(const register_kernel::Name& kernel, OpKernelMaker make);
};

}  // namespace runnel
