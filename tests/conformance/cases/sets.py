"""Ops that take the innermost rows of tensors as sets, or as sequences."""

from itertools import product

import numpy as np

from conformance.cases.sparse import _indices, _named, _sparse
from conformance.dtypes import c64, f16, f32, i8, i16, i32, i64, string, u8, u16


def record(c):
    _sets(c)
    _edit_distances(c)


def _prefixed(prefix, tensor):
    return _named(f"{prefix}_indices {prefix}_values {prefix}_shape", tensor)


def _sets(c):
    types = [i8, i16, i32, i64, u8, u16, string, string]
    for (how, outer), dtype in zip(product(["a-b", "b-a", "intersection", "UNION"], [[4], [2, 3]]),
                                   types, strict=True):
        dense = [c.x([*outer, width], dtype) for width in [4, 3]]
        a, b = (_sparse(c, [*outer, 5], count, dtype) for count in [9, 6])
        c.op("DenseToDenseSetOperation", set1=dense[0], set2=dense[1], set_operation=how)
        c.op("DenseToSparseSetOperation", set1=dense[0], **_prefixed("set2", b), set_operation=how)
        c.op("SparseToSparseSetOperation", **_prefixed("set1", a), **_prefixed("set2", b),
             set_operation=how, validate_indices=c.pick([False, True]))
        c.op("SetSize", **_prefixed("set", a))
    none = _sparse(c, [3, 2], 0, i32)
    c.op("SetSize", **_prefixed("set", none))
    c.op("DenseToSparseSetOperation", set1=c.x([3, 0], i32), **_prefixed("set2", none),
         set_operation="union")
    c.op("DenseToDenseSetOperation", set1=c.x([1, 90], i64, -99, 99),
         set2=c.x([1, 70], i64, -99, 99), set_operation="a-b")
    dense = dict(set1=c.x([3, 2], i32), set2=c.x([4, 2], i32))
    c.bad("DenseToDenseSetOperation", "[3,2]", "[4,2]", **dense, set_operation="union")
    c.bad("DenseToDenseSetOperation", "xor", **dense, set_operation="xor")
    for indices, mention in [([[1, 0], [0, 1]], "out of order"), ([[0, 0], [0, 2]], "outside")]:
        c.bad("SetSize", mention, **_prefixed("set", [indices, [1, 2], [2, 2]]))


def _edit_distances(c):
    def sequences(prefix, shape, count, dtype):
        values = c.feed(c.array([count], i32 if dtype is not string else string, 0, 2), dtype)
        return _prefixed(prefix, [c.feed(_indices(c, shape, count)), values, c.p(shape, i64)])

    for dtype, (first, m), (second, n) in [
        (i32, ([4, 6], 12), ([5, 5], 15)), (string, ([2, 3, 4], 9), ([3, 2, 4], 9)),
        (i64, ([1, 200], 150), ([1, 200], 129)), (u8, ([2, 70], 130), ([2, 64], 128)),
        (f32, ([3, 3], 0), ([3, 3], 4)), (f16, ([3, 3], 4), ([3, 3], 0)),
        (c64, ([2, 5], 8), ([2, 5], 8)), (np.bool_, ([2, 9], 12), ([2, 9], 12)),
    ]:
        for normalize in [False, True][:1 + (m < 100)]:
            c.op("EditDistance", **sequences("hypothesis", first, m, dtype),
                 **sequences("truth", second, n, dtype), normalize=normalize)
    c.bad("EditDistance", "[7,0]", "outside", **_prefixed("hypothesis", [[[7, 0]], [1], [2, 2]]),
          **sequences("truth", [2, 2], 2, i32))
