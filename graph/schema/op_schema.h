// Everything that is known about one op.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/graph/attr.h"

namespace runnel {
namespace internal {

struct ElementwiseRule;  // Defined in ops/elementwise/rule.h.
class KernelFactory;     // Defined in ops/kernel/kernel.h.
class ShapeContext;

using ShapeFunction = std::function<absl::Status(ShapeContext&)>;

// An input or output argument: one tensor, or a list of them.
struct ArgSchema {
  std::string name;
  DataType type = DT_INVALID;  // If it is fixed.
  std::string type_attr;       // Otherwise the attr that gives it,
  std::string type_list_attr;  // or the attr that gives a type for each tensor of a list.
  std::string number_attr;     // The attr that gives the length of a list of one type.
  bool is_ref = false;
  bool is_parameter = false;  // See OpBuilder::Parameter.

  bool is_list() const { return !number_attr.empty() || !type_list_attr.empty(); }
};

struct AttrSchema {
  std::string name;
  AttrKind kind = AttrKind::kNone;
  Attribute default_value;         // Of kind kNone if the attr is required.
  Attribute allowed_values;        // A list of types or strings; of kind kNone if any will do.
  std::optional<int64_t> minimum;  // Of an int, or of a list's length.
};

// What rewrites and planning may assume of an op. OpBuilder describes each.
struct OpTraits {
  bool stateful = false;
  bool reads_state = false;
  bool takes_handles = false;
  bool structural = false;
  bool commutative = false;
  bool identity = false;
  bool view = false;
  bool moves_elements = false;
  bool computes_in_float = false;
  bool reads_stored_type = false;

  bool has_effect() const { return stateful && !reads_state; }
};

// How many tensors `arg` stands for in a node with these attrs.
int64_t ArgLength(const ArgSchema& arg, const AttrMap& attrs);
// The type of the `i`th of them.
DataType ArgType(const ArgSchema& arg, const AttrMap& attrs, int64_t i);
// The argument that holds tensor `index` of a valid node, given its inputs' or outputs' `args`.
const ArgSchema& ArgAt(const std::vector<ArgSchema>& args, const AttrMap& attrs, int64_t index);

}  // namespace internal

// The public headers only name this type.
struct OpSchema {
  std::string name;
  std::string doc;
  std::vector<internal::ArgSchema> inputs;
  std::vector<internal::ArgSchema> outputs;
  std::vector<internal::AttrSchema> attrs;
  internal::OpTraits traits;
  internal::ShapeFunction shape_function;  // If null, the outputs' shapes are unknown.
  std::shared_ptr<const internal::KernelFactory> kernel;
  std::shared_ptr<const internal::ElementwiseRule> elementwise;  // See OpBuilder::Elementwise.
  // The op as it runs, if it has Ref arguments: see OpBuilder::TakesHandles.
  std::shared_ptr<const OpSchema> on_handles;
  absl::Status status;  // What is wrong with the definition. Every use of the op returns it.

  // Rewrites make internal ops, whose names begin with '_'. They are in no file and no listing.
  bool is_internal() const { return name.starts_with('_'); }
  // Null if absent.
  const internal::AttrSchema* FindAttr(absl::string_view attr_name) const {
    for (const internal::AttrSchema& attr : attrs) {
      if (attr.name == attr_name) return &attr;
    }
    return nullptr;
  }
};

}  // namespace runnel
