// The commands that run a graph: `run`, `bench` and `profile`.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "runnel/base/files/file.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/json_output.h"
#include "runnel/cli/prepared_call.h"
#include "runnel/executor/profile_report.h"

namespace runnel::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kWarmUpCalls = 2;
// Reading the clock takes about 25 ns, which is under 1% of a sample this long.
constexpr double kMinSampleMicros = 3;
// Both keep a trace small enough to open.
constexpr int kMaxProfiledRuns = 100;
constexpr size_t kMaxProfiledEvents = 100'000;

double MicrosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

absl::StatusOr<double> TimeCalls(PreparedCall& call, int calls) {
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < calls; ++i) RUNNEL_RETURN_IF_ERROR(call.Run());
  return MicrosSince(start);
}

struct WarmCall {
  PreparedCall call;
  double load_micros;  // Until the first answer.
};

absl::StatusOr<WarmCall> LoadAndWarmUp(const Arguments& arguments) {
  const Clock::time_point start = Clock::now();
  RUNNEL_ASSIGN_OR_RETURN(PreparedCall call,
                          PreparedCall::Load(arguments, PreparedCall::Unfed::kInvent));
  RUNNEL_RETURN_IF_ERROR(call.Run());
  const double load_micros = MicrosSince(start);
  RUNNEL_RETURN_IF_ERROR(TimeCalls(call, kWarmUpCalls - 1).status());
  return WarmCall{std::move(call), load_micros};
}

struct Samples {
  std::vector<double> micros_per_call;  // Sorted.
  int calls_each = 1;

  double Quantile(double fraction) const {
    return micros_per_call[static_cast<size_t>(fraction * micros_per_call.size())];
  }
};

absl::StatusOr<Samples> Measure(PreparedCall& call, double seconds) {
  Samples samples;
  const Clock::time_point start = Clock::now();
  while (samples.micros_per_call.empty() || MicrosSince(start) < seconds * 1e6) {
    RUNNEL_ASSIGN_OR_RETURN(const double micros, TimeCalls(call, samples.calls_each));
    if (micros >= kMinSampleMicros) {
      samples.micros_per_call.push_back(micros / samples.calls_each);
    } else {
      samples.micros_per_call.clear();
      samples.calls_each *= 2;
    }
  }
  std::ranges::sort(samples.micros_per_call);
  return samples;
}

absl::StatusOr<Profile> ProfileCalls(PreparedCall& call, double seconds) {
  Profile profile;
  const Clock::time_point start = Clock::now();
  do {
    RUNNEL_RETURN_IF_ERROR(call.Run(&profile));
  } while (profile.runs < kMaxProfiledRuns && profile.events.size() < kMaxProfiledEvents &&
           MicrosSince(start) < seconds * 1e6);
  return profile;
}

}  // namespace

absl::StatusOr<Profile> TakeProfile(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(WarmCall warm, LoadAndWarmUp(arguments));
  return ProfileCalls(warm.call, arguments.seconds);
}

absl::Status RunOnce(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(PreparedCall call,
                          PreparedCall::Load(arguments, PreparedCall::Unfed::kRefuse));
  RUNNEL_RETURN_IF_ERROR(call.Run());
  RUNNEL_RETURN_IF_ERROR(call.WriteResults());
  call.PrintResults();
  return absl::OkStatus();
}

absl::Status Bench(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(WarmCall warm, LoadAndWarmUp(arguments));
  RUNNEL_ASSIGN_OR_RETURN(const Samples samples, Measure(warm.call, arguments.seconds));
  RUNNEL_RETURN_IF_ERROR(warm.call.WriteResults());
  const double median = samples.Quantile(0.5), least = samples.Quantile(0),
               p90 = samples.Quantile(0.9);
  const size_t calls = samples.micros_per_call.size() * samples.calls_each;
  if (arguments.json) {
    std::cout << AsJson(
        {warm.load_micros, median, least, p90, calls, static_cast<size_t>(samples.calls_each)});
  } else {
    std::cout << absl::StreamFormat(
        "median %.3f us, fastest %.3f us, 90%% under %.3f us, in %d calls", median, least, p90,
        calls);
  }
  std::cout << '\n';
  return absl::OkStatus();
}

absl::Status ShowProfile(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(WarmCall warm, LoadAndWarmUp(arguments));
  RUNNEL_ASSIGN_OR_RETURN(const Profile profile, ProfileCalls(warm.call, arguments.seconds));
  if (!arguments.out.empty())
    RUNNEL_RETURN_IF_ERROR(WriteFile(arguments.out, ProfileTrace(profile)));
  RUNNEL_RETURN_IF_ERROR(warm.call.WriteResults());
  std::cout << ProfileReport(profile, arguments.max_nodes);
  return absl::OkStatus();
}

}  // namespace runnel::cli
