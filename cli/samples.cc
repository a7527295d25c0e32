#include "runnel/cli/samples.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/strings/strip.h"
#include "runnel/base/errors.h"
#include "runnel/cc_api/models/freezing.h"
#include "runnel/cli/feed_value.h"

namespace runnel::cli {
namespace {

// The shape of one sample in `value`: it may have one axis more than the input, or a multiple of
// the input's fixed batch.
TensorShape SampleShape(const Tensor& value, const PartialShape& input) {
  Dims sizes = value.shape().dim_sizes();
  if (input.unknown_rank() || value.NumElements() == 0) return value.shape();
  if (value.dims() == input.rank() + 1) {
    sizes.erase(sizes.begin());
  } else if (value.dims() == input.rank() && input.rank() > 0 && input.dim(0) > 0 &&
             sizes[0] % input.dim(0) == 0) {
    sizes[0] = input.dim(0);
  }
  return TensorShape(sizes);
}

absl::Status AddSamples(const std::string& text, const TensorSummary& input,
                        std::vector<Tensor>& samples) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, ReadFeed(text, input.dtype));
  const TensorShape shape = SampleShape(value, input.shape);
  if (shape == value.shape()) {
    samples.push_back(value);
    return absl::OkStatus();
  }
  const int64_t size = shape.num_elements();
  for (int64_t i = 0; i < value.NumElements() / size; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(Tensor part, Tensor::Allocate(value.dtype(), shape));
    if (value.dtype() == DT_STRING) {
      std::copy_n(value.flat<std::string>().data() + i * size, size,
                  part.flat<std::string>().data());
    } else {
      std::memcpy(part.data(), value.tensor_data().data() + i * part.TotalBytes(),
                  part.TotalBytes());
    }
    samples.push_back(std::move(part));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<QuantizeOptions::Samples> ReadSamples(const std::vector<Binding>& feeds,
                                                     const std::vector<std::string>& tensors,
                                                     const Signature& signature) {
  std::map<std::string, std::vector<Tensor>> by_key;
  size_t count = 0;
  for (size_t i = 0; i < feeds.size(); ++i) {
    const std::string context = "feed \"" + feeds[i].name + "\"";
    const auto input = std::ranges::find(
        signature.inputs, absl::StripSuffix(tensors[i], ":0"),
        [](const Signature::Entry& entry) { return absl::StripSuffix(entry.tensor.name, ":0"); });
    if (input == signature.inputs.end()) {
      return InvalidArgument(context, ": is not an input that the model's outputs need");
    }
    std::vector<Tensor>& values = by_key[input->key];
    RUNNEL_RETURN_IF_ERROR(
        internal::WithContext(AddSamples(feeds[i].value, input->tensor, values), context));
    count = std::max(count, values.size());
  }
  QuantizeOptions::Samples samples(count);
  for (const auto& [key, values] : by_key) {
    if (values.size() != 1 && values.size() != count) {
      return InvalidArgument("input \"", key, "\" has ", values.size(),
                             " samples, but another has ", count,
                             "; give each input as many, or just one");
    }
    for (size_t i = 0; i < count; ++i) samples[i].emplace_back(key, values[i % values.size()]);
  }
  return samples;
}

absl::StatusOr<Session::NamedTensors> InventSample(const Session& session,
                                                   const Signature& signature) {
  Session::NamedTensors sample;
  std::vector<Tensor> feeds;
  for (const Signature::Entry& input : signature.inputs) {
    const absl::StatusOr<Tensor> value =
        input.default_value.IsInitialized()
            ? input.default_value
            : InventFeed(input.tensor.dtype, input.tensor.shape, feeds.size());
    RUNNEL_RETURN_IF_ERROR(internal::WithContext(value.status(), "input \"" + input.key + "\""));
    sample.emplace_back(input.key, feeds.emplace_back(*value));
  }
  RUNNEL_ASSIGN_OR_RETURN(const Callable call, session.Prepare(TensorNames(signature)));
  RUNNEL_RETURN_IF_ERROR(call.Run(feeds, nullptr));
  return sample;
}

}  // namespace runnel::cli
