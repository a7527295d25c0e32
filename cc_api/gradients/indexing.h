// Gathering and its adjoint, which many gradients come down to.
#pragma once

#include "runnel/cc_api/gradients/shapes.h"

namespace runnel::internal {

// The rows of `x` that `indices` name.
Term Rows(Term x, Term indices);
// The same, with zeros for an index that is negative.
Term RowsOrZeros(Term x, Term indices);
// The adjoint of Rows: a tensor like `x`, in which each of `rows` is added at its index.
Term SumIntoRows(Term rows, Term indices, Term x);

}  // namespace runnel::internal
