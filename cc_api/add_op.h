// Building an op by its name, which is also what the generated wrappers do.
#pragma once

#include "runnel/cc_api/scope.h"

namespace runnel {

// Builds any op, such as a user's own, which has no wrapper. The inputs of list arguments are given
// one by one. Attrs that follow from the inputs, or that have defaults, may be left out:
//
//   Output y = AddOp(scope, "Scale", {x}, {{"factor", 3}}).output(0);
Operation AddOp(const Scope& scope, absl::string_view op, const InputList& inputs,
                const AttrMap& attrs = {},
                std::source_location where = std::source_location::current());

// AddOp for an op with one output and no attrs to give. Returns the scope's status.
absl::Status CreateOutputWithScope(absl::string_view op, absl::Span<const Input> inputs,
                                   const Scope& scope, Output* output,
                                   std::source_location where = std::source_location::current());

namespace internal {

// The two views below need no destructors, which keeps hundreds of wrappers quick to compile.

// The inputs of one argument.
struct ArgumentView : absl::Span<const Input> {
  ArgumentView(absl::Span<const Input> inputs) : Span(inputs) {}
  ArgumentView(const Input& input) : Span(&input, 1) {}
  ArgumentView(const InputList& list) : Span(list.begin(), list.size()) {}
};

class AttrView {
 public:
  template <typename T>
  AttrView(const char* name, const T& value) : name_(name), value_(&value), read_(&Read<T>) {}

  const char* name() const { return name_; }
  Attribute value() const { return read_(value_); }

 private:
  template <typename T>
  static Attribute Read(const void* erased) {
    const T& value = *static_cast<const T*>(erased);
    if constexpr (std::is_constructible_v<Attribute, const T&>) {
      return Attribute(value);
    } else {
      using Element = typename T::value_type;
      using Stored = std::conditional_t<std::is_same_v<Element, int>, int64_t, Element>;
      return std::vector<Stored>(value.begin(), value.end());
    }
  }

  const char* name_;
  const void* value_;
  Attribute (*read_)(const void*);
};

// Takes a view for each input argument. The node is called `default_name` unless the scope names
// it.
Operation BuildOp(const Scope& scope, const char* op, const char* default_name,
                  std::initializer_list<ArgumentView> arguments,
                  std::initializer_list<AttrView> attrs, std::source_location where);

}  // namespace internal
}  // namespace runnel
