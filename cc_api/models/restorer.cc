#include "runnel/cc_api/models/restorer.h"

#include <algorithm>
#include <optional>

#include "runnel/base/errors.h"
#include "runnel/base/memory_budget.h"
#include "runnel/cc_api/models/unread_value.h"
#include "runnel/executor/session_resources.h"
#include "runnel/graph/variable_node.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {
namespace {

using Assignment = RestorePlan::Assignment;
using Others = RestoreRequest::Others;

constexpr char kObjectGraphKey[] = "_CHECKPOINTABLE_OBJECT_GRAPH";

class Restorer {
 public:
  Restorer(const RestoreRequest& request, SessionResources resources)
      : request_(request), plan_(request.plan), resources_(std::move(resources)) {}

  absl::Status Restore(const Session& session) {
    const MemoryBudget::Scope scope(resources_.budget());
    bool is_restored = false;
    if (MayNeedRestoreOp()) {
      const absl::Status status = RunRestoreOp(session);
      if (StopsLoading(status) || (!request_.will_initialize && RequiresRestoreOp())) {
        RUNNEL_RETURN_IF_ERROR(status);
      }
      is_restored = status.ok();
      if (!is_restored && !request_.will_initialize) MarkOpaqueUnfilled(status);
    }
    if (plan_.assignments && !is_restored) {
      for (const Assignment& assignment : *plan_.assignments) {
        const Node* node = IfWanted(assignment.resource);
        if (node) RUNNEL_RETURN_IF_ERROR(Settle(*node, Assign(*node, assignment)));
      }
    }
    RUNNEL_RETURN_IF_ERROR(RestoreByGuesses());
    return RestoreCaptures();
  }

 private:
  bool AnyOpaque(absl::FunctionRef<bool(const Node&)> holds) const {
    return std::ranges::any_of(plan_.opaque, [&](const std::string& name) {
      const Node* node = resources_.graph().FindNode(name);
      return !node || (CanMake(resources_.graph(), *node) && holds(*node));
    });
  }
  bool MayNeedRestoreOp() const {
    return !plan_.assignments || AnyOpaque([&](const Node& node) { return IsWanted(node); });
  }
  bool RequiresRestoreOp() const {
    return !plan_.assignments || AnyOpaque([&](const Node& node) { return IsRequired(node); });
  }

  void MarkOpaqueUnfilled(const absl::Status& reason) const {
    for (const std::string& name : plan_.opaque) {
      if (const Node* node = resources_.graph().FindNode(name)) {
        resources_.MarkUnfilled(*node, reason);
      }
    }
  }

  absl::Status RunRestoreOp(const Session& session) const {
    RUNNEL_RETURN_IF_ERROR(request_.prefix.status());
    const SaverDef& saver = request_.meta_graph.saver_def();
    return session.Run(request_.options, {{saver.filename_tensor_name(), Tensor(*request_.prefix)}},
                       {}, {saver.restore_op_name()}, nullptr);
  }

  bool IsWanted(const Node& node) const {
    return request_.others != Others::kLeftOut || !NamesVariable(node) ||
           request_.read.MayBeUsed(node);
  }
  // A table that a mere function or default output uses is required too, though a variable is not.
  bool IsRequired(const Node& node) const {
    return NamesVariable(node) ? request_.required.IsUsed(node) : request_.offered.MayBeUsed(node);
  }

  // A broken variable is reported by the run that needs it.
  const Node* IfWanted(const std::string& name) const {
    const Node* node = resources_.graph().FindNode(name);
    if (!node || !IsSaved(*node) || !IsWanted(*node)) return nullptr;
    return !NamesVariable(*node) || resources_.VariableOf(*node).ok() ? node : nullptr;
  }

  // Gives `status` if the model cannot do without this resource.
  absl::Status Settle(const Node& node, const absl::Status& status) const {
    if (status.ok() || StopsLoading(status)) return status;
    const bool is_unopened = reader_ && !reader_->ok();
    if (request_.will_initialize && absl::IsNotFound(status)) return absl::OkStatus();
    if (IsRequired(node) || (is_unopened && request_.required.MayBeUsed(node))) {
      return status;
    }
    if (!NamesVariable(node)) {
      resources_.MarkUnfilled(node, status);
      return absl::OkStatus();
    }
    const TensorShape shape(node.attrs()["shape"].Shape());
    if (shape.IsFullyDefined()) {
      (*resources_.VariableOf(node))
          ->Adopt(std::make_shared<const UnreadableValue>(SavedTypes(node)[0], shape, status));
    }
    return absl::OkStatus();
  }

