#include "runnel/cli/json_output.h"

#include "nlohmann/json.hpp"

namespace runnel::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string Line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json Describe(const Signature::Entry& entry) {
  const auto& [name, dtype, shape] = entry.tensor;
  const Dims& sizes = shape.dim_sizes();
  Json described = {
      {"name", entry.key},
      {"dtype", dtype == DT_INVALID ? Json() : Json(DataTypeString(dtype))},
      {"shape", shape.unknown_rank() ? Json() : Json(std::vector(sizes.begin(), sizes.end()))}};
  if (entry.quantization) {
    described["scale"] = entry.quantization->scale;
    described["zero_point"] = entry.quantization->zero_point;
  }
  return described;
}

Json Describe(const std::vector<Signature::Entry>& entries) {
  Json list = Json::array();
  for (const Signature::Entry& entry : entries) list.push_back(Describe(entry));
  return list;
}

Json Describe(const std::vector<Signature>& signatures) {
  // The keys are unique already, and an ordered object would search all of them for each.
  Json::object_t calls;
  for (const auto& [key, inputs, outputs] : signatures) {
    calls.emplace_back(key, Json{{"inputs", Describe(inputs)}, {"outputs", Describe(outputs)}});
  }
  return calls;
}

}  // namespace

std::string AsJson(const Timing& timing) {
  return Line({{"load_us", timing.load_us},
               {"median_us", timing.median_us},
               {"min_us", timing.min_us},
               {"p90_us", timing.p90_us},
               {"calls", timing.calls},
               {"calls_per_sample", timing.calls_per_sample}});
}

std::string AsJson(const GraphSummary& summary, const Signature& ends,
                   const std::vector<Signature>& signatures,
                   const std::vector<Signature>& functions) {
  Json::object_t ops;
  Json unsupported = Json::array(), problems = Json::array();
  for (const auto& [op, use] : summary.ops) {
    ops.emplace_back(op, use.nodes);
    if (!use.is_supported) unsupported.push_back(op);
  }
  for (const absl::Status& problem : summary.problems) {
    problems.push_back(std::string(problem.message()));
  }
  Json described = {{"inputs", Describe(ends.inputs)},
                    {"outputs", Describe(ends.outputs)},
                    {"nodes", summary.nodes},
                    {"weight_bytes", summary.weight_bytes},
                    {"ops", std::move(ops)},
                    {"unsupported_ops", unsupported},
                    {"problems", problems},
                    {"signatures", Describe(signatures)}};
  if (!functions.empty()) described["functions"] = Describe(functions);
  return Line(described);
}

std::string AsJson(const std::vector<CheckpointReader::Entry>& tensors) {
  Json list = Json::array();
  for (const auto& [name, dtype, shape] : tensors) {
    list.push_back(Describe(Signature::Entry{name, {name, dtype, shape}}));
  }
  return Line({{"tensors", std::move(list)}});
}

}  // namespace runnel::cli
