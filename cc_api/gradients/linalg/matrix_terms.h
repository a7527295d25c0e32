// The notation for gradients of ops on batches of matrices. None of it needs to know a shape.
#pragma once

#include "runnel/cc_api/gradients/context.h"

namespace runnel::internal::matrix_terms {

Term Adjoint(Term x);

// x * y, adjoint(x) * y and x * adjoint(y).
Term Product(Term x, Term y);
Term AdjointTimes(Term x, Term y);
Term TimesAdjoint(Term x, Term y);

Term LowerTriangle(Term x);
Term UpperTriangle(Term x);
// The lower triangle, with half the diagonal. With its adjoint it sums to a Hermitian `x`.
Term LowerHalf(Term x);
// x + adjoint(x).
Term PlusAdjoint(Term x);

// The real part, and i times the imaginary part, both in the type of `x`.
Term RealPart(Term x);
Term ImaginaryPart(Term x);

// A batch of vectors, as matrices of one row or of one column.
Term AsRows(Term x);
Term AsColumns(Term x);

// Parts of each matrix. The bounds are int32 scalars.
Term RowsBefore(Term x, Term end);
Term RowsFrom(Term x, Term begin);
Term ColumnsBefore(Term x, Term end);
Term ColumnsFrom(Term x, Term begin);

// Whether `x` is known to have no more columns than rows, or no more rows than columns.
bool IsNotWide(Term x);
bool IsNotTall(Term x);

// The part of RegisterLinearAlgebraGradients that is in decompositions.cc.
void RegisterDecompositionGradients(GradientTable& table);

}  // namespace runnel::internal::matrix_terms
