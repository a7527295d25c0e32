// A profile in the Trace Event Format, which Perfetto and Chrome read.

#include <algorithm>
#include <limits>
#include <set>

#include "nlohmann/json.hpp"
#include "runnel/executor/profile_report.h"

namespace runnel {

std::string ProfileTrace(const Profile& profile) {
  using Json = nlohmann::json;
  constexpr double kNanosPerMicro = 1e3;
  int64_t origin = std::numeric_limits<int64_t>::max();
  std::set<int> threads;
  for (const Profile::Event& event : profile.events) {
    origin = std::min(origin, event.start_ns);
    threads.insert(event.thread);
  }
  Json events = Json::array();
  const auto add = [&](const char* phase, const std::string& name) -> Json& {
    Json& event = events.emplace_back();
    event["ph"] = phase;
    event["pid"] = 1;
    event["name"] = name;
    return event;
  };
  add("M", "process_name")["args"]["name"] = "Runnel";
  // Lanes count from 1, since Perfetto takes thread 0 for the system's idle task.
  for (const int thread : threads) {
    Json& lane = add("M", "thread_name");
    lane["tid"] = thread + 1;
    lane["args"]["name"] = "thread " + std::to_string(thread);
  }
  for (const Profile::Event& event : profile.events) {
    Json& span = add("X", event.node);
    span["tid"] = event.thread + 1;
    span["ts"] = (event.start_ns - origin) / kNanosPerMicro;
    span["dur"] = event.duration_ns / kNanosPerMicro;
    span["cat"] = event.is_assist ? "assist" : "node";
    span["args"]["op"] = event.op;
    span["args"]["flops"] = event.flops;
  }
  Json trace;
  trace["displayTimeUnit"] = "ns";
  trace["traceEvents"] = std::move(events);
  return trace.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace runnel
