// TensorFlow's options for sessions and runs. They are plain classes with the accessors of its
// messages. Settings that concern devices are accepted, and change nothing.
#pragma once

#include <map>
#include <string>

#include "runnel/compat/env.h"
#include "runnel/executor/callable.h"

#define RUNNEL_INTERNAL_FIELD(Type, name)                 \
 public:                                                  \
  const Type& name() const { return name##_; }            \
  Type* mutable_##name() { return &name##_; }             \
  void set_##name(const Type& value) { name##_ = value; } \
                                                          \
 private:                                                 \
  Type name##_ {}

namespace tensorflow {

struct CallableOptions : runnel::CallableOptions {
  void add_feed(std::string name) { feeds.push_back(std::move(name)); }
  void add_fetch(std::string name) { fetches.push_back(std::move(name)); }
  void add_target(std::string name) { targets.push_back(std::move(name)); }
};

class GPUOptions {
  RUNNEL_INTERNAL_FIELD(bool, allow_growth);
  RUNNEL_INTERNAL_FIELD(double, per_process_gpu_memory_fraction);
  RUNNEL_INTERNAL_FIELD(std::string, visible_device_list);
};

class ConfigProto {
  using DeviceCounts = std::map<std::string, int32>;

  // One pool serves nodes and kernels. It has the larger of these two sizes; 0 is not set.
  RUNNEL_INTERNAL_FIELD(int32, intra_op_parallelism_threads);
  RUNNEL_INTERNAL_FIELD(int32, inter_op_parallelism_threads);
  // For runs that have no timeout of their own.
  RUNNEL_INTERNAL_FIELD(int64, operation_timeout_in_ms);
  RUNNEL_INTERNAL_FIELD(bool, use_per_session_threads);
  RUNNEL_INTERNAL_FIELD(bool, allow_soft_placement);
  RUNNEL_INTERNAL_FIELD(bool, log_device_placement);
  RUNNEL_INTERNAL_FIELD(DeviceCounts, device_count);
  RUNNEL_INTERNAL_FIELD(GPUOptions, gpu_options);
};

struct SessionOptions {
  Env* env = Env::Default();
  std::string target;  // Must be empty: every session runs in this process.
  ConfigProto config;
  // What TensorFlow lacks, such as the folders that a loaded graph may read and write.
  runnel::SessionOptions native;
};

class RunOptions {
 public:
  enum TraceLevel { NO_TRACE, SOFTWARE_TRACE, HARDWARE_TRACE, FULL_TRACE };

  RUNNEL_INTERNAL_FIELD(int64, timeout_in_ms);
  // At any other level than NO_TRACE, a run adds to the profile of its RunMetadata.
  RUNNEL_INTERNAL_FIELD(TraceLevel, trace_level);
};

struct RunMetadata {
  runnel::Profile profile;  // In the place of step_stats.
};

namespace compat_internal {

Status CheckTarget(const SessionOptions& options);
runnel::SessionOptions Native(const SessionOptions& options);
// For a run that begins now.
runnel::RunOptions Native(const RunOptions& options, const ConfigProto& config);

inline runnel::Profile* ProfileFor(const RunOptions& options, RunMetadata* metadata) {
  return metadata && options.trace_level() != RunOptions::NO_TRACE ? &metadata->profile : nullptr;
}

}  // namespace compat_internal
}  // namespace tensorflow

#undef RUNNEL_INTERNAL_FIELD
