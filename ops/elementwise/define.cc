#include "runnel/ops/elementwise/define.h"

#include "runnel/ops/elementwise/formula.h"
#include "runnel/simd/elementwise/array_functions.h"

namespace runnel::internal {
namespace {

// What an array function takes for one element.
constexpr double kNanosecondsInVectors = 0.8;

simd::ArrayFunction ArrayFunctionOf(absl::string_view op, DataType type) {
  const std::string_view name(op.data(), op.size());
  if (type == DT_FLOAT) return simd::FindFloatFunction(name);
  return type == DT_DOUBLE ? simd::FindDoubleFunction(name) : nullptr;
}

std::string Argument(absl::string_view spec) {
  return Text(spec, spec.find(':') == absl::string_view::npos ? ": T" : "");
}

}  // namespace

std::string TypeAttr(const TypedLoops& loops, absl::string_view more) {
  std::string types(more);
  for (const TypedLoops::Entry& entry : loops.entries) {
    if (!types.empty()) types += ", ";
    types += entry.type == DT_FLOAT ? "half, bfloat16, float" : DataTypeString(entry.type);
  }
  return Text("T: {", types, "}");
}

absl::StatusOr<Kernel> ElementwiseKernel(KernelSetup& setup, const TypedLoops& loops,
                                         std::vector<TensorShape> shapes) {
  const DataType type = setup.input_type(0);
  if (type == DT_FLOAT) {
    const int num_inputs = setup.num_inputs();
    const Formula formula =
        FormulaOf(setup.schema().name, setup.attrs(), num_inputs, setup.constant(num_inputs - 1));
    if (!formula.empty()) return FormulaKernel(setup, formula, std::move(shapes));
  }
  const RunFunction function = loops.Find(type);
  if (function == nullptr) return InvalidArgument("the op does not work on ", type);
  if (const simd::ArrayFunction vectors = ArrayFunctionOf(setup.schema().name, type)) {
    return Traversal(setup,
                     {.nanoseconds_each = kNanosecondsInVectors, .shapes = std::move(shapes)})
        .Bind([vectors, function](const void* const* inputs, void* output, size_t count) {
          vectors(inputs, output, count, function);
        });
  }
  return Traversal(setup,
                   {.nanoseconds_each = NanosecondsEach(loops.cost), .shapes = std::move(shapes)})
      .Bind(function);
}

OpBuilder DefineElementwise(OpRegistry& registry, absl::string_view name,
                            std::initializer_list<absl::string_view> inputs,
                            absl::string_view output, const TypedLoops& loops) {
  OpBuilder op = registry.Define(name);
  for (const absl::string_view input : inputs) op.Input(Argument(input));
  op.Output(Argument(output))
      .Attr(TypeAttr(loops))
      .Shape(BroadcastShape)
      .ComputesInFloat()
      .Kernel([loops](KernelSetup& setup) { return ElementwiseKernel(setup, loops); });
  return op;
}

OpBuilder DefineUnary(OpRegistry& registry, absl::string_view name, const TypedLoops& loops) {
  return DefineElementwise(registry, name, {"x"}, "y", loops);
}

OpBuilder DefineBinary(OpRegistry& registry, absl::string_view name, const TypedLoops& loops) {
  return DefineElementwise(registry, name, {"x", "y"}, "z", loops);
}

}  // namespace runnel::internal
