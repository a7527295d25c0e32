"""Has TensorFlow run the branches, loops and gradients that Runnel's C++ API builds.

Runnel also differentiates graphs that TensorFlow built, and those gradients must equal
tf.gradients. tests/cc_api/control_flow/write_graphs.cc describes the files.
"""

import pathlib
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1


def _function(body):
    return tf.function(body, autograph=False)


def _times(count, step, value):
    return tf.while_loop(lambda i, v: i < count, lambda i, v: (i + 1, step(i, v)), (0, value))[1]


def _case(x):
    branches = [lambda: x * x, lambda: tf.sin(x) * x, lambda: tf.ones_like(x)]
    return tf.add_n([tf.switch_case(tf.size(x) - i, branches) for i in range(1, 4)])


def _nested(x):
    def step(i, v):
        return tf.cond(i > 0, lambda: _times(i, lambda j, w: tf.sin(w * x), v), lambda: v * x)
    return _times(4, step, x)


def _calls(x):
    inner = _function(lambda a, b: (tf.sin(a) * b, tf.size(a)))
    return _function(lambda v: _times(2, lambda i, w: inner(w, w)[0] + inner(v, w)[0], v))(x)


def _scan(x):
    return tf.scan(lambda state, item: tf.sin(state * item + item), x)


def _variable(x):
    weights = tf1.Variable(np.array([0.5, -1.5, 2]), use_resource=True)
    return _function(lambda v: _times(3, lambda i, w: tf.sin(w * weights + v), v))(x)


def _written(x):
    weights = tf1.Variable(np.array([0.5, -1.5, 2]), use_resource=True)

    def step(i, v):
        y = tf.cond(i > 0, lambda: tf.sin(v * weights), lambda: v * v)
        return tf.switch_case(i, [lambda: y * weights, lambda: y + v])

    @_function
    def doubling(v):
        y = _times(3, step, v)
        weights.assign(weights * 2)
        return y * weights
    return doubling(x)


def _checked(x):
    @_function
    def root(v):
        tf.debugging.assert_positive(v)
        return tf.sqrt(v)
    return root(x * x + 1)


def _write_forward(build, path):
    """Returns TensorFlow's own gradient, as a function of x's value."""
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float64, [3], "x")
        y = tf.identity(build(x), "y")
        init = tf1.variables_initializer(tf1.global_variables(), "init")
        path.write_bytes(graph.as_graph_def().SerializeToString())
        gradient = tf.gradients(y, x)[0]

    def evaluate(point):
        with tf1.Session(graph=graph) as session:
            session.run(init)
            return session.run(gradient, {x: point})
    return evaluate


def _check(path, own_gradient):
    with tf.Graph().as_default(), tf1.Session() as session:
        tf.import_graph_def(tf1.GraphDef.FromString(path.read_bytes()), name="")
        point, _ = session.run(["point:0", "init"])
        got = session.run(["y:0", "dx:0"], {"x:0": point})
        want = session.run(["runnel_y:0", "runnel_dx:0"])
    if own_gradient:
        got, want = got + [own_gradient(point)], want + want[1:]
    for theirs, ours in zip(got, want):
        np.testing.assert_allclose(theirs, ours, rtol=1e-10, atol=1e-12, strict=True)


def main(writer):
    with tempfile.TemporaryDirectory() as forward, tempfile.TemporaryDirectory() as written:
        builds = [_case, _nested, _calls, _scan, _variable, _written, _checked]
        paths = [pathlib.Path(forward, build.__name__[1:] + ".pb") for build in builds]
        gradients = {path.name: _write_forward(build, path) for build, path in zip(builds, paths)}
        subprocess.run([writer, written, *paths], check=True)
        failures = 0
        for path in sorted(pathlib.Path(written).iterdir()):
            try:
                _check(path, gradients.get(path.name))
                print(f"{path.stem}: agrees")
            except (AssertionError, ValueError, tf.errors.OpError) as error:
                failures += 1
                print(f"{path.stem}: {error}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
