#include "runnel/compat/session.h"

#include <algorithm>
#include <chrono>
#include <map>

namespace tensorflow {
namespace {

// A century. Much more would overflow the clock's nanoseconds.
constexpr int64 kMaxTimeoutMs = int64{100} * 365 * 24 * 3600 * 1000;

Status NoSuchCallable(Session::CallableHandle handle) {
  return errors::InvalidArgument("the session has no callable with the handle ", handle);
}

}  // namespace

Status compat_internal::CheckTarget(const SessionOptions& options) {
  if (options.target.empty()) return OkStatus();
  return errors::Unimplemented(
      "a session runs in this process, so its target must be empty, got \"", options.target, "\"");
}

runnel::SessionOptions compat_internal::Native(const SessionOptions& options) {
  runnel::SessionOptions native = options.native;
  const int threads = std::max(options.config.intra_op_parallelism_threads(),
                               options.config.inter_op_parallelism_threads());
  if (threads > 0) native.num_threads = threads;
  return native;
}

runnel::RunOptions compat_internal::Native(const RunOptions& options, const ConfigProto& config) {
  const int64 timeout =
      options.timeout_in_ms() > 0 ? options.timeout_in_ms() : config.operation_timeout_in_ms();
  if (timeout <= 0) return {};
  return {.deadline = runnel::RunOptions::Clock::now() +
                      std::chrono::milliseconds(std::min(timeout, kMaxTimeoutMs))};
}

struct Session::Callables {
  mutex lock;
  CallableHandle next = 0;
  std::map<CallableHandle, runnel::Callable> by_handle;
};

Session::Session(std::unique_ptr<runnel::Session> native, ConfigProto config)
    : native_(std::move(native)),
      config_(std::move(config)),
      callables_(std::make_unique<Callables>()) {}

Session::~Session() = default;

Status Session::Run(const RunOptions& options, const NamedTensors& feeds, const Names& fetches,
                    const Names& targets, std::vector<Tensor>* outputs,
                    RunMetadata* metadata) const {
  return native_->Run(compat_internal::Native(options, config_), feeds, fetches, targets, outputs,
                      compat_internal::ProfileFor(options, metadata));
}

Status Session::MakeCallable(const CallableOptions& names, CallableHandle* handle) {
  TF_ASSIGN_OR_RETURN(runnel::Callable callable, native_->Prepare(names));
  const mutex_lock lock(callables_->lock);
  *handle = callables_->next++;
  callables_->by_handle[*handle] = std::move(callable);
  return OkStatus();
}

Status Session::RunCallable(CallableHandle handle, const std::vector<Tensor>& feeds,
                            std::vector<Tensor>* outputs, RunMetadata* /*metadata*/) const {
  tf_shared_lock lock(callables_->lock);
  const auto found = callables_->by_handle.find(handle);
  if (found == callables_->by_handle.end()) {
    if (outputs) outputs->clear();
    return NoSuchCallable(handle);
  }
  const runnel::Callable callable = found->second;
  lock.unlock();
  return callable.Run(feeds, outputs, compat_internal::Native(RunOptions(), config_));
}

Status Session::ReleaseCallable(CallableHandle handle) {
  const mutex_lock lock(callables_->lock);
  return callables_->by_handle.erase(handle) > 0 ? OkStatus() : NoSuchCallable(handle);
}

Status NewSession(const SessionOptions& options, Session** session) {
  *session = nullptr;
  TF_RETURN_IF_ERROR(compat_internal::CheckTarget(options));
  *session = new Session(std::make_unique<runnel::Session>(compat_internal::Native(options)),
                         options.config);
  return OkStatus();
}

Session* NewSession(const SessionOptions& options) {
  Session* session = nullptr;
  const Status status = NewSession(options, &session);
  if (!status.ok()) RUNNEL_INTERNAL_LOG_ERROR << status;
  return session;
}

}  // namespace tensorflow
