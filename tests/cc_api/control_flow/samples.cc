#include "runnel/tests/cc_api/control_flow/samples.h"

#include <functional>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/cc_api/operators.h"
#include "runnel/cc_api/training/variables.h"

namespace runnel::test {
namespace {

Output Op(const Scope& s, const char* op, const InputList& inputs, const AttrMap& attrs = {}) {
  return AddOp(s, op, inputs, attrs).output(0);
}

Output Sin(const Scope& s, const Output& x) { return Op(s, "Sin", {x}); }
Output Sum(const Scope& s, const Output& x) { return Op(s, "Sum", {x, 0}); }
Output IsPositive(const Scope& s, const Output& x) { return Op(s, "Greater", {Sum(s, x), 0}); }
Output IsEven(const Scope& s, const Output& i) {
  return Op(s, "Equal", {Op(s, "FloorMod", {i, 2}), 0});
}
Output Noise(const Scope& s, int seed) {
  return Op(s, "RandomUniform", {{3}}, {{"dtype", DT_DOUBLE}, {"seed", seed}, {"seed2", 1}});
}
Output OnList(const Scope& s, const char* op, const InputList& inputs) {
  return Op(s, op, inputs, {{"element_dtype", DT_DOUBLE}});
}

using Step = std::function<Output(const Scope&, const Output& i, const Output& value)>;

Output Times(const Scope& scope, const Input& count, const Output& initial, const Step& step) {
  return While(
      scope, {0, initial},
      [&](const Scope& s, const OutputList& v) { return Op(s, "Less", {v[0], count}); },
      [&](const Scope& s, const OutputList& v) {
        return OutputList{v[0] + 1, step(s, v[0], v[1])};
      })[1];
}

Output BothBranches(const Scope& root, const Output& x) {
  const auto pick = [&](const Output& sign) {
    return Cond(
        root, IsPositive(root, sign), [&](const Scope& s) { return Sin(s, x * sign); },
        [&](const Scope&) { return x * x * x; });
  };
  return pick(x) * pick(-x);
}

Output Loop(const Scope& root, const Output& x) {
  return Times(root, 5, x,
               [&](const Scope& s, const Output&, const Output& v) { return Sin(s, v * x) + v; });
}

Output NoIterations(const Scope& root, const Output& x) {
  return Times(root, 0, x * x, [&](const Scope&, const Output&, const Output& v) { return v * x; });
}

// `x` gets to the result only after two iterations, and the count depends on the values.
Output Rotation(const Scope& root, const Output& x) {
  const Output ones = ops::Const(root, 1.0, {3});
  return While(
      root, {x, ones, ones, 0.0},
      [&](const Scope& s, const OutputList& v) { return Op(s, "Less", {v[3], 9}); },
      [&](const Scope& s, const OutputList& v) {
        return OutputList{Sin(s, v[2]), v[0] * v[1], v[1] + v[2], v[3] + Sum(s, v[1] * v[1]) + 1};
      })[2];
}

Output GrowingShape(const Scope& root, const Output& x) {
  return Times(root, 3, x, [&](const Scope& s, const Output&, const Output& v) {
    return Op(s, "ConcatV2", {Sin(s, v * Sum(s, x)), x * x, 0});
  });
}

Output Nested(const Scope& root, const Output& x) {
  return Times(root, 4, x, [&](const Scope& outer, const Output& i, const Output& v) {
    return Cond(
        outer, IsEven(outer, i),
        [&](const Scope& branch) {
          return Times(branch, i, v, [&](const Scope& s, const Output&, const Output& w) {
            return Sin(s, w * x + v);
          });
        },
        [&](const Scope&) { return v * x + 1; });
  });
}

Output Scan(const Scope& root, const Output& x) {
  const Output inputs = Op(root, "TensorListFromTensor", {x, -1});
  const FlowResults last = While(
      root, {0, 0.5, OnList(root, "TensorListReserve", {-1, 3})},
      [&](const Scope& s, const OutputList& v) { return Op(s, "Less", {v[0], 3}); },
      [&](const Scope& s, const OutputList& v) {
        const Output state = Sin(s, v[1] * OnList(s, "TensorListGetItem", {inputs, v[0], -1}) + 1);
        return OutputList{v[0] + 1, state, Op(s, "TensorListSetItem", {v[2], v[0], state})};
      });
  return OnList(root, "TensorListStack", {last[2], -1});
}

Output PushAndPop(const Scope& root, const Output& x) {
  Output list = OnList(root, "EmptyTensorList", {-1, -1});
  for (const Output& item : {x, x * x, Sin(root, x)}) {
    list = Op(root, "TensorListPushBack", {list, item});
  }
  const Operation popped = OnList(root, "TensorListPopBack", {list, -1}).op();
  list = Op(root, "TensorListSetItem", {popped.output(0), 3, popped.output(1) * x},
            {{"resize_if_index_out_of_bounds", true}});
  list = Op(root, "TensorListResize", {Op(root, "TensorListSetItem", {list, 0, x * 3}), 5});
  return Sin(root, OnList(root, "TensorListStack", {list, -1}));
}

Output RepeatedIndices(const Scope& root, const Output& x) {
  Output list = Op(root, "TensorListScatterV2", {x * x, {2, 0, 2}, -1, 3});
  list = Op(root, "TensorListScatterIntoExistingList", {list, Sin(root, x), {3, 1, 3}});
  return Sin(root, OnList(root, "TensorListGather", {list, {3, 0, 0, 2, 1}, -1}));
}

Output SplitAndConcat(const Scope& root, const Output& x) {
  const Output pieces = Op(root, "TensorListSplit", {x * x, -1, {1, 0, 2}});
  const Output joined =
      OnList(root, "TensorListConcat", {Op(root, "TensorListPushBack", {pieces, x})});
  return Sin(root, joined) * Sum(root, OnList(root, "TensorListGetItem", {pieces, 2, -1}));
}

Output InAnOptional(const Scope& root, const Output& x) {
  const Output optional = Op(root, "OptionalFromValue", {x * x, Sin(root, x)});
  const AttrMap parts = {{"output_types", DataTypeVector(2, DT_DOUBLE)},
                         {"output_shapes", std::vector<PartialShape>(2, {3})}};
  return Op(root, "OptionalGetValue", {optional}, parts) * x;
}

Output RandomBranch(const Scope& root, const Output& x) {
  return Cond(
      root, IsPositive(root, x), [&](const Scope& s) { return Sin(s, x * Noise(s, 1)); },
      [&](const Scope& s) { return x * Noise(s, 2); });
}

Output RandomNested(const Scope& root, const Output& x) {
  return Times(root, 3, x, [&](const Scope& outer, const Output& i, const Output& v) {
    return Times(outer, i + 1, v * Noise(outer, 3),
                 [&](const Scope& s, const Output& j, const Output& w) {
                   return Cond(
                       s, IsEven(s, j), [&](const Scope& b) { return Sin(b, w * Noise(b, 4) + x); },
                       [&](const Scope&) { return w * x; });
                 });
  });
}

// The body writes what it reads, and what the condition reads.
Output ChangingVariable(const Scope& root, const Output& x) {
  const ResourceVariable scale(root, 0.5);
  return While(
      root, {x},
      [&](const Scope& s, const OutputList&) { return Op(s, "Less", {scale.Read(s), 3}); },
      [&](const Scope& s, const OutputList& v) {
        const Output before = scale.Read(s);
        scale.AssignAdd(s, 0.75);
        return OutputList{Sin(s, v[0] * before + x * scale.Read(s))};
      })[0];
}

// Only the condition has state.
Output CountingCondition(const Scope& root, const Output& x) {
  const ResourceVariable calls(root, 0);
  return While(
      root, {x},
      [&](const Scope& s, const OutputList&) {
        calls.AssignAdd(s, 1);
        return Op(s, "Less", {calls.Read(s), 4});
      },
      [&](const Scope& s, const OutputList& v) { return OutputList{Sin(s, v[0] * x)}; })[0];
}

template <Output (*kBuild)(const Scope&, const Output&)>
Output Derivative(const Scope& root, const Output& x) {
  return GradientOf(root, kBuild(root, x), x);
}

}  // namespace

std::vector<Sample> FlowSamples() {
  return {{"BothBranches", BothBranches},
          {"Loop", Loop},
          {"NoIterations", NoIterations},
          {"Rotation", Rotation},
          {"GrowingShape", GrowingShape},
          {"Nested", Nested},
          {"Scan", Scan},
          {"PushAndPop", PushAndPop},
          {"RepeatedIndices", RepeatedIndices},
          {"SplitAndConcat", SplitAndConcat},
          {"InAnOptional", InAnOptional},
          {"RandomBranch", RandomBranch},
          {"RandomNested", RandomNested},
          {"ChangingVariable", ChangingVariable},
          {"CountingCondition", CountingCondition},
          {"DerivativeOfBranches", Derivative<BothBranches>},
          {"DerivativeOfNested", Derivative<Nested>},
          {"DerivativeOfScan", Derivative<Scan>},
          {"DerivativeOfChangingVariable", Derivative<ChangingVariable>}};
}

Tensor SamplePoint() { return Input::Initializer({0.3, -0.7, 1.1}).tensor; }

Output GradientOf(const Scope& scope, const Output& y, const Output& x) {
  OutputList gradients;
  scope.UpdateStatus(AddSymbolicGradients(scope, {y}, {x}, &gradients));
  return scope.ok() ? gradients[0] : Output();
}

}  // namespace runnel::test
