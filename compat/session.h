// TensorFlow's Session, over Runnel's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/compat/graph.h"
#include "runnel/compat/session_options.h"
#include "runnel/executor/session.h"

namespace tensorflow {

// Each method is that of runnel::Session.
class Session {
 public:
  using CallableHandle = int64_t;
  using NamedTensors = runnel::Session::NamedTensors;
  using Names = std::vector<std::string>;

  Session(std::unique_ptr<runnel::Session> native, ConfigProto config);
  ~Session();

  Status Create(const GraphDef& graph) { return native_->Create(graph); }
  Status Create(GraphDef&& graph) { return native_->Create(std::move(graph)); }
  Status Extend(const GraphDef& graph) { return native_->Extend(graph); }
  Status Extend(GraphDef&& graph) { return native_->Extend(std::move(graph)); }
  Status Close() { return native_->Close(); }

  Status Run(const NamedTensors& feeds, const Names& fetches, const Names& targets,
             std::vector<Tensor>* outputs) const {
    return Run(RunOptions(), feeds, fetches, targets, outputs, nullptr);
  }
  Status Run(const RunOptions& options, const NamedTensors& feeds, const Names& fetches,
             const Names& targets, std::vector<Tensor>* outputs, RunMetadata* metadata) const;

  Status MakeCallable(const CallableOptions& names, CallableHandle* handle);
  Status RunCallable(CallableHandle handle, const std::vector<Tensor>& feeds,
                     std::vector<Tensor>* outputs, RunMetadata* metadata) const;
  Status ReleaseCallable(CallableHandle handle);

  runnel::Session& native() const { return *native_; }

 private:
  struct Callables;

  const std::unique_ptr<runnel::Session> native_;
  const ConfigProto config_;
  const std::unique_ptr<Callables> callables_;
};

// The caller owns the session. It is null on failure, which the second form logs.
Status NewSession(const SessionOptions& options, Session** session);
Session* NewSession(const SessionOptions& options);

}  // namespace tensorflow
