#include "runnel/cc_api/models/signatures.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace runnel::internal {
namespace {

void Describe(const TensorSummary& tensor, TensorInfo& info) {
  info.set_name(tensor.name);
  info.set_dtype(tensor.dtype);
  tensor.shape.AsProto(info.mutable_tensor_shape());
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> FeedsFor(const Signature& signature,
                                             const Session::NamedTensors& given) {
  const auto refuse = [&](const char* fault, const std::string& key) {
    const auto append_key = [](std::string* text, const Signature::Entry& input) {
      *text += "\"" + input.key + "\"";
    };
    return InvalidArgument(
        "signature \"", signature.key, "\" ", fault, " \"", key, "\"; it takes ",
        signature.inputs.empty() ? "none" : absl::StrJoin(signature.inputs, ", ", append_key));
  };
  std::vector<Tensor> feeds(signature.inputs.size());
  for (const auto& [key, value] : given) {
    const Signature::Entry* input = signature.FindInput(key);
    if (!input) return refuse("has no input", key);
    Tensor& feed = feeds[input - signature.inputs.data()];
    if (feed.IsInitialized()) return refuse("is given two values for", key);
    feed = value;
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (!feeds[i].IsInitialized()) feeds[i] = signature.inputs[i].default_value;
    if (!feeds[i].IsInitialized()) return refuse("needs a value for", signature.inputs[i].key);
  }
  return feeds;
}

bool Accepts(const Signature& signature, const Session::NamedTensors& given) {
  const absl::StatusOr<std::vector<Tensor>> feeds = FeedsFor(signature, given);
  const auto fits = [](const Signature::Entry& input, const Tensor& feed) {
    return feed.dtype() == input.tensor.dtype && input.tensor.shape.IsCompatibleWith(feed.shape());
  };
  return feeds.ok() && std::ranges::equal(signature.inputs, *feeds, fits);
}

absl::StatusOr<Signature> SignatureFor(const Graph& graph,
                                       const std::vector<std::string>& fetches) {
  Signature signature{.key = kDefaultServingSignatureDefKey};
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<TensorSummary> inputs,
                          MissingFeeds(graph, {}, fetches, {}));
  for (const TensorSummary& input : inputs) signature.inputs.push_back({input.name, input});
  for (const std::string& name : fetches) {
    RUNNEL_ASSIGN_OR_RETURN(const DataType type, TensorType(graph, name));
    signature.outputs.push_back({name, {name, BaseType(type)}});
  }
  return signature;
}

SignatureDef AsProto(const Signature& signature) {
  SignatureDef def;
  for (const auto& input : signature.inputs)
    Describe(input.tensor, (*def.mutable_inputs())[input.key]);
  for (const auto& output : signature.outputs)
    Describe(output.tensor, (*def.mutable_outputs())[output.key]);
  return def;
}

}  // namespace runnel::internal
