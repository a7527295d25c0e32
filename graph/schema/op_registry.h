#pragma once

#include <memory>
#include <vector>

#include "absl/strings/string_view.h"

namespace runnel {

// All that is known about one op. ToOpDef describes it.
struct OpSchema;

namespace internal {
class OpBuilder;
}

// Ops by name. Thread-safe. A schema lives as long as its registry, and never changes.
class OpRegistry {
 public:
  OpRegistry();
  ~OpRegistry();

  // A second definition of a name makes that op an error from then on.
  // For the library's own ops. Programs use REGISTER_OP.
  internal::OpBuilder Define(absl::string_view name);

  // Null if absent.
  const OpSchema* Find(absl::string_view name) const;
  // All but the internal ops, by name.
  std::vector<const OpSchema*> List() const;

 private:
  friend class internal::OpBuilder;
  struct Table;

  void Add(std::unique_ptr<OpSchema> schema);

  std::unique_ptr<Table> table_;
};

}  // namespace runnel
