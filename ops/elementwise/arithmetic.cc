// Sums, differences, products and extremes.
#include <algorithm>
#include <cstring>
#include <string>

#include "runnel/base/memory_budget.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/pipeline.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/elementwise/string_loops.h"
#include "runnel/ops/lists/variants.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

Methods Addition() { return {Just<NumberTypes>(kAdd)}; }

absl::StatusOr<Kernel> MakeAdd(KernelSetup& setup) {
  if (setup.input_type(0) != DT_STRING) return ElementwiseKernel(setup);
  return StringPairKernel(setup, [](const std::string& x, const std::string& y) {
    AnnounceText(x.size() + y.size());
    return x + y;
  });
}

absl::Status AddNShape(ShapeContext& c) {
  if (c.input_type(0) == DT_VARIANT) return VariantSumShape(c);
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, c.num_inputs()));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

bool FitsOneFormula(int num_inputs) { return num_inputs > 1 && num_inputs <= simd::kMaxInputs; }

Formula SumFormula(const FormulaRequest& request) {
  const int num_inputs = request.num_inputs;
  if (!FitsOneFormula(num_inputs)) return {};
  Code code;
  for (int i = 1; i < num_inputs; ++i) code.push_back({{kAdd}, i == 1 ? 0 : num_inputs + i - 2, i});
  return CodeFormula(code, request.type);
}

absl::StatusOr<Kernel> MakeAddN(KernelSetup& setup) {
  const int num_inputs = setup.num_inputs();
  const DataType type = setup.input_type(0);
  if (type == DT_VARIANT) return VariantSum(setup);
  if (FitsOneFormula(num_inputs)) return ElementwiseKernel(setup);
  // A block of sums stays in the L1 cache while every input is added to it.
  constexpr int64_t kBlockBytes = 4096;
  const int64_t total_bytes = setup.output(0).num_elements() * ElementBytes(type);
  return [=, add = Pipeline(CodeFormula({{{kAdd}, 0, 1}}, type), {type, type}, 0)](
             KernelContext& context) {
    const auto sum_blocks = [&](int64_t first, int64_t last) {
      for (int64_t at = first * kBlockBytes; at < last * kBlockBytes; at += kBlockBytes) {
        const int64_t bytes = std::min(kBlockBytes, total_bytes - at);
        char* sums = context.output<char>() + at;
        std::memcpy(sums, context.input<char>(0) + at, bytes);
        for (int i = 1; i < num_inputs; ++i) {
          const void* terms[] = {sums, context.input<char>(i) + at};
          add(terms, sums, bytes / ElementBytes(type));
        }
      }
    };
    context.ParallelFor((total_bytes + kBlockBytes - 1) / kBlockBytes, 150. * num_inputs,
                        sum_blocks);
  };
}

bool HasChannelsFirst(const AttrMap& attrs) { return attrs["data_format"].String() == "NCHW"; }

