#include "runnel/executor/session.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <tuple>

#include "runnel/base/errors.h"
#include "runnel/base/fair_shared_mutex.h"
#include "runnel/executor/freeze.h"
#include "runnel/executor/program.h"
#include "runnel/executor/session_access.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/kernel/cache_key.h"

namespace runnel {
namespace {

using internal::Program;
using internal::Programs;

struct Request {
  Endpoints feeds;
  Endpoints fetches;
  std::vector<Node*> targets;

  std::string Key() const {
    std::string key;
    for (const Endpoints* list : {&feeds, &fetches}) {
      internal::AppendToKey(static_cast<int>(list->size()), key);
      for (const Endpoint& tensor : *list) {
        internal::AppendToKey(tensor.node->id(), key);
        internal::AppendToKey(tensor.index, key);
      }
    }
    for (const Node* target : targets) internal::AppendToKey(target->id(), key);
    return key;
  }
};

absl::Status AddTensor(const Graph& graph, absl::string_view name, Endpoints& list) {
  RUNNEL_ASSIGN_OR_RETURN(list.emplace_back(), internal::FindTensor(graph, name));
  return absl::OkStatus();
}

absl::Status AddOutputs(const Graph& graph, const std::vector<std::string>& fetches,
                        const std::vector<std::string>& targets, Request& request) {
  for (const std::string& name : fetches)
    RUNNEL_RETURN_IF_ERROR(AddTensor(graph, name, request.fetches));
  for (const std::string& name : targets) {
    RUNNEL_ASSIGN_OR_RETURN(request.targets.emplace_back(), internal::FindTarget(graph, name));
  }
  return absl::OkStatus();
}

absl::Status CheckInGraph(const Graph& graph, const Request& request) {
  const auto is_here = [&](const Node* node) { return graph.Contains(node); };
  if (!std::ranges::all_of(request.feeds, is_here, &Endpoint::node) ||
      !std::ranges::all_of(request.fetches, is_here, &Endpoint::node) ||
      !std::ranges::all_of(request.targets, is_here)) {
    return InvalidArgument("a feed, fetch or target is empty, or belongs to another graph");
  }
  for (const Endpoint& feed : request.feeds) {
    if (feed.type() == DT_INVALID)
      RUNNEL_RETURN_IF_ERROR(internal::FindTensor(graph, feed.name()).status());
  }
  return absl::OkStatus();
}

}  // namespace

class Session::State {
 public:
  State(std::shared_ptr<const Graph> graph, const SessionOptions& options)
      : runtime_(std::make_shared<internal::Runtime>(options, programs_)),
        graph_(std::move(graph)),
        num_threads_(options.num_threads) {}

  absl::Status Import(GraphDef&& graph_def, bool must_be_first) {
    return internal::Guarded([&]() -> absl::Status {
      const std::unique_lock lock(mutex_);
      RUNNEL_RETURN_IF_ERROR(CheckUsable());
      if (graph_ && must_be_first) {
        return absl::AlreadyExistsError("the session has a graph already; Extend adds to it");
      }
      if (graph_ && !own_graph_) {
        return absl::FailedPreconditionError("the session's graph is built elsewhere");
      }
      if (is_replicated_) {
        return absl::FailedPreconditionError("the session's graph is shared with a replica");
      }
      std::shared_ptr<Graph> graph = own_graph_ ? own_graph_ : NewGraph();
      RUNNEL_RETURN_IF_ERROR(ImportGraphDef(std::move(graph_def), graph.get()));
      graph_ = own_graph_ = std::move(graph);
      return absl::OkStatus();
    });
  }

  absl::StatusOr<Callable> Prepare(absl::FunctionRef<absl::Status(const Graph&, Request&)> resolve,
                                   const RunOptions& options) {
    return internal::Guarded([&]() -> absl::StatusOr<Callable> {
      const internal::InterruptScope watch = internal::WatchPlanning(options);
      std::shared_lock lock(mutex_, std::defer_lock);
      internal::LockUnlessInterrupted(lock);
      RUNNEL_RETURN_IF_ERROR(CheckHasGraph());
      Request request;
      RUNNEL_RETURN_IF_ERROR(resolve(*graph_, request));
      std::string key = request.Key();
      if (auto program = programs_->Find(key)) return Callable(std::move(program));

      const internal::MemoryBudget::Scope scope(runtime_->budget.get());
      RestrictFilesIfImported();
      RUNNEL_ASSIGN_OR_RETURN(
          const std::shared_ptr<Program> program,
          Program::Extract(runtime_, *graph_, request.feeds, request.fetches, request.targets));
      internal::Runtime& runtime = *runtime_;  // The program keeps it, even past Close.
      const std::weak_ptr<Programs> programs = programs_;
      lock.unlock();  // Compiling takes long, and needs the graph no more.
      absl::Status compiled;
      runtime.Enter([&] { compiled = program->Compile(options); });
      RUNNEL_RETURN_IF_ERROR(compiled);
      if (const auto open = programs.lock()) open->Insert(std::move(key), program);
      runtime.TrimCachesIfGrown();
      return Callable(program);
    });
  }

  absl::StatusOr<GraphDef> Freeze(const CallableOptions& names) {
    return internal::Guarded([&]() -> absl::StatusOr<GraphDef> {
      const std::shared_lock lock(mutex_);
      RUNNEL_RETURN_IF_ERROR(CheckHasGraph());
      const internal::MemoryBudget::Scope scope(runtime_->budget.get());
      return internal::Freeze(*graph_, names, runtime_->state);
    });
  }

