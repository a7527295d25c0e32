"""Holds Runnel's gradients against tf.gradients, on random graphs."""

import argparse
import dataclasses
import subprocess
import sys
import tempfile
from pathlib import Path

import tensorflow as tf

from conformance import judge, recorder
from conformance.cases import mixed
from conformance.dtypes import f32


def _add_case(c, label, layers, *feeds):
    """Records TensorFlow's gradients of a loss, which is named "loss"."""
    def build(*inputs):
        terms = [tf.reduce_sum(tf.sin(y)) for y in layers(*inputs)]
        loss = tf.identity(tf.add_n(terms), "loss")
        return tf.gradients(loss, inputs, unconnected_gradients="zero")

    declared = c.pick(["static", "batch"])
    c.graph(label, build, *feeds, slack=10, declared=declared)


def _cases(seed, count):
    c = recorder.Recorder("gradients", seed)
    for _ in range(count):
        shape = mixed.random_shape(c)
        _add_case(c, "random", lambda *xs: mixed.random_graph(c, xs, shape), c.x(shape), c.x(shape))

    # Finite differences cannot check a straight-through gradient.
    ops, x = tf.quantization, c.x([6, 5])
    _add_case(c, "fake_quant", lambda x: [ops.fake_quant_with_min_max_args(x, -1, 2, 4)], x)
    for op, shape in [
        (ops.fake_quant_with_min_max_vars, []),
        (ops.fake_quant_with_min_max_vars_per_channel, [5]),
    ]:
        bounds = c.x(shape, f32, -2, -1), c.x(shape, f32, 1, 2)
        _add_case(c, "fake_quant", lambda *xs: [op(*xs, num_bits=3)], x, *bounds)
    if c.dropped:
        sys.exit(f"TensorFlow failed: {c.dropped}")
    return c.cases


def _problem(args, case, folder):
    """Runs Runnel's gradient nodes in Runnel, and then in TensorFlow."""
    forward, backward = folder / "forward.pb", folder / "backward.pb"
    graph = tf.compat.v1.GraphDef.FromString(case.graph)
    kept = ["loss", *(name.partition(":")[0] for name in case.feeds)]
    forward.write_bytes(tf.compat.v1.graph_util.extract_sub_graph(graph, kept).SerializeToString())
    command = [args.add_gradients, forward, backward, "loss", *case.feeds]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        return result.stderr.strip()
    fetches = [f"gradient_{i}:0" for i in range(len(case.feeds))]
    ours = dataclasses.replace(case, graph=backward.read_bytes(), fetches=fetches)
    if problem := judge.values(args.program.resolve(), ours, folder, []):
        return problem
    for got, want in zip(recorder.run(ours)[0], case.want):
        if problem := judge.difference(got, want, case.slack):
            return f"when TensorFlow runs them: {problem}"
    return None


def main():
    parser = argparse.ArgumentParser("check-gradients", description=__doc__)
    parser.add_argument("program", type=Path, help="the runnel executable")
    parser.add_argument("add_gradients", type=Path, help="//tests/cc_api/gradients:add_gradients")
    parser.add_argument("--seed", type=int, default=0, help="gives other graphs")
    parser.add_argument("--count", type=int, default=200, help="the number of random graphs")
    args = parser.parse_args()
    cases, failed = _cases(args.seed, args.count), 0
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            if problem := _problem(args, case, Path(folder)):
                print(f"{case.name}: {problem}")
                failed += 1
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
