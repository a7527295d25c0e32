"""Runs one graph, or its gradient, on many trials in one TensorFlow session."""

import dataclasses
import zlib

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.core.protobuf.config_pb2 import CallableOptions

from conformance.recorder import PLAIN
from conformance.special_values import trials

# How TensorFlow refuses to build a graph, or its gradient.
_REFUSALS = AssertionError, LookupError, NotImplementedError, TypeError, ValueError


@dataclasses.dataclass
class Trial:
    label: str
    feeds: list[np.ndarray]
    want: list[np.ndarray] | None  # None: the run must be refused.
    otherwise: list[np.ndarray] | None = None  # Each element may be this instead.
    unspecified: list[np.ndarray] | None = None  # Masks of the elements that may be anything.


@dataclasses.dataclass
class Sweep:
    """The inputs are named in0, in1 and so on. With `sources`, the last are the fetches' weights,
    and the answers are the gradients for the sources."""

    subject: str  # An op, or the name of a graph.
    detail: str
    dtype: np.dtype
    graph: bytes
    fetches: list[str]
    sources: list[str]
    trials: list[Trial]

    @property
    def name(self):
        return f"{'gradient of ' * bool(self.sources)}{self.subject} {self.detail} {self.dtype}"


class Unavailable(Exception):
    """TensorFlow lacks the op for this type, or its gradient."""


def generator(*words):
    """Random numbers that depend only on `words`, so that a new case changes no other."""
    return np.random.default_rng(zlib.crc32(" ".join(words).encode()))


def of_elements(subject, detail, build, dtypes, gradient):
    """Feeds an element-wise graph every combination of numbers.

    TensorFlow gets them in one long vector, and one at a time, which takes its scalar code. Where
    the two answers differ, either will do.
    """
    with _Graph(build, [(dtype, [None]) for dtype in dtypes], gradient) as graph:
        columns = [trials.numbers(dtype) for dtype in dtypes]
        columns += [np.array(trials.WEIGHTS, w.dtype.as_numpy_dtype) for w in graph.weights]
        short = trials.combinations(columns)
        feeds = [trials.lengthened(vector) for vector in short]
        if (want := graph.run(feeds)) is None:
            raise Unavailable(graph.error)
        singly = [graph.run([v[i:i + 1] for v in short]) for i in range(len(short[0]))]
        otherwise = [trials.lengthened(np.concatenate(results)) for results in zip(*singly)]
        return graph.sweep(subject, detail, [Trial("", feeds, want, otherwise)])


def of_tensors(subject, detail, build, values, gradient):
    """Feeds a graph `values`, with special ones planted in each input in turn."""
    rng = generator(subject, detail)
    with _Graph(build, [(value.dtype, value.shape) for value in values], gradient) as graph:
        if graph.weights:
            results = graph.session.run(graph.fetches, dict(zip(graph.inputs, values)))
            values = values + [
                np.array(trials.ordinary_values(np.shape(y), 0.5, 2, rng), y.dtype) for y in results
            ]
        runs = [Trial(name, xs, graph.run(xs)) for name, xs in trials.planted(values, rng)]
        if all(trial.want is None for trial in runs):
            raise Unavailable(graph.error)
        return graph.sweep(subject, detail, runs)


class _Graph:
    def __init__(self, build, specs, gradient):
        self.inputs, self.weights, self.sources = [], [], []
        with tf.Graph().as_default() as graph:
            try:
                self.fetches = tf.nest.flatten(build(*[self._input(*spec) for spec in specs]))
                if gradient:
                    self.fetches = [y for y in self.fetches if _is_differentiable(y)]
                    self.weights = [self._input(y.dtype, y.shape) for y in self.fetches]
                self.graph_def = graph.as_graph_def()
                answers = self._gradients() if gradient else self.fetches
            except _REFUSALS as error:
                raise Unavailable(error) from error
        self.session = tf1.Session(graph=graph, config=PLAIN)
        self.answers = answers
        self.call = None

    def _input(self, dtype, shape):
        self.inputs.append(tf1.placeholder(dtype, shape, f"in{len(self.inputs)}"))
        return self.inputs[-1]

    def _gradients(self):
        xs = self.inputs[:len(self.inputs) - len(self.weights)]
        xs += tf1.get_collection("variable_inputs")
        found = zip(xs, tf.gradients(self.fetches, xs, self.weights))
        found = {x.name: tf.convert_to_tensor(g) for x, g in found if g is not None}
        if not found:
            raise LookupError("no gradient flows")
        self.sources = list(found)
        return list(found.values())

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.call = None
        self.session.close()
        if isinstance(error, tf.errors.OpError):
            raise Unavailable(error.message)

    def run(self, feeds):
        """None if TensorFlow refuses."""
        try:
            if not self.call:
                # Several times as quick as Session.run. It cannot fetch what it feeds.
                with self.session.graph.as_default():
                    fetch = [tf.identity(t).name for t in self.answers]
                options = CallableOptions(feed=[t.name for t in self.inputs], fetch=fetch)
                self.call = self.session._make_callable_from_options(options)
            results = self.call(*feeds)
        except tf.errors.OpError as error:
            self.error = error.message
            return None
        return [np.array(y, object if isinstance(y, bytes) else None) for y in results]

    def sweep(self, subject, detail, runs):
        graph = self.graph_def.SerializeToString(deterministic=True)
        dtype, fetches = runs[0].feeds[0].dtype, [t.name for t in self.fetches]
        return Sweep(subject, detail, dtype, graph, fetches, self.sources, runs)


def _is_differentiable(tensor):
    return tensor.dtype.is_floating or tensor.dtype.is_complex
