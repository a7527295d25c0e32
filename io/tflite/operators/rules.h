// The table that says how each operator is translated. Each family's file holds its rows.
#pragma once

#include "runnel/io/tflite/operator.h"

namespace runnel::internal::tflite {

struct Rule {
  Builtin code;
  void (*translate)(const Operator& op);
  // For a function that serves many operators: the op that it is to write.
  const char* op = "";
  // Where the code is CUSTOM.
  const char* custom_name = "";
};

using Rules = absl::Span<const Rule>;

Rules ControlRules();
Rules CustomRules();
Rules DetectionRules();
Rules ElementwiseRules();
Rules IndexingRules();
Rules LayerRules();
Rules LstmRules();
Rules MovementRules();
Rules ReductionRules();
Rules RnnRules();

inline constexpr Rules (*kFamilies[])() = {
    LayerRules,   ElementwiseRules, MovementRules, ReductionRules, IndexingRules,
    ControlRules, LstmRules,        RnnRules,      DetectionRules, CustomRules};

// An operator whose inputs and outputs are those of `op.op`, as they are stored.
void Direct(const Operator& op);
// An operator whose custom name is "Flex" and then that of one of TensorFlow's ops.
void Flex(const Operator& op);

// Refuses, naming every operator of the file that has no rule.
void CheckForMissingOperators(Translation& translation);

// After that check: adds the operator's nodes, and sets its outputs.
void Translate(Subgraph& subgraph, const schema::Operator& table);

}  // namespace runnel::internal::tflite
