#include "runnel/graph/functions/function_library.h"

#include "runnel/graph/graph_editor.h"

namespace runnel::internal {

void FunctionLibrary::Add(FunctionDef function) {
  if (Find(function.signature().name())) return;
  FunctionDef& added = *proto_.add_function() = std::move(function);
  by_name_.emplace(added.signature().name(), &added);
}

void FunctionLibrary::Add(FunctionDefLibrary library) {
  // Protocol Buffers loses a new element if its list then fails to grow.
  proto_.mutable_function()->Reserve(proto_.function_size() + library.function_size());
  for (FunctionDef& function : *library.mutable_function()) Add(std::move(function));
  library.clear_function();
  proto_.MergeFrom(library);
}

FunctionLibrary::Extent FunctionLibrary::extent() const {
  return {proto_.function_size(), proto_.gradient_size(), proto_.registered_gradients_size()};
}

void FunctionLibrary::ShrinkTo(const Extent& earlier) {
  for (int i = earlier.functions; i < proto_.function_size(); ++i) {
    by_name_.erase(proto_.function(i).signature().name());
  }
  const auto shrink = [](auto* list, int size) { list->DeleteSubrange(size, list->size() - size); };
  shrink(proto_.mutable_function(), earlier.functions);
  shrink(proto_.mutable_gradient(), earlier.gradients);
  shrink(proto_.mutable_registered_gradients(), earlier.registered_gradients);
}

const FunctionDef* FunctionLibrary::Find(absl::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::string FunctionLibrary::UnusedName(absl::string_view name) const {
  std::string unused(name);
  // Starting from the count finds a free suffix at once, however many have the name.
  for (size_t suffix = by_name_.size(); Find(unused); ++suffix) unused = Text(name, "_", suffix);
  return unused;
}

FunctionLibrary& LibraryOf(Graph& graph) {
  std::shared_ptr<FunctionLibrary>& library = GraphEditor::storage(graph).library;
  if (!library) library = std::make_shared<FunctionLibrary>();
  return *library;
}

const FunctionLibrary& LibraryOf(const Graph& graph) {
  if (const auto& library = GraphEditor::storage(graph).library) return *library;
  static const auto* const empty = new FunctionLibrary();
  return *empty;
}

void ShareLibrary(Graph& owner, Graph& graph) {
  LibraryOf(owner);
  GraphEditor::storage(graph).library = GraphEditor::storage(owner).library;
}

Attribute FunctionAttr(absl::string_view name) {
  auto value = std::make_shared<AttrValue>();
  value->mutable_func()->set_name(std::string(name));
  return Attribute::Stored(AttrKind::kFunc, std::move(value));
}

Attribute FunctionListAttr(const std::vector<std::string>& names) {
  auto value = std::make_shared<AttrValue>();
  AttrValue::ListValue& list = *value->mutable_list();
  for (const std::string& name : names) list.add_func()->set_name(name);
  return Attribute::Stored(AttrKind::kFuncList, std::move(value));
}

std::vector<const NameAttrList*> FunctionsIn(const Attribute& attr) {
  const AttrValue* value = attr.stored();
  if (!value) return {};
  if (value->has_func()) return {&value->func()};
  return {value->list().func().pointer_begin(), value->list().func().pointer_end()};
}

}  // namespace runnel::internal
