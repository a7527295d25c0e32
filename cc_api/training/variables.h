// Variables with initialisers. docs/training.md describes them.
#pragma once

#include <source_location>
#include <string>
#include <vector>

#include "runnel/cc_api/scope.h"

namespace runnel {

// Whether Minimize changes a variable unless it is told which ones to change.
enum class Trainable : bool { kNo, kYes };

// A tensor whose value each session keeps from run to run. The object only names nodes of the
// graph, so a copy is the same variable.
class ResourceVariable {
 public:
  // Names no variable.
  ResourceVariable() = default;
  // The variable has the type of `initial_value`, and its shape as far as that is known. It takes
  // the scope's op name, which is also its key in checkpoints, and none of its control
  // dependencies. Initialisers run in no fixed order: to start from another variable, use its
  // initial_value().
  ResourceVariable(const Scope& scope, const Input& initial_value,
                   Trainable trainable = Trainable::kYes,
                   std::source_location where = std::source_location::current());

  std::string name() const;
  DataType type() const;
  PartialShape shape() const;
  // False for a variable that holds no floating-point numbers.
  bool trainable() const;

  // What ops on resource variables take, and what AddSymbolicGradients differentiates by.
  Output handle() const { return handle_; }
  Operation initializer() const { return initializer_; }
  Output initial_value() const { return initial_value_; }

  // A read that waits for nothing. Like every read it is a snapshot, which later writes leave
  // alone.
  Output value() const { return value_; }
  // The variable alone is value(), except in the lambda of a Cond or While that writes it. There
  // each use is a new read, which sees the writes that were built before it.
  operator Output() const;
  operator Input() const { return operator Output(); }

  // Each of these adds a node, which waits for the scope's control dependencies. Nothing else
  // orders the reads and writes of one run.
  Output Read(const Scope& scope,
              std::source_location where = std::source_location::current()) const;
  Operation Assign(const Scope& scope, const Input& value,
                   std::source_location where = std::source_location::current()) const;
  Operation AssignAdd(const Scope& scope, const Input& value,
                      std::source_location where = std::source_location::current()) const;
  Operation AssignSub(const Scope& scope, const Input& value,
                      std::source_location where = std::source_location::current()) const;

 private:
  friend std::vector<ResourceVariable> AllVariables(const Scope& scope);

  Output handle_;
  Operation initializer_;
  Output initial_value_;
  Output value_;
};

// The variables of the scope's graph, in the order in which they were made. They are known by their
// nodes, so those of an imported graph are found too, if Runnel or tf.compat.v1 made them.
std::vector<ResourceVariable> AllVariables(const Scope& scope);
std::vector<ResourceVariable> TrainableVariables(const Scope& scope);

// One op that runs the initialisers of AllVariables. Call it after Minimize, which adds some.
Operation InitializeVariables(const Scope& scope,
                              std::source_location where = std::source_location::current());

}  // namespace runnel