  absl::StatusOr<std::unique_ptr<Session>> Replicate(const SessionOptions& options) {
    return internal::Guarded([&]() -> absl::StatusOr<std::unique_ptr<Session>> {
      const std::shared_lock lock(mutex_);
      RUNNEL_RETURN_IF_ERROR(CheckHasGraph());
      auto replica = std::make_unique<Session>(graph_, options);
      RUNNEL_RETURN_IF_ERROR(replica->state_->CheckUsable());
      replica->state_->runtime_->ShareWith(*runtime_);
      is_replicated_ = true;
      return replica;
    });
  }

  std::shared_ptr<const Graph> graph() {
    const std::shared_lock lock(mutex_);
    return graph_;
  }

  std::shared_ptr<internal::Runtime> runtime() {
    const std::shared_lock lock(mutex_);
    if (!graph_) return nullptr;
    RestrictFilesIfImported();
    return runtime_;
  }

  void Close() {
    std::unique_lock lock(mutex_);
    const std::tuple held(std::move(runtime_), std::move(graph_), std::move(own_graph_),
                          std::move(programs_));
    lock.unlock();  // Freeing them runs the destructors of users' kernels, and waits for threads.
  }

 private:
  void RestrictFilesIfImported() {
    if (internal::GraphEditor::storage(*graph_).has_imports) runtime_->state.files.apply = true;
  }

  absl::Status CheckUsable() const {
    if (!runtime_) return absl::FailedPreconditionError("the session is closed");
    if (num_threads_ < 0)
      return InvalidArgument("num_threads must not be negative, got ", num_threads_);
    return absl::OkStatus();
  }

  absl::Status CheckHasGraph() const {
    RUNNEL_RETURN_IF_ERROR(CheckUsable());
    if (graph_) return absl::OkStatus();
    return absl::FailedPreconditionError("the session has no graph; call Create first");
  }

  internal::FairSharedMutex mutex_;
  std::shared_ptr<Programs> programs_ = std::make_shared<Programs>();
  std::shared_ptr<internal::Runtime> runtime_;  // Null once closed.
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<Graph> own_graph_;  // The same graph, if Create made it.
  std::atomic<bool> is_replicated_ = false;
  const int num_threads_;
};

Session::Session(const SessionOptions& options) : Session(nullptr, options) {}
Session::Session(std::shared_ptr<const Graph> graph, const SessionOptions& options)
    : state_(std::make_unique<State>(std::move(graph), options)) {}
Session::~Session() = default;

absl::Status Session::Create(const GraphDef& graph_def) {
  return internal::Guarded([&]() -> absl::Status { return Create(GraphDef(graph_def)); });
}
absl::Status Session::Create(GraphDef&& graph_def) {
  return state_->Import(std::move(graph_def), true);
}
absl::Status Session::Extend(const GraphDef& graph_def) {
  return internal::Guarded([&]() -> absl::Status { return Extend(GraphDef(graph_def)); });
}
absl::Status Session::Extend(GraphDef&& graph_def) {
  return state_->Import(std::move(graph_def), false);
}

absl::Status Session::Run(const NamedTensors& feeds, const std::vector<std::string>& fetches,
                          const std::vector<std::string>& targets,
                          std::vector<Tensor>* outputs) const {
  return Run(RunOptions(), feeds, fetches, targets, outputs);
}

absl::Status Session::Run(const RunOptions& options, const NamedTensors& feeds,
                          const std::vector<std::string>& fetches,
                          const std::vector<std::string>& targets, std::vector<Tensor>* outputs,
                          Profile* profile) const {
  if (outputs) outputs->clear();
  absl::InlinedVector<Tensor, 4> values;
  const auto resolve = [&](const Graph& graph, Request& request) {
    for (const auto& [name, value] : feeds) {
      RUNNEL_RETURN_IF_ERROR(AddTensor(graph, name, request.feeds));
      values.push_back(value);
    }
    return AddOutputs(graph, fetches, targets, request);
  };
  RUNNEL_ASSIGN_OR_RETURN(const Callable callable, state_->Prepare(resolve, options));
  return callable.Run(values, outputs, options, profile);
}

absl::StatusOr<Callable> Session::Prepare(const CallableOptions& names,
                                          const RunOptions& options) const {
  const auto resolve = [&](const Graph& graph, Request& request) {
    for (const std::string& name : names.feeds)
      RUNNEL_RETURN_IF_ERROR(AddTensor(graph, name, request.feeds));
    return AddOutputs(graph, names.fetches, names.targets, request);
  };
  RUNNEL_ASSIGN_OR_RETURN(Callable callable, state_->Prepare(resolve, options));
  for (const std::vector<TensorShape>& shapes : names.warm_shapes) {
    RUNNEL_RETURN_IF_ERROR(callable.WarmUp(shapes, options));
  }
  return callable;
}

absl::StatusOr<Callable> Session::Prepare(absl::Span<const Endpoint> feeds,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<Node* const> targets,
                                          const RunOptions& options) const {
  const auto resolve = [&](const Graph& graph, Request& request) {
    request = {{feeds.begin(), feeds.end()},
               {fetches.begin(), fetches.end()},
               {targets.begin(), targets.end()}};
    return CheckInGraph(graph, request);
  };
  return state_->Prepare(resolve, options);
}

absl::StatusOr<GraphDef> Session::Freeze(const CallableOptions& names) const {
  return state_->Freeze(names);
}

absl::StatusOr<std::unique_ptr<Session>> Session::Replicate(const SessionOptions& options) const {
  return state_->Replicate(options);
}

std::shared_ptr<const Graph> Session::graph() const { return state_->graph(); }

std::shared_ptr<internal::Runtime> internal::SessionAccess::runtime(const Session& session) {
  return session.state_->runtime();
}

absl::Status Session::Close() {
  state_->Close();
  return absl::OkStatus();
}

}  // namespace runnel
