"""The values that a graph is fed. A trial is one run: a label, and a value for each input."""

import itertools

import numpy as np

from conformance.dtypes import COMPLEX

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan]
ORDINARY = [1.0, -1.0, 0.5, -2.25, 3.0]
WEIGHTS = [1.5, *SPECIAL]  # Of a gradient that arrives.

# Eight of the widest vectors, one more, and part of one.
_MIN_LENGTH = 9 * 16 + 3


def numbers(dtype):
    """The special numbers of a type, and a few ordinary ones."""
    if dtype not in COMPLEX:
        return np.array(SPECIAL + ORDINARY).astype(dtype)
    parts = itertools.product([0.0, np.inf, np.nan, -1.5], repeat=2)
    pairs = [*parts, (-0.0, -0.0), (-np.inf, 0), (2, 0)]
    return np.array([complex(*pair) for pair in pairs], dtype)


def combinations(columns):
    """Vectors that hold each combination of the columns' values once."""
    return [grid.ravel() for grid in np.meshgrid(*columns, indexing="ij")]


def lengthened(vector):
    """Repeats a vector, so that each of its elements falls in the vector part of a loop."""
    return np.resize(vector, max(-(-len(vector) // 16) * 16 + 3, _MIN_LENGTH))


def pairs_in_rows(length, rng):
    """A row for each ordered pair of special values and each way to place them among others."""
    ordinary, rows = ordinary_values([length], -1, 1, rng), []
    for a, b in itertools.product(SPECIAL, repeat=2):
        rows.append(np.resize([a, b], length))
        for places in [(0, length - 1), (1, length // 2)] if length > 2 else []:
            rows.append(ordinary.copy())
            rows[-1][list(places)] = a, b
    if length == 2:
        rows += [row for a in SPECIAL for row in ([a, 0.5], [0.5, a], [a, -0.5], [-0.5, a])]
    return np.array(rows)


def ordinary_values(shape, low, high, rng):
    """Odd multiples of 1/128, which are not zero, and which half precision holds exactly."""
    return (np.floor(rng.uniform(low, high, shape) * 64) * 2 + 1) / 128


def planted(values, rng):
    """Trials that put special values among the ordinary `values` of each input."""
    if not all(np.isfinite(value).all() for value in values):
        yield "as given", values
        return
    for (i, value), special in itertools.product(enumerate(values), SPECIAL):
        places = {"all": slice(None), "first": 0, "last": -1} if value.size > 1 else {"all": ...}
        for name, place in places.items():
            changed = value.copy()
            changed.reshape(-1)[place] = special
            yield f"{name} of in{i}={special}", [*values[:i], changed, *values[i + 1:]]
    for a, b in itertools.combinations(SPECIAL, 2):
        mixed = [
            np.where(rng.random(v.shape) < 0.4, rng.choice([a, b], v.shape), v).astype(v.dtype)
            for v in values
        ]
        yield f"some {a} and {b}", mixed
