// Shapes as tensors, and what gradients build from them. What is known before a run becomes a
// constant. A variable's handle stands for the variable's value.
#pragma once

#include "runnel/cc_api/gradients/term.h"

namespace runnel::internal {

// These are int32. `axis` may count from the end.
Term ShapeOf(Term x);
Term RankOf(Term x);
Term SizeOf(Term x);
Term DimOf(Term x, int axis);

// The elements of a vector before `end`, or from `begin` on. A bound is an int32 scalar or an
// integer, and a negative one counts from the end.
Term Head(Term vector, OpArgument end);
Term Tail(Term vector, OpArgument begin);
// Tensors, end to end along their first axis.
Term Joined(OpArguments vectors);
// Scalars, as a vector.
Term Packed(OpArguments scalars);
// The product of a vector's elements.
Term ProductOf(Term vector);
// The sum of all elements.
Term Total(Term x);
// The axes of `x` that `axes` name, as int32 and counted from the front.
Term FromFront(Term axes, Term x);

// The zero gradient for `x`, which may be a list or a variable's handle.
Term ZerosFor(Term x);
Term OnesFor(Term x);

Term ReshapeLike(Term value, Term x);
Term BroadcastLike(Term value, Term x);
// Undoes broadcasting: sums `value`, which has the shape that `x` and `other` broadcast to, down to
// the shape of `x`. If `other` is empty, it could be anything.
Term SumLike(Term value, Term x, Term other = {});

}  // namespace runnel::internal
