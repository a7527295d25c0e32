// Gradients of the ops that pass values on: identities, reads of variables, and Switch and Merge.

#include "runnel/base/errors.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

void PassOn(GradientContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (c.has_grad(i)) c.Set(i, c.grad(i));
  }
}

void Prevent(GradientContext& c) {
  const std::string& reason = c.attr("message").String();
  c.Fail(Error(absl::StatusCode::kFailedPrecondition, "the graph forbids a gradient here",
               reason.empty() ? "" : ": ", reason));
}

// The zeros must be computed only if their side is taken, so they cannot be a constant.
void SwitchGradient(GradientContext& c) {
  const auto side = [&](int i) {
    if (c.has_grad(i)) return c.grad(i);
    const Term taken = c.output(i);
    if (taken.type() != DT_RESOURCE) return Op("ZerosLike", {taken});
    return Op("ZerosLike", {Op("ReadVariableOp", {taken}, {{"dtype", c.grad(1 - i).type()}})});
  };
  c.Set(0, Op("Merge", {side(0), side(1)}));
}

void MergeGradient(GradientContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.wants(i)) c.Set(i, Op("Switch", {c.grad(), Op("Equal", {c.output(1), i})})[1]);
  }
}

// What these give does depend on a float that they take.
void MarkLacking(GradientTable& table) {
  table.AddLacking("Enter RefEnter Exit RefExit NextIteration RefNextIteration");
  table.AddLacking(
      "Assign AssignAdd AssignSub ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv "
      "ScatterMin ScatterMax ScatterNdUpdate ScatterNdAdd ScatterNdSub ApplyGradientDescent "
      "ApplyMomentum ApplyAdagrad ApplyAdagradV2 ApplyRMSProp ApplyCenteredRMSProp ApplyAdam");
  table.AddLacking("RandomShuffle LookupTableFind LookupTableFindV2 LookupTableExportV2");
  table.AddLacking(
      "DecodeCSV ParseExample ParseExampleV2 ParseSingleExample ParseSequenceExampleV2 "
      "ParseSequenceExample ParseSingleSequenceExample");
}

}  // namespace

void RegisterCoreGradients(GradientTable& table) {
  table.Add("Identity IdentityN RefIdentity Snapshot PlaceholderWithDefault EnsureShape", PassOn);
  table.Add("Copy CopyHost DeepCopy GuaranteeConst", PassOn);
  table.Add("ReadVariableOp", PassOn);
  table.Add("PreventGradient", Prevent);
  table.Add("CheckNumerics CheckNumericsV2", [](GradientContext& c) {
    const std::string message = "in the gradient of: " + c.attr("message").String();
    c.Set(0, Op("CheckNumerics", {c.grad()}, {{"message", message}}));
  });
  table.Add("AccumulateNV2", [](GradientContext& c) {
    for (int i = 0; i < c.num_inputs(); ++i) c.Set(i, c.grad());
  });
  table.Add("Switch RefSwitch", SwitchGradient);
  table.Add("Merge RefMerge", MergeGradient);
  table.AddZero("StopGradient ZerosLike OnesLike");
  MarkLacking(table);
}

}  // namespace runnel::internal
