// Replays TensorFlow's answers, and its gradients, at 0, -0, the infinities and NaN.

#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_proto.h"
#include "runnel/tests/conformance/difference.h"
#include "runnel/tests/conformance/recorded_case.h"
#include "runnel/tests/simd/for_each_target.h"

namespace runnel::conformance {
namespace {

using internal::Text;

const AttrValue::ListValue& List(const NameAttrList& proto, const char* name) {
  const auto found = proto.attr().find(name);
  return found == proto.attr().end() ? AttrValue::ListValue::default_instance()
                                     : found->second.list();
}

std::vector<Tensor> Tensors(const NameAttrList& proto, const char* name) {
  std::vector<Tensor> values;
  for (const TensorProto& value : List(proto, name).tensor()) {
    values.push_back(TensorFromProto(value).value());
  }
  return values;
}

const auto& Sweeps() {
  static const auto* const sweeps = new AttrValue::ListValue(RecordedSweeps());
  return sweeps->func();
}

bool IsOfGradient(const NameAttrList& sweep) { return List(sweep, "sources").s_size() > 0; }

GraphDef GraphOf(const NameAttrList& sweep) {
  GraphDef graph;
  EXPECT_TRUE(graph.ParseFromString(sweep.attr().at("graph").s())) << sweep.name();
  return graph;
}

// The ordinary operands are about 1, and their rounding may hide a smaller result. Two zeros must
// have the same sign.
bool Matches(double got, double want, double tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  if (got == want) return std::signbit(got) == std::signbit(want);
  return std::isfinite(want) && std::abs(got - want) <= tolerance * (std::abs(want) + 0.5);
}

// Each part of a complex number may come from either answer.
bool MatchesEither(Number got, Number want, Number otherwise, double tolerance) {
  return (Matches(got.real(), want.real(), tolerance) ||
          Matches(got.real(), otherwise.real(), tolerance)) &&
         (Matches(got.imag(), want.imag(), tolerance) ||
          Matches(got.imag(), otherwise.imag(), tolerance));
}

std::string Show(Number x, DataType type) {
  return DataTypeIsComplex(type) ? Text("(", x.real(), ",", x.imag(), ")") : Text(x.real());
}

// What is wrong, and where it was seen.
using Faults = std::map<std::string, std::set<std::string>>;

// A trial without a label is element-wise, so the operands say where a fault is.
std::string Place(const NameAttrList& trial, const std::vector<Tensor>& feeds, size_t element) {
  if (!trial.name().empty()) return Text(trial.name(), " [", element, "]");
  return absl::StrJoin(feeds, ",", [&](std::string* text, const Tensor& feed) {
    *text += Show(Numbers(feed)[element], feed.dtype());
  });
}

void RunTrial(const Callable& callable, const NameAttrList& trial, Faults& faults) {
  const std::vector<Tensor> feeds = Tensors(trial, "feeds"), want = Tensors(trial, "want");
  const std::vector<Tensor> otherwise = Tensors(trial, "otherwise");
  const std::vector<Tensor> unspecified = Tensors(trial, "unspecified");
  std::vector<Tensor> got;
  const absl::Status status = callable.Run(feeds, &got);
  if (status.ok() == want.empty()) {
    faults[status.ok() ? "must be refused" : Text(status.message())].insert(trial.name());
  }
  for (size_t k = 0; k < std::min(got.size(), want.size()); ++k) {
    const DataType type = want[k].dtype();
    if (internal::SameBits(got[k], want[k])) continue;
    const auto is_free = [&](size_t i) {
      return !unspecified.empty() && unspecified[k].flat<bool>()(i);
    };
    if (!unspecified.empty() && unspecified[k].dims() == 0 && is_free(0)) continue;
    if (got[k].dtype() != type || got[k].shape() != want[k].shape() || type == DT_STRING) {
      faults[Text("result ", k, " is ", got[k], ", want ", want[k])].insert(trial.name());
      continue;
    }
    const std::vector<Number> ours = Numbers(got[k]), theirs = Numbers(want[k]);
    const std::vector<Number> others = otherwise.empty() ? theirs : Numbers(otherwise[k]);
    for (size_t i = 0; i < ours.size(); ++i) {
      if (MatchesEither(ours[i], theirs[i], others[i], Tolerance(type)) || is_free(i)) continue;
      faults[Text("result ", k, " is ", Show(ours[i], type), ", want ", Show(theirs[i], type))]
          .insert(Place(trial, feeds, i));
    }
  }
}

absl::Status RunSweep(const NameAttrList& sweep, bool optimize, Faults& faults) {
  const Scope root = Scope::NewRootScope();
  RUNNEL_RETURN_IF_ERROR(ImportGraphDef(GraphOf(sweep), root.graph()));
  OutputList inputs, results, sources;
  for (int i = 0; i < List(List(sweep, "trials").func(0), "feeds").tensor_size(); ++i) {
    inputs.push_back(root.FindOutput(Text("in", i)));
  }
  for (const auto& name : List(sweep, "fetches").s()) results.push_back(root.FindOutput(name));
  for (const auto& name : List(sweep, "sources").s()) sources.push_back(root.FindOutput(name));
  if (IsOfGradient(sweep)) {
    const OutputList weights(inputs.end() - std::ssize(results), inputs.end());
    RUNNEL_RETURN_IF_ERROR(
        AddSymbolicGradients(root, OutputList(results), sources, weights, &results));
    for (size_t i = 0; i < sources.size(); ++i) {
      if (results[i] == NoGradient()) results[i] = AddOp(root, "ZerosLike", {sources[i]}).output(0);
    }
  }
  const ClientSession session(root, {.num_threads = 1, .optimize = optimize});
  RUNNEL_ASSIGN_OR_RETURN(const Callable callable, session.Prepare(inputs, results));
  for (const NameAttrList& trial : List(sweep, "trials").func()) RunTrial(callable, trial, faults);
  return absl::OkStatus();
}

// The ops of a graph, and of its functions.
std::set<std::string> OpsOf(const NameAttrList& sweep) {
  const GraphDef graph = GraphOf(sweep);
  std::set<std::string> ops;
  for (const NodeDef& node : graph.node()) ops.insert(node.op());
  for (const FunctionDef& function : graph.library().function()) {
    for (const NodeDef& node : function.node_def()) ops.insert(node.op());
  }
  return ops;
}

bool LacksGradient(const std::string& op) {
  const auto* entry = internal::BuiltInGradients().Find(op);
  return entry && entry->is_lacking;
}

void Replay(bool gradients, bool optimize) {
  for (const NameAttrList& sweep : Sweeps()) {
    if (IsOfGradient(sweep) != gradients) continue;
    if (gradients && std::ranges::any_of(OpsOf(sweep), LacksGradient)) continue;
    Faults faults;
    EXPECT_EQ(RunSweep(sweep, optimize, faults), absl::OkStatus()) << sweep.name();
    std::string report;
    for (const auto& [fault, places] : faults) {
      report += Text("\n  ", fault, " at ", absl::StrJoin(places, "; "));
    }
    EXPECT_TRUE(faults.empty()) << sweep.name() << report;
  }
}

TEST(SpecialValues, OpsMatchTensorFlowWhenPlain) { Replay(false, false); }

TEST(SpecialValues, OpsMatchTensorFlowWhenOptimisedOnEveryTarget) {
  internal::simd::ForEachTarget([] { Replay(false, true); });
}

TEST(SpecialValues, GradientsMatchTensorFlowWhenPlain) { Replay(true, false); }

TEST(SpecialValues, GradientsMatchTensorFlowWhenOptimised) { Replay(true, true); }

bool TakesFloats(const OpSchema& op) {
  const auto is_inexact = [](DataType t) { return DataTypeIsFloating(t) || DataTypeIsComplex(t); };
  return std::ranges::any_of(op.inputs, [&](const internal::ArgSchema& input) {
    if (input.type != DT_INVALID) return is_inexact(input.type);
    const Attribute& allowed =
        op.FindAttr(input.type_attr.empty() ? input.type_list_attr : input.type_attr)
            ->allowed_values;
    return allowed.kind() == AttrKind::kNone || std::ranges::any_of(allowed.Types(), is_inexact);
  });
}

// Those of `ops` that are in no sweep of the given kind.
std::set<std::string> NotSwept(std::set<std::string> ops, bool gradients) {
  for (const NameAttrList& sweep : Sweeps()) {
    if (IsOfGradient(sweep) != gradients) continue;
    const std::set<std::string> swept = OpsOf(sweep);
    if (gradients && std::ranges::any_of(swept, LacksGradient)) continue;
    for (const std::string& op : swept) ops.erase(op);
  }
  return ops;
}

void ExpectExactly(std::set<std::string> ops, absl::string_view names) {
  for (const absl::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty())) {
    EXPECT_EQ(ops.erase(std::string(name)), 1) << name << " needs no exception";
  }
  EXPECT_EQ(absl::StrJoin(ops, " "), "") << "These are not swept";
}

TEST(SpecialValues, EveryOpThatTakesFloatsIsSwept) {
  std::set<std::string> ops;
  for (const OpSchema* op : GlobalOpRegistry().List()) {
    if (TakesFloats(*op)) ops.insert(op->name);
  }
  const char* const only_pass_a_tensor_on =
      "DestroyTemporaryVariable StatelessShuffle "
      "InitializeTable InitializeTableV2 LookupTableRemoveV2 RefEnter RefExit RefMerge "
      "RefNextIteration RefSwitch SaveV2 TensorArrayGradV3 TensorArrayGradWithShape "
      "TensorArraySizeV3 ";
  const char* const tensorflow_no_longer_builds =
      "BatchCholesky BatchCholeskyGrad BatchMatrixDeterminant BatchMatrixInverse "
      "BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve BatchSelfAdjointEig "
      "BatchSelfAdjointEigV2 BatchSvd MatrixExponential SelfAdjointEig "
      "BatchMatrixBandPart BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag "
      "QuantizeAndDequantize StackPush TensorArrayConcat TensorArrayConcatV2 TensorArrayGather "
      "TensorArrayGatherV2 TensorArrayGrad TensorArrayGradV2 TensorArrayPack TensorArrayRead "
      "TensorArrayReadV2 TensorArrayScatter TensorArrayScatterV2 TensorArraySize "
      "TensorArraySizeV2 TensorArraySplit TensorArraySplitV2 TensorArrayUnpack TensorArrayWrite "
      "TensorArrayWriteV2 TopK ";
  const char* const tensorflow_lacks_on_a_cpu =
      "MaxPoolGradGradWithArgmax SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2 ";
  // tests/ops/random has their special values.
  const char* const draw_other_numbers =
      "ParameterizedTruncatedNormal RandomGamma RandomPoisson RandomPoissonV2 "
      "StatefulRandomBinomial StatelessParameterizedTruncatedNormal StatelessRandomBinomial "
      "StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomPoisson ";
  ExpectExactly(NotSwept(ops, false), Text(only_pass_a_tensor_on, tensorflow_no_longer_builds,
                                           tensorflow_lacks_on_a_cpu, draw_other_numbers));
}

TEST(SpecialValues, EveryGradientThatTensorFlowHasTooIsSwept) {
  std::set<std::string> ops;
  for (const std::string& op : internal::BuiltInGradients().Names()) {
    if (internal::BuiltInGradients().Find(op)->function) ops.insert(op);
  }
  const char* const only_pass_a_gradient_on = "RefIdentity RefMerge RefSwitch ";
  const char* const tensorflow_has_none_or_a_wrong_one =
      "BatchMatrixBandPart BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag BlockLSTMV2 "
      "Copy CopyHost DeepCopy GRUBlockCell GuaranteeConst IRFFT3D LSTMBlockCell LinSpace "
      "ListDiff MatrixLogarithm MaxPoolGradGradV2 Mod OneHot PreventGradient QuantizeAndDequantize "
      "QuantizeAndDequantizeV4Grad RFFT3D Range ResizeBicubicGrad ResizeBilinearGrad "
      "ResizeNearestNeighborGrad SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2 Snapshot "
      "SoftsignGrad SparseAddGrad SparseConcat SparseDenseCwiseAdd SparseSplit TopK TruncateMod "
      "XlaDynamicSlice XlaDynamicUpdateSlice ";
  const char* const draw_other_numbers =
      "RandomGamma StatelessParameterizedTruncatedNormal StatelessRandomGammaV2 "
      "StatelessRandomGammaV3 ";
  ExpectExactly(NotSwept(ops, true), Text(only_pass_a_gradient_on,
                                          tensorflow_has_none_or_a_wrong_one, draw_other_numbers));
}

TEST(SpecialValues, TheComparisonSeesSignsOfZerosAndInfinities) {
  EXPECT_TRUE(Matches(NAN, NAN, 0) && Matches(-0.0, -0.0, 0) && Matches(1.00001, 1, 1e-4));
  EXPECT_FALSE(Matches(0.0, -0.0, 1e-4) || Matches(INFINITY, -INFINITY, 1e-4));
  EXPECT_FALSE(Matches(NAN, 0, 1e-4) || Matches(0, NAN, 1e-4) || Matches(3e38, INFINITY, 1e-4));
}

}  // namespace
}  // namespace runnel::conformance
