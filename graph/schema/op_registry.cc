#include "runnel/graph/schema/op_registry.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "runnel/base/errors.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/schema/op_builder.h"

namespace runnel {

struct OpRegistry::Table {
  internal::ForkSafe<std::shared_mutex> mutex;
  std::vector<std::unique_ptr<const OpSchema>> owned;
  internal::HashMap<absl::string_view, const OpSchema*> by_name;
};

OpRegistry::OpRegistry() : table_(std::make_unique<Table>()) {}
OpRegistry::~OpRegistry() = default;

internal::OpBuilder OpRegistry::Define(absl::string_view name) { return {*this, name}; }

void OpRegistry::Add(std::unique_ptr<OpSchema> schema) {
  const std::unique_lock lock(table_->mutex);
  const OpSchema*& entry = table_->by_name[schema->name];
  if (entry) {
    schema->status = absl::AlreadyExistsError(
        "the op is defined twice, or is built in and was given a kernel; give your op a name of "
        "its own");
  }
  if (!schema->status.ok()) {
    schema->status = internal::WithContext(schema->status, "bad definition of op " + schema->name);
  }
  entry = table_->owned.emplace_back(std::move(schema)).get();
}

const OpSchema* OpRegistry::Find(absl::string_view name) const {
  const std::shared_lock lock(table_->mutex);
  const auto found = table_->by_name.find(name);
  return found == table_->by_name.end() ? nullptr : found->second;
}

std::vector<const OpSchema*> OpRegistry::List() const {
  const std::shared_lock lock(table_->mutex);
  std::vector<const OpSchema*> schemas;
  for (const auto& [name, schema] : table_->by_name) {
    if (!schema->is_internal()) schemas.push_back(schema);
  }
  std::ranges::sort(schemas, {}, &OpSchema::name);
  return schemas;
}

}  // namespace runnel
