// Gradients of the ops on lists and optionals. The gradient of a list is a list of the same length,
// in which an unset element stands for zeros. It declares no shape, so each read gives one.

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"
#include "runnel/cc_api/gradients/shapes.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

constexpr int kAnyShape = -1;

Term Length(Term list) { return Op("TensorListLength", {list}); }
Term RowShape(Term tensor) { return Tail(ShapeOf(tensor), 1); }
Term CutLike(Term gradient, Term list) { return Op("TensorListResize", {gradient, Length(list)}); }

// No op unsets an element, so the gradient of one that was overwritten is zeros in the shape of the
// new one. Those must not pass for the gradient of an item of another shape.
Term Fitted(Term gradient, Term item) {
  return IsHandle(item.type()) ? gradient : ReshapeLike(gradient, item);
}

void GetItem(GradientContext& c) {
  const Term zeros = c.OpWithAttrs("TensorListReserve", {kAnyShape, Length(c.input(0))});
  c.Set(0, Op("TensorListSetItem", {zeros, c.input(1), c.grad()}));
}

void SetItem(GradientContext& c) {
  const Term index = c.input(1), item = c.input(2);
  const Term element =
      Op("TensorListGetItem", {c.grad(), index, ShapeOf(item)}, {{"element_dtype", item.type()}});
  c.Set(2, Fitted(element, item));
  if (!c.wants(0)) return;
  const Term rest = Op("TensorListSetItem", {c.grad(), index, ZerosFor(item)});
  c.Set(0, c.attr("resize_if_index_out_of_bounds").Bool() ? CutLike(rest, c.input(0)) : rest);
}

void PushBack(GradientContext& c) {
  const Term item = c.input(1);
  const Term popped =
      Op("TensorListPopBack", {c.grad(), ShapeOf(item)}, {{"element_dtype", item.type()}});
  c.Set(0, popped[0]);
  c.Set(1, Fitted(popped[1], item));
}

// An element that is gathered twice gets both gradients.
void Gather(GradientContext& c) {
  const Term unique = Op("Unique", {c.input(1)});
  const Term sums = Op("UnsortedSegmentSum", {c.grad(), unique[1], SizeOf(unique[0])});
  c.Set(0, Op("TensorListScatterV2", {sums, unique[0], kAnyShape, Length(c.input(0))}));
}

// Of the rows that go to one index, only the last has a gradient.
Term ScatteredRowsGradient(Term gradient, Term rows, Term indices) {
  const Term picked =
      Op("TensorListGather", {gradient, indices, RowShape(rows)}, {{"element_dtype", rows.type()}});
  const Term unique = Op("Unique", {indices});
  const Term places = Op("Range", {0, SizeOf(indices), 1});
  const Term last = Op("UnsortedSegmentMax", {places, unique[1], SizeOf(unique[0])});
  const Term stays = Op("Equal", {places, Op("GatherV2", {last, unique[1], 0})});
  return Op("Select", {stays, picked, ZerosFor(picked)});
}

void ScatterInto(GradientContext& c) {
  const Term rows = c.input(1), indices = c.input(2);
  if (c.wants(1)) c.Set(1, ScatteredRowsGradient(c.grad(), rows, indices));
  if (!c.wants(0)) return;
  const Term rest = Op("TensorListScatterIntoExistingList", {c.grad(), ZerosFor(rows), indices});
  c.Set(0, CutLike(rest, c.input(0)));
}

void Split(GradientContext& c) {
  const Term tensor = c.input(0);
  const Term shape = Joined({Dims{kUnknownDim}, RowShape(tensor)});
  c.Set(0, Op("TensorListConcatV2", {c.grad(), shape, c.input(2)},
              {{"element_dtype", tensor.type()}}));
}

void OptionalFromValue(GradientContext& c) {
  std::vector<PartialShape> shapes;
  for (const Endpoint& input : c.node().inputs()) shapes.push_back(input.shape());
  const Term parts = Op("OptionalGetValue", {c.grad()},
                        {{"output_types", c.attr("Toutput_types")}, {"output_shapes", shapes}});
  for (int i = 0; i < c.num_inputs(); ++i) c.Set(i, parts[i]);
}

void OptionalGetValue(GradientContext& c) {
  Terms parts;
  for (int i = 0; i < c.num_outputs(); ++i) parts.push_back(c.grad(i));
  c.Set(0, Op("OptionalFromValue", {parts}));
}

}  // namespace

void RegisterListGradients(GradientTable& table) {
  table.Add("TensorListGetItem", GetItem);
  table.Add("TensorListSetItem", SetItem);
  table.Add("TensorListPushBack", PushBack);
  table.Add("TensorListPopBack",
            [](GradientContext& c) { c.Set(0, Op("TensorListPushBack", {c.grad(0), c.grad(1)})); });
  table.Add("TensorListResize",
            [](GradientContext& c) { c.Set(0, CutLike(c.grad(), c.input(0))); });
  table.Add("TensorListFromTensor", [](GradientContext& c) {
    const Term tensor = c.input(0);
    c.Set(0, Op("TensorListStack", {c.grad(), RowShape(tensor)},
                {{"element_dtype", tensor.type()}, {"num_elements", tensor.dim(0)}}));
  });
  table.Add("TensorListStack", [](GradientContext& c) {
    c.Set(0, Op("TensorListFromTensor", {c.grad(), kAnyShape}));
  });
  table.Add("TensorListGather", Gather);
  table.Add("TensorListScatter TensorListScatterV2", [](GradientContext& c) {
    c.Set(0, ScatteredRowsGradient(c.grad(), c.input(0), c.input(1)));
  });
  table.Add("TensorListScatterIntoExistingList", ScatterInto);
  table.Add("TensorListConcat TensorListConcatV2", [](GradientContext& c) {
    c.Set(0, Op("TensorListSplit", {c.grad(), kAnyShape, c.output(1)}));
  });
  table.Add("TensorListSplit", Split);
  table.Add("OptionalFromValue", OptionalFromValue);
  table.Add("OptionalGetValue", OptionalGetValue);
  table.Add("Print", [](GradientContext& c) { c.Set(0, c.grad()); });
  // These serve loops of Enter and Exit nodes, which have no gradient either.
  table.AddLacking(
      "TensorArrayReadV3 TensorArrayWriteV3 TensorArrayGatherV3 TensorArrayScatterV3 "
      "TensorArrayConcatV3 TensorArraySplitV3 TensorArrayGradV3 TensorArrayGradWithShape "
      "StackPushV2 StackPopV2 StackPush");
  for (const char* verb : {"Read", "Write", "Gather", "Scatter", "Concat", "Split"}) {
    table.AddLacking(Text("TensorArray", verb, " TensorArray", verb, "V2"));
  }
  table.AddLacking("TensorArrayPack TensorArrayUnpack");
}

}  // namespace runnel::internal
