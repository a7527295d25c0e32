"""What a graph of the sweep is made with: seeded inputs, and short ways to add nodes."""

import functools
import inspect
import io
import math
from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from PIL import Image

from conformance import recorder

Shape = Sequence[int]  # A size of -1 is filled in by Maker.shape.


@functools.cache
def vocabulary() -> Any:
    return np.array([b"Word%d" % i for i in range(50_000)], object)


class Maker:
    """Adds to TensorFlow's default graph. Types go by NumPy's names, and by default are `dtype`.

    It also hands TensorFlow to the recipes, which must be importable without it.
    """

    tf, raw = tf, tf.raw_ops

    def __init__(self, name: str, seed: int, dtype: str, op: str, elements: int, in_float32: bool):
        self._recorder = recorder.Recorder(name, seed)
        self._stored_type = dtype
        self.rng = self._recorder.rng
        self.dtype = "float32" if in_float32 else dtype
        self.op_name = op
        self.n = self.about(elements) if elements else 0
        self.feeds: dict[str, Any] = {}
        self.checked: Any = []  # If not the results themselves, what is compared with TensorFlow's.

    def about(self, size: int) -> int:
        """A size within a quarter of `size`, which the seed picks."""
        return int(size * self.rng.uniform(0.75, 1.25))

    def shape(self, *sizes: int) -> list[int]:
        """Replaces each -1 with the same even size, such that there are about `n` elements."""
        fixed = math.prod(size for size in sizes if size >= 0)
        free = 2 * max(1, round((self.n / fixed) ** (1 / max(1, sizes.count(-1))) / 2))
        return [free if size < 0 else size for size in sizes]

    # Arrays, which become constants unless they are fed.

    def array(self, shape: Shape = (-1,), low: float = -3, high: float = 3, dtype: str = "") -> Any:
        """Random values. Strings are words, of which there are no more than `high`."""
        shape, stored = self.shape(*shape), tf.as_dtype(dtype or self._stored_type)
        if stored == tf.string:
            values = vocabulary()[self.rng.integers(min(high, len(vocabulary())), size=shape)]
        elif stored.is_integer or stored.is_quantized:
            drawn = tf.as_dtype(stored.name.removeprefix("q"))
            limits = max(low, drawn.min), min(high, drawn.max)
            values = self._recorder.array(shape, drawn.as_numpy_dtype, *limits)
        else:
            values = self._recorder.array(shape, stored.as_numpy_dtype, low, high)
        return self.typed(values, dtype)

    def typed(self, values: Any, dtype: str = "") -> Any:
        return np.asarray(values, tf.as_dtype(dtype or self.dtype).as_numpy_dtype)

    def near_one(self, shape: Shape = (-1,)) -> Any:
        """Factors of which a long product stays finite, and is not 0 in integers."""
        if tf.as_dtype(self.dtype).is_integer:
            return self.array(shape, 0, 1) * 2 + 1
        return self.typed(np.real(self.array(shape, 0.999, 1.001)))

    def lines(self, count: int, words: int) -> Any:
        rows = self.array([count, words], high=50_000, dtype="string")
        return np.array([b" ".join(row) for row in rows], object)

    def pixels(self, shape: Shape) -> Any:
        """A ramp with some noise, which compresses like a photograph."""
        height, width = self.shape(*shape, 3)[:2]
        ramp = np.add.outer(np.arange(height), np.arange(width))[..., None] * [0.1, 0.15, 0.2]
        return (ramp + self.rng.uniform(0, 20, ramp.shape)).astype(np.uint8)

    # Placeholders, with their feeds.

    def feed(self, values: Any, dtype: str = "") -> Any:
        values = self.typed(values, dtype) if dtype else np.asarray(values)
        placeholder = tf1.placeholder(tf.as_dtype(values.dtype), values.shape, "in")
        self.feeds[placeholder.name] = values
        return placeholder

    def x(self, shape: Shape = (-1,), low: float = -3, high: float = 3, dtype: str = "") -> Any:
        return self.feed(self.array(shape, low, high, dtype))

    def indices(self, shape: Shape, limit: int, dtype: str = "int32") -> Any:
        return self.x(shape, 0, limit - 1, dtype)

    def sorted_indices(self, count: int, limit: int, dtype: str = "int32") -> Any:
        return self.feed(np.sort(self.array([count], 0, limit - 1, dtype)))

    def distinct_indices(self, count: int, limit: int, dtype: str = "int32") -> Any:
        return self.feed(self.rng.permutation(limit)[:count], dtype)

    def photo(self, shape: Shape, kind: str) -> Any:
        """The contents of an image file. `kind` is Pillow's name for its format."""
        Image.fromarray(self.pixels(shape)).save(file := io.BytesIO(), kind)
        return self.feed(np.array(file.getvalue(), object))

    def computed(self, tensor: Any) -> Any:
        """Feeds the value that TensorFlow gives `tensor`, so that computing it is not timed."""
        with tf1.Session(config=recorder.PLAIN) as session:
            value = session.run(tensor, self.feeds)
        return self.feed(np.array(value, tensor.dtype.as_numpy_dtype))

    # Other nodes.

    def op(self, *arguments: Any, **attrs: Any) -> Any:
        """Adds the op that is being timed."""
        return self.other_op(self.op_name, *arguments, **attrs)

    def other_op(self, name: str, *arguments: Any, **attrs: Any) -> Any:
        """`arguments` are the inputs, and then the attrs that have no default."""
        function = getattr(tf.raw_ops, name)
        return function(**dict(zip(inspect.signature(function).parameters, arguments)), **attrs)

    def first(self, node: Any) -> None:
        """Runs `node` once, before any call."""
        tf1.add_to_collection(tf1.GraphKeys.TABLE_INITIALIZERS, getattr(node, "op", node))

    def effect(self, node: Any, read: Callable[[], Any]) -> Any:
        """A small result that waits for `node`. What `read` then gives is checked, not timed."""
        with tf.control_dependencies([node]):
            self.checked = read()
            return tf.identity(0)

    def loop(self, steps: int, step: Callable[..., Sequence[Any]], *state: Any) -> Any:
        """Repeats state = step(i, *state)."""
        return tf.while_loop(
            lambda i, *_: i < steps, lambda i, *xs: (i + 1, *step(i, *xs)), (0, *state))[1:]
