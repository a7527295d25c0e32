#include "runnel/cc_api/models/quantizing.h"

#include "runnel/base/errors.h"
#include "runnel/cc_api/models/freezing.h"
#include "runnel/cc_api/models/key_names.h"
#include "runnel/cc_api/models/quantizer/calibration.h"
#include "runnel/cc_api/models/quantizer/integer_plan.h"
#include "runnel/cc_api/models/quantizer/output_errors.h"
#include "runnel/cc_api/models/quantizer/rewriting.h"
#include "runnel/cc_api/models/quantizer/scale_folding.h"
#include "runnel/cc_api/models/signatures.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/graph/lowering/raising.h"
#include "runnel/graph/placeholder.h"

namespace runnel {
namespace internal::quantizer {
namespace {

absl::StatusOr<Feeds> InOrder(const Signature& signature, const QuantizeOptions::Samples& samples) {
  Feeds feeds;
  for (const Session::NamedTensors& sample : samples) {
    absl::StatusOr<std::vector<Tensor>> ordered = FeedsFor(signature, sample);
    RUNNEL_RETURN_IF_ERROR(AtSample(ordered.status(), feeds.size()));
    feeds.push_back(*std::move(ordered));
  }
  return feeds;
}

absl::StatusOr<Subgraph> Extract(const Graph& graph, const CallableOptions& names) {
  std::vector<Feed> feeds;
  for (const std::string& name : names.feeds) {
    RUNNEL_ASSIGN_OR_RETURN(const Endpoint fed, FindTensor(graph, name));
    feeds.push_back({fed, fed.type(), ShapeToFeed(fed)});
  }
  Endpoints fetches;
  for (const std::string& name : names.fetches) {
    RUNNEL_ASSIGN_OR_RETURN(fetches.emplace_back(), FindTensor(graph, name));
  }
  return ExtractSubgraph(graph, feeds, fetches, {});
}

absl::StatusOr<QuantizedModel> Quantize(const Session& session, const Signature& signature,
                                        const QuantizeOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const Feeds calibration, InOrder(signature, options.calibration));
  RUNNEL_ASSIGN_OR_RETURN(const Feeds validation, InOrder(signature, options.validation));
  const CallableOptions names = TensorNames(signature);
  RUNNEL_ASSIGN_OR_RETURN(GraphDef frozen, session.Freeze(names));
  QuantizedModel result{.bytes_before = static_cast<int64_t>(frozen.ByteSizeLong())};

  const std::shared_ptr<const Graph> source = session.graph();
  Graph graph(source->registry(), GraphEditor::evaluator(*source));
  RUNNEL_RETURN_IF_ERROR(ImportGraphDef(std::move(frozen), &graph));
  RUNNEL_ASSIGN_OR_RETURN(Subgraph subgraph, Extract(graph, names));
  RUNNEL_RETURN_IF_ERROR(FoldScalesIntoWeights(subgraph));

  const IntegerPlan plan = calibration.empty() ? IntegerPlan() : PlanIntegers(subgraph);
  RUNNEL_ASSIGN_OR_RETURN(const Scales scales,
                          Calibrate(subgraph, plan, names.feeds, calibration, options));
  result.integer_layers = static_cast<int>(plan.layers.size());
  RUNNEL_ASSIGN_OR_RETURN(result.weights, WriteIntegers(subgraph, plan, scales));
  RUNNEL_ASSIGN_OR_RETURN(result.graph, Raise(subgraph, names.feeds, names.fetches));

  RUNNEL_ASSIGN_OR_RETURN(result.errors,
                          MeasureErrors(session, result.graph, signature,
                                        validation.empty() ? calibration : validation, options));
  RUNNEL_RETURN_IF_ERROR(NameByKeys(signature, *source, result.graph));
  result.bytes_after = static_cast<int64_t>(result.graph.ByteSizeLong());
  return result;
}

}  // namespace
}  // namespace internal::quantizer

absl::StatusOr<QuantizedModel> QuantizeSignature(const Session& session, const Signature& signature,
                                                 const QuantizeOptions& options) {
  return internal::Guarded(
      [&] { return internal::quantizer::Quantize(session, signature, options); });
}

absl::StatusOr<QuantizedModel> QuantizeModel(const ModelInterface& model,
                                             const QuantizeOptions& options,
                                             const std::string& signature) {
  RUNNEL_ASSIGN_OR_RETURN(const Signature found, model.GetSignature(signature));
  return QuantizeSignature(*model.GetSession(), found, options);
}

}  // namespace runnel
