#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/subgraph.h"
#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {

// Finds the variables whose values only ever serve as the right-hand side of products, always in
// one form. Such a variable can keep just its packed weights.
class MatrixReads {
 public:
  // Takes in the nodes of one subgraph, but not those of its regions' bodies. `variable_of` gives
  // the variable of a handle, or null.
  void Add(const Subgraph& subgraph, absl::FunctionRef<Variable*(const Endpoint&)> variable_of);

  // Null if the variable is read in any other way, or not at all.
  const MatrixForm* FormOf(const Variable& variable) const;

 private:
  void Note(const Variable& variable, const std::optional<MatrixForm>& form);

  HashMap<const Variable*, std::optional<MatrixForm>> forms_;
};

}  // namespace runnel::internal
