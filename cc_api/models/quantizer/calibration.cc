#include "runnel/cc_api/models/quantizer/calibration.h"

#include <algorithm>
#include <cmath>

#include "runnel/cc_api/models/quantizer/node_writer.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/raising.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal::quantizer {
namespace {

// For an activation that was zero in every sample. See also the weights' smallest scale.
constexpr double kSmallestScale = 0x1p-60;

struct Range {
  float low = 0;
  float high = 0;
};

// Gives the least and the greatest element of each activation. The graph reduces them itself, so
// that a run needs no more memory than the model does.
absl::StatusOr<Callable> PrepareProbe(const Subgraph& subgraph, const IntegerPlan& plan,
                                      const std::vector<std::string>& feed_names,
                                      const QuantizeOptions& options) {
  Subgraph probe = CopySketch(subgraph);
  NodeWriter writer(probe);
  const Endpoint flat = writer.Constant("flat", MakeInts(DT_INT32, {1}, {-1}));
  const Endpoint axis = writer.Constant("axis", Tensor(0));
  CallableOptions names{.feeds = feed_names};
  Endpoints ends;
  for (const IntegerPlan::Activation& activation : plan.activations) {
    const Endpoint value = {probe.graph->nodes()[activation.value.node->id()],
                            activation.value.index};
    const Endpoint elements = writer.Op("elements", "Reshape", {value, flat});
    for (const char* op : {"Min", "Max"}) {
      names.fetches.push_back(Text("runnel_calibration/", ends.size()));
      ends.push_back(writer.Op("range", op, {elements, axis}));
    }
  }
  GraphEditor::spec(*probe.results).inputs = std::move(ends);
  RUNNEL_RETURN_IF_ERROR(writer.Finish());
  RUNNEL_ASSIGN_OR_RETURN(GraphDef graph, Raise(probe, names.feeds, names.fetches));
  Session session(options.session);
  RUNNEL_RETURN_IF_ERROR(session.Create(std::move(graph)));
  return session.Prepare(names, options.run);
}

absl::Status Widen(const IntegerPlan& plan, const std::vector<Tensor>& ends,
                   std::vector<Range>& ranges) {
  for (size_t i = 0; i < plan.activations.size(); ++i) {
    const auto& [value, group, is_entry] = plan.activations[i];
    // In this order a NaN stays. The ends of an empty tensor are infinite, and change nothing.
    Range& range = ranges[group];
    range.low = std::min(ends[2 * i].scalar<float>()(), range.low);
    range.high = std::max(ends[2 * i + 1].scalar<float>()(), range.high);
    if (std::isfinite(range.low) && std::isfinite(range.high)) continue;
    return InvalidArgument("the values of \"", value.node->name(), "\" run from ", range.low,
                           " to ", range.high, ", but only finite ones can be quantised");
  }
  return absl::OkStatus();
}

Quantization Spread(const Range& range) {
  const double scale = std::max((double{range.high} - range.low) / 255, kSmallestScale);
  return {static_cast<float>(scale), std::lround(-range.low / scale) - 128};
}

}  // namespace

absl::StatusOr<Scales> Calibrate(const Subgraph& subgraph, const IntegerPlan& plan,
                                 const std::vector<std::string>& feed_names, const Feeds& samples,
                                 const QuantizeOptions& options) {
  if (plan.activations.empty()) return Scales();
  RUNNEL_ASSIGN_OR_RETURN(const Callable probe, PrepareProbe(subgraph, plan, feed_names, options));
  std::vector<Range> ranges(plan.activations.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    std::vector<Tensor> ends;
    RUNNEL_RETURN_IF_ERROR(AtSample(probe.Run(samples[i], &ends, options.run), i));
    RUNNEL_RETURN_IF_ERROR(AtSample(Widen(plan, ends, ranges), i));
  }
  Scales scales;
  for (const Range& range : ranges) scales.push_back(Spread(range));
  return scales;
}

}  // namespace runnel::internal::quantizer
