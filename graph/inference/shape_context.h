// What a shape function sees. It runs on partial shapes while a graph is built, and again on
// concrete shapes before a kernel is made, so it is the one place where an op checks its shapes,
// attrs and parameters.
#pragma once

#include <limits>
#include <optional>

#include "runnel/graph/attr.h"
#include "runnel/graph/inference/contents.h"

namespace runnel::internal {

// An element of a small integer tensor whose value is not known yet.
inline constexpr int64_t kUnknownValue = std::numeric_limits<int64_t>::min();

class ShapeContext {
 public:
  virtual const AttrMap& attrs() const = 0;
  const Attribute& attr(absl::string_view name) const { return attrs()[name]; }

  virtual int num_inputs() const = 0;
  virtual int num_outputs() const = 0;
  virtual DataType input_type(int i) const = 0;
  virtual DataType output_type(int i) const = 0;
  virtual const PartialShape& input(int i) const = 0;

  // An output that is not set has unknown rank. The caller checks every output against the limits.
  virtual void set_output(int i, PartialShape shape) = 0;
  // States the elements of an int32 or int64 output that follow from shapes alone, with
  // kUnknownValue for the others. Call it after set_output.
  virtual void set_output_ints(int /*i*/, absl::Span<const int64_t> /*values*/) {}

  // What lies behind a handle; null if nothing is known, as is so when a kernel is about to be
  // made. An output's shape that was inferred from it is checked when the kernel has run.
  virtual const Contents* input_contents(int /*i*/) const { return nullptr; }
  virtual void set_output_contents(int /*i*/, const Contents& /*contents*/) {}

  // The input's value, or null if it is not known yet.
  virtual const Tensor* input_value(int i) = 0;
  // The elements of an int32 or int64 input, if all are known.
  std::optional<Dims> input_ints(int i);
  // The same for an input of exactly one element.
  std::optional<int64_t> input_int(int i);
  // The elements of an int32 or int64 input, with kUnknownValue for those that are not known.
  // Nothing if even their number is unknown, or if they are unknown and too many to follow.
  virtual std::optional<Dims> input_partial_ints(int i);
  // A vector input read as a shape, as far as it is known. An error, which calls the input `name`,
  // if it is not a vector or holds a negative size.
  absl::StatusOr<PartialShape> input_as_shape(int i, absl::string_view name);

 protected:
  ~ShapeContext() = default;
};

// The shape function of an op whose one output has the shape of its first input.
absl::Status UnchangedShape(ShapeContext& c);
// The shape function of an op whose outputs are all scalars.
absl::Status ScalarShape(ShapeContext& c);

}  // namespace runnel::internal
