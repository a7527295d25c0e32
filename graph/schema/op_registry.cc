#include "runnel/graph/schema/op_registry.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"
#include "runnel/graph/schema/op_builder.h"
#include "runnel/graph/schema/op_spec.h"

namespace runnel {
namespace internal {
namespace {

std::shared_ptr<const OpSchema> FormOnHandles(const OpSchema& schema) {
  if (!schema.traits.takes_handles || (std::ranges::none_of(schema.inputs, &ArgSchema::is_ref) &&
                                       std::ranges::none_of(schema.outputs, &ArgSchema::is_ref))) {
    return nullptr;
  }
  auto form = std::make_shared<OpSchema>(schema);
  for (std::vector<ArgSchema>* args : {&form->inputs, &form->outputs}) {
    for (ArgSchema& arg : *args) {
      if (!std::exchange(arg.is_ref, false)) continue;
      arg.type = DT_RESOURCE;
      arg.type_attr.clear();
    }
  }
  return form;
}

// `draft` has each spec in the place of its name.
std::unique_ptr<const OpSchema> ParseSpecs(const OpSchema& draft) {
  auto schema = std::make_unique<OpSchema>(draft);
  for (std::vector<ArgSchema>* args : {&schema->inputs, &schema->outputs}) {
    for (ArgSchema& arg : *args)
      schema->status.Update(ParseArgSpec(std::exchange(arg.name, {}), arg));
  }
  for (AttrSchema& attr : schema->attrs) {
    schema->status.Update(ParseAttrSpec(std::exchange(attr.name, {}), attr));
  }
  schema->status.Update(ResolveArgs(*schema));
  schema->on_handles = FormOnHandles(*schema);
  if (!schema->status.ok()) {
    schema->status = WithContext(schema->status, "bad definition of op " + schema->name);
  }
  return schema;
}

// A model uses a few dozen of the ops, and parsing the specs of them all would take longer than
// loading a small one. So each is parsed when it is first asked for.
struct Definition {
  // Needs the table's lock for writing.
  const OpSchema* Parsed() {
    if (!parsed) parsed = ParseSpecs(*draft);
    return parsed.get();
  }

  std::unique_ptr<OpSchema> draft;
  std::unique_ptr<const OpSchema> parsed;
};

}  // namespace
}  // namespace internal

struct OpRegistry::Table {
  internal::ForkSafe<std::shared_mutex> mutex;
  std::deque<internal::Definition> owned;
  internal::HashMap<absl::string_view, internal::Definition*> by_name;
};

OpRegistry::OpRegistry() : table_(std::make_unique<Table>()) {}
OpRegistry::~OpRegistry() = default;

internal::OpBuilder OpRegistry::Define(absl::string_view name) { return {*this, name}; }

void OpRegistry::Add(std::unique_ptr<OpSchema> schema) {
  const std::unique_lock lock(table_->mutex);
  internal::Definition& added = table_->owned.emplace_back();
  added.draft = std::move(schema);
  if (std::exchange(table_->by_name[added.draft->name], &added)) {
    added.draft->status = absl::AlreadyExistsError(
        "the op is defined twice, or is built in and was given a kernel; give your op a name of "
        "its own");
  }
}

const OpSchema* OpRegistry::Find(absl::string_view name) const {
  internal::Definition* definition = nullptr;
  {
    const std::shared_lock lock(table_->mutex);
    const auto found = table_->by_name.find(name);
    if (found == table_->by_name.end()) return nullptr;
    definition = found->second;
    if (definition->parsed) return definition->parsed.get();
  }
  const std::unique_lock lock(table_->mutex);
  return definition->Parsed();
}

std::vector<const OpSchema*> OpRegistry::List() const {
  const std::unique_lock lock(table_->mutex);
  std::vector<const OpSchema*> schemas;
  for (const auto& [name, definition] : table_->by_name) {
    if (!definition->draft->is_internal()) schemas.push_back(definition->Parsed());
  }
  std::ranges::sort(schemas, {}, &OpSchema::name);
  return schemas;
}

}  // namespace runnel
