// Ops that make variables, and that read or write them whole. Every access takes the variable's
// lock, whatever the attr use_locking says.

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/variable_node.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/ops/state/combiner.h"
#include "runnel/ops/state/register.h"
#include "runnel/ops/state/variable_argument.h"

namespace runnel::internal {
namespace {

// In the first version of the op, a scalar shape also stands for an unknown one.
PartialShape DeclaredShape(const AttrMap& attrs, bool is_first_version) {
  const PartialShape& shape = attrs["shape"].Shape();
  return is_first_version && shape.rank() == 0 ? PartialShape() : shape;
}

Kernel NewVariableEachTime(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  const std::string& debug_name = s.attr("debug_name").String();
  return [name = debug_name.empty() ? s.node_name() : debug_name,
          shape = s.attr("shape").Shape()](KernelContext& c) {
    return c.set_output(0, MakeHandle(DT_RESOURCE, std::make_shared<Variable>(name, shape)));
  };
}

OpBuilder DefineVariable(OpRegistry& registry, absl::string_view name) {
  const bool is_first_version = name == "Variable";
  const char* kind = name == "VarHandleOp" ? "variable" : "reference variable";
  OpBuilder op = registry.Define(name);
  op.Attr("container: string = ''")
      .Attr("shared_name: string = ''")
      .ReadsState()
      .TakesHandles()
      .ShapeClosure([is_first_version](ShapeContext& c) {
        const DataType type = VariableType(c.attrs());
        if (type == DT_RESOURCE || ElementBytes(type) == 0) {
          return InvalidArgument("a variable cannot hold type ", type);
        }
        SetVariableOutput(c, DeclaredShape(c.attrs(), is_first_version));
        return absl::OkStatus();
      })
      .Kernel([is_first_version, kind](KernelSetup& s) {
        if (MakesAnonymousVariable(s.schema().name, s.attrs())) return NewVariableEachTime(s);
        return ResourceHandle(s, kind, [&](std::string label) {
          return std::make_shared<Variable>(std::move(label),
                                            DeclaredShape(s.attrs(), is_first_version));
        });
      });
  return op;
}

absl::Status TemporaryShape(ShapeContext& c) {
  const DataType type = VariableType(c.attrs());
  if (IsHandle(type) || ElementBytes(type) == 0) {
    return InvalidArgument("a temporary variable cannot hold type ", type);
  }
  SetVariableOutput(c, c.attr("shape").Shape());
  return c.attr("shape").Shape().Validate();
}

absl::StatusOr<Kernel> Temporary(KernelSetup& s) {
  if (s.output_type(0) != DT_RESOURCE) return InvalidArgument("the op needs a session");
  s.UseTensors();
  return [name = s.node_name(), shape = s.attr("shape").Shape(),
          type = VariableType(s.attrs())](KernelContext& c) -> absl::Status {
    auto variable = std::make_shared<Variable>(name, shape);
    if (shape.IsFullyDefined()) {
      RUNNEL_ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(type, TensorShape(shape)));
      if (IsPlain(type))
        WatchedFill(static_cast<char*>(zeros.data()), static_cast<int64_t>(zeros.TotalBytes()),
                    char{0});
      variable->Adopt(std::move(zeros));
    }
    return c.set_output(0, MakeHandle(DT_RESOURCE, std::move(variable)));
  };
}

absl::Status ReadShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, VariableInputShape(c, 0));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

Kernel Read(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  return [type = s.output_type(0)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, ResourceInput<Variable>(c, 0));
    RUNNEL_ASSIGN_OR_RETURN(Tensor value, variable->Read(type));
    return c.set_output(0, std::move(value));
  };
}

Kernel IsInitialized(KernelSetup&) {
  return [](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, ResourceInput<Variable>(c, 0));
    *c.output<bool>() = variable->IsInitialized();
    return absl::OkStatus();
  };
}

// An error if a known size is too large for `type`.
absl::Status CheckSizesFit(const PartialShape& shape, DataType type) {
  for (const int64_t size : shape.dim_sizes()) {
    RUNNEL_RETURN_IF_ERROR(CheckCountFits(size, type, "out_type"));
  }
  return absl::OkStatus();
}

absl::Status ShapeOfVariableShape(ShapeContext& c) {
  const Contents* contents = c.input_contents(0);
  const PartialShape shape = contents ? contents->shape : PartialShape();
  RUNNEL_RETURN_IF_ERROR(CheckSizesFit(shape, c.output_type(0)));
  c.set_output(0, {shape.unknown_rank() ? kUnknownDim : shape.rank()});
  if (shape.unknown_rank()) return absl::OkStatus();
  Dims sizes = shape.dim_sizes();
  std::ranges::replace(sizes, kUnknownDim, kUnknownValue);
  c.set_output_ints(0, sizes);
  return absl::OkStatus();
}

