"""Writes numpy_arrays.bin with NumPy, for tensor_file_test.cc.

Each entry is a line with a word and a size, and then a .npy file of that size. The word is "plain"
for a file as Runnel writes it, "same" for another form of the last plain one, and otherwise part of
the error that refuses the file.
"""

import io
import itertools
import pathlib

import numpy as np

_NUMBERS = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()
_SHAPES = [(), (0,), (2, 0, 3), (2, 3, 4)]


def _npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def _equal_arrays(shape):
    """Lists of arrays that give one tensor, with the plain one first."""
    counts = np.arange(np.prod(shape, dtype=int))
    for code in _NUMBERS:
        values = {"?": counts % 3, "u": counts * 7, "c": counts - 2.5j}.get(code[0], counts - 5)
        plain = values.astype(code).reshape(shape)
        yield [plain]
    words = [["żółw", "", "\U0001d11e", "a"][i % 4] for i in counts]
    yield [np.array([word.encode() for word in words], "S").reshape(shape),
           np.array(words, "U").reshape(shape)]


def _entries():
    for shape in _SHAPES:
        for arrays in _equal_arrays(shape):
            versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
            forms = [_npy(array.astype(array.dtype.newbyteorder(ends), order), next(versions))
                     for array, ends, order in itertools.product(arrays, "<>", "CF")]
            for i, form in enumerate(dict.fromkeys(forms)):
                yield "same" if i else "plain", form
    yield "pickled", _npy(np.array([{}, None]))
    yield "structured", _npy(np.zeros(2, [("a", "f4"), ("b", "i2")]))
    yield "structured", _npy(np.zeros(2, [("ż", "f4")]), (3, 0))
    for code in ["M8[s]", "m8[ns]", "V2", np.longdouble, np.clongdouble]:
        yield np.dtype(code).str, _npy(np.zeros(2, code))
    archive = io.BytesIO()
    np.savez(archive, np.zeros(2))
    yield ".npz", archive.getvalue()


if __name__ == "__main__":
    pathlib.Path(__file__).with_name("numpy_arrays.bin").write_bytes(
        b"".join(f"{word} {len(file)}\n".encode() + file for word, file in _entries()))