  // Leaves a large variable in the checkpoint, unless it is needed. Returns whether it did.
  bool Defer(const Node& node, const std::string& key) const {
    constexpr int64_t kFewestBytes = 64 << 10;
    const DataType type = SavedTypes(node)[0];
    const TensorShape shape(node.attrs()["shape"].Shape());
    Variable& variable = **resources_.VariableOf(node);
    if (shape.num_elements() * DataTypeSize(type) < kFewestBytes || request_.read.MayBeUsed(node) ||
        !reader().Contains(key) ||
        !variable.CheckAssignable(type, shape, Variable::ShapeRule::kDeclared).ok()) {
      return false;
    }
    variable.Adopt(std::make_shared<const UnreadValue>(type, shape, reader(), key));
    return true;
  }

  absl::Status Open() {
    if (!reader_) {
      reader_ = request_.prefix.ok() ? resources_.OpenAllowedCheckpoint(*request_.prefix)
                                     : request_.prefix.status();
    }
    return reader_->status();
  }
  const CheckpointReader& reader() const { return **reader_; }

  absl::Status Assign(const Node& node, const Assignment& assignment) {
    RUNNEL_RETURN_IF_ERROR(CheckRestoringMayGoOn(request_.options));
    RUNNEL_RETURN_IF_ERROR(Open());
    const std::string& key = assignment.key;
    const bool is_variable = NamesVariable(node);
    if (is_variable && assignment.slice.empty() && Defer(node, key)) return absl::OkStatus();
    Tensor& first = values_[{key, assignment.slice}];
    if (!first.IsInitialized()) {
      RUNNEL_ASSIGN_OR_RETURN(first, reader().Read(key, assignment.slice));
    }
    std::vector<Tensor> values = {first};
    if (!is_variable) {
      RUNNEL_ASSIGN_OR_RETURN(values.emplace_back(), reader().Read(assignment.values_key));
      first = Tensor();  // The table makes its own copy.
    }
    RUNNEL_RETURN_IF_ERROR(
        WithContext(resources_.Check(node, values), Text(reader().path(), ": \"", key, "\"")));
    return resources_.Store(node, values);
  }

  absl::Status RestoreByGuesses() {
    for (const RestorePlan::Guess& guess : plan_.guesses) {
      const Node* node = IfWanted(guess.candidates[0].resource);
      if (!node) continue;
      const bool is_open = Open().ok();
      const auto found = std::ranges::find_if(guess.candidates, [&](const Assignment& candidate) {
        return is_open && reader().Contains(candidate.key);
      });
      if (found == guess.candidates.end() && !guess.is_expected) continue;
      RUNNEL_RETURN_IF_ERROR(Settle(
          *node, Assign(*node, found == guess.candidates.end() ? guess.candidates[0] : *found)));
    }
    return absl::OkStatus();
  }

  absl::Status RestoreCaptures() {
    std::optional<absl::StatusOr<HashMap<int, std::string>>> keys;
    for (const auto& [name, object] : plan_.captures) {
      const Node* node = IfWanted(name);
      if (!node || resources_.IsInitialized(*node)) continue;
      if (!keys) keys = ReadVariableKeys();
      if (keys->ok() && !(*keys)->contains(object)) continue;
      RUNNEL_RETURN_IF_ERROR(
          Settle(*node, keys->ok() ? Assign(*node, {name, (*keys)->at(object)}) : keys->status()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<HashMap<int, std::string>> ReadVariableKeys() {
    RUNNEL_RETURN_IF_ERROR(Open());
    RUNNEL_ASSIGN_OR_RETURN(const Tensor stored, reader().Read(kObjectGraphKey));
    TrackableObjectGraph objects;
    if (stored.dtype() == DT_STRING && stored.dims() == 0) {
      RUNNEL_RETURN_IF_ERROR(ParseMessage(stored.scalar<std::string>()(), MessageFormat::kBinary,
                                          Text(*request_.prefix, ": ", kObjectGraphKey), objects));
    }
    return VariableKeys(request_.meta_graph.object_graph_def(), objects);
  }

  const RestoreRequest& request_;
  const RestorePlan& plan_;
  const SessionResources resources_;
  std::optional<absl::StatusOr<CheckpointReader>> reader_;
  // Variables with one key share its memory, until one of them is written.
  HashMap<std::pair<std::string, std::string>, Tensor> values_;
};

}  // namespace

absl::Status RestoreResources(const Session& session, const RestoreRequest& request) {
  RUNNEL_ASSIGN_OR_RETURN(SessionResources resources, SessionResources::Of(session));
  return Restorer(request, std::move(resources)).Restore(session);
}

absl::Status CheckRestoringMayGoOn(const RunOptions& options) {
  if (options.cancellation && options.cancellation->IsCancelled()) {
    return absl::CancelledError("restoring was cancelled");
  }
  if (options.deadline && RunOptions::Clock::now() >= *options.deadline) {
    return absl::DeadlineExceededError("restoring timed out: its deadline has passed");
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
