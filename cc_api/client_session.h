#pragma once

#include <initializer_list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "runnel/cc_api/scope.h"
#include "runnel/executor/session.h"

namespace runnel {

// Runs the graph of a scope, which may go on growing while no call is under way. Every method is
// safe to call from many threads at once. If the scope has an error, running and preparing return
// it.
class ClientSession {
 public:
  // Literals take the type of the tensor that they feed, if it holds them exactly.
  using FeedType = std::unordered_map<Output, Input::Initializer, OutputHash>;

  explicit ClientSession(const Scope& scope, const SessionOptions& options = {});

  // Computes `fetches`, and runs `targets` for their effects. Any Output may be fed. On failure
  // `outputs` is left empty; it may be null if the results are not wanted.
  absl::Status Run(const std::vector<Output>& fetches, std::vector<Tensor>* outputs) const;
  absl::Status Run(const FeedType& feeds, const std::vector<Output>& fetches,
                   std::vector<Tensor>* outputs) const;
  absl::Status Run(const FeedType& feeds, const std::vector<Output>& fetches,
                   const std::vector<Operation>& targets, std::vector<Tensor>* outputs) const;
  absl::Status Run(const RunOptions& options, const FeedType& feeds,
                   const std::vector<Output>& fetches, const std::vector<Operation>& targets,
                   std::vector<Tensor>* outputs, Profile* profile = nullptr) const;
  // The same for feeds in braces, which then need no map.
  absl::Status Run(std::initializer_list<FeedType::value_type> feeds,
                   const std::vector<Output>& fetches, std::vector<Tensor>* outputs) const;
  absl::Status Run(std::initializer_list<FeedType::value_type> feeds,
                   const std::vector<Output>& fetches, const std::vector<Operation>& targets,
                   std::vector<Tensor>* outputs) const;

  // For running the same thing many times, at the least cost. `options` are for the preparing
  // alone.
  absl::StatusOr<Callable> Prepare(const std::vector<Output>& feeds,
                                   const std::vector<Output>& fetches,
                                   const std::vector<Operation>& targets = {},
                                   const RunOptions& options = {}) const;

  const Scope& scope() const { return scope_; }
  const Session& session() const { return session_; }

 private:
  struct Call;
  struct RecentCalls;

  template <typename Feeds>
  absl::Status RunWith(const RunOptions& options, const Feeds& feeds,
                       const std::vector<Output>& fetches, const std::vector<Operation>& targets,
                       std::vector<Tensor>* outputs, Profile* profile) const;

  Scope scope_;
  Session session_;
  std::shared_ptr<RecentCalls> recent_;
};

}  // namespace runnel