absl::Status BiasAddShape(ShapeContext& c) {
  PartialShape value = c.input(0);
  const PartialShape& bias = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(value, 2, "value"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(bias, 1, "bias"));
  if (!value.unknown_rank()) {
    const int axis = HasChannelsFirst(c.attrs()) ? 1 : value.rank() - 1;
    if (!DimsAgree(value.dim(axis), bias.dim(0))) {
      return InvalidArgument("bias must have one element for each channel (dimension ", axis,
                             " of value): value is ", value, ", bias is ", bias);
    }
    value.set_dim(axis, MergeDims(value.dim(axis), bias.dim(0)));
  }
  c.set_output(0, std::move(value));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeBiasAdd(KernelSetup& setup) {
  const TensorShape& value = setup.input(0);
  TensorShape bias = setup.input(1);
  while (HasChannelsFirst(setup.attrs()) && bias.rank() < value.rank() - 1) bias.AddDim(1);
  return ElementwiseKernel(setup, {value, bias});
}

bool BiasAddFuses(const Node& node, const Tensor* bias) {
  return !HasChannelsFirst(node.attrs()) && FusesIfShapesAreKnown(node, bias);
}

absl::Status ClipByValueShape(ShapeContext& c) {
  for (const int i : {1, 2}) {
    if (c.input(i).rank() != 0 && !c.input(i).IsCompatibleWith(c.input(0)) &&
        !c.input(i).unknown_rank()) {
      return InvalidArgument(i == 1 ? "clip_value_min" : "clip_value_max",
                             " must be a scalar or have the shape of t, ", c.input(0), ", got ",
                             c.input(i));
    }
  }
  return UnchangedShape(c);
}

void RegisterSums(OpRegistry& registry) {
  OpBuilder add = registry.Define("Add");
  SetRule(add, RuleOf(Addition()))
      .Doc("Adds x and y element by element, or joins strings.")
      .Input("x: T")
      .Input("y: T")
      .Output("z: T")
      .Attr(
          "T: {half, bfloat16, float, double, uint8, int8, int16, int32, int64, complextype, "
          "string}")
      .Shape(BroadcastShape)
      .ComputesInFloat()
      .Kernel(MakeAdd);
  DefineBinary(registry, "AddV2", Addition()).Doc("Adds x and y element by element.").Commutative();
  OpBuilder add_n = registry.Define("AddN");
  SetRule(add_n, {SumFormula, FusesIfShapesAreKnown})
      .Doc("Adds tensors of one shape element by element, from the first to the last.")
      .Input("inputs: N * T")
      .Output("sum: T")
      .Attr("N: int >= 1")
      .Attr(TypeAttr(Addition(), "variant"))
      .TakesHandles()
      .Shape(AddNShape)
      .ComputesInFloat()
      .Kernel(MakeAddN);
  DefineElementwise(registry, "BiasAdd", {"value", "bias"}, "output", Addition(), BiasAddFuses)
      .Doc("Adds one element of bias to each channel of value.")
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")
      .Shape(BiasAddShape)
      .Kernel(MakeBiasAdd);
  DefineElementwise(registry, "BiasAddV1", {"value", "bias"}, "output", Addition(), BiasAddFuses)
      .Doc("Adds bias along the last dimension of value.")
      .Shape(BiasAddShape);
}

}  // namespace

void RegisterArithmeticOps(OpRegistry& registry) {
  RegisterSums(registry);
  DefineBinary(registry, "Sub", {Just<NumberTypes>(kSub)})
      .Doc("Subtracts y from x element by element.");
  DefineBinary(registry, "Mul", {Just<NumberTypes>(kMul)})
      .Doc("Multiplies x and y element by element.")
      .Commutative();
  DefineBinary(registry, "MulNoNan", {Coded<InexactTypes>({{{kMul}, 0, 1}, {{kUnlessZero}, 2, 1}})})
      .Doc("Multiplies x and y, but gives 0 wherever y is 0, even if x is infinite or NaN.");
  DefineBinary(registry, "SquaredDifference",
               {Just<InexactTypes::With<int32_t, int64_t>>(kSquaredDifference)})
      .Doc("Gives the squared magnitude of x - y, element by element.")
      .Commutative();
  DefineBinary(registry, "Maximum", {Just<RealTypes>(kMaximum)})
      .Doc("Gives the larger of x and y element by element, or NaN if either is NaN.");
  DefineBinary(registry, "Minimum", {Just<RealTypes>(kMinimum)})
      .Doc("Gives the smaller of x and y element by element, or NaN if either is NaN.");
  // A complex number's parts are clipped one by one. A bound that is NaN does not clip.
  DefineElementwise(registry, "ClipByValue", {"t", "clip_value_min", "clip_value_max"}, "output",
                    {Coded<NumberTypes>({{{kAtMost}, 0, 2}, {{kAtLeast}, 3, 1}})},
                    FusesIfShapesAreKnown)
      .Doc("Limits each element of t to the range from clip_value_min to clip_value_max.")
      .Shape(ClipByValueShape);
}

}  // namespace runnel::internal
