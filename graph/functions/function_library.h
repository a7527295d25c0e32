// The functions that a graph's nodes may call, and the attrs that name them.
#pragma once

#include <string>
#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph.h"
#include "runnel/proto/function.pb.h"

namespace runnel::internal {

// Functions are kept as they are stored. One is looked into only by a run that needs it.
class FunctionLibrary {
 public:
  // Of two functions with one name, the first stays.
  void Add(FunctionDef function);
  void Add(FunctionDefLibrary library);

  // How much the library holds. ShrinkTo takes back what was added since, and allocates nothing.
  struct Extent {
    int functions = 0;
    int gradients = 0;
    int registered_gradients = 0;
  };
  Extent extent() const;
  void ShrinkTo(const Extent& earlier);

  // Null if absent. A function lives as long as the library, and never changes.
  const FunctionDef* Find(absl::string_view name) const;
  // `name`, with a number after it if a function has that name.
  std::string UnusedName(absl::string_view name) const;

  const FunctionDefLibrary& proto() const { return proto_; }

 private:
  FunctionDefLibrary proto_;
  HashMap<absl::string_view, const FunctionDef*> by_name_;
};

FunctionLibrary& LibraryOf(Graph& graph);
const FunctionLibrary& LibraryOf(const Graph& graph);
// From now on `graph`, which has no functions yet, has the same library as `owner`.
void ShareLibrary(Graph& owner, Graph& graph);

// Values for attrs of the kinds `func` and `list(func)`.
Attribute FunctionAttr(absl::string_view name);
Attribute FunctionListAttr(const std::vector<std::string>& names);
// The functions that an attr of either kind names.
std::vector<const NameAttrList*> FunctionsIn(const Attribute& attr);

}  // namespace runnel::internal