Kernel ShapeOfVariable(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  return [type = s.output_type(0)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, ResourceInput<Variable>(c, 0));
    RUNNEL_ASSIGN_OR_RETURN(const TensorShape shape, variable->Shape());
    RUNNEL_RETURN_IF_ERROR(CheckSizesFit(shape, type));
    return c.set_output(0, MakeInts(type, {shape.rank()}, shape.dim_sizes()));
  };
}

// Only Assign, which has an output, may give a variable another shape than the declared one.
Variable::ShapeRule ShapeRuleOf(const AttrMap& attrs, int num_outputs) {
  using enum Variable::ShapeRule;
  return attrs["validate_shape"].Bool() ? kDeclaredAndPresent : num_outputs == 0 ? kDeclared : kAny;
}

absl::Status ChangeShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, VariableInputShape(c, 0));
  RUNNEL_ASSIGN_OR_RETURN(shape, MatchVariableShape(shape, c.input(1), "the value"));
  SetVariableOutput(c, shape);
  return absl::OkStatus();
}

absl::Status AssignShape(ShapeContext& c) {
  if (c.input_type(1) == DT_RESOURCE) return InvalidArgument("a variable cannot hold a resource");
  if (ShapeRuleOf(c.attrs(), c.num_outputs()) != Variable::ShapeRule::kAny) return ChangeShape(c);
  SetVariableOutput(c, c.input(1));
  return VariableInputShape(c, 0).status();
}

Kernel Assign(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  return [rule = ShapeRuleOf(s.attrs(), s.num_outputs()), is_constant = s.constant(1) != nullptr,
          has_output = s.num_outputs() > 0](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(Variable * variable, ResourceInput<Variable>(c, 0));
    const Tensor& value = c.input_tensor(1);
    RUNNEL_RETURN_IF_ERROR(variable->CheckAssignable(value, rule));
    if (is_constant) {
      variable->Adopt(value);
    } else {
      RUNNEL_RETURN_IF_ERROR(variable->Assign(value));
    }
    return has_output ? c.set_output(0, c.input_tensor(0)) : absl::OkStatus();
  };
}

Kernel Change(KernelSetup& s, Combiner::Rule rule) {
  const DataType type = s.input_type(1);
  s.set_flops(static_cast<double>(s.input(1).num_elements()));
  return [type, shape = s.input(1), combine = Combiner(rule, type, false),
          has_output = s.num_outputs() > 0](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(Variable * variable, ResourceInput<Variable>(c, 0));
    if (has_output) *c.output<Handle>() = *c.input<Handle>(0);
    return variable->Update(type, [&](Tensor& value) {
      if (value.shape() != shape)
        return MatchVariableShape(value.shape(), shape, "the value").status();
      const int64_t bytes = ElementBytes(type);
      UpdateInParallel(c, shape.num_elements(), combine.nanoseconds(),
                       [&](int64_t begin, int64_t end) {
                         combine(c.input<char>(1) + begin * bytes, end - begin,
                                 static_cast<char*>(value.data()) + begin * bytes);
                       });
      return absl::OkStatus();
    });
  };
}

void DefineChanges(OpRegistry& registry, absl::string_view name, Combiner::Rule rule,
                   absl::string_view effect) {
  const auto factory = OnHandles([rule](KernelSetup& s) { return Change(s, rule); });
  registry.Define(name)
      .Doc(Text(effect, " a reference variable, and gives the variable."))
      .Input("ref: Ref(T)")
      .Input("value: T")
      .Output("output_ref: Ref(T)")
      .Attr("T: numbertype")
      .Attr("use_locking: bool = false")
      .Stateful()
      .TakesHandles()
      .Shape(ChangeShape)
      .Kernel(factory);
  registry.Define(Text(name, "VariableOp"))
      .Doc(Text(effect, " a resource variable."))
      .Input("resource: resource")
      .Input("value: dtype")
      .Attr("dtype: numbertype")
      .Stateful()
      .Shape(ChangeShape)
      .Kernel(factory);
}

absl::Status CountShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, VariableInputShape(c, 0));
  c.set_output(0, PartialShape::Scalar());
  return CheckRank(shape, 0, "the variable");
}

Kernel Count(KernelSetup& s) {
  const DataType type = s.output_type(0);
  return [type, limit = std::min(s.attr("limit").Int(), LargestIndex(type))](
             KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(Variable * variable, ResourceInput<Variable>(c, 0));
    return variable->Update(type, [&](Tensor& value) {
      RUNNEL_RETURN_IF_ERROR(CheckRank(value.shape(), 0, variable->Describe()));
      const int64_t count = IntegerView(value.data(), type)[0];
      if (count >= limit) {
        return Error(absl::StatusCode::kOutOfRange, variable->Describe(),
                     " has reached the limit of ", limit);
      }
      StoreIndex(count, type, c.output(), 0);
      StoreIndex(count + 1, type, value.data(), 0);
      return absl::OkStatus();
    });
  };
}

void DefineCount(OpRegistry& registry, absl::string_view name, absl::string_view input) {
  registry.Define(name)
      .Doc("Gives a scalar variable's value and adds 1 to it; fails once it has reached a limit.")
      .Input(input)
      .Output("output: T")
      .Attr("limit: int")
      .Attr("T: {int32, int64}")
      .Stateful()
      .TakesHandles()
      .Shape(CountShape)
      .Kernel(OnHandles(Count));
}

