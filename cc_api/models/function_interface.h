// The names and shapes of a saved function's tensors, from the Python values that it was traced
// with.
#pragma once

#include <string>
#include <vector>

#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel::internal {

// One traced version of a function.
struct FunctionVersion {
  const OpDef& signature;
  const SavedConcreteFunction& saved;
  const SavedObject& object;  // The function that it is a version of.
};

// Its inputs and outputs, in the order of the FunctionDef and with no tensors' names. An input has
// its argument's name, with "/key" or "/index" after it for an element of a dict or a list. An
// output has its key in a dict, or else is "output_0", "output_1" and so on.
absl::StatusOr<Signature> InterfaceOf(const FunctionVersion& version);

// Whether it was traced with `training=True`.
bool IsTracedForTraining(const FunctionVersion& version);

// The Python values that a version was traced with, and that no feed can change.
struct FixedArguments {
  std::string text;                  // Such as "k=3,mode='sum'". It leaves out the defaults.
  bool overrides_a_default = false;  // If so, Python would not run it for its tensors alone.
};
FixedArguments FixedArgumentsOf(const FunctionVersion& version);

}  // namespace runnel::internal
