// What the generated wrappers call.
#pragma once

#include "runnel/cc_api/scope.h"

namespace runnel::internal {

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

// The first tensor of the op's output argument number `arg`.
Output ArgOutput(const Operation& op, int arg);

}  // namespace runnel::internal
