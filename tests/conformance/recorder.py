"""Builds graphs with TensorFlow, and records what TensorFlow makes of them."""

import contextlib
import dataclasses
import tempfile
import zlib
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from google.protobuf import text_format

from conformance.dtypes import f32, i32, string

tf.get_logger().setLevel("ERROR")

ROOT = Path(__file__).resolve().parents[2]

# The answers come from TensorFlow's kernels alone, with none of its rewrites.
PLAIN = tf1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
PLAIN.graph_options.rewrite_options.disable_meta_optimizer = True
PLAIN.graph_options.optimizer_options.opt_level = tf1.OptimizerOptions.L0

_WORDS = np.array([b"", b"a", b"bc", "żółw".encode(), b"a word too long to be inline"], string)


@dataclasses.dataclass
class Feed:
    """A value that reaches the graph through a Placeholder. Any other value becomes a Const."""

    value: np.ndarray


@dataclasses.dataclass
class Case:
    name: str
    graph: bytes  # A serialized GraphDef.
    feeds: dict[str, np.ndarray]
    fetches: list[str]
    want: list[np.ndarray] | None  # None: the run must be refused.
    shapes: list[list[int] | None] | None = None  # What TensorFlow infers without running.
    slack: float = 1  # Multiplies the tolerance. 8-bit integers may differ by slack - 1.
    mentions: tuple[str, ...] = ()  # What the refusal must say.
    inits: tuple[str, ...] = ()  # Nodes to run first, each in a run of its own with the feeds.
    want_again: list[np.ndarray] | None = None  # Of a second call, if it differs. []: it fails.


class Recorder:
    """Collects the cases of one family. The same family and seed give the same cases."""

    def __init__(self, family, seed):
        self.family = family
        self.cases = []
        self.dropped = []  # What TensorFlow could not build or run, such as a type that it lacks.
        self.rng = np.random.default_rng([seed, zlib.crc32(family.encode())])

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, options):
        return options[self.int(0, len(options) - 1)]

    def shape(self, rank, low=1, high=5):
        return [self.int(low, high) for _ in range(rank)]

    def array(self, shape, dtype=f32, low=-3, high=3):
        """Random values from `low` to `high`."""
        dtype, shape = np.dtype(dtype), tuple(shape)
        if dtype == string:
            return np.asarray(_WORDS[self.rng.integers(0, len(_WORDS), shape)], string)
        if dtype == bool:
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "iu":
            floor = int(np.ceil(max(low, 0) if dtype.kind == "u" else low))
            return np.asarray(self.rng.integers(floor, int(high) + 1, shape)).astype(dtype)
        values = self.rng.uniform(low, high, shape)
        if dtype.kind == "c":
            values = values + 1j * self.rng.uniform(low, high, shape)
        return np.asarray(values).astype(dtype)

    def x(self, shape, dtype=f32, low=-3, high=3):
        """Random values that are fed."""
        return Feed(self.array(shape, dtype, low, high))

    def feed(self, value, dtype=None):
        return Feed(np.asarray(value, dtype))

    def p(self, value, dtype=i32):
        """A parameter such as an axis or a size: usually a Const, and sometimes fed."""
        value = np.asarray(value, dtype)
        return Feed(value) if self.rng.random() < 0.25 else value

    def op(self, op, *, _slack=1, _keep=None, **arguments):
        """Records an op's first `_keep` outputs. Inputs and attrs go by TensorFlow's names."""
        build, feeds = _one_op(op, arguments)
        self.graph(op, lambda *inputs: build(*inputs)[:_keep], *feeds, slack=_slack)

    def bad(self, op, *mentions, **arguments):
        """Records a mistake, which must end in an error that contains each of `mentions`."""
        build, feeds = _one_op(op, arguments)
        self.graph(op, build, *feeds, refused=True, mentions=mentions)

    def graph(
        self, label, build, *feeds,
        slack=1, want=None, declared=None, refused=False, mentions=(), steps=0, v1=False,
    ):
        """Records build(*placeholders).

        Variables and tables are initialised first. Then the nodes that `build` has added to the
        collection "step" run, `steps` times over.

        `want` stands in where TensorFlow has no answer, or a wrong one. `declared` is how much of
        each Placeholder's shape is given: "static", all but the "batch", or "unknown". A `refused`
        graph must end in an error that contains each of `mentions`. With `v1`, branches and loops
        are written with Switch and Merge rather than with functions.
        """
        declared = declared or ("unknown" if refused else self.pick(["static", "static", "batch"]))
        tf1.disable_control_flow_v2() if v1 else tf1.enable_control_flow_v2()
        if not (case := self._build(label, build, feeds, declared, steps)):
            return
        case.slack, case.mentions = slack, tuple(mentions)
        try:
            case.want, case.want_again = (want, None) if want else run(case)
        except tf.errors.OpError as error:
            if not refused:
                self.dropped.append(f"{label}: {error.message}")
                return
        if refused and case.want is not None:
            self.dropped.append(f"{label}: TensorFlow accepts it")
        else:
            self.cases.append(case)

    def text(self, label, graph_text, fetches, want, mentions=(), **feeds):
        """Records a graph in text format, with an answer that is given. None means refused."""
        graph = text_format.Parse(graph_text, tf1.GraphDef()).SerializeToString(deterministic=True)
        case = Case(self._name(label), graph, feeds, fetches, want, mentions=tuple(mentions))
        self.cases.append(case)

    def _name(self, label):
        return f"{self.family}/{label}/{len(self.cases)}"

    def _build(self, label, build, feeds, declared, steps):
        """A case with no answer yet, or None if TensorFlow refuses to build it."""
        try:
            with tf.Graph().as_default() as graph:
                inputs = [_placeholder(f"in{i}", f.value, declared) for i, f in enumerate(feeds)]
                fetches = [tf.convert_to_tensor(t).name for t in tf.nest.flatten(build(*inputs))]
                inits = [variable.initializer for variable in tf1.global_variables()]
                inits += tf1.get_collection(tf1.GraphKeys.TABLE_INITIALIZERS)
                inits += tf1.get_collection("step") * steps
        except (TypeError, ValueError) as error:
            self.dropped.append(f"{label}: {error}")
            return None
        graph_def = graph.as_graph_def()
        return Case(
            self._name(label),
            graph_def.SerializeToString(deterministic=True),
            {tensor.name: feed.value for tensor, feed in zip(inputs, feeds)},
            fetches,
            want=None,
            shapes=_inferred_shapes(graph_def, fetches),
            inits=tuple(node.name.partition(":")[0] for node in inits),
        )


