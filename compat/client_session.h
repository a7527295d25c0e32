// TensorFlow's ClientSession, over Runnel's.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/client_session.h"
#include "runnel/compat/scope.h"
#include "runnel/compat/session.h"

namespace tensorflow {

// Each method is that of runnel::ClientSession. A target is the error of every call.
class ClientSession {
 public:
  using FeedType = runnel::ClientSession::FeedType;
  using CallableHandle = runnel::Callable;

  explicit ClientSession(const Scope& scope) : native_(scope) {}
  ClientSession(const Scope& scope, const std::string& target)
      : ClientSession(scope, WithTarget(target)) {}
  ClientSession(const Scope& scope, const SessionOptions& options)
      : native_(scope, compat_internal::Native(options)),
        config_(options.config),
        status_(compat_internal::CheckTarget(options)) {}

  Status Run(const OutputList& fetches, std::vector<Tensor>* outputs) const {
    return Run(FeedType(), fetches, outputs);
  }
  Status Run(const FeedType& feeds, const OutputList& fetches, std::vector<Tensor>* outputs) const {
    return Run(feeds, fetches, {}, outputs);
  }
  Status Run(const FeedType& feeds, const OutputList& fetches,
             const std::vector<Operation>& targets, std::vector<Tensor>* outputs) const {
    return Run(RunOptions(), feeds, fetches, targets, outputs, nullptr);
  }
  Status Run(const RunOptions& options, const FeedType& feeds, const OutputList& fetches,
             const std::vector<Operation>& targets, std::vector<Tensor>* outputs,
             RunMetadata* metadata) const {
    TF_RETURN_IF_ERROR(status_);
    return native_.Run(compat_internal::Native(options, config_), feeds, fetches, targets, outputs,
                       compat_internal::ProfileFor(options, metadata));
  }

  Status MakeCallable(const CallableOptions& names, CallableHandle* handle) const {
    TF_RETURN_IF_ERROR(status_);
    TF_RETURN_IF_ERROR(native_.scope().status());
    if (!handle) return errors::InvalidArgument("handle must not be null");
    TF_ASSIGN_OR_RETURN(*handle, native_.session().Prepare(names));
    return OkStatus();
  }
  Status RunCallable(const CallableHandle& handle, const std::vector<Tensor>& feeds,
                     std::vector<Tensor>* outputs, RunMetadata* /*metadata*/) const {
    return handle.Run(feeds, outputs, compat_internal::Native(RunOptions(), config_));
  }
  Status ReleaseCallable(CallableHandle& handle) const {
    handle = CallableHandle();
    return OkStatus();
  }

  const runnel::ClientSession& native() const { return native_; }

 private:
  static SessionOptions WithTarget(const std::string& target) {
    SessionOptions options;
    options.target = target;
    return options;
  }

  runnel::ClientSession native_;
  ConfigProto config_;
  Status status_;
};

}  // namespace tensorflow
