// The cases that scripts/record-conformance wrote into recorded/.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/proto/graph.pb.h"
#include "runnel/proto/op_def.pb.h"
#include "runnel/tensor/tensor.h"

namespace runnel::conformance {

// Stored as a NameAttrList, with an attr for each member but the name.
struct RecordedCase {
  std::string name;
  GraphDef graph;
  std::vector<std::string> feed_names;
  std::vector<Tensor> feeds;
  std::vector<std::string> fetches;
  std::vector<Tensor> want;           // Empty if the run must be refused.
  std::vector<std::string> mentions;  // What the refusal must say, in any letter case.
  std::vector<PartialShape> shapes;   // What TensorFlow infers. Empty if it was not asked.
  double slack = 1;                   // See Difference.
  std::vector<std::string> inits;     // Nodes to run first, each in a run of its own.
  // What a second call gives, if that differs from the first. Empty if TensorFlow's fails.
  std::optional<std::vector<Tensor>> want_again;

  bool is_refused() const { return want.empty(); }
};

// These throw if a file is missing or damaged.
std::vector<std::string> FamilyNames();
const std::vector<RecordedCase>& FamilyCases(const std::string& family);
OpList RecordedSignatures(const std::string& family);
// The family special_values, as special_values/record.py describes it.
AttrValue::ListValue RecordedSweeps();
// Small .tflite files with their answers, as tflite/record.py describes them.
AttrValue::ListValue RecordedTfLiteFiles();

}  // namespace runnel::conformance
