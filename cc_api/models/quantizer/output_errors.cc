#include "runnel/cc_api/models/quantizer/output_errors.h"

#include <cmath>

#include "runnel/cc_api/models/freezing.h"
#include "runnel/tensor/conversion.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal::quantizer {
namespace {

class ErrorSums {
 public:
  void Add(const Tensor& got, const Tensor& want) {
    const absl::StatusOr<Tensor> a = Converted(got, DT_DOUBLE, Conversion::kCast),
                                 b = Converted(want, DT_DOUBLE, Conversion::kCast);
    if (!a.ok() || !b.ok() || got.shape() != want.shape()) {
      unlike_samples_ += !SameBits(got, want);
      return;
    }
    const double* next = a->flat<double>().data();
    for (const double exact : b->flat<double>()) {
      const double value = *next++;
      const bool agree = value == exact || (std::isnan(value) && std::isnan(exact));
      const double error = agree ? 0 : std::abs(value - exact);
      if (error > max_error_ || std::isnan(error)) max_error_ = error;
      squared_errors_ += error * error;
      if (std::isfinite(exact)) squared_values_ += exact * exact;
      ++count_;
    }
  }

  OutputError Result(const std::string& key) const {
    const auto rms = [&](double sum) { return count_ == 0 ? 0 : std::sqrt(sum / count_); };
    return {key, max_error_, rms(squared_errors_), rms(squared_values_), unlike_samples_};
  }

 private:
  double max_error_ = 0;
  double squared_errors_ = 0;
  double squared_values_ = 0;
  int64_t count_ = 0;
  int unlike_samples_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<OutputError>> MeasureErrors(const Session& model,
                                                       const GraphDef& quantized,
                                                       const Signature& signature,
                                                       const Feeds& samples,
                                                       const QuantizeOptions& options) {
  std::vector<OutputError> errors;
  if (samples.empty()) return errors;
  const CallableOptions names = TensorNames(signature);
  Session session(options.session);
  RUNNEL_RETURN_IF_ERROR(session.Create(quantized));
  RUNNEL_ASSIGN_OR_RETURN(const Callable exact, model.Prepare(names, options.run));
  RUNNEL_ASSIGN_OR_RETURN(const Callable rounded, session.Prepare(names, options.run));
  std::vector<ErrorSums> sums(names.fetches.size());
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    std::vector<Tensor> got, want;
    RUNNEL_RETURN_IF_ERROR(AtSample(exact.Run(samples[sample], &want, options.run), sample));
    RUNNEL_RETURN_IF_ERROR(AtSample(rounded.Run(samples[sample], &got, options.run), sample));
    for (size_t i = 0; i < sums.size(); ++i) sums[i].Add(got[i], want[i]);
  }
  for (size_t i = 0; i < sums.size(); ++i)
    errors.push_back(sums[i].Result(signature.outputs[i].key));
  return errors;
}

}  // namespace runnel::internal::quantizer
