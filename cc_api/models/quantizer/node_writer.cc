#include "runnel/cc_api/models/quantizer/node_writer.h"

#include "runnel/graph/copier.h"
#include "runnel/graph/schema/node_check.h"

namespace runnel::internal::quantizer {

Endpoint NodeWriter::Op(std::string name, absl::string_view op, Endpoints inputs, AttrMap attrs) {
  const DataType type = op == "Cast" ? attrs["DstT"].Type() : inputs[0].type();
  NodeSpec spec{.name = std::move(name),
                .schema = subgraph_.graph->registry().Find(op),
                .inputs = std::move(inputs),
                .attrs = std::move(attrs)};
  status_.Update(AtNode(CompleteAndCheck(spec), spec));
  return {editor_.Add(std::move(spec), {type}), 0};
}

Endpoint NodeWriter::Constant(std::string name, const Tensor& value) {
  return {AppendConstant(*subgraph_.graph, {.name = std::move(name)}, value), 0};
}

Endpoint NodeWriter::Quantize(const std::string& name, const Endpoint& real,
                              const Quantization& form) {
  const std::string in = name + "/quantize/";
  Endpoint steps = Op(in + "divide", "RealDiv", {real, Number(in + "scale", form.scale)});
  steps = Op(in + "round", "Round", {steps});
  if (form.zero_point != 0) {
    steps = Op(in + "shift", "AddV2", {steps, Number(in + "zero_point", form.zero_point)});
  }
  steps =
      Op(in + "clip", "ClipByValue", {steps, Number(in + "low", -128), Number(in + "high", 127)});
  return Op(in + "int8", "Cast", {steps}, {{"DstT", DT_INT8}});
}

Endpoint NodeWriter::Dequantize(const std::string& name, const Endpoint& integers,
                                const Tensor& scale, int64_t zero_point) {
  const std::string in = name + "/dequantize/";
  Endpoint steps = Op(in + "cast", "Cast", {integers}, {{"DstT", DT_FLOAT}});
  if (zero_point != 0)
    steps = Op(in + "shift", "Sub", {steps, Number(in + "zero_point", zero_point)});
  return Op(in + "float", "Mul", {steps, Constant(in + "scale", scale)});
}

}  // namespace runnel::internal::quantizer