Kernel Destroy(KernelSetup& s) {
  return [may_be_absent = s.attr("ignore_lookup_error").Bool()](KernelContext& c) {
    auto* resource = dynamic_cast<Resource*>(c.input<Handle>(0)->get());
    if (!resource || resource->Clear() || may_be_absent) return absl::OkStatus();
    return Error(absl::StatusCode::kNotFound, resource->Describe(), " holds nothing to destroy");
  };
}

}  // namespace

void RegisterVariableOps(OpRegistry& registry) {
  DefineVariable(registry, "VarHandleOp")
      .Doc("Gives a handle to a resource variable, which keeps its value for the session's life.")
      .Output("resource: resource")
      .Attr("debug_name: string = ''")
      .Attr("dtype: type")
      .Attr("shape: shape")
      .Attr("allowed_devices: list(string) = []");
  for (const char* name : {"Variable", "VariableV2"}) {
    DefineVariable(registry, name)
        .Doc("Gives a reference variable, which keeps its value for the session's life.")
        .Output("ref: Ref(dtype)")
        .Attr("shape: shape")
        .Attr("dtype: type");
  }
  registry.Define("TemporaryVariable")
      .Doc("Gives a new reference variable of zeros each time that it runs.")
      .Output("ref: Ref(dtype)")
      .Attr("shape: shape")
      .Attr("dtype: type")
      .Attr("var_name: string = ''")
      .ReadsState()
      .TakesHandles()
      .Shape(TemporaryShape)
      .Kernel(Temporary);
  registry.Define("DestroyTemporaryVariable")
      .Doc("Gives the last value of a temporary variable.")
      .Input("ref: Ref(T)")
      .Output("value: T")
      .Attr("T: type")
      .Attr("var_name: string")
      .ReadsState()
      .TakesHandles()
      .Shape(ReadShape)
      .Kernel(OnHandles(Read));
  registry.Define("ReadVariableOp")
      .Doc("Gives a resource variable's present value, which later writes do not change.")
      .Input("resource: resource")
      .Output("value: dtype")
      .Attr("dtype: type")
      .ReadsState()
      .TakesHandles()
      .Shape(ReadShape)
      .Kernel(Read);
  registry.Define("IsVariableInitialized")
      .Doc("Tells whether a reference variable has a value.")
      .Input("ref: Ref(dtype)")
      .Output("is_initialized: bool")
      .Attr("dtype: type")
      .ReadsState()
      .TakesHandles()
      .Shape(ScalarShape)
      .Kernel(OnHandles(IsInitialized));
  registry.Define("VarIsInitializedOp")
      .Doc("Tells whether a resource variable has a value.")
      .Input("resource: resource")
      .Output("is_initialized: bool")
      .ReadsState()
      .Shape(ScalarShape)
      .Kernel(OnHandles(IsInitialized));
  registry.Define("VariableShape")
      .Doc("Gives the shape of a resource variable's value.")
      .Input("input: resource")
      .Output("output: out_type")
      .Attr("out_type: {int32, int64} = DT_INT32")
      .ReadsState()
      .Shape(ShapeOfVariableShape)
      .Kernel(ShapeOfVariable);
  registry.Define("Assign")
      .Doc("Gives a reference variable a new value, and gives the variable.")
      .Input("ref: Ref(T)")
      .Input("value: T")
      .Output("output_ref: Ref(T)")
      .Attr("T: type")
      .Attr("validate_shape: bool = true")
      .Attr("use_locking: bool = true")
      .Stateful()
      .TakesHandles()
      .Shape(AssignShape)
      .Kernel(OnHandles(Assign));
  registry.Define("AssignVariableOp")
      .Doc("Gives a resource variable a new value, which must fit its declared shape.")
      .Input("resource: resource")
      .Input("value: dtype")
      .Attr("dtype: type")
      .Attr("validate_shape: bool = false")
      .Stateful()
      .TakesHandles()
      .Shape(AssignShape)
      .Kernel(OnHandles(Assign));
  DefineChanges(registry, "AssignAdd", Combiner::kAdd, "Adds a value to");
  DefineChanges(registry, "AssignSub", Combiner::kSubtract, "Subtracts a value from");
  DefineCount(registry, "CountUpTo", "ref: Ref(T)");
  DefineCount(registry, "ResourceCountUpTo", "resource: resource");
  registry.Define("DisableCopyOnRead")
      .Doc("Does nothing, since no read of a variable copies it.")
      .Input("resource: resource")
      .ReadsState()
      .Kernel([](KernelSetup&) { return Kernel(); });
  registry.Define("DestroyResourceOp")
      .Doc("Frees what a variable or table holds, and leaves it uninitialised.")
      .Input("resource: resource")
      .Attr("ignore_lookup_error: bool = true")
      .Stateful()
      .Kernel(Destroy);
}

}  // namespace runnel::internal
