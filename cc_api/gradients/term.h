// The notation in which built-in gradients are written: `g * Op("Cos", {x})`.
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/build_op.h"

namespace runnel::internal {

// A tensor, and the scope in which to build on it, which must outlive it. It needs no destructor,
// which keeps hundreds of gradients quick to compile. An error goes to the scope, and all that is
// built afterwards is empty; an empty term has no type and an unknown shape.
class Term {
 public:
  Term() = default;
  Term(const Scope& scope, Endpoint tensor) : scope_(&scope), tensor_(tensor) {}
  Term(const Scope& scope, const Output& output)
      : Term(scope, Endpoint{output.node(), output.index()}) {}

  explicit operator bool() const { return tensor_.node != nullptr; }
  const Scope* scope() const { return scope_; }
  const Endpoint& endpoint() const { return tensor_; }
  // NoGradient() if empty.
  Output output() const;
  // Output `i` of the same node.
  Term operator[](int i) const;

  DataType type() const { return *this ? tensor_.type() : DT_INVALID; }
  const PartialShape& shape() const;
  int rank() const { return shape().rank(); }
  int64_t dim(int i) const { return shape().dim(i); }

 private:
  const Scope* scope_ = nullptr;
  Endpoint tensor_;
};

using Terms = std::vector<Term>;

// An input of Op: a term, all the terms of a list, or integers. Those take the type that the op
// needs, or else int32.
class OpArgument {
 public:
  OpArgument(Term term) : term_(term) {}
  OpArgument(const Terms& list) : list_(&list) {}
  template <std::integral T>
  OpArgument(T scalar) : scalar_(scalar) {}
  OpArgument(const Dims& vector) : vector_(&vector) {}

  // Null for integers.
  const Scope* scope() const;
  void AppendTo(std::vector<Input>& inputs) const;

 private:
  Term term_;
  const Terms* list_ = nullptr;
  std::optional<int64_t> scalar_;
  const Dims* vector_ = nullptr;
};

using OpArguments = std::initializer_list<OpArgument>;
using AttrViews = std::initializer_list<AttrView>;

// Builds a node in the scope of the first term among `inputs`, and gives its first output.
Term Op(const char* op, OpArguments inputs, AttrViews attrs = {});
// The same in a given scope. Attrs that `attrs` leaves out are copied from `model`, if it is not
// null and has them, except for types and counts that follow from the inputs.
Term Op(const Scope& scope, const char* op, OpArguments inputs, AttrViews attrs = {},
        const Node* model = nullptr);

// A scalar of the type of `like`, rounded to it.
Term Constant(Term like, double value);
// An int32 scalar, or vector, in the scope of `near`.
Term IntConstant(Term near, int64_t value);
Term IntConstant(Term near, const Dims& values);
// The elements of an int32 or int64 tensor, if they are known before a run.
std::optional<Dims> StaticInts(Term x);
// The same for a tensor of one element.
std::optional<int64_t> StaticInt(Term x);

Term operator-(Term x);
Term operator+(Term x, Term y);
Term operator-(Term x, Term y);
Term operator*(Term x, Term y);
Term operator/(Term x, Term y);
inline Term operator+(Term x, double y) { return x + Constant(x, y); }
inline Term operator-(Term x, double y) { return x - Constant(x, y); }
inline Term operator-(double x, Term y) { return Constant(y, x) - y; }
inline Term operator*(Term x, double y) { return x * Constant(x, y); }

// These build nothing where `x` is already what is asked for.
Term CastTo(Term x, DataType type);
Term Conjugate(Term x);

Term Squared(Term x);
// `x` where `condition` holds, and zero elsewhere.
Term Masked(Term condition, Term x);

}  // namespace runnel::internal