def _one_op(op, arguments):
    """Returns a function that builds the op from placeholders, and the feed for each of them."""
    feeds = {id(leaf): leaf for leaf in tf.nest.flatten(arguments) if isinstance(leaf, Feed)}

    def build(*placeholders):
        tensors = dict(zip(feeds, placeholders))
        bound = tf.nest.map_structure(lambda leaf: tensors.get(id(leaf), leaf), arguments)
        return tf.nest.flatten(getattr(tf.raw_ops, op)(**bound))

    return build, list(feeds.values())


@contextlib.contextmanager
def _in_scratch_folder():
    """A case may write in the current folder, and finds the project's tests/ there."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("tests").symlink_to(ROOT / "tests")
        yield


def _placeholder(name, value, declared):
    shape = list(value.shape)
    if declared == "batch" and len(shape) > 1:
        shape[0] = None
    return tf1.placeholder(tf.as_dtype(value.dtype), None if declared == "unknown" else shape, name)


def run(case):
    """Returns Case.want and Case.want_again."""
    graph = tf.Graph()
    with _in_scratch_folder(), graph.as_default(), tf1.Session(config=PLAIN) as session:
        graph_def = tf1.GraphDef.FromString(case.graph)
        outputs = tf.import_graph_def(graph_def, return_elements=case.fetches, name="")

        def call():
            types = [string if t.dtype == tf.string else None for t in outputs]
            return list(map(np.array, session.run(outputs, case.feeds), types))

        for name in case.inits:
            session.run(graph.get_operation_by_name(name), case.feeds)
        first, second = call(), []
        with contextlib.suppress(tf.errors.OpError):
            second = call()
    return first, None if list(map(_bits, first)) == list(map(_bits, second)) else second


def _bits(value):
    return value.shape, value.tolist() if value.dtype == string else value.tobytes()


def _inferred_shapes(graph_def, names):
    """The shapes that TensorFlow infers from the file alone, without what its Python code knew."""
    with tf.Graph().as_default():
        shapes = [t.shape for t in tf.import_graph_def(graph_def, return_elements=names, name="")]
    return [None if s.rank is None else [-1 if d is None else d for d in s] for s in shapes]
