#include "runnel/tests/load/service.h"

#include <string>

#include "oneapi/tbb/global_control.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

Output Add(const Scope& scope, absl::string_view op, const InputList& inputs,
           const AttrMap& attrs = {}) {
  return AddOp(scope, op, inputs, attrs).output(0);
}

Output Layer(const Scope& scope, const Output& x, uint64_t seed) {
  const Tensor weights = RandomTensor(DT_FLOAT, {kFeatures, kFeatures}, seed, -0.2, 0.2);
  return Add(scope, "Tanh", {Add(scope, "MatMul", {x, weights})});
}

Output Towers(const Scope& scope, const Output& x, int count) {
  OutputList towers;
  for (int i = 0; i < count; ++i) towers.push_back(Layer(scope, x, i));
  return Add(scope, "AddN", towers);
}

// Applies `step`, which is also given the iteration's number, `times` times.
Output Repeat(const Scope& scope, const Output& times, const Input& initial,
              const std::function<Output(const Scope&, const Output&, const Output&)>& step) {
  return While(
      scope, {0, initial},
      [&](const Scope& s, const OutputList& v) { return Add(s, "Less", {v[0], times}); },
      [&](const Scope& s, const OutputList& v) {
        return OutputList{Add(s, "AddV2", {v[0], 1}), step(s, v[0], v[1])};
      })[1];
}

}  // namespace

Scope BuildService() {
  const Scope root = Scope::NewRootScope();
  const auto feed = [&](const char* name, DataType type, const PartialShape& shape) {
    return Add(root.WithOpName(name), "Placeholder", {}, {{"dtype", type}, {"shape", shape}});
  };
  const auto give = [&](const char* name, const Output& value) {
    Add(root.WithOpName(name), "Identity", {value});
  };
  const auto fill = [&](int64_t size, const Input& value) {
    return Add(root, "Fill", {AsTensor<int64_t>({size}), value});
  };
  const Output x = feed("x", DT_FLOAT, PartialShape({kUnknownDim, kFeatures}));
  const Output n = feed("n", DT_INT32, PartialShape::Scalar());
  const Output ids = feed("ids", DT_INT32, PartialShape({kUnknownDim}));

  give("chain", Layer(root, Layer(root, x, 10), 11));
  give("towers", Towers(root, x, 4));
  give("recurrent", Repeat(root, n, x, [](const Scope& s, const Output&, const Output& state) {
         return Towers(s, state, 2);
       }));
  give("triangle", Repeat(root, n, 0, [](const Scope& s, const Output& i, const Output& sum) {
         return Add(s, "AddV2", {sum, i});
       }));
  give("quotient", Add(root, "Div", {840, n}));
  give("distinct", Add(root, "Sum", {Add(root, "Unique", {ids}), 0}));
  give("ones", Add(root, "Sum", {Add(root, "Fill", {Add(root, "Pack", {n}), 1}), 0}));
  give("text", Add(root, "AsString", {n}));
  give("noise", Add(root, "RandomUniform", {AsTensor<int64_t>({kFeatures})},
                    {{"dtype", DT_FLOAT}, {"seed", 1}}));

  const ResourceVariable counts(root.WithOpName("counts"), fill(kCounts, 0));
  counts.AssignAdd(root.WithOpName("count"), fill(kCounts, 1));
  give("counted", counts.value());

  const ResourceVariable level(root.WithOpName("level"), fill(kFeatures, 0));
  level.Assign(root.WithOpName("set_level"), fill(kFeatures, n));
  give("doubled", Add(root, "Mul", {level.value(), 2}));

  const Output table =
      Add(root, "MutableHashTableV2", {}, {{"key_dtype", DT_INT32}, {"value_dtype", DT_INT32}});
  const Tensor keys = IotaTensor(DT_INT32, {kKeys});
  AddOp(root.WithOpName("insert"), "LookupTableInsertV2", {table, keys, fill(kKeys, n)});
  give("found", Add(root, "LookupTableFindV2", {table, keys, 0}));

  InitializeVariables(root.WithOpName("initialize"));
  RUNNEL_EXPECT_OK(root.status());
  return root;
}

void AllowThreads() {
  static const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 8);
}

}  // namespace runnel::test
